"""Send one model's requests concurrently. This is the only place where a request is retried."""

import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from hayrick.core import console
from hayrick.core.prompts import Request
from hayrick.core.replies import Fault
from hayrick.engines.base import Engine, Model
from hayrick.inference.budget import Budget
from hayrick.inference.fit import likely_tokens
from hayrick.inference.order import PrefixQueue
from hayrick.inference.prompts import PromptReader
from hayrick.inference.quotations import without_prompt
from hayrick.inference.recorder import Recorder
from hayrick.inference.requests import Job, PlannedRequest, SendFailure
from hayrick.inference.streak import SUSPICIOUS, FailureStreak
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

    name: str
    prompts: PromptReader
    waiting: set[str]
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
        self._stopped, self._first = threading.Event(), threading.Lock()
        self._cause, self._replies = "", 0
        self._in_flight = Counter[str]()  # By job.
        self._streak = FailureStreak(engine.replicas * engine.concurrency)
        self._crash: Exception | None = None
        for replica in list(range(engine.replicas)) * engine.concurrency:
            # Daemons, so that a request which hangs cannot keep an interrupted run alive.
            threading.Thread(target=self._work, args=[replica], daemon=True).start()

    def send(self, job: Job) -> dict[str, SendFailure]:
        """Send a job beside any others, and say why each request without a reply has none."""
        keys = {planned.key for planned in job.requests}
        state, deadline = _Progress(job.name, PromptReader(job, self._store.cache), keys), None
        with self._changed:
            self._queue.add((each.outline.prefix, _Item(each, state)) for each in job.requests)
            if len(self._streak) >= SUSPICIOUS:
                self._shuffle()
        with (
            console.progress(job.name, total=len(job.requests), unit="reply") as bar,
            self._changed,
        ):
            while state.waiting and (self._in_flight[job.name] or not self._stopped.is_set()):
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
            self._serve(*taken, replica)
            del taken  # Do not hold a long prompt while waiting for the next.

    def _serve(self, item: _Item, followers: deque[_Item], replica: int) -> None:
        job, in_flight, streak = item.job, self._in_flight, self._streak
        with self._changed:
            self._changed.wait_for(lambda: streak.has_room(job.name, in_flight) or not +in_flight)
            if self._stopped.is_set():
                return
            if not streak.has_room(job.name, in_flight):
                for each in (item, *followers):
                    self._finish(each, streak.reason)
                return
            in_flight[job.name] += 1
            in_a_streak = bool(streak)
        fault: Fault | None
        try:
            prompt = item.request.prompt if item.request else job.prompts.take(item.planned)
            item.request = Request(prompt, item.planned.decoding)
            fault = self._with_retries(item.planned, item.request, replica)
            if fault:
                fault.reason = without_prompt(fault.reason, prompt.text)
        except Exception as error:  # Such as a full disk: buy no reply that cannot be kept.
            self._crash, fault = self._crash or error, Fault("fatal", "the run was interrupted")
            self._cancelled.set()
        with self._changed:
            in_flight[job.name] -= 1
            self._changed.notify_all()
            if fault is None:
                streak.end(began_in_it=in_a_streak)
                self._finish(item, None)
                self._queue.release(followers, replica)
            elif (
                fault.kind == "unreachable" and self._queue.retire(replica) < self._engine.replicas
            ):
                self._queue.release(deque([item, *followers]), replica)
            elif fault.kind in ("fatal", "unreachable"):
                self.stop(fault.reason)
            else:
                streak.add(job.name, fault)
                self._finish(item, fault.reason)
                self._queue.postpone(followers)
                if len(streak) == SUSPICIOUS:
                    self._shuffle()

    def _finish(self, item: _Item, failure: str | None) -> None:
        item.job.waiting.discard(item.planned.key)
        if failure:
            item.job.failures[item.planned.key] = SendFailure("failed", failure)
        self._changed.notify_all()

    def _shuffle(self) -> None:
        self._queue.shuffle(lambda item: item.planned.outline.bytes)

    def _with_retries(
        self, planned: PlannedRequest, request: Request, replica: int
    ) -> Fault | None:
        failures = 0
        while True:
            replies_before = self._replies
            try:
                with self._alone_if_first():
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
            # A 429 while others get through is only a queue, and uses up no retry.
            queueing = fault.kind == "throttled" and self._replies > replies_before
            hopeless = self._streak.out_of_retries >= SUSPICIOUS
            if not queueing and (hopeless or failures >= self._model.settings.retries):
                return fault
            self._stopped.wait(max(fault.wait or 0, backoff(failures + 1)))
            failures += not queueing

    @contextmanager
    def _alone_if_first(self) -> Iterator[None]:
        """Under a budget, one request at a time goes until one has shown its cost."""
        with ExitStack() as alone:
            alone.enter_context(self._first)
            if self._budget.limit is None or not self._recorder.is_learning:
                alone.close()
            yield

    def _once(self, planned: PlannedRequest, request: Request, replica: int) -> None:
        """Send once, within the limits, and store the reply."""
        cost, throttled = 0.0, False
        self._admissions[replica].enter()
        try:
            tokens = likely_tokens(planned) + planned.decoding.max_tokens
            self._stopped.wait(max(self._requests.book(1), self._tokens.book(tokens)))
            if not (quote := self._budget.reserve(lambda: self._recorder.quote(planned))):
                raise Fault("fatal", self._budget.exhausted)
            try:
                if self._stopped.is_set() or self._cancelled.is_set():
                    raise Fault("fatal", self._cause or "the run was interrupted")
                timeout = self._model.settings.timeout or default_timeout(planned)
                response = self._engine.complete(request, replica, timeout)
                cost = self._recorder.record(planned, response, request.prompt).cost or 0.0
                self._replies += 1
            except Fault as fault:
                cost = self._recorder.cost_of_fault(planned, fault)
                throttled = fault.kind == "throttled"
                raise
            finally:
                self._budget.settle(quote, cost)
        finally:
            self._admissions[replica].leave(throttled=throttled)
