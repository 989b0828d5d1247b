"""`hayrick gc`: free what can be rebuilt."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hayrick.core.files import as_dict
from hayrick.core.locks import exclusive
from hayrick.provenance.garbage import find_garbage
from hayrick.storage.workspace import Workspace
from hayrick.versioning.absorbing import absorb_archives


@dataclass(frozen=True)
class Freeable:
    kind: str
    files: int
    bytes: int


def gc(*, remove: bool = False, workspace: str | Path | None = None) -> list[dict[str, Any]]:
    """List what can be freed, by `kind`, with its `files` and `bytes`; with `remove`, free it.

    No reply or score is ever removed, nor anything that verifying a score needs.
    """
    return [as_dict(each) for each in collect_garbage(Workspace.find(workspace), remove=remove)]


def collect_garbage(workspace: Workspace, *, remove: bool) -> list[Freeable]:
    busy, sizes = "A run is using the store. Wait for it to end.", defaultdict(list)
    with workspace.sole_run(), exclusive(workspace.store.lock, busy, wait=False):
        absorb_archives(workspace)  # Else a pulled score's sources would look unused.
        for kind, paths in find_garbage(workspace):
            sizes[kind].append(paths[0].stat().st_size)
            for path in paths if remove else ():
                path.unlink()
    kinds = (Freeable(kind, len(own), sum(own)) for kind, own in sizes.items())
    return sorted(kinds, key=lambda each: -each.bytes)
