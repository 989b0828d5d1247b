"""Send one model's requests concurrently. Engines try once, and the retries are made here."""

import functools
import math
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from hayrick.core import console
from hayrick.core.prompts import Request
from hayrick.core.replies import Fault
from hayrick.engines.base import FREE, Engine, Model, send
from hayrick.inference.explicit_caches import ExplicitCaches
from hayrick.inference.fit import likely_tokens
from hayrick.inference.order import Group, PrefixQueue
from hayrick.inference.prompts import PromptReader
from hayrick.inference.quotations import in_own_words, without_prompt
from hayrick.inference.recorder import Recorder
from hayrick.inference.requests import Job, PlannedRequest
from hayrick.inference.send_plan import LOG, SendPlan
from hayrick.inference.streak import SUSPICIOUS, FailureStreak
from hayrick.inference.throttle import AdaptiveConcurrency, RateLimiter, backoff

LONGEST_RETRY_AFTER = 600.0
GRACE_SECONDS = 10.0  # How long an interrupted run waits for the replies that it has paid for.
_MOST_LINES, _LOG_SECONDS = 50, 60.0  # In the log of one job: setbacks, and time between counts.


def default_timeout(planned: PlannedRequest) -> float:
    """Ten minutes, and more for a long prefill or a long reply on a busy server."""
    return 600 + likely_tokens(planned) / 100 + planned.decoding.max_tokens / 10


@dataclass
class _Sending:
    """The state of one job."""

    name: str
    prompts: PromptReader
    waiting: set[str]
    started: bool = False
    setbacks: int = 0
    unlogged: deque[str] = field(default_factory=deque)

    def note(self, planned: PlannedRequest, event: str, fault: Fault) -> None:
        """Keep a line for the job's own thread, since only that one can write to its task's log."""
        self.setbacks += 1
        if self.setbacks <= _MOST_LINES:
            self.unlogged.append(
                f"Sample {planned.source_id} {event}: {in_own_words(fault.reason)}"
            )
        elif self.setbacks == _MOST_LINES + 1:
            self.unlogged.append(
                "Further retries and failures are only counted, and not shown one by one."
            )


class Sender:
    def __init__(self, model: Model, engine: Engine, recorder: Recorder, plan: SendPlan) -> None:
        self._model, self._engine, self._recorder = model, engine, recorder
        self._plan, self._budget, self._cancelled = plan, plan.budget, plan.cancelled
        self._queue = PrefixQueue(warm_up=model.capabilities.cache.warm_up)
        self._caches = ExplicitCaches(engine, model.prices or FREE)
        self._jobs: dict[str, _Sending] = {}  # By the key of each of its requests.
        self._admissions = [AdaptiveConcurrency(engine.concurrency) for _ in range(engine.replicas)]
        self._turns = [threading.Lock() for _ in range(engine.replicas)]
        self._requests = RateLimiter(model.settings.requests_per_minute)
        self._tokens = RateLimiter(model.settings.tokens_per_minute)
        self._changed = threading.Condition()
        self._stopped, self._first = threading.Event(), threading.Lock()
        self._cause, self._replies = "", 0
        self._in_flight = Counter[str]()  # By job.
        self._streak = FailureStreak(engine.replicas * engine.concurrency)
        self._crash: Exception | None = None
        self._deadline = math.inf  # For the replies under way, once the run is interrupted.
        for replica in list(range(engine.replicas)) * engine.concurrency:
            # Daemons, so that a request which hangs cannot keep an interrupted run alive.
            threading.Thread(target=self._work, args=[replica], daemon=True).start()

    def send(self, jobs: Sequence[Job]) -> Iterator[tuple[str, Callable[[], None]]]:
        """Queue jobs together, so that they share the order of prefixes, beside any others.

        Yields each job's name when its first request goes out, or when none will, with a function
        that sees its requests to their end.
        """
        requests, prompts = [each for job in jobs for each in job.requests], PromptReader(*jobs)
        queued = [_Sending(job.name, prompts, set(job.keys)) for job in jobs]
        self._caches.expect(requests)
        with self._changed:
            self._jobs |= {key: job for job in queued for key in job.waiting}
            self._queue.add(requests)
            if len(self._streak) >= SUSPICIOUS:
                self._queue.shuffle()
        while queued:
            with self._changed:
                while not (due := [job for job in queued if job.started or self._is_over(job)]):
                    self._changed.wait(0.2)
            for job in due:
                queued.remove(job)
                yield job.name, functools.partial(self._see_through, job)

    def _see_through(self, job: _Sending) -> None:
        over, logged = False, time.monotonic()
        while not over:
            with self._changed:
                if over := self._changed.wait_for(lambda: self._is_over(job), 0.2):
                    self._plan.fail(job.waiting, self._cause)
            while job.unlogged:
                LOG.warning(job.unlogged.popleft())
            if not over and time.monotonic() > logged + _LOG_SECONDS:
                LOG.info(f"{console.count(len(job.waiting), 'request')} to go.")
                logged = time.monotonic()
        if self._crash:
            raise self._crash

    def _is_over(self, job: _Sending) -> bool:
        if self._cancelled.is_set():
            self._deadline = min(self._deadline, time.monotonic() + GRACE_SECONDS)
            if not self._stopped.is_set():
                self.stop("the run was interrupted")
        may_come = self._in_flight[job.name] and time.monotonic() < self._deadline
        return not job.waiting or (self._stopped.is_set() and not may_come)

    def stop(self, cause: str) -> None:
        """Send nothing more. The first cause is the one that is reported."""
        with self._changed:
            self._cause = self._cause or cause
            self._stopped.set()
            self._changed.notify_all()
        self._queue.close()

    def _work(self, replica: int) -> None:
        """Send requests from one thread, until the queue is closed.

        A thread takes its next request only after the previous thread's has passed the rate limits.
        Otherwise all threads would wait with new prefixes, while the cached ones expire.
        """
        while True:
            with ExitStack() as turn:
                turn.enter_context(self._turns[replica])
                if not (group := self._queue.take(replica)):
                    return
                self._serve(group, replica, admitted=turn.close)

    def _serve(self, group: Group, replica: int, admitted: Callable[[], None]) -> None:
        planned, in_flight, streak = group[0], self._in_flight, self._streak
        state = self._jobs[planned.key]
        job = state.name
        with self._changed:
            self._changed.wait_for(lambda: streak.has_room(job, in_flight) or not +in_flight)
            if self._stopped.is_set():
                return
            if not streak.has_room(job, in_flight):  # The group's other jobs still get their tries.
                self._queue.postpone([each for each in group if self._jobs[each.key] is not state])
                for each in group:
                    if self._jobs[each.key] is state:
                        self._finish(each, streak.reason)
                return
            in_flight[job] += 1
            in_a_streak, state.started = bool(streak), True
            self._changed.notify_all()
        fault: Fault | None
        try:
            request = state.prompts.request(planned)
            if fault := self._with_retries(planned, request, replica, admitted):
                fault.reason = without_prompt(fault.reason, request.prompt.text)
            if not fault or fault.kind != "unreachable":
                self._caches.leave(planned)
        except Exception as error:  # Such as a full disk: buy no reply that cannot be kept.
            self._crash, fault = self._crash or error, Fault("fatal", "the run was interrupted")
            self._cancelled.set()
        with self._changed:
            in_flight[job] -= 1
            self._changed.notify_all()
            if fault is None:
                streak.end(began_in_it=in_a_streak)
                self._finish(planned, None)
                self._queue.release(group, replica)
            elif (
                fault.kind == "unreachable" and self._queue.retire(replica) < self._engine.replicas
            ):
                self._queue.postpone(group)
            elif fault.kind in ("fatal", "unreachable"):
                self.stop(fault.reason)
            else:
                streak.add(job, fault)
                state.note(planned, "failed", fault)
                self._finish(planned, fault.reason)
                self._queue.postpone(group[1:])
                if len(streak) == SUSPICIOUS:
                    self._queue.shuffle()

    def _finish(self, planned: PlannedRequest, failure: str | None) -> None:
        self._jobs[planned.key].waiting.discard(planned.key)
        if failure:
            self._plan.fail([planned.key], failure)
        self._changed.notify_all()

    def _with_retries(
        self, planned: PlannedRequest, request: Request, replica: int, admitted: Callable[[], None]
    ) -> Fault | None:
        failures = 0
        while True:
            replies_before = self._replies
            try:
                with self._alone_if_first():
                    self._once(planned, request, replica, admitted)
            except Fault as raised:
                fault = raised
            else:
                return None
            if not fault.may_pass:
                return fault
            if (fault.wait or 0) > LONGEST_RETRY_AFTER:
                return Fault(
                    "fatal",
                    f"the server asks to wait {fault.wait:,.0f} seconds ({fault.reason}); "
                    "run again later",
                )
            # A 429 while others get through is only a queue, and uses up no retry.
            queueing = fault.kind == "throttled" and self._replies > replies_before
            hopeless = self._streak.out_of_retries >= SUSPICIOUS
            spent = failures >= fault.most_retries(self._model.settings.retries)
            if not queueing and (hopeless or spent):
                return fault
            pause = max(fault.wait or 0, backoff(failures + 1))
            self._plan.retries[planned.key] += 1
            self._jobs[planned.key].note(planned, f"is sent again in {pause:.1f} s", fault)
            self._stopped.wait(pause)
            failures += not queueing

    @contextmanager
    def _alone_if_first(self) -> Iterator[None]:
        """Under a budget, send requests one at a time until a reply has shown what one costs."""
        with ExitStack() as alone:
            alone.enter_context(self._first)
            if self._budget.limit is None or not self._recorder.is_learning:
                alone.close()
            yield

    def _once(
        self, planned: PlannedRequest, request: Request, replica: int, admitted: Callable[[], None]
    ) -> None:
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
                admitted()
                timeout = self._model.settings.timeout or default_timeout(planned)
                self._caches.create(request, timeout)
                response = send(self._engine, request, replica, timeout)
                cost = self._caches.charge(request)
                cost = self._recorder.record(planned, response, request.prompt, cost).cost or cost
                self._replies += 1
            except Fault as fault:
                cost += self._caches.charge(request) + self._recorder.cost_of_fault(planned, fault)
                throttled = fault.kind == "throttled"
                raise
            finally:
                self._budget.settle(quote, cost)
        finally:
            self._admissions[replica].leave(throttled=throttled)
