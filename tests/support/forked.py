"""Run `hayrick` and `dvc` commands in processes that have their libraries loaded already.

DVC is the real one, but calls each stage in its own process and without Prefect. That makes a run
ten times as quick, for tests that need many.
"""

import contextlib
import importlib
import itertools
import multiprocessing
import os
import signal
import sys
import tempfile
from pathlib import Path

import dvc.cli
import dvc.stage.run
from dvc.stage.exceptions import StageCmdFailedError

import hayrick.cli
from hayrick.core.errors import HayrickError
from hayrick.inference.dispatch import run_here
from hayrick.stages import runner
from hayrick.versioning import worker
from hayrick.versioning.template import stage_names

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    [
        *(f"hayrick.stages.{name}" for name in stage_names()),
        *("dvc.cli", "dvc.cli.parser", "dvc.repo.experiments", "dvc.repo.index", "dvc.stage.run"),
        *("scmrepo.git", "hayrick.cli.actions", "hayrick.api.run", "hayrick.engines.openai.engine"),
        *("great_expectations", "altair", "scipy.stats", "genai_prices", "pytest"),
    ]
)


class Forked:
    """A command that has started. With `kill_at`, it is killed at that change to a file."""

    def __init__(self, folder, *words, kill_at=None):
        self._output = tempfile.NamedTemporaryFile("r")  # noqa: SIM115
        arguments = (folder, list(map(str, words)), dict(os.environ), self._output.name, kill_at)
        self._process = _PROCESSES.Process(target=_main, args=arguments)
        self._process.start()

    def wait(self):
        """Its exit status and output."""
        self._process.join()
        with self._output:
            return self._process.exitcode, self._output.read()


def _main(folder, words, environment, output, kill_at):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    with Path(output).open("a") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    changes = itertools.count(1)

    def kill_if_due(event, _arguments):
        if event in ("os.link", "os.rename", "os.remove") and next(changes) == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)

    if kill_at:
        sys.addaudithook(kill_if_due)
    sys.argv, dvc.stage.run._run = words, _run_stage
    worker.stages_in_one_process = contextlib.nullcontext
    sys.exit({"dvc": dvc.cli.main, "hayrick": hayrick.cli.main}[words[0]](words[1:]))


def _run_stage(_shell, command, *, cwd, **_options):
    stage = importlib.import_module(command.split()[-1])
    stage.send_in_flow = run_here
    try:
        with contextlib.chdir(cwd):
            runner.main(stage.run)
    except HayrickError as error:
        print(f"error: {error}", file=sys.stderr)
        raise StageCmdFailedError(command, error.exit_status) from None
