"""A stage ends with DVC, whatever stands between them."""

import contextlib
import os
import signal
import subprocess
import sys

import psutil
import pytest

STAGE = """
import time
from hayrick.stages.runner import stop_with_dvc

stop_with_dvc()
try:
    print("started", flush=True)
    for _ in range(600):
        time.sleep(0.1)
        print("working", flush=True)
except KeyboardInterrupt:
    print("stopped")
"""
DVC = """
import os, subprocess, sys

subprocess.run(["sh", "-c", sys.argv[1]], env={**os.environ, "DVC_STAGE": "infer"})
"""
RUN = '"$PYTHON" stage.py'


@pytest.fixture
def start(tmp_path):
    """Start a stage under a stand-in for DVC, itself under a shell. Gives that shell."""
    (tmp_path / "stage.py").write_text(STAGE)
    (tmp_path / "runner.py").write_text(DVC)
    with contextlib.ExitStack() as running:

        def end(shell):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)

        def start(command):
            shell = subprocess.Popen(
                ["sh", "-c", '"$PYTHON" runner.py "$0"; true', command],
                env={**os.environ, "PYTHON": sys.executable},
                stdout=subprocess.PIPE,
                text=True,
                start_new_session=True,
            )
            running.callback(end, running.enter_context(shell))
            assert shell.stdout.readline() == "started\n"
            return shell

        yield start


@pytest.mark.parametrize(
    "command",
    [f"exec {RUN}", f"{RUN}; true", f"sh -c '{RUN}; true'; true"],
    ids=["directly", "under a shell", "under a wrapper"],
)
def test_a_stage_stops_when_dvc_is_killed(command, start):
    shell = start(command)
    (dvc,) = psutil.Process(shell.pid).children()
    dvc.kill()
    assert shell.stdout.read().endswith("stopped\n")


def test_a_stage_goes_on_when_only_the_users_shell_ends(start):
    shell = start(f"{RUN}; true")
    shell.kill()
    assert [shell.stdout.readline() for _ in range(10)] == ["working\n"] * 10
