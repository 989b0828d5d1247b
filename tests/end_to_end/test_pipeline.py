"""The commands, through real DVC and a real Prefect server.

`command` and `lab.start` start new processes, whose stages send through Prefect. The lab's other
commands are forked.
"""

import hashlib
import json
import os
import shutil
import signal

import httpx
import psutil
import pytest

from hayrick.versioning.template import stage_names
from support.forked import Forked, ForkedLab, forked_command
from support.lab import command, is_running, served, wait_until


@pytest.fixture
def lab(lab):
    return ForkedLab(lab.root, init=False)


def stages_run(output):
    return [line.split("'")[1] for line in output.splitlines() if line.startswith("Running stage")]


def test_helm_at_full_size(lab, mirror, fault_server, prefect):
    server = fault_server()
    model = ("--model", "openai:first", "--base-url", server.url)
    run = ("hayrick", "run", "--task", "helm", "--mirror", mirror, *model)
    lab.spare_bundling()
    table = command(*run, cwd=lab.root).stdout
    scores = lab.scores()
    assert [(s["samples"], s["length"], s["complete"], s["official"]) for s in scores] == [
        (samples, 131072, True, False) for samples in (100, 100, 100, 9, 100)
    ]
    mean = lab.scores("--suites")[-1]
    assert (mean["task"], mean["score"]) == (
        "helm",
        pytest.approx(sum(s["score"] for s in scores) / 5),
    )
    assert "helm (mean)" in table
    assert server.requests == server.stats["distinct_completed"] == 409
    assert (
        sum(path.stat().st_size for path in lab.root.glob("data/haystacks/helm/ruler_*/*")) < 10e6
    )

    # The audit leads from the score to the bytes.
    shown = lab.hayrick("audit", scores[0]["score_id"][:8]).stdout
    squad = hashlib.sha256((mirror / "squad/dev-v2.0.json").read_bytes()).hexdigest()
    wording = json.loads((mirror / "wording/helm.json").read_text())["ruler_document"]["commit"]
    for fact in (
        squad,
        wording,
        "rajpurkar",
        "90 254 283",
        "Great Expectations",
        server.url,
        lab.git("rev-parse", "HEAD"),
    ):
        assert fact in shown
    assert "1 over 131072 words" in lab.hayrick("audit", scores[3]["score_id"]).stdout
    assert scores[4]["score_id"] in lab.hayrick("audit", mean["score_id"]).stdout

    # Prefect saw one task for each model, task and length.
    names = {f"first: {score['task']} at 128k" for score in scores}
    query = {
        "task_runs": {"name": {"like_": "first: "}, "state": {"type": {"any_": ["COMPLETED"]}}}
    }
    wait_until(
        lambda: (
            {run["name"] for run in httpx.post(f"{prefect}/task_runs/filter", json=query).json()}
            == names
        )
    )

    assert command(*run, cwd=lab.root).stdout == table
    assert stages_run(lab.dvc("repro").stdout) == ["resolve"]
    assert server.requests == 409

    params = lab.root / "params.yaml"
    second = f"models:\n  second: {{engine: openai, model: second, base_url: {server.url}}}\n"
    params.write_text(params.read_text().replace("models:\n", second))
    output = lab.dvc("repro").stdout
    assert stages_run(output) == ["resolve", "infer", "judge", "score", "report", "check"]
    assert "helm (mean)" in output
    assert (server.requests, len(lab.scores())) == (818, 10)


def test_plain_dvc_retries_failures_and_serves_metrics_plots_and_experiments(
    lab, fault_server, prefect
):
    server = fault_server("--quota", 6)
    for samples in (9, 8):  # The runs then need not load Great Expectations.
        lab.run("haystack/needle", served(server), lengths=512, samples=samples, until="validate")
    lab.spare_bundling()
    failed = command("hayrick", "run", cwd=lab.root, status=1)
    assert "6 of 8" in failed.stdout
    assert "2 samples: the quota or credit is spent" in failed.stderr
    server.restart()
    lab.dvc("repro")
    assert (server.requests, [score["complete"] for score in lab.scores()]) == (2, [True])

    assert "m.haystack/needle.512" in lab.dvc("metrics", "show").stdout
    lab.dvc("plots", "show")
    assert '"task": "haystack/needle"' in (lab.root / "dvc_plots/index.html").read_text()

    lab.git("add", "--all")
    lab.git("commit", "-m", "Evaluate")
    lab.git("config", "user.name", "Test")
    lab.git("config", "user.email", "test@localhost")
    command("dvc", "exp", "run", "--temp", "-S", "data.samples=9", cwd=lab.root)
    assert server.requests == 3  # The temporary checkout shares the store.
    lab.dvc("exp", "run", "-S", "data.samples=10")
    assert (server.requests, lab.scores()[0]["samples"]) == (4, 10)
    assert [score["samples"] for score in lab.scores("--all")] == [8, 8, 9, 10]


@pytest.mark.parametrize("ending", ["kill all", "kill the command", "ctrl-c"])
def test_pitfall_21_a_killed_run_sends_only_what_is_missing(
    ending, lab, fault_server, prefect, monkeypatch
):
    monkeypatch.delenv("SHELL", raising=False)  # As in a container; DVC then takes /bin/sh.
    server = fault_server("--latency", 1)
    lab.configure("haystack/needle", served(server, concurrency=16), lengths=512, samples=100)
    lab.dvc("repro", "validate")
    run = lab.start("hayrick", "run")
    wait_until(lambda: server.stats["completed"] >= 48)
    children = psutil.Process(run.pid).children(recursive=True)
    if ending == "kill the command":
        run.kill()
    else:
        os.killpg(run.pid, signal.SIGKILL if ending == "kill all" else signal.SIGINT)
    output = run.communicate()[0]
    wait_until(lambda: not any(is_running(child.pid) for child in children))
    stored = len(lab.replies())
    assert 32 <= stored < 100
    assert "Traceback" not in output
    if ending != "kill all":  # Replies under way were waited for.
        assert stored == server.requests
    if ending == "ctrl-c":
        assert (run.returncode, output.count("Interrupted")) == (130, 1)

    server.restart()
    lab.spare_bundling()
    (command if ending == "kill all" else forked_command)("hayrick", "run", cwd=lab.root)
    (resumed,) = lab.scores()
    assert (server.requests, resumed["outcomes"]["ok"]) == (100 - stored, 100)
    shutil.rmtree(lab.root / ".hayrick")
    (lab.root / "dvc.lock").unlink()
    assert lab.run()[0].score_id == resumed["score_id"]  # As in a run that was never interrupted.


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGHUP], ids=["ctrl-c", "hang-up"])
def test_sending_stops_cleanly_when_nobody_reads_the_output(ending, lab, fault_server, prefect):
    """Ctrl-C ends the `tee` of a pipe too, and a terminal that closes hangs up."""
    server = fault_server("--latency", 1)
    model = served(server, concurrency=4)
    lab.run("haystack/needle", model, lengths=256, samples=100, until="validate")
    # The tests may run under nohup.
    with lab.start("env", "--default-signal", "python", "-m", "hayrick.stages.infer") as stage:
        wait_until(lambda: server.stats["completed"] >= 4)
        stage.stdout.close()
        os.killpg(stage.pid, ending)
    assert stage.returncode == 130
    assert len(lab.replies()) == server.requests < 100


def test_a_run_completes_after_a_kill_at_each_stage(lab, fault_server):
    server = fault_server()
    lab.configure("haystack/needle", served(server), lengths=512, samples=10)
    for stage in stage_names():
        assert Forked(lab.root, "dvc", "repro", kill_at=stage).wait()[0] == -signal.SIGKILL
    lab.hayrick("run")
    assert (lab.scores()[0]["outcomes"]["ok"], server.requests) == (10, 10)


def test_the_embedded_server_starts_once_and_only_when_needed(lab, fault_server):
    server = fault_server()
    models = {"a": served(server), "b": served(server, model="b")}
    for samples in (5, 10):  # The runs then need not load Great Expectations.
        lab.run("starter", models=models, lengths=512, samples=samples, until="validate")
    lab.spare_bundling()
    assert command("hayrick", "run", cwd=lab.root).stderr.count("Starting Prefect") == 1
    assert not [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == str(lab.root)]
    server.stop()
    assert "Prefect" not in command("hayrick", "run", "--samples", 5, cwd=lab.root).stderr
    assert [score["samples"] for score in lab.scores()] == [5] * 4
