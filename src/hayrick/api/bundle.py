"""`hayrick bundle` and `hayrick results`: take scores out of a workspace."""

from collections.abc import Sequence
from pathlib import Path

from hayrick.core import console
from hayrick.core.errors import HayrickError
from hayrick.core.files import user_path, write_json
from hayrick.core.hashing import short
from hayrick.provenance.bundles import write_bundle
from hayrick.provenance.every_eval_ever import RELATIONSHIPS, About, place_of, result_of
from hayrick.provenance.history import current_scores, find_record, with_members
from hayrick.scoring.records import Record
from hayrick.storage.store import Store
from hayrick.storage.workspace import Workspace
from hayrick.versioning.revisions import stores_with


def _chosen(
    score_ids: Sequence[str] | str, workspace: str | Path | None, *, whole: bool
) -> tuple[list[Store], list[Record]]:
    place = Workspace.find(workspace)
    given = [score_ids] if isinstance(score_ids, str) else list(score_ids)
    prefixes = given or list(dict.fromkeys(score.score_id for score in current_scores(place)))
    if not prefixes:
        raise HayrickError(
            "There are no scores yet. Run 'hayrick run', or in a fresh clone 'dvc pull'."
        )
    stores = stores_with(place, prefixes, whole=whole)
    return stores, [find_record(stores, prefix) for prefix in prefixes]


def bundle(
    output: str | Path,
    score_ids: Sequence[str] | str = (),
    *,
    leave_out: Sequence[str] | str = (),
    workspace: str | Path | None = None,
) -> list[str]:
    """Write scores (by default the current ones) to one file that verifies anywhere.

    `leave_out` names source files that may not be redistributed, or is "all". Returns the ids.
    """
    stores, records = _chosen(score_ids, workspace, whole=True)
    names = [leave_out] if isinstance(leave_out, str) else leave_out
    return write_bundle(stores, records, user_path(output), names).scores


def results(
    output: str | Path,
    score_ids: Sequence[str] | str = (),
    *,
    organization: str = "unknown",
    relationship: str = "other",
    developer: str = "unknown",
    workspace: str | Path | None = None,
) -> list[Path]:
    """Write each complete task score below the folder `output` in the Every Eval Ever schema."""
    if relationship not in RELATIONSHIPS:
        raise HayrickError(f"The relationship should be one of {', '.join(RELATIONSHIPS)}.")
    stores, records = _chosen(score_ids, workspace, whole=False)
    about, written = About(organization, relationship, developer), []
    for record in {
        each.score_id: each for r in records for each in with_members(stores, r)
    }.values():
        if record.provenance and not record.summary.complete:
            console.warn(f"{short(record.score_id)} is incomplete, so it is left out.")
        elif record.provenance:
            path = user_path(output) / place_of(record, record.provenance, about)
            write_json(path, result_of(record, record.provenance, about))
            written.append(path)
    return written
