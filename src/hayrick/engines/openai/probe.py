"""What a server says of its model and how it answers a fixed prompt, and whether that changed.

Servers are noisy, so a difference counts only if it is above the usual one between repeated probes.
"""

import difflib
import itertools
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from hayrick.core.prompts import Decoding, Prompt, Request
from hayrick.core.replies import Fault
from hayrick.core.text import well_formed
from hayrick.engines.hosted.bodies import dig, parse_body
from hayrick.engines.openai import wire

if TYPE_CHECKING:
    from hayrick.engines.openai.client import Client

# It has many likely continuations, so that a small change in the weights moves their odds.
PROBE = (
    "Continue this list of unrelated words, without comment: harbour, quartz, seventeen, velvet,"
)
_DECODING = Decoding(max_tokens=32)
_ALTERNATIVES, _TRIES, _LONGEST_WAIT = 5, 4, 30.0
_SECONDS = 120.0  # A server may load the model on its first request.
# Of a model's entry in /models. Others, such as `created`, change with every request or start.
_DESCRIPTION = (
    *(["id"], ["root"], ["parent"], ["quantization"], ["digest"], ["revision"]),
    *(["meta", "n_params"], ["meta", "size"]),
)


@dataclass(frozen=True)
class Answer:
    text: str
    logprobs: list[dict[str, float]]  # The likeliest tokens at each place, if the server says.
    served_model: str


def describe(listing: Any, model: str) -> dict[str, str]:
    entry = wire.listed_entry(listing, model)
    fields = {".".join(path): dig(entry, *path) for path in _DESCRIPTION}
    return {name: well_formed(str(value)) for name, value in fields.items() if value}


def probe(client: "Client", replica: int) -> Answer | None:
    """Send the probe. Returns None if the server gives no completion."""
    settings = client.settings
    prompt = Prompt.user([PROBE]) if settings.mode == "chat" else Prompt.completion([PROBE])
    body = wire.request_body(Request(prompt, _DECODING), settings)
    body = {name: value for name, value in body.items() if name not in settings.omit}
    chat = {"logprobs": True, "top_logprobs": _ALTERNATIVES}
    logprobs = chat if settings.mode == "chat" else {"logprobs": _ALTERNATIVES}
    route = wire.route(prompt)
    try:
        return _ask(client, replica, route, body | logprobs) or _ask(client, replica, route, body)
    except Fault:
        return None


def _ask(client: "Client", replica: int, route: str, body: dict[str, Any]) -> Answer | None:
    """Ask with retries. Returns None if refused, and raises a Fault if no response comes."""
    timeout = min(client.settings.timeout or _SECONDS, _SECONDS)
    for tries in range(1, _TRIES + 1):
        response = client.call("post", route, timeout, replica, body=body)
        try:
            said = wire.read_response(response.status, answer := parse_body(response.body))
        except Fault as fault:
            if not fault.may_pass or tries == _TRIES:
                break
            time.sleep(min(response.retry_after or fault.wait or 0.2 * tries, _LONGEST_WAIT))
        else:
            text, name = f"{said.reasoning or ''}{said.text}", said.served_model or ""
            logprobs = _logprobs(dig(answer, "choices", 0, "logprobs"))
            return Answer(well_formed(text), logprobs, well_formed(name))
    return None


def _logprobs(given: Any) -> list[dict[str, float]]:
    """Read log-probabilities in the format of either the chat or the completions route."""
    try:
        places = dig(given, "top_logprobs") or [
            {each["token"]: each["logprob"] for each in (place, *(place.get("top_logprobs") or ()))}
            for place in dig(given, "content") or ()
        ]
        # Below this a token is all but impossible, and servers write anything for it.
        return [
            {ascii(k): max(-30.0, float(v)) for k, v in place.items()} for place in places if place
        ]
    except (LookupError, TypeError, ValueError, AttributeError):
        return []


def distance(first: Answer, second: Answer) -> float:
    """How much two answers differ.

    That is the mean gap in log-probability up to where their tokens diverge. Without
    log-probabilities, it is the share of the text that differs.
    """
    gaps: list[float] = []
    for ours, theirs in zip(first.logprobs, second.logprobs, strict=False):
        gaps += [abs(ours[token] - theirs[token]) for token in ours.keys() & theirs.keys()] or [
            10.0
        ]
        if max(ours, key=ours.__getitem__) != max(theirs, key=theirs.__getitem__):
            break
    if gaps:
        return statistics.fmean(gaps)
    return 1 - difflib.SequenceMatcher(None, first.text, second.text).ratio()


def are_alike(known: Sequence[Answer], now: Sequence[Answer], tolerance: float) -> bool:
    """Whether two sets of answers can come from one model. True if either set is empty.

    The first of each set does not count towards the noise. It is made without the prefix cache, and
    with quantized weights that moves it about as far as a light fine-tuning does.
    """
    pairs = (pair for each in (known, now) for pair in itertools.combinations(each[1:], 2))
    noise = statistics.median_low([*itertools.starmap(distance, pairs)] or [0.0])
    nearest = min(itertools.starmap(distance, itertools.product(known, now)), default=0.0)
    return nearest <= max(tolerance, noise)
