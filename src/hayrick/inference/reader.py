"""Read a response: its outcome, and its answer apart from its reasoning.

`read_reply` is pure, and serves new and stored responses alike. So a mended reader mends old
replies without buying them again.
"""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, cast

from hayrick.core.reasoning import Split, split_reasoning
from hayrick.core.replies import Completion, Fault, Limits, Outcome, Reply, RequestFacts, Response
from hayrick.core.text import well_formed
from hayrick.inference.truncation import doubt_of_count, shortened_reply, truncation

READER_VERSION = 3  # Raised whenever a stored response can be read differently.
_NO_ANSWER = (
    "the reply is all reasoning, so it has no score; set 'thinking_tokens', or switch thinking "
    "off in 'extra_body'"
)
_WITHHELD = "the model generated tokens, but the server sent no text; 'retry: [failed]' asks again"
_NOT_FINITE = "the model's log-probabilities are not finite; check its weights and its 'dtype'"
_MOST_SILENT_TOKENS = 4  # An end of turn, or a stop string, is generated but not shown.

Parser = Callable[[Response, str], Completion]


def read_reply(line: Reply, parse: Parser) -> Reply:
    """The line with all that follows from its `response` and `facts` filled in.

    Raises a Fault if the response is neither a completion nor a refusal of this prompt.
    """
    assert line.facts and line.response
    try:
        return read_completion(line, parse(line.response, line.facts.prefill))
    except Fault as fault:
        if fault.kind == "too_long" or fault.kind == "filtered":
            return without_completion(line, fault.kind, fault.reason)
        fault.wait = line.response.retry_after or fault.wait
        raise


def without_completion(line: Reply, outcome: Outcome, reason: str) -> Reply:
    said = dict.fromkeys(("reasoning", "raw", "finish_reason", "prompt_tokens"), cast(Any, None))
    return replace(line, outcome=outcome, detail=reason, text="", reader=READER_VERSION, **said)


def read_completion(line: Reply, completion: Completion) -> Reply:
    facts = line.facts
    assert facts
    if completion.log_probabilities is not None:
        return _read_log_probabilities(line, facts, completion)
    split = _split(completion, facts)
    answer = cut_at_stop(split.answer, facts.stop)
    outcome, detail = _outcome(completion, split, facts, line.limits, answer != split.answer)
    return replace(
        line,
        outcome=outcome,
        text=well_formed(answer),
        reasoning=well_formed(split.reasoning) if split.reasoning else None,
        raw=None if answer == completion.text else well_formed(completion.text),
        detail=detail and well_formed(detail),
        finish_reason=well_formed(completion.finish_reason),
        served_model=completion.served_model and well_formed(completion.served_model),
        prompt_tokens=completion.prompt_tokens,
        completion_tokens=completion.completion_tokens or None,
        cached_tokens=completion.cached_tokens,
        cache_write_tokens=completion.cache_write_tokens,
        timing=line.response.timing if line.response else None,
        reader=READER_VERSION,
    )


def _read_log_probabilities(line: Reply, facts: RequestFacts, completion: Completion) -> Reply:
    """They are the reply's text, as JSON, so that they are stored and verified like any answer."""
    each = completion.log_probabilities or []
    outcome: Outcome = "ok"
    if detail := truncation(facts, completion.prompt_tokens):
        outcome = "too_long"
    elif not (each and all(tokens and all(map(math.isfinite, tokens)) for tokens in each)):
        outcome, detail = "failed", _NOT_FINITE
    return replace(
        line,
        outcome=outcome,
        text=json.dumps(each),
        detail=detail,
        finish_reason=completion.finish_reason,
        served_model=completion.served_model and well_formed(completion.served_model),
        prompt_tokens=completion.prompt_tokens,
        cached_tokens=completion.cached_tokens,
        reader=READER_VERSION,
    )


def cut_at_stop(answer: str, stops: Sequence[str]) -> str:
    return answer[: min((answer.index(s) for s in stops if s in answer), default=len(answer))]


def _split(completion: Completion, facts: RequestFacts) -> Split:
    style, apart, ended = facts.reasoning, completion.reasoning, completion.finish_reason == "stop"
    if (
        apart
        and not completion.text.strip()
        and (style.state == "off" or (facts.prefill and ended))
    ):
        # The server's parser waited for a closing marker that was never to come.
        return split_reasoning(apart, style.markers)
    split = split_reasoning(completion.text, style.markers, cut_off=not ended or bool(facts.stop))
    if split.reasoning is not None or apart:
        thoughts = "\n".join(filter(None, (apart, split.reasoning)))
        return Split(split.answer.lstrip(), thoughts, split.unfinished or split.reasoning is None)
    # A reply that ended by itself may have had its reasoning taken out by the server.
    if style.state == "open" and not completion.hid_reasoning and (style.vanishing or not ended):
        return Split("", completion.text.lstrip(), unfinished=True)
    return split


def _outcome(
    completion: Completion, split: Split, facts: RequestFacts, limits: Limits, stopped: bool
) -> tuple[Outcome, str | None]:
    """The outcome and its reason. `stopped` says that the answer reached a stop string."""
    ending, made, blank = (
        completion.finish_reason,
        completion.completion_tokens,
        not split.answer.strip(),
    )
    trusted = completion.reports_overflow
    if trusted:  # Its tokenizer is not published, so any count of ours is by a stand-in.
        facts = replace(facts, counted_tokens=None, cut_size=None, estimated_tokens=0)
    if cut := truncation(facts, completion.prompt_tokens):
        return "too_long", cut
    if facts.own_window:
        return "too_long", f"the prompt exceeds the model's window of {facts.own_window:,} tokens"
    needs_no_count = completion.from_function and completion.prompt_tokens is None
    doubt = None if needs_no_count else doubt_of_count(facts, completion.prompt_tokens)
    if ending == "content_filter":
        return "filtered", "the provider's content filter ended the reply"
    if stopped:
        return "ok", doubt
    if trusted and ending == "length":
        return "out_of_budget", doubt
    wrote = completion.text.strip() if made == 0 else completion.text
    silent = not (wrote or completion.reasoning or completion.hid_reasoning or made)
    if ending == "window" or (ending == "length" and silent and made == 0):
        return "too_long", "the prompt left no room in the server's window for the reply"
    if silent:
        raise Fault(
            "transient", "the server sent an empty reply, and counted no token", billed=True
        )
    if ending == "length":
        shortened = shortened_reply(facts, limits, completion.prompt_tokens, made)
        return ("too_long", shortened) if shortened else ("out_of_budget", doubt)
    if blank and (split.unfinished or (split.reasoning and facts.stop)):
        return "failed", _NO_ANSWER
    if not (completion.text or completion.reasoning) and (made or 0) > _MOST_SILENT_TOKENS:
        return "failed", _WITHHELD
    return "ok", doubt if ending == "stop" else f"the server gave an unknown ending: {ending}"
