"""One run, watched from outside and then looked up on the workspace's dashboard."""

import json
import os
import re
import signal
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import httpx
import pytest

import hayrick
from hayrick.flows.results import note_flow_run
from support.examples import example
from support.lab import Lab, command, served, wait_until
from support.servers import ScriptedServer, error

BAD = "*bad*"  # A name that Markdown would set in italics.


def add_the_manuals_automation(url, hook):
    code = example("gate.md", "Automation(").replace("https://alerts.example.org", hook.origin)
    password, _, address = url.removeprefix("http://").partition("@")
    login = (f"PREFECT_API_URL=http://{address}", f"PREFECT_API_AUTH_STRING={password}")
    command("env", *login, "python", "-c", code)


@contextmanager
def dashboard(lab):
    serving = lab.start("hayrick", "dashboard")
    try:
        url = next(line for line in serving.stdout if "Runs show at" in line).split()[-1]
        assert httpx.get(f"{url}/api/hello").status_code == 401
        password = (lab.root / ".hayrick/dashboard-password").read_text()
        yield url.replace("://", f"://{password}@") + "/api"
    finally:
        os.killpg(serving.pid, signal.SIGINT)
        output = serving.communicate(timeout=120)[0]
    assert (serving.returncode, "Traceback" in output) == (0, False), output


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    """A good model's replies are stored. The bad one is throttled once, and refused once."""
    top, turns = tmp_path_factory.mktemp("watched"), threading.Semaphore(0)
    faults = [error(400, "I will not read 'chest'"), error(503, "busy")]

    def answer(call):
        if call.body["model"] == "good":
            chest = re.search(r"opens the ([^?.]+ chest)\?", call.prompt)[1]
            return re.search(rf"{chest} is (\d+)", call.prompt)[1]
        turns.acquire()
        return faults.pop() if faults else "I cannot tell."

    with (
        pytest.MonkeyPatch.context() as patch,
        ScriptedServer(answer) as server,
        ScriptedServer() as hook,
    ):
        for name in ("PREFECT_API_URL", "PREFECT_API_KEY", "HAYRICK_STORE"):
            patch.delenv(name, raising=False)
        for name in ("PREFECT_HOME", "DVC_SITE_CACHE_DIR", "XDG_CONFIG_HOME"):
            patch.setenv(name, str(top / name.lower()))
        server.entry = {"id": "bad"}
        lab, models = Lab(top / "workspace"), {"good": served(server, model="good")}
        data = {"lengths": [512, 1024], "samples": 12, "questions_per_haystack": 2}
        lab.run("haystack/needle", models=models, until="infer", **data)
        lab.spare_bundling()
        models[BAD] = served(server, model="bad", concurrency=1)
        lab.configure("haystack/needle", models=models, **data)
        settings = json.loads((lab.root / "params.yaml").read_text())
        (lab.root / "params.yaml").write_text(json.dumps(settings | {"gate": {"baseline": "good"}}))

        with dashboard(lab) as url:
            add_the_manuals_automation(url, hook)
            run, seen = lab.start("hayrick", "run"), []
            try:
                for more, done in ((4, 2), (5, 7)):
                    turns.release(more)
                    wait_until(
                        lambda done=done: hayrick.status(workspace=lab.root)["done"] == 24 + done,
                        pause=0.25,
                    )
                    seen.append(json.loads(lab.hayrick("status", "--json").stdout))
            finally:
                turns.release(100)
                output = run.communicate()[0]

            def search(what):
                return httpx.post(f"{url}/{what}/filter", json={}, timeout=60).json()

            # With no failed gate to tell of, the artifact is written without Prefect.
            (lab.root / "params.yaml").write_text(json.dumps(settings))
            (database,) = lab.root.glob(".hayrick/prefect-*/prefect.db")
            note_flow_run(lab.workspace, search("flow_runs")[0]["id"], database)
            with pytest.raises(hayrick.IncompleteError):
                lab.stage("check")

            kinds = ("flow_runs", "task_runs", "logs", "artifacts", "artifacts/latest")
            found = {kind.replace("/", "_"): search(kind) for kind in kinds}
            names = {"filter": {"event": {"prefix": ["hayrick."]}}}
            found |= httpx.post(f"{url}/events/filter", json=names, timeout=60).json()
        yield SimpleNamespace(lab=lab, seen=seen, output=output, alerts=hook.calls, **found)


def test_status_gives_rising_counts_and_a_partial_score(watched):
    assert [(s["state"], s["stage"], s["done"], s["failed"]) for s in watched.seen] == [
        ("running", "infer", 26, 1),
        ("running", "infer", 31, 1),
    ]
    rows = watched.seen[-1]["evaluations"]
    assert {(row["model"], row["partial_score"]) for row in rows} == {("good", 1), (BAD, 0)}
    last = hayrick.status(workspace=watched.lab.root)
    assert (last["state"], last["stage"], last["done"], last["retries"]) == (
        "failed",
        "check",
        47,
        1,
    )
    assert "1 of 48 samples have no score" in last["message"]
    assert {row["partial_score"] for row in last["evaluations"]} == {None}


def test_each_task_has_the_state_and_log_of_its_own_requests(watched):
    (flow_run,) = watched.flow_runs
    first, second = sorted(watched.task_runs, key=lambda run: run["name"], reverse=True)
    assert (flow_run["name"], flow_run["state_type"]) == (f"24 requests to {BAD}", "FAILED")
    assert [(run["state_type"], run["state"]["message"]) for run in (first, second)] == [
        ("FAILED", "Answered 11 of 12, after 1 retry. 1 failed: HTTP 400 […]."),
        ("COMPLETED", "Answered 12 of 12."),
    ]
    log = "\n".join(line["message"] for line in watched.logs if line["task_run_id"] == first["id"])
    assert re.search(
        r"Sample \S+ is sent again in .*: HTTP 503.*\nSample \S+ failed: HTTP 400", log
    )
    assert "chest" not in json.dumps([watched.logs, watched.task_runs, watched.artifacts])


def test_the_artifact_has_the_scores_and_the_verdict(watched):
    gated, ungated = sorted(watched.artifacts, key=lambda artifact: artifact["created"])
    for artifact in (gated, ungated):
        assert artifact["flow_run_id"] == watched.flow_runs[0]["id"]
        assert r"| \*bad\* | haystack/needle | 1k | 0.000 |" in artifact["data"]
    assert "The Hayrick gate failed" in gated["data"]
    assert "No regression gate is set" in ungated["data"]
    assert [latest["latest_id"] for latest in watched.artifacts_latest] == [ungated["id"]]


def test_an_automation_acts_on_the_failed_gate(watched):
    (event,), (alert,) = watched.events, watched.alerts
    payload = event["payload"]
    assert (event["event"], payload["baseline"]) == ("hayrick.gate.failed", "good")
    assert any((row["model"], row["verdict"]) == (BAD, "DROP") for row in payload["failed"])
    assert payload["message"] in watched.output
    assert b"failed the gate against" in alert.content
