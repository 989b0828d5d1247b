"""The wheel, `init`, and upgrades."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

import hayrick
from hayrick.core import fingerprint, runtime
from hayrick.versioning import template
from support.kit import CHECKOUT
from support.lab import Lab, command, served, wait_until


def install(source, site):
    """The content of each file that pip installs, but for its own records of the installation."""
    flags = ("--no-deps", "--no-build-isolation", "--no-compile", "--target", site)
    command("python", "-m", "pip", "install", *flags, source)
    assert not [path for path in site.rglob("*") if path.is_symlink() or path.name == "tests"]
    files = (path for path in site.rglob("*") if path.name not in ("direct_url.json", "RECORD"))
    return {path.relative_to(site): path.read_bytes() for path in files if path.is_file()}


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Hayrick as pip installs it, ahead of the checkout on the path.

    A wheel, built by way of the source distribution, and a git URL must install the same files.
    """
    command("python", "-m", "build", "--no-isolation", "--outdir", tmp_path, CHECKOUT)
    from_wheel = install(next(tmp_path.glob("*.whl")), site := tmp_path / "site")
    repository = Lab(tmp_path / "repository", init=False)
    command("git", "init", repository.root)
    repository.git("--work-tree", CHECKOUT, "add", "--all")  # Uncommitted work is tested too.
    repository.git("commit", "-m", "Release")
    assert install(f"git+{repository.root.as_uri()}", tmp_path / "site-from-git") == from_wheel
    monkeypatch.setenv("PYTHONPATH", str(site))
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # Or each stage would compile it.
    return site


def test_an_installed_copy_makes_runs_and_schedules_a_workspace(
    installed, fault_server, prefect, monkeypatch
):
    where = command("python", "-c", "import hayrick.flows as f; print(f.__file__)").stdout
    assert where.startswith(str(installed))
    command("hayrick", "init", "fresh")
    lab = Lab(Path("fresh").resolve(), init=False)
    visible = sorted(path.name for path in lab.root.iterdir() if not path.name.startswith("."))
    assert visible == ["dvc.yaml", "params.yaml", "prefect.yaml"]
    lab.configure("starter", served(fault_server()), lengths=512)
    lab.spare_bundling()
    assert "starter (mean)" in lab.dvc("repro").stdout

    monkeypatch.setenv("PREFECT_RUNNER_POLL_FREQUENCY", "2")
    with lab.start("hayrick", "schedule", "--cron", "0 0 1 1 *") as scheduler:
        try:
            url = f"{prefect}/deployments/name/hayrick-evaluate/fresh"
            deployment = wait_until(lambda: httpx.get(url).json().get("id"), pause=0.5)
            httpx.post(f"{prefect}/deployments/{deployment}/create_flow_run", json={})
            assert any("Completed." in line for line in scheduler.stdout)
        finally:
            os.killpg(scheduler.pid, signal.SIGINT)
    httpx.delete(f"{prefect}/deployments/{deployment}").raise_for_status()
    assert "scheduled evaluation" in lab.git("log", "-1")


def test_init_sets_up_git_and_dvc_like_the_checkout(lab):
    assert lab.git("status", "--porcelain") == ""
    assert (lab.root / ".dvc/config").read_text() == (CHECKOUT / ".dvc/config").read_text()


def test_init_inside_a_repository_commits_nothing(lab):
    head = lab.git("rev-parse", "HEAD")
    inner = hayrick.init(lab.root / "inner")
    assert ((inner / ".dvc").is_dir(), (inner / ".git").exists()) == (True, False)
    assert lab.git("rev-parse", "HEAD") == head


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "dvc.yaml").write_text("stages: {}")
    with pytest.raises(hayrick.HayrickError, match=r"already has another dvc\.yaml"):
        hayrick.init(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["dvc.yaml"]


def test_an_upgrade_keeps_the_users_edits(lab, monkeypatch):
    shipped = template.template_file
    for name in ("params.yaml", "prefect.yaml"):
        (lab.root / name).write_bytes(shipped(name) + b"# mine\n")
    monkeypatch.setattr(template, "template_file", lambda name: shipped(name) + b"# newer\n")
    hayrick.init(lab.root, upgrade=True)

    def ending(name):
        return (lab.root / name).read_text().splitlines()[-1]

    assert list(map(ending, ("params.yaml", "prefect.yaml"))) == ["# mine"] * 2
    assert list(map(ending, ("dvc.yaml", "prefect.yaml.new"))) == ["# newer"] * 2
    assert len(list(lab.root.rglob("*.new"))) == 1


def test_telemetry_is_off_unless_the_user_has_set_it():
    clean = {name: value for name, value in os.environ.items() if name not in runtime.TELEMETRY_OFF}
    code = "import hayrick, json, os; print(json.dumps(dict(os.environ)))"
    seen = json.loads(
        subprocess.check_output([sys.executable, "-c", code], env={**clean, "DO_NOT_TRACK": "0"})
    )
    assert {name: seen[name] for name in runtime.TELEMETRY_OFF} == {
        **runtime.TELEMETRY_OFF,
        "DO_NOT_TRACK": "0",
    }


def test_the_engines_load_no_benchmark_and_no_heavy_library():
    code = (
        "import hayrick.engines as e, importlib, sys\n"
        "for module in (e.ENGINES | e.INTERNAL_ENGINES).values(): importlib.import_module(module)\n"
        "unwanted = {'hayrick.benchmarks', 'openai', 'torch', 'transformers', 'prefect', 'dvc'}\n"
        "print(sorted(unwanted & set(sys.modules)))"
    )
    assert command("python", "-c", code).stdout.strip() == "[]"


def test_the_code_fingerprint_moves_with_a_module_of_any_package(tmp_path, monkeypatch):
    for folder in ("src", "stages", "flows"):
        shutil.copytree(CHECKOUT / folder, tmp_path / folder, symlinks=True)
    assert fingerprint.PACKAGE == CHECKOUT / "src/hayrick"
    monkeypatch.setattr(fingerprint, "PACKAGE", package := tmp_path / "src/hayrick")
    modules = [package / "__init__.py", *package.glob("*/__init__.py")]
    seen = {fingerprint.code_fingerprint.__wrapped__()}
    for module in modules:
        module.write_text(module.read_text() + "# edited\n")
        seen.add(fingerprint.code_fingerprint.__wrapped__())
    assert package / "stages/__init__.py" in modules
    assert len(seen) == len(modules) + 1


def test_looking_up_scores_loads_no_benchmark_and_no_heavy_library():
    code = (
        "import hayrick.api.audit, hayrick.api.scores, hayrick.cli.audit_text, sys\n"
        "unwanted = {'hayrick.benchmarks', 'numpy', 'polars', 'pyarrow', 'scipy'}\n"
        "print(sorted(unwanted & set(sys.modules)))"
    )
    assert command("python", "-c", code).stdout.strip() == "[]"


def test_tasks_lists_protocol_size_and_licence():
    listed = {
        task["name"]: task for task in json.loads(command("hayrick", "tasks", "--json").stdout)
    }
    squad = listed["helm/ruler_squad"]
    assert (squad["lengths"], squad["download_bytes"], squad["licence"]) == (
        [131072],
        4_370_528,
        "CC BY-SA 4.0",
    )
    table = command("hayrick", "tasks").stdout
    assert all(name in table for name in ("starter", "helm/mrcr"))
