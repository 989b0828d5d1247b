"""The scheduled flow, against a real Prefect server."""

import datetime
import json
import os
import re
import signal
from pathlib import Path

import httpx
import pytest

from hayrick.flows.database import prepare_database
from support.forked import ForkedLab
from support.lab import command, served, wait_until
from support.tokenizers import save_tiny_model


@pytest.fixture
def lab(lab):
    return ForkedLab(lab.root, init=False)


def search(url, what, **filters):
    return httpx.post(f"{url}/{what}/filter", json=filters, timeout=60).raise_for_status().json()


def test_a_cron_schedule_fires_and_picks_up_a_new_checkpoint(lab, tmp_path, monkeypatch):
    command("git", "init", "--bare", tmp_path / "origin.git")
    lab.git("remote", "add", "origin", tmp_path / "origin.git")
    lab.dvc("remote", "add", "--default", "shared", tmp_path / "remote")
    model = {"engine": "transformers", "model": "checkpoints/step-*", "settle_seconds": 0}
    lab.configure("haystack/needle", models={"tuned": model}, lengths=256, samples=2)
    save_tiny_model(lab.root / "checkpoints/step-1")
    lab.run()
    (lab.root / "notes.txt").write_text("unrelated")
    lab.git("add", "notes.txt")
    save_tiny_model(tmp_path / "step-2", seed=1)
    (save_tiny_model(tmp_path / "step-3", seed=2) / "model.safetensors").write_bytes(b"half")

    (home := Path(os.environ["PREFECT_HOME"])).mkdir(exist_ok=True)
    prepare_database(home / "prefect.db")  # Quicker than the server's migrations.
    monkeypatch.setenv("PREFECT_RUNNER_POLL_FREQUENCY", "1")
    scheduler = lab.start("hayrick", "schedule", "--cron", "* * * * * */15")  # Every 15 seconds.
    try:
        url = next(line for line in scheduler.stdout if "Runs show at" in line).split()[-1] + "/api"
        password = lab.workspace.private / "prefect-password"
        assert (httpx.get(f"{url}/hello").status_code, password.stat().st_mode & 0o077) == (401, 0)
        url = url.replace("://", f"://{password.read_text()}@")
        for name in ("step-2", "step-3"):
            (tmp_path / name).rename(lab.root / "checkpoints" / name)

        def runs(*states):
            return search(url, "flow_runs", flow_runs={"state": {"type": {"any_": states}}})

        # One run is enough. Ctrl-C would draw a traceback from the next while it imports Prefect.
        wait_until(lambda: runs("RUNNING"), pause=0.5)
        (deployment,) = search(url, "deployments")
        httpx.post(f"{url}/deployments/{deployment['id']}/pause_deployment").raise_for_status()
        wait_until(lambda: not runs("PENDING", "RUNNING"), 600, pause=1)
        (artifact, *_) = [a for a in search(url, "artifacts") if "step-2" in a["data"]]
        (run,) = [run for run in runs("COMPLETED") if run["id"] == artifact["flow_run_id"]]
        (subflow,) = search(
            url, "flow_runs", flow_runs={"parent_flow_run_id": {"any_": [run["id"]]}}
        )
        assert httpx.get(f"{url}/flows/{subflow['flow_id']}").json()["name"] == "hayrick-infer"
    finally:
        os.killpg(scheduler.pid, signal.SIGINT)
        output = scheduler.communicate(timeout=120)[0]
    assert "Traceback" not in output
    assert (run["auto_scheduled"], subflow["state_type"], artifact["key"]) == (
        True,
        "COMPLETED",
        "hayrick-scores",
    )
    assert deployment["concurrency_options"]["collision_strategy"] == "CANCEL_NEW"
    assert ([row["model"] for row in lab.scores()], len(lab.replies())) == (
        ["tuned/step-1", "tuned/step-2"],
        4,
    )

    pushed = command(
        "git", "-C", tmp_path / "origin.git", "log", "--all", "--name-only", "-1", "--format=%s"
    ).stdout
    assert "Record the scheduled evaluation" in pushed
    assert "dvc.lock" in pushed
    assert {"A  notes.txt", "M .dvc/config"} <= {
        line.strip() for line in lab.git("status", "--porcelain").splitlines()
    }
    assert list((tmp_path / "remote").rglob("*.dir"))


def answer_rightly(call):
    return re.search(r"chest is (\d+)", call.prompt)[1]


def test_a_worker_measures_a_hosted_model_afresh_and_fails_on_a_drop(lab, scripted_server, prefect):
    server = scripted_server(answer_rightly)
    lab.run("haystack/needle", models={"hosted": served(server)}, lengths=512, samples=12)
    lab.git("add", "--all")
    lab.git("commit", "-m", "Baseline")
    settings = json.loads((lab.root / "params.yaml").read_text())
    settings |= {
        "schedule": {"fresh": "hosted"},
        "gate": {"baseline": lab.git("branch", "--show-current"), "threshold": 0.1},
    }
    (lab.root / "params.yaml").write_text(json.dumps(settings))
    server.script = lambda call: "I cannot tell."

    def prefect_command(*words):
        return command("env", f"PWD={lab.root}", "prefect", "--no-prompt", *words, cwd=lab.root)

    prefect_command("work-pool", "create", "hayrick", "--type", "process")
    prefect_command("deploy", "--all")
    (deployment,) = search(prefect, "deployments", deployments={"name": {"any_": ["nightly"]}})
    assert deployment["schedules"][0]["schedule"]["cron"] == "0 2 * * *"

    def fire():
        run = httpx.post(
            f"{prefect}/deployments/{deployment['id']}/create_flow_run", json={}
        ).json()
        flags = ("--pool", "hayrick", "--run-once", "--install-policy", "never")
        lab.start("prefect", "worker", "start", *flags).communicate(timeout=600)
        return httpx.get(f"{prefect}/flow_runs/{run['id']}").json()["state"]

    with lab.workspace.sole_run():
        assert fire()["type"] == "CANCELLED"
    state = fire()
    assert (state["type"], "DROP" in state["message"], len(server.calls)) == ("FAILED", True, 24)
    today = datetime.datetime.now(datetime.UTC).date()
    trial = json.loads(lab.hayrick("audit", lab.scores()[0]["score_id"], "--json").stdout)[
        "model_identity"
    ]["trial"]
    assert today - datetime.date.fromisoformat(trial) <= datetime.timedelta(days=1)
    assert trial in lab.git("show", "HEAD:params.yaml")
    lab.hayrick("gate", "--baseline", "HEAD~1", status=1)


@pytest.mark.parametrize(
    ("flags", "message"),
    [((), "There is no schedule"), (("--cron", "daily"), "not a cron schedule")],
)
def test_a_bad_schedule(flags, message, lab):
    assert message in command("hayrick", "schedule", *flags, cwd=lab.root, status=2).stderr
