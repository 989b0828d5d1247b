"""A scratch workspace, and the ways to run it."""

import importlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import psutil

import hayrick
from hayrick.core.files import read_json
from hayrick.inference.dispatch import run_here
from hayrick.provenance.history import current_scores
from hayrick.reporting import site
from hayrick.scoring.records import Details
from hayrick.storage.replies import all_replies
from hayrick.storage.workspace import Workspace
from hayrick.versioning.template import stage_names

STAGES = stage_names()


def served(server, **settings):
    """The settings of a model on a test's server."""
    return {"engine": "openai", "model": "test-model", "base_url": server.url, **settings}


def command_environment():
    return {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def command(*words, cwd=None, status=0, stdin=None):
    """Run a program of our environment as a user would. None may ever show a traceback."""
    words = [str(word) for word in words]
    done = subprocess.run(
        words,
        cwd=cwd,
        env=command_environment(),
        input=stdin,
        capture_output=True,
        text=True,
        timeout=900,
    )
    return checked(done, status)


def checked(done, status):
    assert "Traceback" not in done.stdout + done.stderr, done.stderr
    assert status is None or done.returncode == status, done.stdout[-2000:] + done.stderr
    return done


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until(condition, seconds=300, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(pause)
    return value


class Lab:
    def __init__(self, root, *, init=True):
        self.root = hayrick.init(root) if init else root
        self.flows = 0  # How often `run` had something to send.

    @property
    def workspace(self):
        return Workspace.find(self.root)

    def configure(
        self, tasks, model=None, *, models=None, judge=None, entailment=None, budget=None, **data
    ):
        settings = {
            "data": {"tasks": tasks, "samples": None, **data},
            "models": models or {"m": model},
            "judge": judge,
            "entailment": entailment,
            "budget": budget,
        }
        (self.root / "params.yaml").write_text(json.dumps(settings, indent=1, default=str))

    def run(self, *settings, until="report", **named):
        """Run the stages in this process, without DVC and Prefect, and give the tasks' scores.

        The tests in end_to_end/ run the same stages through both.
        """
        if settings:
            self.configure(*settings, **named)
        for stage in STAGES[: STAGES.index(until) + 1]:
            self.stage(stage)
        return [score for score in current_scores(self.workspace) if score.dataset_id]

    def stage(self, name):
        stage = importlib.import_module(f"hayrick.stages.{name}")
        with mock.patch.object(stage, "send_in_flow", self._flow, create=True):
            stage.run(self.workspace)

    def _flow(self, work):
        self.flows += 1
        run_here(work)

    def samples(self, score):
        return read_json(self.workspace.store.details(score.score_id), Details).samples

    def replies(self):
        """Every stored reply, each once."""
        store = self.workspace.store
        found = (r for folder in store.replies.glob("*") for r in all_replies(store, folder.name))
        return list({(reply.key, reply.attempt, reply.received): reply for reply in found}.values())

    def spare_bundling(self):
        """Store the report's plotting library, which a new process would take seconds to bundle."""
        site._plotting_library(self.workspace.store)

    def hayrick(self, *words, **options):
        return command("hayrick", *words, cwd=self.root, **options)

    def dvc(self, *words, **options):
        return command("dvc", *words, cwd=self.root, **options)

    def git(self, *words):
        identity = ("-c", "user.name=Test", "-c", "user.email=test@localhost")
        return command("git", *identity, *words, cwd=self.root).stdout.strip()

    def start(self, *words):
        """Start a command in a process group of its own, to be interrupted or killed."""
        return subprocess.Popen(
            [str(word) for word in words],
            cwd=self.root,
            env=command_environment(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def scores(self, *flags):
        return json.loads(self.hayrick("scores", "--json", *flags).stdout)
