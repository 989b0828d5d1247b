"""Send one model's requests concurrently. This is the only place where a request is retried."""

import threading
import time
from collections import deque
from dataclasses import dataclass, field

from hayrick.core import console
from hayrick.core.prompts import Request
from hayrick.core.replies import Fault
from hayrick.engines.base import Engine, Model
from hayrick.inference.budget import Budget
from hayrick.inference.fit import likely_tokens
from hayrick.inference.order import PrefixQueue
from hayrick.inference.prompts import PromptReader
from hayrick.inference.recorder import Recorder
from hayrick.inference.requests import Job, PlannedRequest, SendFailure
from hayrick.inference.throttle import AdaptiveConcurrency, RateLimiter, backoff
from hayrick.storage.store import Store

LONGEST_RETRY_AFTER = 600.0
GRACE_SECONDS = 10.0  # How long an interrupted run waits for the replies that it has paid for.


def default_timeout(planned: PlannedRequest) -> float:
    """Ten minutes, and more for a long prefill or a long reply on a busy server."""
    return 600 + likely_tokens(planned) / 100 + planned.decoding.max_tokens / 10


@dataclass
class _Progress:
    """The state of one job."""

    prompts: PromptReader
    waiting: set[str]
    in_flight: int = 0
    given_up_in_a_row: int = 0
    last_reason: str = ""
    failures: dict[str, SendFailure] = field(default_factory=dict)


@dataclass
class _Item:
    planned: PlannedRequest
    job: _Progress
    request: Request | None = None


class Sender:
    def __init__(
        self,
        model: Model,
        engine: Engine,
        recorder: Recorder,
        budget: Budget,
        store: Store,
        cancelled: threading.Event,
    ) -> None:
        self._model, self._engine, self._recorder = model, engine, recorder
        self._budget, self._store, self._cancelled = budget, store, cancelled
        self._queue = PrefixQueue[_Item]()
        self._admissions = [AdaptiveConcurrency(engine.concurrency) for _ in range(engine.replicas)]
        self._requests = RateLimiter(model.settings.requests_per_minute)
        self._tokens = RateLimiter(model.settings.tokens_per_minute)
        self._changed = threading.Condition()
        self._stopped = threading.Event()
        self._cause, self._replies = "", 0
        self._crash: Exception | None = None
        for replica in list(range(engine.replicas)) * engine.concurrency:
            # Daemons, so that a request which hangs cannot keep an interrupted run alive.
            threading.Thread(target=self._work, args=[replica], daemon=True).start()

    def send(self, job: Job) -> dict[str, SendFailure]:
        """Send a job beside any others, and say why each request without a reply has none."""
        state = _Progress(
            PromptReader(job, self._store.cache), {planned.key for planned in job.requests}
        )
        self._queue.add((planned.outline.prefix, _Item(planned, state)) for planned in job.requests)
        deadline = None
        with (
            console.progress(job.name, total=len(job.requests), unit="reply") as bar,
            self._changed,
        ):
            while state.waiting and (state.in_flight or not self._stopped.is_set()):
                if self._cancelled.is_set() or self._crash:
                    self.stop("the run was interrupted")
                    deadline = deadline or time.monotonic() + GRACE_SECONDS
                    if time.monotonic() > deadline:
                        break
                self._changed.wait(0.2)
                bar.update(len(job.requests) - len(state.waiting) - bar.n)
            unsent = dict.fromkeys(state.waiting, SendFailure("failed", self._cause))
        state.prompts.close()
        if self._crash:
            raise self._crash
        return {**unsent, **state.failures}

    def stop(self, cause: str) -> None:
        """Send nothing more. The first cause is the one that is reported."""
        with self._changed:
            self._cause = self._cause or cause
            self._stopped.set()
            self._changed.notify_all()
        self._queue.close()

    def _work(self, replica: int) -> None:
        while taken := self._queue.take(replica):
            item, followers = taken
            with self._changed:
                if self._stopped.is_set():
                    return
                item.job.in_flight += 1
            try:
                self._serve(item, followers, replica)
            except Exception as error:  # Such as a full disk: buy no reply that cannot be kept.
                self._crash = self._crash or error
                self._cancelled.set()
            self._queue.release(followers, replica)
            with self._changed:
                item.job.in_flight -= 1
                self._changed.notify_all()
            del taken, item  # Do not hold a long prompt while waiting for the next.

    def _serve(self, item: _Item, followers: deque[_Item], replica: int) -> None:
        job, fault = item.job, None
        # When a whole round of slots has run out of retries, the rest of the job would too.
        if job.given_up_in_a_row >= max(self._engine.concurrency, 3):
            fault = Fault("rejected", job.last_reason)
        elif item.request is None:
            item.request = Request(job.prompts.take(item.planned), item.planned.decoding)
        if item.request:
            fault = fault or self._with_retries(item.planned, item.request, replica)
        if (
            fault
            and fault.kind == "unreachable"
            and self._queue.retire(replica) < self._engine.replicas
        ):
            followers.appendleft(item)
            return
        if fault and fault.kind in ("fatal", "unreachable"):
            self.stop(fault.reason)
            return
        with self._changed:
            job.waiting.discard(item.planned.key)
            if fault is None:
                job.given_up_in_a_row = 0
                return
            job.failures[item.planned.key] = SendFailure("failed", fault.reason)
            if fault.kind != "rejected":
                job.given_up_in_a_row, job.last_reason = job.given_up_in_a_row + 1, fault.reason

    def _with_retries(
        self, planned: PlannedRequest, request: Request, replica: int
    ) -> Fault | None:
        failures = 0
        while True:
            replies_before = self._replies
            try:
                self._once(planned, request, replica)
            except Fault as raised:
                fault = raised
            else:
                return None
            if not fault.may_pass:
                return fault
            if (fault.wait or 0) > LONGEST_RETRY_AFTER:
                return Fault(
                    "fatal",
                    f"the server asks to wait {fault.wait:,.0f} seconds ({fault.reason})",
                )
            if failures >= self._model.settings.retries and not self._is_queueing(
                fault, replies_before
            ):
                return fault
            self._stopped.wait(max(fault.wait or 0, backoff(failures + 1)))
            failures += not self._is_queueing(fault, replies_before)

    def _is_queueing(self, fault: Fault, replies_before: int) -> bool:
        """A 429 while others get through is only a queue, and uses up no retry."""
        return fault.kind == "throttled" and self._replies > replies_before

    def _once(self, planned: PlannedRequest, request: Request, replica: int) -> None:
        """Send once, within the limits, and store the reply."""
        greatest, cost, throttled = self._recorder.greatest_cost(planned), 0.0, False
        self._admissions[replica].enter()
        try:
            tokens = likely_tokens(planned) + planned.decoding.max_tokens
            self._stopped.wait(max(self._requests.book(1), self._tokens.book(tokens)))
            if not self._budget.reserve(greatest):
                raise Fault("fatal", self._budget.exhausted)
            try:
                if self._stopped.is_set() or self._cancelled.is_set():
                    raise Fault("fatal", self._cause or "the run was interrupted")
                timeout = self._model.settings.timeout or default_timeout(planned)
                response = self._engine.complete(request, replica, timeout)
                cost = self._recorder.record(planned, response, request.prompt).cost or 0.0
                self._replies += 1
            except Fault as fault:
                cost, throttled = greatest if fault.billed else 0.0, fault.kind == "throttled"
                raise
            finally:
                self._budget.settle(greatest, cost)
        finally:
            self._admissions[replica].leave(throttled=throttled)
