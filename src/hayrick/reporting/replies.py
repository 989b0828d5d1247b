"""Find the very replies that a score was made from."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from hayrick.core.errors import HayrickError
from hayrick.core.files import parse_json
from hayrick.core.hashing import digest
from hayrick.core.replies import Reply
from hayrick.scoring.records import Provenance, ReplyLink, SampleScore
from hayrick.storage.store import Store

Exchange = tuple[SampleScore, list[Reply], list[Reply]]  # With its replies, and the verdicts.


class MissingReplyError(HayrickError):
    pass


class ReplyFinder:
    """Holds one model's replies and one judge's at a time, so ask for scores model by model."""

    def __init__(
        self, stores: Sequence[Store], abridge: Callable[[Reply], Reply] = lambda reply: reply
    ) -> None:
        self._stores, self._abridge = stores, abridge
        self._held: dict[tuple[str, Store], tuple[str, dict[tuple[str, str], Reply]]] = {}

    def exchanges(self, made_from: Provenance, samples: Sequence[SampleScore]) -> list[Exchange]:
        reply = self._finder("model", made_from.model)
        verdict = self._finder("judge", made_from.judge)
        return [(s, [*map(reply, s.replies)], [*map(verdict, s.verdicts)]) for s in samples]

    def _finder(
        self, role: str, identity: Mapping[str, Any] | None
    ) -> Callable[[ReplyLink], Reply]:
        model_id = digest(identity)

        def find(link: ReplyLink) -> Reply:
            for store in self._stores:
                if reply := self._replies(role, store, model_id).get((link.key, link.id)):
                    return reply
            raise MissingReplyError(
                f"A reply that was scored is missing from {self._stores[0].replies / model_id}, "
                "or was altered. Restore it with 'dvc pull'; 'hayrick audit --verify' names it."
            )

        return find

    def _replies(self, role: str, store: Store, model_id: str) -> dict[tuple[str, str], Reply]:
        held = self._held.get((role, store))
        if held is None or held[0] != model_id:
            found = {(r.key, r.id): self._abridge(r) for r in _quickly_read(store, model_id)}
            held = self._held[role, store] = model_id, found
        return held[1]


def _quickly_read(store: Store, model_id: str) -> Iterator[Reply]:
    """`all_replies` spends most of its time on each line's checksum, and the id checks the text."""
    for path in sorted((store.replies / model_id).glob("*")):
        with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
            for line in file:
                try:
                    yield parse_json(line, Reply)
                except ValidationError:
                    continue
