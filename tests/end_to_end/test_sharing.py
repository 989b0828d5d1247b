"""`git push` and `dvc push` carry everything; `gc` removes nothing that matters."""

import json
import os
import shutil
import sys
import threading
import urllib.request

import pytest

from hayrick.core.servers import Service, free_port
from support.forked import ForkedLab
from support.lab import command, served, wait_until

TASK = "helm/infinitebench_mc"


@pytest.fixture
def lab(lab):
    return ForkedLab(lab.root, init=False)


@pytest.fixture(params=["folder", "s3"])
def add_remote(request, tmp_path, monkeypatch):
    if request.param == "folder":
        yield lambda lab: lab.dvc("remote", "add", "--default", "shared", tmp_path / "remote")
        return
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    aws = {
        "ACCESS_KEY_ID": "test",
        "SECRET_ACCESS_KEY": "test",
        "EC2_METADATA_DISABLED": "true",
        "ENDPOINT_URL": url,
    }
    for name, value in aws.items():
        monkeypatch.setenv(f"AWS_{name}", value)

    def add(lab):
        lab.dvc("remote", "add", "--default", "shared", "s3://scores/hayrick")
        lab.dvc("remote", "modify", "shared", "endpointurl", url)

    moto = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with Service("moto", moto, port, tmp_path / "moto.log", os.environ) as server:
        server.wait_until_healthy("/", 120)
        urllib.request.urlopen(urllib.request.Request(f"{url}/scores", method="PUT")).close()
        yield add


def commit_results(lab, message):
    lab.git("add", "--all")
    lab.git("commit", "-m", message)


def test_a_fresh_clone_verifies_every_score_and_sends_nothing(
    add_remote, lab, mirror, fault_server, tmp_path
):
    server, own_mirror = fault_server("--reply", "A"), tmp_path / "mirror"
    for name in ("infinitebench", "wording"):
        shutil.copytree(mirror / name, own_mirror / name)
    (earlier,) = lab.run(TASK, served(server), lengths="8k", samples=5, seed=1, mirror=own_mirror)
    lab.configure(TASK, served(server), lengths="8k", samples=8, mirror=own_mirror)
    lab.hayrick("run")
    (latest,) = lab.scores()
    add_remote(lab)
    commit_results(lab, "Evaluate")
    lab.dvc("push")
    command("git", "clone", "--bare", lab.root, tmp_path / "origin.git")
    command("git", "clone", tmp_path / "origin.git", tmp_path / "clone")
    command("chmod", "-R", "u+w", own_mirror)
    shutil.rmtree(own_mirror)
    shutil.rmtree(lab.root)
    server.restart("--reply", "A")

    clone = ForkedLab(tmp_path / "clone", init=False)
    assert "dvc pull" in clone.dvc("repro", status=255).stderr
    clone.dvc("pull")
    assert clone.scores() == [latest]
    for score_id in (earlier.score_id, latest["score_id"]):
        assert clone.hayrick("audit", score_id, "--verify").stdout.endswith(" verified\n")
    clone.dvc("repro")
    assert (server.requests, clone.scores()) == (0, [latest])
    clone.hayrick("run", "--samples", 9)
    assert (server.requests, len(clone.scores("--all"))) == (1, 3)


def test_a_score_on_another_branch_is_found_without_a_checkout(lab, fault_server, tmp_path):
    lab.dvc("remote", "add", "--default", "shared", tmp_path / "remote")
    commit_results(lab, "Add a remote")
    start = lab.git("branch", "--show-current")
    lab.git("switch", "--create", "side")
    (score,) = lab.run("haystack/needle", served(fault_server()), lengths=512)
    lab.dvc("commit", "--force")
    commit_results(lab, "Evaluate")
    lab.dvc("push")
    command("git", "clone", "--branch", start, lab.root, tmp_path / "clone")
    clone = ForkedLab(tmp_path / "clone", init=False)
    assert [row["score_id"] for row in clone.scores("--rev", "origin/side")] == [score.score_id]
    assert clone.hayrick("audit", score.score_id[:8], "--verify").stdout.endswith(" verified\n")
    assert clone.git("status", "--porcelain") == ""


def disk_use(folder):
    return sum({path.stat().st_ino: path.stat().st_size for path in folder.rglob("*")}.values())


def test_gc_frees_old_haystacks_and_keeps_all_that_scores_need(
    lab, mirror, scripted_server, prefect
):
    server, answer = scripted_server(), threading.Event()
    lab.configure(TASK, served(server), mirror=mirror)
    lab.dvc("repro", "build")
    (old,) = lab.run(TASK, served(server), samples=4, mirror=mirror)

    # While a run is in progress, an audit works and a second run or gc is refused.
    server.script = lambda _call: answer.wait(300) and "ok"
    lab.configure("haystack/needle", served(server), lengths=512, samples=25)
    lab.dvc("repro", "validate")
    run = lab.start("dvc", "repro")
    try:
        wait_until(lambda: len(server.calls) > 4)
        for words in (("run", "--samples", 3), ("gc", "--yes")):
            assert "Wait for" in lab.hayrick(*words, status=2).stderr
        lab.hayrick("audit", old.score_id, "--verify")
    finally:
        answer.set()
        output = run.communicate()[0]
    assert "haystack/needle" in output
    assert (run.returncode, lab.scores()[0]["samples"]) == (0, 25)

    before, replies = disk_use(lab.root), lab.replies()
    listed = json.loads(lab.hayrick("gc", "--json").stdout)
    assert (listed[0]["kind"], disk_use(lab.root) >= before) == (
        "haystacks of earlier settings",
        True,
    )
    assert "haystacks of earlier settings" in lab.hayrick("gc", "--yes").stdout
    assert before - disk_use(lab.root) >= 0.9 * listed[0]["bytes"] > 200_000
    assert lab.replies() == replies
    lab.hayrick("audit", old.score_id, "--verify")
    server.stop()
    lab.configure(TASK, served(server), samples=4, mirror=mirror)
    lab.hayrick("run")
    assert lab.scores()[0]["score_id"] == old.score_id


def test_merging_two_peoples_results_keeps_both(lab, fault_server, tmp_path):
    def evaluate(who, samples):
        (score,) = who.run("haystack/needle", served(server), lengths=512, samples=samples)
        who.dvc("commit", "--force")
        commit_results(who, "Evaluate")
        who.dvc("push")
        return score.score_id

    server = fault_server()
    lab.dvc("remote", "add", "--default", "shared", tmp_path / "remote")
    commit_results(lab, "Add a remote")
    command("git", "clone", lab.root, tmp_path / "other")
    other = ForkedLab(tmp_path / "other", init=False)
    both = {evaluate(lab, 2), evaluate(other, 3)}
    other.git("pull", "--no-rebase", "--no-edit", "--strategy-option", "theirs")
    other.dvc("pull")
    other.dvc("repro", "--force")
    assert {path.stem for path in other.workspace.archive.scores.iterdir()} == both
