"""Know whether a server of one's own still serves the model whose replies are stored.

The store notes each model that has been met behind the same settings. The first has the settings'
own identity, and any other gets a further entry in it, so its requests have keys of their own.
"""

import contextlib
import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from hayrick.core import console
from hayrick.core.errors import HayrickError
from hayrick.core.files import plain, read_json, write_json
from hayrick.core.hashing import digest, short
from hayrick.engines.base import Model
from hayrick.engines.openai import wire
from hayrick.engines.openai.probe import Answer, are_alike, describe, probe
from hayrick.storage.store import Store

if TYPE_CHECKING:
    from hayrick.engines.openai.client import Client

_ANSWERS_KEPT, _MOST_ANSWERS = 3, 8
# In log-probability. Other hardware, such as another replica's, moves it more than a restart does.
_SAME_SERVER, _OTHER_SERVER = 0.03, 0.25


@dataclass(frozen=True, kw_only=True)
class Sighting:
    """A model as a server showed it."""

    tag: str | None  # What it adds to the identity.
    url: str
    description: dict[str, str]
    answers: list[Answer]
    software: str | None  # As the listing's `owned_by` names it.
    seen: str
    format: Literal[1] = 1


def sightings(store: Store, identity: Mapping[str, Any]) -> list[Sighting]:
    """Of the models behind an identity's settings, the latest first."""
    found = (read_json(path, Sighting) for path in store.servers(identity).glob("*.json"))
    return sorted(found, key=lambda each: each.seen, reverse=True)


def look(client: "Client", replica: int, listing: Any, model: Model[Any], store: Store) -> Sighting:
    """Find which model a replica serves, and note it if that is news."""
    url, known = client.settings.base_url[replica], sightings(store, model.identity)
    description, answers = describe(listing, model.settings.model), list[Answer]()
    latest = list({each.tag: each for each in reversed(known)}.values())
    candidates = [
        each
        for each in sorted(latest, key=known.index)
        if each.url != url
        or not (description and each.description)
        or each.description == description
    ]
    tolerances = [_SAME_SERVER if each.url == url else _OTHER_SERVER for each in candidates]
    match = _first_alike(client, replica, candidates, tolerances, answers)
    if match and match is known[0] and (match.answers or not answers) and match.url == url:
        return match
    while 0 < len(answers) < _ANSWERS_KEPT and (answer := probe(client, replica)):
        answers.append(answer)
    now = datetime.datetime.now(datetime.UTC).isoformat(timespec="microseconds")
    tag = (
        match.tag if match else short(digest(plain([description, answers[:1]]))) if known else None
    )
    sighting = Sighting(
        tag=tag,
        url=url,
        description=description,
        answers=match.answers if match and match.answers and match.url == url else answers,
        software=str(wire.listed_entry(listing, model.settings.model).get("owned_by") or "")
        or None,
        seen=now,
    )
    write_json(store.servers(model.identity) / f"{digest(plain(sighting))}.json", sighting)
    if known and tag != known[0].tag:
        which = "an earlier model again" if match else "another model, which is asked afresh"
        console.say(f"{model.label}: {url} now serves {which}. The earlier scores stay.")
    return sighting


def _first_alike(
    client: "Client",
    replica: int,
    candidates: Sequence[Sighting],
    tolerances: Sequence[float],
    answers: list[Answer],
) -> Sighting | None:
    """Probe, into `answers`, until one of the candidates is recognized or all are ruled out."""
    for _ in range(_MOST_ANSWERS if candidates else 1):
        answer = probe(client, replica)
        answers += filter(None, [answer])
        for candidate, tolerance in zip(candidates, tolerances, strict=True):
            if are_alike(candidate.answers, answers, tolerance):
                return candidate
    return None


def still_serves(client: "Client", replica: int, expected: Sighting) -> bool:
    """A coarser check, for use in the middle of a run."""
    if client.settings.base_url[replica] == expected.url:
        with contextlib.suppress(HayrickError):
            description = describe(client.listing(replica), client.settings.model)
            if description and expected.description and description != expected.description:
                return False
    return not expected.answers or bool(
        _first_alike(client, replica, [expected], [_OTHER_SERVER], [])
    )
