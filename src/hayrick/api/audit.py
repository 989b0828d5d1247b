"""`hayrick audit`: the chain from source bytes to a score."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hayrick.core.errors import HayrickError
from hayrick.core.files import plain, user_path
from hayrick.core.hashing import digest
from hayrick.core.sources import mirror_folder
from hayrick.provenance.findings import VERIFIED, BrokenError, Omissions, Verification
from hayrick.provenance.history import (
    find_details,
    find_id,
    find_record,
    with_supersession,
)
from hayrick.provenance.unpacking import Manifest, open_bundle
from hayrick.provenance.validations import StoredResult, stored_results
from hayrick.scoring.records import Details, Provenance, Record, Summary
from hayrick.storage.store import Store
from hayrick.storage.workspace import Workspace
from hayrick.versioning.revisions import stores_with


@dataclass(frozen=True)
class Audit:
    score_id: str
    verification: Verification | None
    record: Record | None = None  # None where the record itself is the broken link.
    details: Details | None = None  # Of a task's score.
    members: Sequence[Summary] = ()  # Of a suite's mean.
    validations: Sequence[StoredResult] = ()  # Each one of its dataset, also those made later.


def audit(
    score_id: str,
    *,
    verify: bool = False,
    bundle: str | Path | None = None,
    mirror: str | Path | None = None,
    workspace: str | Path | None = None,
) -> dict[str, Any]:
    """All that produced a score, as JSON values. The start of its id is enough.

    `verify` adds `verification`, `intact` (no link is broken) and `verified` (every link was
    recomputed too). With `bundle` the score is read from that file and no workspace is needed;
    `mirror` supplies sources that it, or a colleague's push, left out.
    """
    (found,) = audit_scores([score_id], verify, bundle, mirror, workspace)
    return audit_as_dict(found)


def audit_scores(
    score_ids: Sequence[str],
    verify: bool,
    bundle: str | Path | None,
    mirror: str | Path | None,
    workspace: str | Path | None = None,
) -> list[Audit]:
    """With a bundle and no ids, every score that the bundle was made for."""
    folder = mirror_folder(mirror) if mirror else None
    if bundle:
        with open_bundle(user_path(bundle)) as (store, manifest):
            omitted = Omissions(manifest.left_out, manifest.without_text, folder)
            wanted = score_ids or dict.fromkeys(manifest.scores)
            audits = [_audit([store], each, verify, omitted) for each in wanted]
            if verify:
                _check_readable_files(user_path(bundle), store, manifest, audits)
            return audits
    place = Workspace.find(workspace)
    stores = stores_with(place, score_ids, whole=verify)
    for score_id in score_ids if verify else ():
        _load_code(place, stores, score_id)
    left_out = {marker.name for store in stores for marker in store.left_out.glob("*")}
    omitted = Omissions(left_out, mirror=folder)
    return [_audit(stores, score_id, verify, omitted, place) for score_id in score_ids]


def _check_readable_files(
    path: Path, store: Store, manifest: Manifest, audits: Sequence[Audit]
) -> None:
    """Fail every score of a bundle whose text files disagree with its records."""
    from hayrick.provenance.readable_checks import LINK, check_readable_files

    sound = [a.verification for a in audits if a.verification and not a.verification.broken_link]
    try:
        finding = check_readable_files(path, store, manifest) if sound else None
    except BrokenError as broken:
        for each in sound:
            each.break_at(broken.link, broken.problem)
    else:
        for each in sound if finding else ():
            each.note(LINK, str(finding))


def _load_code(workspace: Workspace, stores: Sequence[Store], score_id: str) -> None:
    """Load the workspace's Python tasks, so that a score on an unchanged one can be rebuilt."""
    from hayrick.benchmarks.own.loading import load_code_of

    try:
        provenance = find_record(stores, score_id).provenance
    except (HayrickError, OSError):  # Verification names the broken link.
        return
    load_code_of(workspace, [provenance.spec] if provenance else [])


def _audit(
    stores: Sequence[Store],
    prefix: str,
    verify: bool,
    omitted: Omissions,
    workspace: Workspace | None = None,
) -> Audit:
    score_id, verification = find_id(stores, prefix)[1], None
    if verify:
        from hayrick.provenance import verify as verifying

        listed = verifying.Listings.of(workspace) if workspace else verifying.Listings()
        verification = verifying.verify(stores, prefix, omitted, listed)
    try:
        record = with_supersession(stores, find_record(stores, prefix))
        details = find_details(stores, record) if record.provenance else None
        members = [find_record(stores, each).summary for each in record.members]
        validations = stored_results(stores, record.provenance) if record.provenance else []
    except (HayrickError, OSError):
        if verify:
            return Audit(score_id, verification)
        raise
    return Audit(score_id, verification, record, details, members, validations)


def audit_as_dict(found: Audit) -> dict[str, Any]:
    chain: dict[str, Any] = {"score_id": found.score_id}
    if record := found.record:
        chain |= plain(record.summary)
        if record.provenance and found.details:
            chain |= _links(record.provenance, found.details)
            chain["validation"]["results"] = plain(found.validations)
        else:
            chain["members"] = plain(found.members)
        chain |= {
            "hayrick_version": record.made.hayrick,
            "git_commit": record.made.git_commit,
            "uncommitted_changes": record.made.uncommitted,
            "made_at": record.made.at,
        }
    if checked := found.verification:
        chain |= {"verified": checked.status == VERIFIED, "intact": not checked.broken_link}
        chain["verification"] = plain(checked)
    return chain


def _links(provenance: Provenance, details: Details) -> dict[str, Any]:
    spec, files = provenance.spec, plain(provenance.files)
    dropped = [
        {"source_id": r.source_id, "words": r.words, "reason": r.dropped} for r in details.dropped
    ]
    return {
        "task_version": spec.version,
        "options": spec.options | (plain(spec.questions) or {}),
        "documents": spec.documents,
        "sources": [file for file in files if file["kind"] == "data"],
        "wording": [file for file in files if file["kind"] == "wording"],
        "tokenizer": [file for file in files if file["kind"] == "tokenizer"],
        "filter": {"rule": provenance.filter_rule, "rows": provenance.rows, "dropped": dropped},
        "sample": {
            "seed": spec.seed,
            "limit": spec.samples,
            "questions_per_haystack": spec.questions_per_haystack,
            "repeats": spec.repeats,
            "ids": [s.source_id for s in details.samples if not s.repeat],
        },
        "validation": {"passed": not provenance.imported, **plain(provenance.validation)},
        "model_id": digest(provenance.model),
        "model_identity": provenance.model,
        "served_as": provenance.served_as,
        "request": provenance.request,
        "scorer": {"name": provenance.scorer, "version": provenance.scorer_version},
        "statistics_version": provenance.statistics_version,
        "judge": provenance.judge,
        "imported": plain(provenance.imported),
    }
