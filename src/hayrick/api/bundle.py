"""`hayrick bundle` and `hayrick results`: take scores out of a workspace."""

from collections.abc import Sequence
from pathlib import Path

from hayrick.core import console
from hayrick.core.errors import HayrickError
from hayrick.core.files import user_path
from hayrick.core.hashing import short
from hayrick.core.text import as_list
from hayrick.provenance.bundles import write_bundle
from hayrick.provenance.every_eval_ever import RELATIONSHIPS, Attribution, write_result
from hayrick.provenance.history import find_record, superseded, with_members
from hayrick.provenance.latest import shown_scores
from hayrick.scoring.records import Record
from hayrick.storage.store import Store
from hayrick.storage.workspace import Workspace
from hayrick.versioning.names import named_scores
from hayrick.versioning.revisions import stores_with


def _find_records(
    place: Workspace, score_ids: Sequence[str] | str, *, whole: bool
) -> tuple[list[Store], list[Record]]:
    prefixes = as_list(score_ids) or [score.score_id for score in shown_scores(place)]
    if not prefixes:
        raise HayrickError(
            "There are no scores yet. Run 'hayrick run', or in a fresh clone 'dvc pull'."
        )
    stores = stores_with(place, prefixes, whole=whole)
    return stores, [find_record(stores, prefix) for prefix in dict.fromkeys(prefixes)]


def bundle(
    output: str | Path,
    score_ids: Sequence[str] | str = (),
    *,
    name: Sequence[str] | str = (),
    leave_out: Sequence[str] | str = (),
    include_documents: bool = False,
    workspace: str | Path | None = None,
) -> list[str]:
    """Write scores (by default the current ones) to one file that verifies anywhere.

    It can be read without Hayrick too. `name` chooses the scores of named runs. `leave_out` names
    source files that may not be redistributed, or "all" of them, or "prompts". Returns the ids.
    Of a score on your own files it holds only figures, names and hashes. `include_documents` adds
    your documents, questions and code, and the replies to them, which recomputing it needs.
    """
    place, path = Workspace.find(workspace), user_path(output)
    named = [score.score_id for score in named_scores(place, *as_list(name))]
    stores, records = _find_records(place, [*as_list(score_ids), *named], whole=True)
    manifest = write_bundle(
        place, stores, records, path, as_list(leave_out), include_documents=include_documents
    )
    if private := len(manifest.without_text):
        console.say(
            "The bundle leaves out your own files, and the answers and replies about them, so a "
            f"reader cannot recompute {console.count(private, 'score')}. To include them, pass "
            "--include-documents."
        )
    return manifest.scores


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
        raise HayrickError(f"--relationship should be one of {', '.join(RELATIONSHIPS)}.")
    stores, records = _find_records(Workspace.find(workspace), score_ids, whole=False)
    attribution, written = Attribution(organization, relationship, developer), []
    for record in with_members(stores, *records):
        if record.provenance and not record.summary.complete:
            console.warn(f"{short(record.score_id)} is incomplete, so it is left out.")
        elif record.provenance and superseded(stores, record):
            console.warn(f"{short(record.score_id)} is superseded, so it is left out.")
        elif record.provenance:
            written.append(write_result(user_path(output), record, attribution))
    return written
