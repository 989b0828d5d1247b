"""Scores of other git commits, read without a checkout."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from hayrick.core.errors import HayrickError
from hayrick.core.files import atomic, parse_json, read_json
from hayrick.core.hashing import digest
from hayrick.provenance.history import (
    CURRENT,
    Current,
    UnknownScoreError,
    find_id,
    find_record,
    is_id_prefix,
    stores_of,
)
from hayrick.scoring.records import Record, Summary
from hayrick.storage.store import Store
from hayrick.storage.workspace import Workspace

_MOST_COMMITS = 50


def commit_of(workspace: Workspace, revision: str) -> str | None:
    return workspace.git(
        "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}"
    )


def ids_at(workspace: Workspace, revision: str) -> dict[str, list[str]]:
    commit = commit_of(workspace, revision)
    if commit is None:
        raise HayrickError(f"git knows no revision '{revision}'. See 'git log'.")
    try:
        return parse_json(workspace.git("show", f"{commit}:./{CURRENT}") or "", Current).scores
    except ValidationError:
        raise HayrickError(
            f"No scores were committed at '{revision}'. Commit data/status after a run."
        ) from None


def stores_with(
    workspace: Workspace, prefixes: Sequence[str], *, whole: bool = False
) -> list[Store]:
    """Stores that hold these scores. One that only another commit's archive has is fetched.

    With `whole`, its sources and replies are fetched too.
    """
    own, fetched = stores_of(workspace), Store(workspace.store.cache / "past")
    stores = own
    for prefix in prefixes:
        try:
            find_id(own, prefix)
        except UnknownScoreError:
            if not _fetch_from_history(workspace, prefix.strip().lower(), fetched, whole):
                raise
            stores = [*own, fetched]
    return stores


def _commits_to_search(workspace: Workspace, prefix: str) -> list[str]:
    """Those that name the score, then the branches' tips, whose archives hold all before them."""
    naming = workspace.git("log", "--all", "--format=%H", f'-S"{prefix}', "--", CURRENT) or ""
    tips = workspace.git("rev-list", "--all", "--no-walk") or ""
    return list(dict.fromkeys([*naming.split(), *tips.split()]))[:_MOST_COMMITS]


def _fetch_from_history(workspace: Workspace, prefix: str, into: Store, whole: bool) -> bool:
    from hayrick.versioning.archive import LISTING, Listing
    from hayrick.versioning.dvc import files_at

    for commit in _commits_to_search(workspace, prefix) if is_id_prefix(prefix) else ():
        if LISTING not in (workspace.git("show", f"{commit}:./dvc.lock") or ""):
            continue
        try:
            with files_at(workspace, commit) as files:
                names = parse_json(files.read_bytes(LISTING), Listing).files
                matching = [name for name in names if name.startswith(f"scores/{prefix}")]
                for name in matching:
                    _fetch_score(files, names, name, into, whole)
        except (HayrickError, FileNotFoundError, ValidationError):
            continue  # That commit's data is neither in the cache nor on the remote.
        if matching:
            return True
    return False


def _fetch_score(files: Any, names: Sequence[str], name: str, into: Store, whole: bool) -> None:
    def fetch(name: str) -> None:
        safe = re.fullmatch(r"\w+(/\w+)+(\.jsonl?)?", name)
        if safe and not (into.root / name).exists():
            with atomic(into.root / name) as temporary:
                files.get_file(f"data/archive/{name}", str(temporary))

    fetch(name)
    record = read_json(into.root / name, Record)
    for member in record.members:
        _fetch_score(files, names, f"scores/{member}.json", into, whole)
    for needed in _needed(record, names, whole):
        fetch(needed)


def _needed(record: Record, names: Sequence[str], whole: bool) -> Iterator[str]:
    if made_from := record.provenance:
        yield f"details/{record.score_id}.json"
        if whole:
            yield from (f"sources/{file.sha256}" for file in made_from.files)
            folders = tuple(
                f"replies/{digest(each)}/" for each in (made_from.model, made_from.judge)
            )
            yield from (name for name in names if name.startswith(folders))


def scores_at(workspace: Workspace, revision: str) -> list[Summary]:
    """The scores that were current at a git revision, under the models' names there."""
    named = ids_at(workspace, revision)
    stores = stores_with(workspace, [each for ids in named.values() for each in ids])
    return [
        replace(find_record(stores, each).summary, model=model)
        for model, ids in named.items()
        for each in ids
    ]
