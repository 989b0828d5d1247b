"""Hayrick works where people really run it."""

import json
import subprocess

import pytest

from support.forked import Forked, ForkedLab
from support.lab import command, served
from support.servers import error

SMALL = {"lengths": 256, "samples": 1}


def run(lab):
    return Forked(lab.root, "hayrick", "run").wait()


@pytest.mark.parametrize(
    "model",
    [
        "m: {SERVER, trial: 2026-03-01}",
        "2026-03-01: {SERVER, revision: 2026-03-01T10:00:00Z, trial: 2026-13-45}",
        "7: &first {SERVER, serving: {built: 2026-03-01, on: =}}\n  b: {<<: *first, trial: 2}",
        "m: {SERVER, extra_body: {logit_bias: {50256: -100, x: 1}}}",
    ],
)
def test_yaml_values_that_dvc_cannot_take(model, lab, scripted_server):
    server = f"engine: openai, model: test-model, base_url: '{scripted_server().url}'"
    (lab.root / "params.yaml").write_text(
        "data: {tasks: haystack/needle, lengths: 256, samples: 1}  # Kept.\n"
        f"models:\n  {model.replace('SERVER', server)}\n"
    )
    status, output = run(lab)
    assert status == 0, output
    assert "# Kept." in (lab.root / "params.yaml").read_text()
    assert Forked(lab.root, "dvc", "repro").wait()[0] == 0


def test_settings_in_a_code_page_are_refused_and_left_alone(lab, scripted_server):
    model = json.dumps(served(scripted_server()))
    content = f"# Проверка\nmodels: {{m: {model}}}\n".encode("cp1251")
    (lab.root / "params.yaml").write_bytes(content)
    done = lab.hayrick("run", "--samples", 2, status=2)
    assert ("line 1" in done.stderr, "UTF-8" in done.stderr) == (True, True)
    assert (lab.root / "params.yaml").read_bytes() == content


@pytest.mark.parametrize(
    ("rules", "is_dvc_project"),
    [
        (".*", False),
        ("data/\n*.lock\n*.json\nconfig\nstatus/", False),
        (".dvc/", False),
        ("", True),
    ],
)
def test_inside_a_larger_repository(rules, is_dvc_project, tmp_path, scripted_server):
    outer, server = ForkedLab(tmp_path / "my project", init=False), scripted_server()
    command("git", "init", outer.root)
    if is_dvc_project:
        outer.dvc("init")
    (outer.root / ".gitignore").write_text(f"{rules}\n")
    lab = ForkedLab(outer.root / "tools/evals")
    lab.configure("haystack/needle", served(server), **SMALL)
    lab.dvc("remote", "add", "--default", "shared", tmp_path / "remote")
    status, output = run(lab)
    assert status == 0, output
    outer.git("add", "--all")
    outer.git("commit", "-m", "Evaluate")
    assert set(lab.git("ls-files").split()) >= {
        *(".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore", ".hayrick-files.json"),
        *("dvc.lock", "dvc.yaml", "params.yaml", "data/metrics.json", "data/status/scores.json"),
    }
    assert not lab.git("ls-files", ".hayrick", "data/archive*", ".dvc/cache", ".dvc/tmp")

    lab.dvc("push")
    command("git", "clone", outer.root, tmp_path / "clone")
    clone = ForkedLab(tmp_path / "clone/tools/evals", init=False)
    clone.dvc("pull")
    assert (run(clone)[0], len(server.calls)) == (0, 1)


def test_dvcs_advice_is_shown_whole(lab, scripted_server):
    lab.configure("haystack/needle", served(scripted_server()), **SMALL)
    (lab.root / "data/plan").mkdir(parents=True)
    (lab.root / "data/plan/notes.txt").touch()
    lab.git("add", "--force", "data/plan")
    status, output = run(lab)
    assert (status, "git rm -r --cached" in output) == (2, True)


def test_what_a_killed_dvc_left_stops_no_run(lab, scripted_server):
    """The first run writes the replies, and every run writes the plan."""
    lab.configure("haystack/needle", served(scripted_server()), **SMALL)
    (lab.root / ".dvc/tmp").mkdir(exist_ok=True)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, cwd=lab.root) as other_program:
        claim = {"pid": other_program.pid, "cmd": "dvc repro"}
        writing = json.dumps({"write": {str(lab.root / "data/replies"): claim}})
        reading = json.dumps({"read": {str(lab.root / "data/plan"): [claim]}})
        for left in (writing, reading, writing[:-8], ""):
            (lab.root / ".dvc/tmp/rwlock").write_text(left)
            status, output = run(lab)
            assert status == 0, (left, output)


@pytest.mark.parametrize(
    ("file", "content", "words"),
    [
        (
            "../prefect/profiles.toml",
            'active = "work"\n[profiles.work]\nPREFECT_API_URL = "URL"',
            ["profile 'work'", "prefect profile use ephemeral"],
        ),
        ("prefect.toml", 'api.url = "URL"', ["prefect.toml", "remove it"]),
    ],
)
def test_a_prefect_server_that_is_down_is_traced_to_its_setting(
    file, content, words, lab, scripted_server
):
    gone = scripted_server()
    gone.stop()
    (lab.root / file).parent.mkdir(exist_ok=True)
    (lab.root / file).write_text(content.replace('URL"', f'{gone.origin}/api"'))
    lab.run("haystack/needle", served(scripted_server()), until="validate", **SMALL)
    message = command("python", "-m", "hayrick.stages.infer", cwd=lab.root, status=2).stderr
    assert [word for word in words if word not in message] == []
    assert "PREFECT_API_URL" not in message


def test_a_prefect_server_that_refuses_the_login(lab, scripted_server, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", scripted_server(lambda _call: error(401, "no")).origin)
    lab.run("haystack/needle", served(scripted_server()), until="validate", **SMALL)
    done = command("python", "-m", "hayrick.stages.infer", cwd=lab.root, status=2)
    assert "refuses the login" in done.stderr


SPY = """
from hayrick.core.runtime import start_lightly
start_lightly()
import json, os
import httpx
from prefect.settings import get_current_settings
from websockets import ConnectionClosed
from websockets.sync.client import connect
from hayrick.flows import send
from hayrick.stages import infer, runner

def try_logins(plan_id):
    api = get_current_settings().api
    password = api.auth_string.get_secret_value()
    logins = (None, ("hayrick", "guess"), tuple(password.split(":")))
    url = f"{api.url}/flow_runs/filter"
    statuses = [httpx.post(url, auth=login, timeout=120).status_code for login in logins]
    for token in (None, "guess", password):
        with connect(api.url.replace("http", "ws") + "/events/in", subprotocols=["prefect"]) as ws:
            ws.send(json.dumps({"type": "auth", "token": token}))
            try:
                statuses.append(ws.recv() and "accepted")
            except ConnectionClosed:
                statuses.append("refused")
    print(json.dumps([statuses, password, api.url, dict(os.environ)]))
    fan_out(plan_id)

fan_out, send._fan_out = send._fan_out, try_logins
runner.main(infer.run)
"""


def test_the_embedded_prefect_server_answers_only_its_run(lab, scripted_server, tmp_path):
    lab.run("haystack/needle", served(scripted_server()), until="validate", **SMALL)
    done = command("python", "-c", SPY, cwd=lab.root)
    statuses, password, url, environment = json.loads(done.stdout)
    assert statuses == [401, 401, 200, "refused", "refused", "accepted"]
    assert url.startswith("http://127.0.0.1:")
    secret = password.partition(":")[2]
    assert secret not in f"{environment}{done.stderr}"
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    (database,) = (path for path in files if path.name == "prefect.db")
    assert database.parent.stat().st_mode & 0o077 == 0
    assert [path for path in files if secret.encode() in path.read_bytes()] == []
