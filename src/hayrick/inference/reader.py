"""Read a response: its outcome, and its answer apart from its reasoning.

`read_reply` is pure, and serves new and stored responses alike. So a mended reader mends old
replies without buying them again.
"""

from collections.abc import Callable
from dataclasses import replace

from hayrick.core.replies import Completion, Fault, Outcome, Reply, RequestFacts, Response
from hayrick.core.text import well_formed
from hayrick.tokens.tokenizer import TEMPLATE_TOKENS

READER_VERSION = 1  # Raised whenever a stored response can be read differently.
TRUNCATED = "truncation by the server"
DOUBT = "the server counted fewer tokens than estimated; set 'tokenizer' to check for a cut"
UNCHECKED = "the server reported no token count, so a cut would go unnoticed"
_LONG_PROMPT_WORDS = 1000  # Below this, no server cuts.

Parser = Callable[[Response, str], Completion]


def read_reply(line: Reply, parse: Parser) -> Reply:
    """The line with all that follows from its `response` and `facts` filled in.

    Raises a Fault if the response is neither a completion nor a refusal of this prompt.
    """
    facts, line = line.facts, replace(line, reader=READER_VERSION, format=2)
    assert facts is not None
    if line.response is None:  # Of format 1. Its token count can still show a cut.
        cut = truncation(facts, line.prompt_tokens)
        return replace(line, outcome="too_long", detail=cut) if cut else line
    try:
        completion = parse(line.response, facts.prefill)
    except Fault as fault:
        if fault.kind != "too_long" and fault.kind != "filtered":
            fault.wait = fault.wait or line.response.retry_after
            raise
        return replace(line, outcome=fault.kind, detail=well_formed(fault.reason))
    opened = facts.starts_in_reasoning and completion.finish_reason == "length"
    whole, reasoning = split_reasoning(completion, opened=opened)
    answer = cut_at_stop(whole, facts.stop)
    outcome, detail = _outcome(facts, completion, stopped=answer != whole)
    return replace(
        line,
        outcome=outcome,
        text=well_formed(answer),
        reasoning=reasoning and well_formed(reasoning),
        raw=None if answer == completion.text else well_formed(completion.text),
        detail=detail,
        finish_reason=completion.finish_reason,
        served_model=completion.served_model and well_formed(completion.served_model),
        prompt_tokens=completion.prompt_tokens,
        completion_tokens=completion.completion_tokens,
        cached_tokens=completion.cached_tokens,
        cache_write_tokens=completion.cache_write_tokens,
    )


def split_reasoning(completion: Completion, *, opened: bool = False) -> tuple[str, str | None]:
    """The answer and the reasoning. A chat template may have `opened` the `<think>` tag itself."""
    thoughts, closed, answer = completion.text.rpartition("</think>")
    apart = completion.reasoning or completion.hid_reasoning
    if not closed and (answer.lstrip().startswith("<think>") or (opened and not apart)):
        thoughts, answer = answer, ""
    elif not closed and not completion.reasoning:
        return answer, None
    parts = (completion.reasoning, thoughts.lstrip().removeprefix("<think>"))
    return answer.lstrip(), "\n".join(filter(None, parts)) or None


def cut_at_stop(answer: str, stops: tuple[str, ...]) -> str:
    return answer[: min((answer.index(s) for s in stops if s in answer), default=len(answer))]


def looks_short(facts: RequestFacts, reported: int) -> bool:
    """Whether a server's count is low for a prompt. The estimate errs high on all but prose."""
    prose = facts.estimated_tokens < 1.35 * facts.words
    return reported < (0.9 if prose else 0.6) * facts.estimated_tokens


def truncation(facts: RequestFacts, reported: int | None) -> str | None:
    """Say how the server cut a prompt, if its count of tokens shows that it did."""
    tokens = facts.counted_tokens
    # A server that counts words has seen them all if it reports their very number.
    if reported is None or reported == facts.words:
        return None
    # Chat templates differ a little between servers, and every word is at least a token.
    if reported < (0.995 * tokens - TEMPLATE_TOKENS if tokens else 0.97 * facts.words):
        ours = f"{tokens:,} tokens" if tokens else f"{facts.words:,} words"
        return (
            f"{TRUNCATED}: it read {reported:,} tokens of {ours}; "
            "raise its window, and declare that as 'context_window'"
        )
    if tokens is None and reported == facts.cut_size:
        return f"{TRUNCATED}: it read {reported:,} tokens, as of longer prompts"
    return None


def _doubt(facts: RequestFacts, reported: int | None) -> str | None:
    if reported is None:
        return UNCHECKED if facts.words >= _LONG_PROMPT_WORDS else None
    uncounted = facts.counted_tokens is None and reported != facts.words
    return DOUBT if uncounted and looks_short(facts, reported) else None


def _outcome(
    facts: RequestFacts, completion: Completion, *, stopped: bool
) -> tuple[Outcome, str | None]:
    """The outcome and its reason. `stopped` says that the answer reached a stop string."""
    if cut := truncation(facts, completion.prompt_tokens):
        return "too_long", cut
    doubt = _doubt(facts, completion.prompt_tokens)
    if completion.finish_reason == "content_filter":
        return "filtered", "the provider's content filter ended the reply"
    if completion.finish_reason != "length" or stopped:
        return "ok", doubt
    made, budget = completion.completion_tokens, facts.max_tokens
    if made is not None and made < budget:
        return "too_long", (
            f"the server cut the reply to {made:,} of {budget:,} tokens to fit its window"
        )
    return "out_of_budget", doubt
