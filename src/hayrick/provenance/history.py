"""Find stored scores. This reads files alone, never DVC, so it works while a run is in progress."""

import contextlib
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from hayrick.core.errors import HayrickError, some_of
from hayrick.core.files import read_json, to_json, write_bytes
from hayrick.core.hashing import digest, short
from hayrick.core.version import VERSION
from hayrick.engines import ENGINES
from hayrick.scoring.records import Details, Record, Summary
from hayrick.storage.store import Store
from hayrick.storage.workspace import Workspace

CURRENT = "data/status/scores.json"


class UnknownScoreError(HayrickError):
    pass


@dataclass(frozen=True)
class Entry:
    """A score in the index: the fields of its record that listing and searching need."""

    summary: Summary
    made_at: str
    files: dict[str, str]  # SHA-256 by name.
    release: str
    model_ids: list[str]  # Of the model and any judge.
    members: list[str]


@dataclass(frozen=True)
class Supersession:
    reason: str
    format: Literal[1] = 1


def current_scores(workspace: Workspace) -> list[Summary]:
    """The last run's scores, suite means included."""
    try:
        return read_json(workspace.data / "scores/scores.json", list[Summary])
    except FileNotFoundError:
        # A run is rewriting them at this moment, or there has been none.
        last = workspace.root / ".hayrick/scores.json"
        return read_json(last, list[Summary]) if last.exists() else []


def stores_of(workspace: Workspace) -> list[Store]:
    """The store and the archive. After `dvc pull` in a fresh clone, only the archive has files."""
    written = (workspace.data / "archive.json").exists()
    return [workspace.store, workspace.archive] if written else [workspace.store]


def _stores_by_score(stores: Sequence[Store], prefix: str = "") -> dict[str, Store]:
    """The first store that has each score, by the score's id."""
    found: dict[str, Store] = {}
    for store in reversed(stores):
        with contextlib.suppress(FileNotFoundError):
            names = (entry.name for entry in os.scandir(store.scores))
            found |= {n[:-5]: store for n in names if n.startswith(prefix) and n.endswith(".json")}
    return found


def all_entries(stores: Sequence[Store]) -> list[Entry]:
    """Every score ever made, oldest first. Records never change, so an index caches them."""
    index, stored = stores[0].cache / f"index-{VERSION}.json", _stores_by_score(stores)
    try:
        entries = {entry.summary.score_id: entry for entry in read_json(index, list[Entry])}
    except (OSError, HayrickError):
        entries = {}
    if new := stored.keys() - entries.keys():
        entries |= {each: _entry(read_json(stored[each].score(each), Record)) for each in new}
        with contextlib.suppress(OSError):  # A workspace can be read-only.
            write_bytes(index, to_json(list(entries.values())))
    marked = _marked(stores)

    def reason(entry: Entry) -> str | None:
        members = (reason(entries[each]) for each in entry.members if each in entries)
        own = entry.summary.superseded or marked.get(entry.summary.score_id)
        return own or next(filter(None, members), None)

    def with_reason(entry: Entry) -> Entry:
        found = reason(entry)
        return replace(entry, summary=replace(entry.summary, superseded=found)) if found else entry

    return sorted(
        (with_reason(entries[each]) for each in stored),
        key=lambda e: (e.made_at, e.summary.model, e.summary.task, e.summary.score_id),
    )


def _entry(record: Record) -> Entry:
    made_from = record.provenance
    identities = [made_from.model, *filter(None, [made_from.judge])] if made_from else []
    return Entry(
        summary=replace(record.summary, superseded=_misconfigured(identities)),
        made_at=record.made.at,
        files=made_from.sources if made_from else {},
        release=record.made.hayrick,
        model_ids=list(map(digest, identities)),
        members=record.members,
    )


def _misconfigured(identities: Sequence[Mapping[str, Any]]) -> str | None:
    from hayrick.engines.base import provider_of

    known = (each for each in identities if each.get("engine") in ENGINES)
    return next(
        filter(None, (provider_of(each["engine"]).superseded(each) for each in known)), None
    )


def _marked(stores: Sequence[Store]) -> dict[str, str]:
    paths = (path for store in stores for path in store.root.glob("superseded/*.json"))
    return {path.stem: read_json(path, Supersession).reason for path in paths}


def superseded(stores: Sequence[Store], record: Record) -> str | None:
    """Why a score, or one that it is made of, is now known to be wrong."""
    for each in with_members(stores, record):
        for mark in filter(Path.exists, (store.superseded(each.score_id) for store in stores)):
            return read_json(mark, Supersession).reason
        if reason := _entry(each).summary.superseded:
            return reason
    return None


def with_supersession(stores: Sequence[Store], record: Record) -> Record:
    """The record with `summary.superseded` filled in, which a stored record never has."""
    return replace(record, summary=replace(record.summary, superseded=superseded(stores, record)))


def is_id_prefix(text: str) -> bool:
    return re.fullmatch("[0-9a-f]{1,64}", text) is not None


def find_id(stores: Sequence[Store], prefix: str) -> tuple[Store, str]:
    """The id that starts with `prefix`, and the first store that has its score."""
    prefix = prefix.strip().lower()
    if len(prefix) == 64 and is_id_prefix(prefix):  # A whole id needs no listing of every score.
        for store in stores:
            if store.score(prefix).exists():
                return store, prefix
    found = _stores_by_score(stores, prefix) if is_id_prefix(prefix) else {}
    if not found:
        raise UnknownScoreError(
            f"No score has an id that starts with '{prefix}'. 'hayrick scores --all' lists them; "
            "in a fresh clone, run 'dvc pull' first."
        )
    if len(found) > 1:
        raise HayrickError(
            f"Several scores have an id that starts with '{prefix}': "
            f"{some_of(sorted(map(short, found)), 5)}. Give more characters of the id."
        )
    ((score_id, store),) = found.items()
    return store, score_id


def find_record(stores: Sequence[Store], prefix: str) -> Record:
    store, score_id = find_id(stores, prefix)
    return read_json(store.score(score_id), Record)


def find_details(stores: Sequence[Store], record: Record) -> Details:
    store, score_id = find_id(stores, record.score_id)
    return read_json(store.details(score_id), Details)


def find_with_members(stores: Sequence[Store], *prefixes: str) -> list[Record]:
    return with_members(stores, *(find_record(stores, prefix) for prefix in prefixes))


def with_members(stores: Sequence[Store], *records: Record) -> list[Record]:
    """These scores, and all the scores that they are means of, each once."""
    found: dict[str, Record] = {}
    for record in records:
        waiting = [record]
        while waiting:
            if (each := waiting.pop(0)).score_id not in found:
                found[each.score_id] = each
                waiting += [find_record(stores, member) for member in each.members]
    return list(found.values())


@dataclass(frozen=True)
class Current:
    """The ids of a run's scores, by model. Git tracks this, so a commit names its own scores."""

    scores: dict[str, list[str]]
    format: Literal[1] = 1

    @staticmethod
    def of(scores: Sequence[Summary]) -> "Current":
        ids: dict[str, list[str]] = {}
        for score in scores:
            ids.setdefault(score.model, []).append(score.score_id)
        return Current(ids)
