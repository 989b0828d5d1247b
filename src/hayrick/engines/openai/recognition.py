"""Know whether a server of one's own still serves the model whose replies are stored.

The store notes each model that has been met behind the same settings. The first has the settings'
own identity, and any other gets a further entry in it, so its requests have keys of their own.
"""

import contextlib
import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

from hayrick.core import console
from hayrick.core.errors import HayrickError
from hayrick.core.files import plain, read_json, write_json
from hayrick.core.hashing import digest, short
from hayrick.core.replies import DATE
from hayrick.core.text import well_formed
from hayrick.engines.base import FREE, Model
from hayrick.engines.openai import wire
from hayrick.engines.openai.probe import Answer, are_alike, describe, probe
from hayrick.storage.store import Store

if TYPE_CHECKING:
    from hayrick.engines.openai.client import Client

OWN_SERVERS = ("vllm", "sglang", "llamacpp", "lmdeploy", "library", "ollama", "organization_owner")
_ANSWERS_KEPT, _MOST_ANSWERS = 4, 8
# In log-probability. Other hardware, such as another replica's, moves it more than a restart does.
_SAME_SERVER, _OTHER_SERVER = 0.03, 0.25


@dataclass(frozen=True, kw_only=True)
class Sighting:
    """What a server's listing and its answers to the probe showed of a model."""

    tag: str | None = None  # What it adds to the identity.
    url: str
    description: dict[str, str]
    answers: list[Answer] = field(default_factory=list)
    software: str  # As the listing's `owned_by` names it.
    seen: str = ""
    format: Literal[1] = 1


def sightings(store: Store, identity: Mapping[str, Any]) -> list[Sighting]:
    """The models that have been seen behind an identity's settings, the latest first."""
    found = (read_json(path, Sighting) for path in store.servers(identity).glob("*.json"))
    return sorted(found, key=lambda each: each.seen, reverse=True)


def is_gateway(model: Model[Any], sighting: Sighting) -> bool:
    """Whether an unknown host leads to a hosted API: it has a price, or it dates its names."""
    name = sighting.description.get("id")
    if sighting.software in OWN_SERVERS or sighting.description not in (
        {},
        {"id": name},
        {"id": name, "root": name},
    ):
        return False
    dated = any(DATE.search(answer.served_model) for answer in sighting.answers)
    return dated or model.settings.prices not in (None, FREE)


def look(client: "Client", replica: int, listing: Any, model: Model[Any], store: Store) -> Sighting:
    """Find which model a replica serves, and record it if it differs from the last one seen."""
    known, name = sightings(store, model.identity), model.settings.model
    software = well_formed(str(wire.listed_entry(listing, name).get("owned_by") or ""))
    now = Sighting(
        url=client.settings.base_url[replica],
        description=describe(listing, name),
        software=software,
    )
    candidates = _recognizable(known)
    if is_gateway(model, replace(now, answers=known[0].answers if known else [])):
        match = next((each for each in candidates if _may_be(each, now)), None)
    else:
        match, now = _probe_for(candidates, now, client, replica)
        if match and match.answers and not now.answers:
            console.warn(
                f"{model.label}: {now.url} does not answer, so its model is taken to be unchanged."
            )
    if match and match.url == now.url and (match.answers or not now.answers):
        now = replace(now, answers=match.answers)
        if match is known[0]:
            return match
    while 0 < len(now.answers) < _ANSWERS_KEPT and (answer := probe(client, replica)):
        now = replace(now, answers=[*now.answers, answer])
    tag = match.tag if match else _new_tag(now) if known else None
    if known and tag != known[0].tag:
        which = (
            "an earlier model again" if match else "another model, so its requests are sent again"
        )
        console.say(f"{model.label}: {now.url} now serves {which}. The earlier scores stay.")
    return _note(replace(now, tag=tag), model, store)


def _recognizable(known: Sequence[Sighting]) -> list[Sighting]:
    """The latest sighting with each tag.

    Two clones of a workspace can give the first tag to different models. Merged, it fits neither.
    """
    latest = [each for each in known if each is next(k for k in known if k.tag == each.tag)]
    return [
        each
        for each in latest
        if all(
            _may_be(other, each) and are_alike(other.answers, each.answers, _tolerance(other, each))
            for other in known
            if other.tag == each.tag
        )
    ]


def _new_tag(sighting: Sighting) -> str:
    return short(digest(plain([sighting.tag, sighting.description, sighting.answers[:1]])))


def _note(sighting: Sighting, model: Model[Any], store: Store) -> Sighting:
    now = datetime.datetime.now(datetime.UTC).isoformat(timespec="microseconds")
    sighting = replace(sighting, seen=now)
    write_json(store.servers(model.identity) / f"{digest(plain(sighting))}.json", sighting)
    return sighting


def set_aside_replies(sighting: Sighting, model: Model[Any], store: Store) -> None:
    """Give a model a new tag, so that the replies under its present one are never used again."""
    _note(replace(sighting, tag=_new_tag(sighting)), model, store)


def _tolerance(known: Sighting, now: Sighting) -> float:
    return _SAME_SERVER if known.url == now.url else _OTHER_SERVER


def _may_be(known: Sighting, now: Sighting) -> bool:
    """Whether two sightings can be one model, going by the names that the server gave.

    Names are not compared across URLs, since another replica may keep the same weights at another
    path.
    """
    served = [{answer.served_model for answer in each.answers} for each in (known, now)]
    described = known.description and now.description
    renamed = (all(served) and served[0].isdisjoint(served[1])) or (
        described and known.description != now.description
    )
    return known.url != now.url or not renamed


def _probe_for(
    candidates: Sequence[Sighting],
    now: Sighting,
    client: "Client",
    replica: int,
    coarse: bool = False,
) -> tuple[Sighting | None, Sighting]:
    """Probe until a candidate is recognized or all are ruled out. Gives it, and `now` as probed."""
    for _ in range(_MOST_ANSWERS):
        if answer := probe(client, replica):
            now = replace(now, answers=[*now.answers, answer])
        possible = [each for each in candidates if _may_be(each, now)]
        for each in possible:
            tolerance = _OTHER_SERVER if coarse else _tolerance(each, now)
            if are_alike(each.answers, now.answers, tolerance):
                return each, now
        if not (answer and possible):
            break
    return None, now


def still_serves(client: "Client", replica: int, expected: Sighting) -> bool | None:
    """Whether a replica still serves the model, with the wider tolerance used during a run.

    Returns None if the server does not answer the probe.
    """
    now = replace(expected, url=client.settings.base_url[replica], answers=[])
    with contextlib.suppress(HayrickError):
        now = replace(now, description=describe(client.listing(replica), client.settings.model))
    match, now = _probe_for([expected], now, client, replica, coarse=True)
    return None if match and expected.answers and not now.answers else bool(match)
