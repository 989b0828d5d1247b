"""Check that prompt, chat template and reply budget fit the window, before anything is sent."""

import functools
import math
from collections.abc import Collection, Sequence
from dataclasses import replace

from hayrick.core import console
from hayrick.core.errors import some_of
from hayrick.core.prompts import PromptStats
from hayrick.core.replies import Limits
from hayrick.engines.base import Model
from hayrick.inference.prompts import PromptReader
from hayrick.inference.requests import Job, PlannedRequest, SendFailure
from hayrick.storage.store import Store
from hayrick.tokens.counts import open_tokenizer, token_counts
from hayrick.tokens.tokenizer import TEMPLATE_TOKENS, TURN_TOKENS


def limits_of(model: Model, served_window: int | None) -> Limits:
    return Limits(
        model.settings.context_window,
        served_window if model.settings.whole_prompt else None,  # Else only a part has to fit.
        model.tokenizer.id if model.tokenizer else None,
    )


def likely_tokens(request: PlannedRequest) -> int:
    return request.tokens or request.outline.estimated_tokens + TURN_TOKENS * request.outline.turns


def ceiling_tokens(outline: PromptStats) -> int:
    """An upper bound on a prompt's tokens with any usual tokenizer: twice English prose's count."""
    text = min(outline.bytes, max(outline.estimated_tokens * 3 // 2, outline.bytes * 2 // 5))
    return text + 4 * TEMPLATE_TOKENS + TURN_TOKENS * outline.turns


def _least_tokens(request: PlannedRequest) -> int:
    """A lower bound on a prompt's tokens: its count if known, or else its number of words."""
    return request.tokens or request.outline.words


class Window:
    """Checks requests against the window that the user declared and the one the server states."""

    def __init__(self, model: Model, limits: Limits) -> None:
        self.limits, self._reply_in_served = limits, model.capabilities.reply_in_window

    def room(self, request: PlannedRequest) -> float:
        """The most tokens that the request's prompt may have."""
        budget = request.decoding.max_tokens
        declared = (self.limits.declared_window or math.inf) - budget
        served = (self.limits.served_window or math.inf) - (budget if self._reply_in_served else 0)
        return min(declared, served)

    def excludes(self, request: PlannedRequest) -> bool:
        """Whether the request is certainly too long."""
        return _least_tokens(request) > self.room(request)

    def is_near(self, request: PlannedRequest) -> bool:
        """Whether the request is so near the limit that only a token count can decide."""
        return _least_tokens(request) <= self.room(request) < ceiling_tokens(request.outline)


def with_known_counts(job: Job, model: Model, store: Store) -> Job:
    """Add the stored token counts to a job's requests.

    If the provider counts tokens, only its counts are used, since a `tokenizer` is then only a
    stand-in.
    """
    own = model.tokenizer.id if model.tokenizer else None
    counter = model.id if model.capabilities.counts_tokens else own
    known = token_counts(store, counter).known if counter else {}
    requests = [replace(each, tokens=known.get(each.outline.digest)) for each in job.requests]
    return replace(job, requests=requests)


def count_tokens(job: Job, model: Model, store: Store) -> dict[str, int]:
    """Each prompt's tokens, by its request's key. The store remembers them."""
    if not job.requests:
        return {}
    job, tokenizer = with_known_counts(job, model, store), open_tokenizer(model.tokenizer, store)
    prompts = PromptReader(job.keeping(lambda request: request.tokens is None))
    counting = console.progress(f"Counting tokens, {job.name}", job.requests, unit="prompt")
    return {r.key: r.tokens or tokenizer.count_prompt(prompts.take(r)) for r in counting}


def screen(
    jobs: Sequence[Job],
    model: Model,
    limits: Limits,
    store: Store,
    *,
    count_all: bool = False,
    may_overflow: Collection[str] = (),
) -> tuple[list[Job], dict[str, SendFailure]]:
    """Split one model's requests into those to send and those held back, and name the latter.

    A sample that is too long holds back all the others, unless its job is named in `may_overflow`.
    """
    window = Window(model, limits)
    jobs = [_counted(job, model, window, store, count_all) for job in jobs]
    held: dict[str, SendFailure] = {}
    if limits.window:
        _warn_of_estimates(jobs, model, window)
        held = _too_long(jobs, model, limits, may_overflow)
    if rate := model.settings.tokens_per_minute:
        reason = (
            f"the request is larger than 'tokens_per_minute' ({rate:,}), so it can never be sent; "
            "raise that setting, or choose a smaller length"
        )
        for job in jobs:
            left = (request for request in job.requests if request.key not in held)
            never = [r for r in left if _least_tokens(r) + r.decoding.max_tokens > rate]
            _name(job, never, f"larger than {rate:,} tokens a minute")
            held.update({request.key: SendFailure("failed", reason) for request in never})
    kept = (job.keeping(lambda request: request.key not in held) for job in jobs)
    return [job for job in kept if job.requests], held


def _counted(job: Job, model: Model, window: Window, store: Store, count_all: bool) -> Job:
    def in_doubt(request: PlannedRequest) -> bool:
        # With no known window, only a count can show that the server cut a prompt.
        wanted = count_all or not window.limits.window or window.is_near(request)
        return request.tokens is None and wanted and not window.excludes(request)

    if model.tokenizer and not model.capabilities.counts_tokens:
        count_tokens(with_known_counts(job, model, store).keeping(in_doubt), model, store)
    return with_known_counts(job, model, store)


def _too_long(
    jobs: Sequence[Job], model: Model, limits: Limits, may_overflow: Collection[str]
) -> dict[str, SendFailure]:
    window = limits.window
    whose = "the model's window" if window == limits.declared_window else "the served window"
    reason = f"prompt and reply budget exceed {whose} of {window:,} tokens"
    held = {}
    for job in jobs:
        over = list(filter(Window(model, limits).excludes, job.requests))
        _name(job, over, f"too long for {whose} of {window:,} tokens")
        held.update({request.key: SendFailure("too_long", reason) for request in over})
    # A server that offers less than was declared is a fault to report, not a choice to put.
    expected = Limits(limits.declared_window) if limits.declared_window else limits
    must_fit = (r for job in jobs if job.name not in may_overflow for r in job.requests)
    if model.settings.skip_too_long or not any(map(Window(model, expected).excludes, must_fit)):
        return held
    unsent = SendFailure(
        "failed",
        "nothing was sent, because other samples are too long; choose a smaller length, or set "
        "'skip_too_long: true' on the model to score the samples that fit",
    )
    return {request.key: held.get(request.key, unsent) for job in jobs for request in job.requests}


def _warn_of_estimates(jobs: Sequence[Job], model: Model, window: Window) -> None:
    if not (model.tokenizer or model.capabilities.counts_tokens):
        _say_once(
            f"{model.label} has no 'tokenizer', so Hayrick can only estimate whether a prompt fits "
            "its window."
        )
    size = window.limits.window
    for job in jobs:
        unsure = [r for r in job.requests if _least_tokens(r) <= window.room(r) < likely_tokens(r)]
        _name(job, unsure, f"estimated at over {size:,} tokens, and left for the server to decide")


@functools.cache
def _say_once(message: str) -> None:
    """A command may send many rounds of requests."""
    console.say(message)


def _name(job: Job, requests: Sequence[PlannedRequest], problem: str) -> None:
    if requests:
        names = some_of([request.source_id for request in requests])
        console.warn(f"{job.name}: {console.count(len(requests), 'sample')} {problem}: {names}")
