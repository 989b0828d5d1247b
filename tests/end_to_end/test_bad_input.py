"""Each mistake ends in one clear message, with no traceback and nothing lost."""

import shutil

import pytest

from hayrick.core.locks import exclusive
from support.forked import ForkedLab
from support.lab import command, served
from support.servers import error


@pytest.fixture
def forked(lab):
    return ForkedLab(lab.root, init=False)


def error_of(done):
    assert (done.stdout, done.stderr.count("error: ")) == ("", 1)
    return done.stderr.partition("error: ")[2]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--task", "hlem"), "Did you mean 'helm'?"),
        (("--length", "big"), "'big' is not a length"),
        (("--samples", "many"), "invalid int value"),
        (("--model", "gpt-4.1"), "is not ENGINE:NAME"),
        (("--model", "openai:gpt-4.1"), "OPENAI_API_KEY is not set"),
        (("--model", "transformers:./nowhere"), "There is no folder ./nowhere"),
        (("--model", "openai:m", "--task", "helm", "--mirror", "nowhere"), "is not a folder"),
    ],
)
def test_a_bad_selection_leaves_the_settings_alone(flags, message, forked):
    before = (forked.root / "params.yaml").read_bytes()
    assert message in error_of(forked.hayrick("run", *flags, status=2))
    assert (forked.root / "params.yaml").read_bytes() == before


def test_an_unreachable_server_is_named_before_any_data_is_built(lab, fault_server):
    server = fault_server()
    server.stop()
    done = lab.hayrick("run", "--model", "openai:m", "--base-url", server.url, status=2)
    assert f"cannot reach {server.url}" in error_of(done)
    assert not (lab.root / "data").exists()


def test_a_stages_error_is_the_only_message(lab, fault_server):
    server = fault_server()
    lab.configure("haystack/needle", served(server))
    assert "too small for haystack/needle" in error_of(lab.hayrick("run", "--length", 50, status=2))
    assert "too small for haystack/needle" in lab.dvc("repro", status=255).stderr
    assert server.requests == 0


def test_an_unreachable_prefect_server(lab, fault_server, monkeypatch):
    gone = fault_server()
    gone.stop()
    monkeypatch.setenv("PREFECT_API_URL", gone.url)
    lab.run("haystack/needle", served(fault_server()), lengths=512, until="validate")
    assert "does not answer" in error_of(
        command("python", "-m", "hayrick.stages.infer", cwd=lab.root, status=2)
    )


def test_an_archive_that_was_not_pulled_stops_the_run(forked, fault_server):
    forked.run("haystack/needle", served(fault_server()), lengths=512)
    forked.dvc("commit", "--force")
    for folder in (".hayrick", "data/archive", ".dvc/cache"):
        shutil.rmtree(forked.root / folder)
    assert "dvc pull" in error_of(forked.hayrick("run", status=2))


def test_a_second_run_is_refused(forked):
    with exclusive(forked.workspace.private / "run.lock", ""):
        assert "Another run is in progress" in error_of(forked.hayrick("run", status=2))


@pytest.mark.parametrize("words", [("run",), ("scores",), ("audit", "abc")])
def test_outside_a_workspace(words):
    assert "hayrick init" in error_of(command("hayrick", *words, status=2))


def test_an_unknown_score(forked):
    assert "No score has an id" in error_of(forked.hayrick("audit", "../x", status=2))
    assert forked.scores() == []


def test_a_reader_that_stops_early_does_not_hide_an_incomplete_run(lab, scripted_server, prefect):
    server = scripted_server(lambda _call: error(400, "no"))
    lab.run("haystack/needle", served(server), lengths=256, samples=1, until="validate")
    lab.spare_bundling()
    with lab.start("hayrick", "run") as run:
        run.stdout.close()
    assert run.returncode == 1
    assert [score["complete"] for score in lab.scores()] == [False]
