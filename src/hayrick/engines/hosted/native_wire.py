"""What the native APIs' requests and responses have in common. No I/O happens here."""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from hayrick.core.prompts import Request
from hayrick.core.replies import Completion, Fault, Response
from hayrick.engines.caching import Part, split_at_prefixes
from hayrick.engines.hosted.bodies import count_at, dig, parse_body
from hayrick.engines.hosted.errors import read_native_error

Turn = tuple[str, list[Part]]


def system_and_turns(request: Request, *, marked: bool) -> tuple[list[Part], list[Turn]]:
    """The opening system message, and the other turns. Unless `marked`, each is in one part."""
    if request.prompt.mode != "chat":
        raise Fault(
            "rejected",
            "the task sends a plain completion, and this API takes chat only; leave the task out",
        )
    turns = split_at_prefixes(request if marked else replace(request, prefixes=()))
    system = list(itertools.takewhile(lambda turn: turn[0] == "system", turns))
    return [part for _, parts in system for part in parts], turns[len(system) :]


def parameters(request: Request, names: Mapping[str, str]) -> dict[str, Any]:
    """The decoding settings that are set, under an API's names for them."""
    chosen = request.decoding.settings()
    return {theirs: chosen[ours] for ours, theirs in names.items() if ours in chosen}


def reply_body(response: Response, statuses: Mapping[str, int] | None = None) -> Any:
    """A response's JSON. Raises a Fault for an error, also one that came inside a stream.

    `statuses` has the HTTP status of each type of error, where such an error gives only its type.
    """
    body = parse_body(response.body)
    if response.status != 200:
        raise read_native_error(response.status, body)
    if dig(body, "error"):
        fault = read_native_error(error_status(body, statuses or {}), body)
        fault.billed = True
        raise fault
    return body


def error_status(body: Any, statuses: Mapping[str, int]) -> int:
    code, kind = count_at(body, "error", "code") or 0, str(dig(body, "error", "type"))
    return code if 400 <= code < 600 else statuses.get(kind, 502)


def with_ending(completion: Completion, endings: Mapping[str, str]) -> Completion:
    """Put our word for the API's `finish_reason`. Raises a Fault for one that is not listed."""
    if said := endings.get(completion.finish_reason):
        return replace(completion, finish_reason=said)
    reason = f"the server broke off its reply (ending: {completion.finish_reason[:40]})"
    malformed = "the server sent a malformed or empty reply"
    fault = Fault("transient", reason if completion.finish_reason else malformed, billed=True)
    fault.generated = completion.completion_tokens or 0
    fault.likely_to_recur = bool(completion.finish_reason)
    raise fault
