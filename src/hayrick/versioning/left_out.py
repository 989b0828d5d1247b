"""Keep sources that can be downloaded again out of the archive, if the user asks for that."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from hayrick.core.files import read_json, write_bytes
from hayrick.core.sources import is_downloadable
from hayrick.planning.plans import SourcePlan, read_plan
from hayrick.provenance.history import Entry
from hayrick.scoring.records import Record
from hayrick.storage.workspace import Workspace


def sources_to_archive(workspace: Workspace, entries: Sequence[Entry]) -> Iterator[Path]:
    """The store's file for each source of these scores, or a marker that it is left out."""
    store, unwanted = workspace.store, set[str]()
    if not read_plan(workspace, SourcePlan).push_downloads:
        for entry in entries:
            provenance = read_json(store.score(entry.summary.score_id), Record).provenance
            files = provenance.files if provenance else ()
            unwanted.update(file.sha256 for file in files if is_downloadable(file))
    for sha256 in {sha256 for entry in entries for sha256 in entry.files.values()}:
        source, marker = store.source(sha256), store.left_out / sha256
        if sha256 in unwanted and not marker.exists():
            write_bytes(marker, b"")
        # A colleague's push may have left out what ours would hold.
        yield marker if sha256 in unwanted or (marker.exists() and not source.exists()) else source
