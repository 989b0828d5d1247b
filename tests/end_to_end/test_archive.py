"""A new archive holds every earlier one, and nothing of another workspace's."""

import re
import shutil

import pytest

import hayrick
from support.forked import Forked
from support.lab import Lab, command, served
from support.servers import error

NEEDLE = "haystack/needle"


def do(lab, *words):
    status, output = Forked(lab.root, *words).wait()
    assert status == 0, output
    return output


def publish(lab):
    do(lab, "dvc", "commit", "--force")
    lab.git("add", "--all")
    lab.git("commit", "-m", "Evaluate")
    do(lab, "dvc", "push")


def archived(lab):
    folder = lab.workspace.archive.root
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def clone(lab, tmp_path):
    do(lab, "dvc", "remote", "add", "--default", "shared", tmp_path / "remote")
    lab.git("commit", "--all", "-m", "Add a remote")

    def clone(name="clone"):
        command("git", "clone", lab.root, tmp_path / name)
        return Lab(tmp_path / name, init=False)

    return clone


@pytest.mark.parametrize("stage", ["infer", "score"])
def test_one_stage_forced_in_a_fresh_clone(stage, lab, clone, scripted_server):
    server = scripted_server()
    for seed in (1, 2):
        lab.run(NEEDLE, served(server), lengths=256, samples=2, seed=seed)
    publish(lab)
    other = clone()
    do(other, "dvc", "pull")
    do(other, "dvc", "repro", "--force", "--single-item", stage)
    assert (archived(other), len(server.calls)) == (archived(lab), 4)
    assert any(name.startswith("servers/") for name in archived(other))


def test_a_log_deleted_from_the_store_comes_back(lab, scripted_server):
    server = scripted_server()
    lab.configure(NEEDLE, served(server), lengths=256, samples=2)
    do(lab, "hayrick", "run")
    before = archived(lab)
    for folder in ("replies", "servers", "details"):
        shutil.rmtree(lab.workspace.store.root / folder)
    do(lab, "dvc", "repro", "--force")
    assert (archived(lab), len(server.calls)) == (before, 2)
    assert re.findall("Running stage '(.*)'", do(lab, "dvc", "repro")) == ["resolve"]


@pytest.mark.parametrize("joining", ["--no-rebase", "--rebase"])
def test_the_side_whose_lock_is_dropped_is_not_lost(joining, lab, clone, scripted_server):
    server, other = scripted_server(), clone()
    for seed, who in enumerate((lab, other)):
        who.run(NEEDLE, served(server), lengths=256, samples=2, seed=seed)
        publish(who)
    both, mine = archived(lab) | archived(other), "theirs" if joining == "--rebase" else "ours"
    other.git("pull", joining, "--no-edit", "--strategy-option", mine)
    do(other, "hayrick", "run")
    assert archived(other) >= both
    other.run(NEEDLE, served(server), lengths=256, samples=2, seed=0)
    assert len(server.calls) == 4


def test_a_lock_that_pairs_one_archives_listing_with_anothers_folder(lab, clone, scripted_server):
    """A merge can do that, since git takes each line by itself."""
    server, lock, locks = scripted_server(), lab.root / "dvc.lock", []
    for seed in (1, 2):
        lab.configure(NEEDLE, served(server), lengths=256, samples=1, seed=seed)
        do(lab, "hayrick", "run")
        publish(lab)
        locks.append(lock.read_text())
    folder = re.compile(r"path: data/archive\n(.*\n){4}")
    lock.write_text(folder.sub(folder.search(locks[0])[0], locks[1]))
    lab.git("commit", "--all", "-m", "Mix")
    other = clone()
    do(other, "dvc", "pull")
    assert "dvc push" not in do(other, "hayrick", "run")
    assert (archived(other), len(server.calls)) == (archived(lab), 2)


def test_results_that_are_pushed_late_are_named_and_then_taken_in(lab, clone, scripted_server):
    server, other = scripted_server(), clone()
    for seed, who in enumerate((lab, other)):
        who.run(NEEDLE, served(server), lengths=256, samples=1, seed=seed)
        publish(who)
        if who is lab:
            shutil.rmtree(lab.root.parent / "remote")
    other.git("pull", "--no-rebase", "--no-edit", "--strategy-option", "ours")
    assert lab.git("rev-parse", "--short=10", "HEAD") in do(other, "hayrick", "run")
    do(lab, "dvc", "push")
    assert "dvc push" not in do(other, "hayrick", "run")
    assert archived(other) >= archived(lab)


def test_replies_that_were_pushed_before_they_were_scored(lab, clone, scripted_server):
    server = scripted_server()
    lab.configure(NEEDLE, served(server), lengths=256, samples=2)
    do(lab, "dvc", "repro", "infer")
    lab.git("add", "--all")
    lab.git("commit", "-m", "Infer")
    do(lab, "dvc", "push")
    other = clone()
    do(other, "dvc", "pull", "--allow-missing")
    do(other, "hayrick", "run", "--samples", 3)
    assert (len(server.calls), len(other.replies())) == (3, 3)


def test_a_colleagues_refusals_hide_no_reply(lab, clone, scripted_server):
    server, other = scripted_server(), clone()
    (mine,) = lab.run(NEEDLE, served(server), lengths=256, samples=10)
    publish(lab)
    server.script = lambda _call: error(413, "Request Entity Too Large")
    (theirs,) = other.run(NEEDLE, served(server), lengths=256, samples=10)
    assert theirs.outcomes["too_long"] == 10
    publish(other)
    lab.git("pull", "--no-rebase", "--no-edit", "--strategy-option", "theirs", other.root)
    sent = len(server.calls)
    do(lab, "dvc", "pull")
    do(lab, "hayrick", "run")
    current = hayrick.scores(workspace=lab.root)["score_id"].to_list()
    assert (current, len(server.calls)) == ([mine.score_id], sent)


@pytest.mark.parametrize("store", ["shared-store", "workspace/.hayrick/store"])
def test_workspaces_that_share_a_store_push_only_their_own(
    store, lab, clone, scripted_server, tmp_path, monkeypatch
):
    server = scripted_server(lambda call: "MARKED" if "MARKED" in call.prompt else "ok")
    private = Lab(tmp_path / "private")
    (private.root / "documents").mkdir()
    text = " ".join(f"The MARKED clause {number} binds both parties." for number in range(500))
    (private.root / "documents/contract.txt").write_text(text)
    with monkeypatch.context() as patch:
        patch.setenv("HAYRICK_STORE", str(tmp_path / store))
        # One log gets the replies to a public task and to a private one.
        models = {"MARKED": served(server), "second": served(server, model="MARKED")}
        overrides = {"haystack/key_value": {"documents": "documents"}}
        tasks = [NEEDLE, "haystack/key_value"]
        for samples in (1, 2):
            private.run(tasks, models=models, lengths=1024, samples=samples, overrides=overrides)
    if store == "shared-store":
        monkeypatch.setenv("HAYRICK_STORE", str(tmp_path / store))
    sent = len(server.calls)
    (score,) = lab.run(NEEDLE, served(server), lengths=1024, samples=3)
    assert len(server.calls) == sent + 1  # The others were bought by the private workspace.
    publish(lab)

    def marked(folder):
        return [p for p in folder.rglob("*") if p.is_file() and b"MARKED" in p.read_bytes()]

    kinds = {
        path.relative_to(private.workspace.archive.root).parts[0]
        for path in marked(private.workspace.archive.root)
    }
    assert kinds >= {"sources", "replies", "scores"}
    assert marked(tmp_path / "remote") == []
    assert [path.stem for path in lab.workspace.archive.scores.iterdir()] == [score.score_id]
    assert len(list(lab.workspace.archive.root.glob("servers/*"))) == 1

    monkeypatch.setenv("HAYRICK_STORE", "")
    other = clone()
    do(other, "dvc", "pull")
    do(other, "hayrick", "run")
    do(other, "hayrick", "audit", score.score_id, "--verify")
    assert len(server.calls) == sent + 1
