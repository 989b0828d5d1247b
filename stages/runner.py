"""Run a stage as a process of its own, under DVC."""

import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from types import TracebackType

from hayrick.core import console
from hayrick.core.errors import EXPECTED_ERRORS, explain_exit
from hayrick.core.imports import without_garbage_collection
from hayrick.core.locks import exclusive
from hayrick.core.runtime import AFTER_LAST_STAGE, ERROR_FILE, INTERRUPTED, start_lightly
from hayrick.storage.runs import noting_stage
from hayrick.storage.workspace import Workspace


def main(stage: Callable[[Workspace], object]) -> None:
    """Run a stage in the current workspace, as this process's whole job."""
    with AFTER_LAST_STAGE:
        run_locked(stage)


def run_locked(stage: Callable[[Workspace], object]) -> None:
    workspace = Workspace.find()
    # A stage can outlive a killed `dvc repro`, and the next one must not run beside it.
    waiting = "Waiting for an earlier run's stage to end"
    name = os.environ.get("DVC_STAGE") or Path(sys.argv[0]).stem
    with (
        exclusive(workspace.private / "stage.lock", waiting),
        noting_stage(workspace, name),
        workspace.using_store(),
    ):
        stage(workspace)


def send_in_flow(plan_id: str) -> None:
    """Send a plan's requests in a Prefect flow."""
    with without_garbage_collection():
        from hayrick.flows import send  # Here, so that a run with nothing to send needs no Prefect.

    send.run(plan_id)


def prepare_process() -> None:
    sys.excepthook = _exit_with_message
    stop_with_dvc()
    start_lightly()
    # Arrow's own allocator keeps a heap for each thread that has read a prompt.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def _exit_with_message(
    kind: type[BaseException], error: BaseException, traceback: TracebackType | None
) -> None:
    if not isinstance(error, EXPECTED_ERRORS):
        sys.__excepthook__(kind, error, traceback)
        return
    if isinstance(error, KeyboardInterrupt):
        INTERRUPTED.set()
    message, status = explain_exit(error)
    try:
        Path(os.environ[ERROR_FILE]).write_text(f"{status}\n{console.printable(message)}")
    except (KeyError, OSError):
        console.say(message)
    sys.exit(status)


def stop_with_dvc() -> None:
    """Treat SIGTERM, SIGHUP and the death of DVC like Ctrl-C: stop spending, and keep the replies.

    DVC starts a stage through `$SHELL`, or `/bin/sh` where that is unset. Bash replaces itself with
    the stage, but dash stays between the two and outlives DVC, as does a wrapper in `dvc.yaml`.
    """
    import psutil

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under nohup.
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    # DVC sets this for its children only, which tells them from DVC and from whatever started it.
    stage, children = os.environ.get("DVC_STAGE"), [psutil.Process()]
    with contextlib.suppress(psutil.Error):
        for ancestor in children[0].parents() if stage else []:
            if ancestor.environ().get("DVC_STAGE") != stage:
                break
            children.append(ancestor)

    def parents() -> list[int] | None:
        try:
            return [child.ppid() for child in children]
        except psutil.NoSuchProcess:
            return None

    def watch(at_first: list[int] | None) -> None:
        while at_first and parents() == at_first:
            time.sleep(0.2)
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)

    threading.Thread(target=watch, args=[parents()], daemon=True).start()
