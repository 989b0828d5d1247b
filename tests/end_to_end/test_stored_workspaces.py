"""What an earlier release stored opens whole. Each archive in fixtures/ was made by its release."""

import json
import tarfile

import pytest

import hayrick
from hayrick.data.haystacks import read_haystack
from hayrick.provenance.findings import EARLIER
from support.batch_provider import BatchProvider
from support.forked import ForkedLab
from support.kit import CHECKOUT
from support.lab import command, served


@pytest.fixture
def old(tmp_path):
    with tarfile.open(CHECKOUT / "tests/fixtures/workspace-1.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    lab = ForkedLab(tmp_path / "workspace", init=False)
    lab.git("init")
    return lab


def test_every_score_is_listed_and_verifies(old):
    expected = json.loads((old.root / "expected.json").read_text())
    listed = old.scores("--all", "--suites")
    assert [
        {name: row[name] for name in then} for row, then in zip(listed, expected, strict=True)
    ] == expected
    assert len(expected) == 8
    for row in expected:
        found = hayrick.audit(row["score_id"], verify=True, workspace=old.root)["verification"]
        assert (found["status"], "interval" in found["not_recomputed"]) == (EARLIER, True)
    old.hayrick("audit", "--verify", "--bundle", "bundle.zip")
    haystacks = old.root.glob("data/haystacks/*/*/*.parquet")
    assert [len(list(read_haystack(path))) for path in haystacks] == [2, 2, 2]
    assert len(hayrick.dataset("haystack/needle", workspace=old.root)) == 2
    assert hayrick.samples(workspace=old.root)["response"].null_count() == 0


def responses(lab):
    return hayrick.samples(workspace=lab.root).drop("score_id").to_dicts()


@pytest.mark.parametrize("upgrade", ["by init", "by run"])
def test_it_runs_from_its_archive_with_the_server_gone(upgrade, old):
    before, replies = old.scores(), responses(old)
    (old.root / ".hayrick").rename(old.root / "elsewhere")
    if upgrade == "by init":
        assert "hayrick init --upgrade" in command("dvc", "repro", cwd=old.root, status=255).stderr
        old.hayrick("init", "--upgrade")
        old.dvc("repro")
    else:
        old.spare_bundling()
        command("hayrick", "run", cwd=old.root)
    assert not [*old.root.rglob("*.new"), *old.root.glob("stages"), *old.root.glob("flows")]
    after, kept = old.scores(), ("model", "task", "length", "dataset_id", "score", "complete")
    assert [[row[k] for k in kept] for row in after] == [[row[k] for k in kept] for row in before]
    assert responses(old) == replies
    for then, now in zip(before, after, strict=True):
        compared = hayrick.compare(then["score_id"], now["score_id"], workspace=old.root)
        assert (compared["change"], compared["test"]["difference"]) == (0, 0)
    hayrick.report(export=old.root / "tables", formats="csv", workspace=old.root)
    history = "".join(path.read_text() for path in old.root.glob("tables/history-*"))
    assert any(row["score_id"][:8] in history for row in before)


def test_its_current_scores_are_reported_without_a_new_run(old):
    hayrick.init(old.root, upgrade=True)
    listed = "".join(path.read_text() for path in old.root.glob("data/status/results/models/*"))
    assert all(row["score_id"] in listed and row["dataset_id"] in listed for row in old.scores())
    hayrick.report(export=old.root / "tables", formats="csv", workspace=old.root)
    boards = "".join(path.read_text() for path in old.root.glob("tables/leaderboard-*"))
    assert all(f"{row['score']},{row['ci_low']},{row['ci_high']}" in boards for row in old.scores())


@pytest.mark.parametrize("name", ["stages/score.py", "flows/infer.py", "dvc.yaml"])
def test_an_edited_file_is_never_deleted_or_passed_over_in_silence(name, old, capsys):
    edited = (old.root / name).read_text() + "# mine\n"
    (old.root / name).write_text(edited)
    with pytest.raises(hayrick.HayrickError, match=f"edited {name}.*init --upgrade"):
        hayrick.run(workspace=old.root)
    assert (old.root / "stages/build.py").exists()

    hayrick.init(old.root, upgrade=True)
    assert f"you have edited {name}, so it is kept" in capsys.readouterr().err
    assert ((old.root / name).read_text(), (old.root / "stages/build.py").exists()) == (
        edited,
        False,
    )
    if name == "dvc.yaml":
        with pytest.raises(hayrick.HayrickError, match=r"merge dvc\.yaml\.new"):
            hayrick.run(workspace=old.root)


def test_its_open_batch_is_collected(old, scripted_server):
    provider, state = BatchProvider(), json.loads((old.root / "provider.json").read_text())
    provider.batches, provider.files = (
        state["batches"],
        {k: v.encode() for k, v in state["files"].items()},
    )
    model = served(scripted_server(provider), revision="r1", tokenizer="tokenizer", trial="batch")
    (score,) = old.run("haystack/needle", model, lengths=256, samples=2)
    assert (score.outcomes["failed"], provider.asked, provider.live) == (0, [], [])
