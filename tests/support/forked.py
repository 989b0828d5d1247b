"""Run `hayrick` and `dvc` commands in processes that have their libraries loaded already.

DVC is the real one, but calls each stage in DVC's process and without Prefect. That makes a run
ten times as quick, for tests that need many.
"""

import contextlib
import functools
import gc
import importlib
import itertools
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import dvc.cli
import dvc.stage.run
from dvc.stage.exceptions import StageCmdFailedError

import hayrick.cli
from hayrick.core.errors import HayrickError
from hayrick.inference.dispatch import run_here
from hayrick.reporting import site
from hayrick.stages import runner
from hayrick.versioning import worker
from hayrick.versioning.template import stage_names
from support.lab import Lab, checked

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    [
        *(f"hayrick.stages.{name}" for name in stage_names()),
        *("dvc.cli", "dvc.cli.parser", "dvc.repo.experiments", "dvc.repo.index", "dvc.stage.run"),
        *("scmrepo.git", "hayrick.cli.actions", "hayrick.api.run", "hayrick.engines.openai.engine"),
        *("hayrick.data.haystacks", "hayrick.versioning.worker", "hayrick.inference.dispatch"),
        *("dvc.repo.plots", "dvc.repo.datasets", "dvc.utils.strictyaml", "dulwich.index"),
        *("great_expectations", "altair", "scipy.stats", "genai_prices.data", "networkx"),
        *("httpcore2", "truststore", "rich.console", "configobj", "psutil", "pytest"),
    ]
)


class Forked:
    """A command that has started.

    With `kill_at`, it is killed at the change to a file with that number, or as DVC starts the
    stage with that name. Its standard error joins its output, unless `errors` names a file for it.
    """

    def __init__(self, folder, *words, kill_at=None, errors=None):
        self._output = tempfile.NamedTemporaryFile("r")  # noqa: SIM115
        streams, words = (self._output.name, errors or self._output.name), list(map(str, words))
        arguments = (folder, words, dict(os.environ), streams, kill_at, site._bundle())
        self._process = _PROCESSES.Process(target=_main, args=arguments)
        self._process.start()

    def wait(self):
        """Its exit status and output."""
        self._process.join()
        with self._output:
            return self._process.exitcode, self._output.read()


def forked_command(*words, cwd=".", status=0):
    """The same as `command` in lab.py, for a test that does not depend on a new process."""
    with tempfile.NamedTemporaryFile("r") as errors:
        ended, output = Forked(Path(cwd).resolve(), *words, errors=errors.name).wait()
        done = subprocess.CompletedProcess(words, ended, output, errors.read())
    return checked(done, status)


class ForkedLab(Lab):
    """A workspace whose `hayrick` and `dvc` commands are forked."""

    def hayrick(self, *words, status=0):
        return forked_command("hayrick", *words, cwd=self.root, status=status)

    def dvc(self, *words, status=0):
        return forked_command("dvc", *words, cwd=self.root, status=status)


def _main(folder, words, environment, streams, kill_at, plotting_library):
    gc.freeze()  # A collection would copy every page that this process shares with its parent.
    gc.set_threshold(50_000)
    site._bundle = lambda: plotting_library
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None  # So that it follows this environment's TMPDIR.
    for number, name in enumerate(streams, 1):
        with Path(name).open("a") as file:
            os.dup2(file.fileno(), number)
    changes = itertools.count(1)

    def kill_if_due(event, _arguments):
        if event in ("os.link", "os.rename", "os.remove") and next(changes) == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)

    if isinstance(kill_at, int):
        sys.addaudithook(kill_if_due)
    sys.argv, dvc.stage.run._run = words, functools.partial(_run_stage, kill_at)
    worker.stages_in_one_process = contextlib.nullcontext
    sys.exit({"dvc": dvc.cli.main, "hayrick": hayrick.cli.main}[words[0]](words[1:]))


def _run_stage(kill_at, _shell, command, *, cwd, **_options):
    if command.endswith(f".{kill_at}"):
        os.kill(os.getpid(), signal.SIGKILL)
    stage = importlib.import_module(command.split()[-1])
    stage.send_in_flow = run_here
    try:
        with contextlib.chdir(cwd):
            runner.main(stage.run)
    except HayrickError as error:
        print(f"error: {error}", file=sys.stderr)
        raise StageCmdFailedError(command, error.exit_status) from None
