"""Run jobs as a flow's tasks: hosted models side by side, local ones in turn on the hardware."""

from __future__ import annotations

import contextvars
import functools
import shutil
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from hayrick.core import console
from hayrick.core.errors import HayrickError
from hayrick.core.replies import Limits
from hayrick.engines.base import Engine, Model
from hayrick.engines.batches import BatchEngine
from hayrick.inference.batches import BatchSender
from hayrick.inference.budget import Budget
from hayrick.inference.recorder import Recorder
from hayrick.inference.requests import Job, SendFailure
from hayrick.inference.sender import GRACE_SECONDS, Sender
from hayrick.storage.workspace import Workspace

# Enough that the next job fills the slots which the last one leaves; few enough to bound memory.
JOBS_AT_ONCE = 3
BATCH_JOBS_AT_ONCE = 256

SendJob = Callable[[Job], dict[str, SendFailure]]


class Future(Protocol):
    def result(self) -> object: ...


@dataclass(frozen=True)
class ModelQueue:
    """One model's jobs."""

    model: Model
    limits: Limits
    jobs: list[Job]


@dataclass
class SendPlan:
    """All that one flow run sends. Flows and tasks get its folder, since prompts are too large."""

    workspace: Workspace
    queues: list[ModelQueue]
    budget: Budget
    failures: dict[str, SendFailure] = field(default_factory=dict)
    cancelled: threading.Event = field(default_factory=threading.Event)
    tasks: dict[str, Callable[[], dict[str, SendFailure]]] = field(default_factory=dict)
    loaded: LoadedModel | None = None
    name: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def folder(self) -> Path:
        """Where a cluster's workers find their jobs."""
        return self.workspace.store.cache / "sending" / self.name

    def run_task(self, job_name: str) -> None:
        self.failures.update(self.tasks.pop(job_name)())


Submit = Callable[[str, int], Future]  # Takes a job's name and the GPUs that it needs.
OPEN_PLANS: dict[str, SendPlan] = {}


@contextmanager
def offer(plan: SendPlan) -> Iterator[str]:
    """Give the id by which a flow can reach this plan."""
    OPEN_PLANS[str(plan.folder)] = plan
    try:
        yield str(plan.folder)
    finally:
        del OPEN_PLANS[str(plan.folder)]
        shutil.rmtree(plan.folder, ignore_errors=True)


def run_here(plan_id: str) -> None:
    """Send a plan's jobs in threads of this process, as a flow would in its tasks."""
    plan = OPEN_PLANS[plan_id]
    with ThreadPoolExecutor(BATCH_JOBS_AT_ONCE) as pool:
        dispatch(plan, lambda job, _gpus: pool.submit(plan.run_task, job))


class LoadedModel:
    """Keeps the last local model running until another needs the hardware, or until the end."""

    def __init__(self) -> None:
        self._running, self._started = ExitStack(), dict[str, Engine]()

    def engine(self, model: Model, plan: SendPlan) -> Engine:
        if model.id not in self._started:
            self.close()
            starting = model.provider.start(model, plan.workspace, plan.cancelled)
            self._started[model.id] = self._running.enter_context(starting)
        return self._started[model.id]

    def run(self, plan_id: str) -> None:
        OPEN_PLANS[plan_id].loaded = self
        run_here(plan_id)

    def close(self) -> None:
        self._started.clear()
        self._running.close()


def _engine(plan: SendPlan, model: Model) -> AbstractContextManager[Engine]:
    if plan.loaded and model.capabilities.local:
        return nullcontext(plan.loaded.engine(model, plan))
    return model.provider.start(model, plan.workspace, plan.cancelled)


def dispatch(plan: SendPlan, submit: Submit) -> None:
    """Call `submit` for each job when its turn comes. It starts a task that sends the job."""
    local = [queue for queue in plan.queues if queue.model.capabilities.local]
    hosted = [[queue] for queue in plan.queues if not queue.model.capabilities.local]
    side_by_side([local, *hosted], lambda queue: run_queue(plan, queue, submit), plan)


def side_by_side(
    lines: Sequence[Sequence[ModelQueue]], run: Callable[[ModelQueue], None], plan: SendPlan
) -> None:
    """Run all the lines at once, and the queues within each line in turn."""

    def in_turn(line: Sequence[ModelQueue]) -> None:
        for queue in line:
            if not plan.cancelled.is_set():
                run(queue)

    in_threads([functools.partial(in_turn, line) for line in lines], len(lines), plan)


def in_threads(calls: Sequence[Callable[[], object]], at_once: int, plan: SendPlan) -> None:
    """Run calls in order, some at once. An error or Ctrl-C lets those under way wind down first."""

    def guarded(call: Callable[[], object]) -> None:
        try:
            if not plan.cancelled.is_set():
                call()
        except BaseException:
            plan.cancelled.set()
            raise

    with ThreadPoolExecutor(at_once) as pool:
        # Prefect knows the running flow through context variables.
        futures = [pool.submit(contextvars.copy_context().run, guarded, call) for call in calls]
        try:
            # Once Polars is imported, Ctrl-C does not end a wait that has no timeout.
            while wait(futures, 0.2).not_done:
                pass
        except BaseException:
            plan.cancelled.set()
            console.say(f"Stopping. Replies under way have {GRACE_SECONDS:g} seconds to arrive.")
            raise
    for future in futures:
        future.result()


def run_queue(plan: SendPlan, queue: ModelQueue, submit: Submit) -> None:
    with ExitStack() as stack:
        try:
            send_job = stack.enter_context(open_session(plan, queue))
        except HayrickError as error:  # This model cannot start; the others go on.
            failure = SendFailure("failed", str(error))
            plan.failures.update(
                {planned.key: failure for job in queue.jobs for planned in job.requests}
            )
            return

        def task(job: Job) -> Callable[[], object]:
            plan.tasks[job.name] = lambda: send_job(job)
            return lambda: submit(job.name, 0).result()

        at_once = BATCH_JOBS_AT_ONCE if queue.model.capabilities.batched else JOBS_AT_ONCE
        in_threads([task(job) for job in queue.jobs], at_once, plan)


@contextmanager
def open_session(plan: SendPlan, queue: ModelQueue) -> Iterator[SendJob]:
    """Start a model, and give the function that sends it a job."""
    model, store = queue.model, plan.workspace.store
    with (
        closing(Recorder(model, queue.limits, store)) as recorder,
        _engine(plan, model) as engine,
    ):
        sender = Sender(model, engine, recorder, plan.budget, store, plan.cancelled)
        try:
            if not isinstance(engine, BatchEngine):
                yield sender.send
                return
            batches = BatchSender(model, engine, recorder, plan.budget, store, plan.cancelled)

            def send_job(job: Job) -> dict[str, SendFailure]:
                # Even with `batch` switched off since, a batch that was paid for is collected.
                rest, failures = batches.reattach(job)
                return failures | (batches if model.capabilities.batched else sender).send(rest)

            yield send_job
        finally:
            sender.stop("the run ended")
