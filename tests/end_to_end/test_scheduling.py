"""The scheduled flow, against a real Prefect server."""

import datetime
import json
import os
import re
import signal

import httpx
import pytest

from support.lab import command, served, wait_until
from support.tokenizers import save_tiny_model


def search(url, what, **filters):
    return httpx.post(f"{url}/{what}/filter", json=filters, timeout=60).raise_for_status().json()


def test_a_cron_schedule_fires_and_picks_up_a_new_checkpoint(lab, tmp_path):
    command("git", "init", "--bare", tmp_path / "origin.git")
    lab.git("remote", "add", "origin", tmp_path / "origin.git")
    lab.dvc("remote", "add", "--default", "shared", tmp_path / "remote")
    model = {"engine": "transformers", "model": "checkpoints/step-*", "settle_seconds": 0}
    lab.configure("haystack/needle", models={"tuned": model}, lengths=256, samples=2)
    save_tiny_model(lab.root / "checkpoints/step-1")
    lab.run()
    (lab.root / "notes.txt").write_text("unrelated")
    lab.git("add", "notes.txt")

    scheduler = lab.start("hayrick", "schedule", "--cron", "* * * * *")
    try:
        url = next(line for line in scheduler.stdout if "Runs show at" in line).split()[-1] + "/api"
        password = lab.workspace.private / "prefect-password"
        assert (httpx.get(f"{url}/hello").status_code, password.stat().st_mode & 0o077) == (401, 0)
        url = url.replace("://", f"://{password.read_text()}@")
        save_tiny_model(tmp_path / "step-2", seed=1).rename(lab.root / "checkpoints/step-2")
        (save_tiny_model(tmp_path / "step-3", seed=2) / "model.safetensors").write_bytes(b"half")
        (tmp_path / "step-3").rename(lab.root / "checkpoints/step-3")
        (artifact, *_) = wait_until(
            lambda: [a for a in search(url, "artifacts") if "step-2" in a["data"]], 600
        )
        done = {
            "id": {"any_": [artifact["flow_run_id"]]},
            "state": {"type": {"any_": ["COMPLETED"]}},
        }
        (run,) = wait_until(lambda: search(url, "flow_runs", flow_runs=done))
        (subflow,) = search(
            url, "flow_runs", flow_runs={"parent_flow_run_id": {"any_": [run["id"]]}}
        )
        (deployment,) = search(url, "deployments")
        assert httpx.get(f"{url}/flows/{subflow['flow_id']}").json()["name"] == "hayrick-infer"
        # Ctrl-C would draw a traceback from the next minute's process while it imports Prefect.
        httpx.post(f"{url}/deployments/{deployment['id']}/pause_deployment").raise_for_status()
        under_way = {"state": {"type": {"any_": ["PENDING", "RUNNING"]}}}
        wait_until(lambda: not search(url, "flow_runs", flow_runs=under_way))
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
    assert message in lab.hayrick("schedule", *flags, status=2).stderr
