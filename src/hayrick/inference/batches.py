"""Send requests in batches.

A batch is noted on disk before it exists, so a killed run finds it again instead of paying twice.
"""

import contextlib
import functools
import threading
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, TypeVar

from hayrick.core import console
from hayrick.core.files import read_json, write_json
from hayrick.core.prompts import Request
from hayrick.core.replies import Fault
from hayrick.engines.base import Model
from hayrick.engines.batches import BatchEngine, BatchHandle, BatchNotFound, BatchUndecided
from hayrick.inference.budget import Quote
from hayrick.inference.fit import likely_tokens
from hayrick.inference.order import in_cache_order
from hayrick.inference.prompts import PromptReader
from hayrick.inference.quotations import in_own_words, without_prompt
from hayrick.inference.recorder import Recorder
from hayrick.inference.requests import Job, PlannedRequest
from hayrick.inference.send_plan import LOG, SendPlan
from hayrick.inference.throttle import with_retries
from hayrick.storage.replies import latest_replies
from hayrick.storage.store import Store

T = TypeVar("T")
ROUNDS = 3  # What a batch leaves undone goes into another; each can take a day.
FIRST_POLL, LONGEST_POLL = 0.25, 60.0
LONGEST_WAIT, MOST_WAITS = 600.0, 160  # For room in a full queue: a day in all.


@dataclass(frozen=True)
class Note:
    """A batch whose results are not in the reply store yet."""

    file_id: str
    asks: list[PlannedRequest]
    batch_id: str | None = None
    format: Literal[1] = 1


@dataclass
class _OpenBatch:
    path: Path
    note: Note
    reserved: dict[str, Quote] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)
    faults: dict[str, Fault] | None = None  # Once collected: the requests that got no reply.


def open_notes(store: Store, model: Model) -> dict[Path, Note]:
    return {path: read_json(path, Note) for path in store.root.glob(f"batches/{model.id}/*.json")}


def uncollected_notes(store: Store) -> list[Path]:
    """The notes of every model's uncollected batches.

    A note whose replies are all stored was left by a killed run, and is deleted.
    """
    left = []
    for folder in store.root.glob("batches/*"):
        stored = functools.cache(functools.partial(latest_replies, store, folder.name))
        for path in folder.glob("*.json"):
            with contextlib.suppress(FileNotFoundError):  # Another checkout has just collected it.
                asks, replies = read_json(path, Note).asks, stored()
                if all(planned.is_answered_in(replies) for planned in asks):
                    path.unlink()
                else:
                    left.append(path)
    return left


def _say(message: str) -> None:
    console.say(message)
    LOG.info(message)


def _poll_pauses() -> Iterator[float]:
    pause = FIRST_POLL
    while True:
        yield pause
        pause = min(pause * 1.5, LONGEST_POLL)


class BatchSender:
    def __init__(
        self, model: Model, engine: BatchEngine, recorder: Recorder, plan: SendPlan
    ) -> None:
        self._model, self._engine, self._recorder = model, engine, recorder
        self._plan, self._budget, self._store = plan, plan.budget, plan.workspace.store
        self._earlier = [_OpenBatch(*noted) for noted in open_notes(self._store, model).items()]
        self._submitting = threading.Lock()

    def reattach(self, job: Job) -> Job:
        """Collect earlier runs' batches that hold this job's requests, and give what is left."""
        left = {planned.key: planned for planned in job.requests}
        try:
            for batch in self._earlier:
                if held := left.keys() & {planned.key for planned in batch.note.asks}:
                    _say(f"{job.name}: reattaching to a batch from an earlier run")
                    for key in held - self._collect(batch).keys():
                        del left[key]
        except Fault as fault:  # Its replies may yet come, so nothing is sent in their place.
            self._plan.fail(left, fault.reason)
            return replace(job, requests=[])
        return replace(job, requests=list(left.values()))

    def send(self, job: Job) -> None:
        faults = {planned.key: Fault("transient", "not sent") for planned in job.requests}

        def collect(batch: _OpenBatch) -> None:
            left = self._collect(batch)
            for planned in batch.note.asks:
                faults.pop(planned.key)
            faults.update(left)

        rounds, waits, queue_is_full = 0, 0, False
        while rounds < min(self._model.settings.retries + 1, ROUNDS) and waits < MOST_WAITS:
            left = (p for p in job.requests if p.key in faults and faults[p.key].may_pass)
            again = [p for p in left if rounds <= faults[p.key].most_retries(ROUNDS)]
            if again and (rounds or waits):
                self._plan.retries.update(planned.key for planned in again)
                reason = in_own_words(faults[again[0].key].reason)
                LOG.warning(
                    f"Another batch retries {console.count(len(again), 'request')}: {reason}"
                )
            submitted: list[_OpenBatch] = []
            try:
                if queue_is_full:
                    _say(f"{job.name}: waiting for room in the provider's queue")
                    self._pause(min(2.0 ** (waits - 1), LONGEST_WAIT))
                try:
                    self._submit_all(replace(job, requests=again), submitted, collect)
                finally:  # What is paid for is collected, whatever stopped the rest.
                    with contextlib.ExitStack() as each:
                        for batch in reversed(submitted):
                            each.callback(collect, batch)
            except Fault as fault:
                self._plan.fail(faults, fault.reason)
                return
            queue_is_full = any(fault.kind == "throttled" for fault in faults.values())
            rounds, waits = rounds + (not queue_is_full), waits + queue_is_full
        self._fail(job.keeping(lambda planned: planned.key in faults), faults)

    def _fail(self, job: Job, faults: dict[str, Fault]) -> None:
        """Give up on a job's requests. A provider's error for one may quote its prompt."""
        prompts = PromptReader(job)
        for planned in job.requests:
            reason = faults[planned.key].reason
            if "HTTP " in reason:
                reason = without_prompt(reason, prompts.request(planned).prompt.text)
            self._plan.fail([planned.key], reason)

    def _submit_all(
        self, job: Job, submitted: list[_OpenBatch], collect: Callable[[_OpenBatch], None]
    ) -> None:
        with self._submitting:
            for part in self._split(job):
                while part:
                    if not (reserved := self._reserve(part, wait=not submitted)) and not submitted:
                        raise Fault("fatal", self._budget.exhausted)
                    affordable, part = part[: len(reserved)], part[len(reserved) :]
                    try:
                        if affordable:
                            submitted.append(
                                self._submit(replace(job, requests=affordable), reserved)
                            )
                    except Fault:
                        self._release(reserved)
                        raise
                    # What these really cost shows how much of the budget is left for the rest.
                    while submitted and (part or self._engine.limits.queued_tokens):
                        collect(submitted.pop())

    def _requests(self, job: Job) -> Iterator[tuple[str, Request]]:
        prompts = PromptReader(job)
        return ((planned.key, prompts.request(planned)) for planned in job.requests)

    def _split(self, job: Job) -> Iterator[list[PlannedRequest]]:
        """The requests of each batch, within the engine's limits."""
        limits = self._engine.limits
        sizes = {key: len(self._engine.entry(key, request)) for key, request in self._requests(job)}
        part, size, tokens = list[PlannedRequest](), 0, 0
        # Side by side, requests with the same prefix can hit the provider's cache.
        for planned in sorted(in_cache_order(job.requests), key=lambda p: p.outline.mode):
            size, tokens = size + sizes[planned.key], tokens + likely_tokens(planned)
            if part and (
                size > limits.bytes
                or tokens > (limits.queued_tokens or tokens)
                or len(part) == limits.requests
                or planned.outline.mode != part[0].outline.mode
            ):
                yield part
                part, size, tokens = [], sizes[planned.key], likely_tokens(planned)
            part.append(planned)
        if part:
            yield part

    def _reserve(self, requests: list[PlannedRequest], *, wait: bool) -> dict[str, Quote]:
        """Set money aside for as many requests, from the first on, as the budget allows."""
        reserved: dict[str, Quote] = {}
        for planned in requests:
            quote_now = functools.partial(self._recorder.quote, planned, batch=True)
            if not (quote := self._budget.reserve(quote_now, wait=wait and not reserved)):
                break
            reserved[planned.key] = quote
        return reserved

    def _release(self, reserved: dict[str, Quote], *, billed: bool = False) -> None:
        while reserved:
            quote = reserved.popitem()[1]
            self._budget.settle(quote, quote.expected if billed else 0.0)

    def _submit(self, job: Job, reserved: dict[str, Quote]) -> _OpenBatch:
        handle = self._with_retries(lambda: self._engine.prepare(self._requests(job)))
        path = self._store.root / "batches" / self._model.id / f"{uuid.uuid4().hex}.json"
        write_json(path, Note(handle.upload_id, job.requests))
        may_exist = False

        def submit() -> BatchHandle:
            nonlocal may_exist
            if may_exist and (earlier := self._find(handle)):
                return earlier
            try:
                return self._engine.submit(handle)
            except Fault as fault:  # A call whose answer was lost may have made it all the same.
                may_exist |= fault.kind != "throttled"
                raise

        note = Note(handle.upload_id, job.requests, self._with_retries(submit).batch_id)
        write_json(path, note)
        _say(f"{job.name}: submitted {note.batch_id}, with {len(note.asks):,} requests")
        return _OpenBatch(path, note, reserved)

    def _collect(self, batch: _OpenBatch) -> dict[str, Fault]:
        """Wait for a batch, store its replies, and give the faults of the other requests."""
        handle = BatchHandle(batch.note.file_id, batch.note.batch_id)
        with batch.lock:
            if batch.faults is None:
                try:
                    batch.faults = self._store_results(batch, handle)
                except Fault as fault:
                    batch.faults = self._if_never_made(batch, fault)
                self._release(batch.reserved)
                batch.path.unlink(missing_ok=True)
                with contextlib.suppress(Fault):  # Uploads count against the user's storage.
                    self._engine.delete(handle)
            return batch.faults

    def _if_never_made(self, batch: _OpenBatch, fault: Fault) -> dict[str, Fault]:
        """Handle a batch that could not be collected.

        If it was never created, return faults that let its requests be sent again. Otherwise count
        it as billed, keep its note, and raise.
        """
        if isinstance(fault, BatchNotFound) and batch.note.batch_id is None:
            return {planned.key: Fault("transient", fault.reason) for planned in batch.note.asks}
        self._release(batch.reserved, billed=True)
        if isinstance(fault, BatchNotFound):
            raise Fault(
                "fatal",
                f"the provider cannot find the batch {batch.note.batch_id}; run with the API "
                f"key that submitted it, or delete {batch.path} to pay for its requests again",
            )
        raise fault

    def _store_results(self, batch: _OpenBatch, noted: BatchHandle) -> dict[str, Fault]:
        handle = noted if noted.batch_id else self._with_retries(lambda: self._find(noted))
        if handle is None:
            raise BatchNotFound("fatal", "the provider never created the batch")
        pauses = _poll_pauses()
        while not (state := self._with_retries(lambda: self._engine.poll(handle))).ended:
            self._pause(next(pauses))
        requests = {planned.key: planned for planned in batch.note.asks}
        faults = dict.fromkeys(requests, state.unanswered)
        for key, response in self._with_retries(lambda: list(self._engine.results(handle))):
            if faults.pop(key, None) is None:
                continue
            try:
                cost = self._recorder.record(requests[key], response).cost
            except Fault as fault:
                cost = self._recorder.cost_of_fault(requests[key], fault, batch=True)
                faults[key] = fault
            if key in batch.reserved:  # An earlier run's batch came out of that run's budget.
                self._budget.settle(batch.reserved.pop(key), cost or 0.0)
        return faults

    def _find(self, handle: BatchHandle) -> BatchHandle | None:
        pauses = _poll_pauses()
        while True:
            try:
                return self._engine.find(handle)
            except BatchUndecided:
                if (pause := next(pauses)) == FIRST_POLL:
                    _say(
                        f"{self._model.label}: the provider's response to a batch submission was "
                        "lost. Waiting for a similar batch to end, to see whether it is the same "
                        "one"
                    )
                self._pause(pause)

    def _with_retries(self, call: Callable[[], T]) -> T:
        self._pause(0)  # Raises if the run has been interrupted.
        return with_retries(call, lambda _fault: self._model.settings.retries, self._pause)

    def _pause(self, seconds: float) -> None:
        if self._plan.cancelled.wait(seconds):
            raise Fault("fatal", "the run was interrupted")
