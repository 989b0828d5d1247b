"""Verify a score or a suite's mean in every store that has it, with no model call."""

import tempfile
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from hayrick.core.files import plain
from hayrick.core.hashing import short
from hayrick.provenance.findings import (
    VERIFIED,
    BrokenError,
    Verification,
    compare_figures,
    read_stored,
    require,
)
from hayrick.provenance.history import find_details, find_id, find_record
from hayrick.provenance.links import Links
from hayrick.scoring.records import Record, suite_id
from hayrick.scoring.summaries import scores_of, suite_summary
from hayrick.statistics import TaskScores, mean_of
from hayrick.storage.store import Store


def verify(
    stores: Sequence[Store],
    prefix: str,
    *,
    left_out: Collection[str] = (),
    mirror: Path | None = None,
) -> Verification:
    """Check each stored copy of a score. Sources whose hash is in `left_out` may be absent."""
    wanted, found = find_id(stores, prefix)[1], Verification()
    try:
        for number, store in enumerate(s for s in stores if s.score(wanted).exists()):
            record = read_stored("score", store.score(wanted), Record)
            require(record.score_id == wanted, "score", "its record names another id")
            if record.provenance is None:
                _check_mean(
                    stores,
                    record,
                    found,
                    lambda each: verify(stores, each, left_out=left_out, mirror=mirror),
                )
                break
            with tempfile.TemporaryDirectory() as scratch:
                check = Links(store, record, record.provenance, found, Store(Path(scratch)))
                check.run(left_out, mirror, rebuild=number == 0)
    except BrokenError as broken:
        found.status, found.broken_link, found.problem = "broken", broken.link, broken.problem
        found.checked.pop(broken.link, None)
    return found


def _check_mean(
    stores: Sequence[Store],
    record: Record,
    found: Verification,
    verify_member: Callable[[str], Verification],
) -> None:
    summary = record.summary
    # Checked first: it also shows that no mean is made of itself.
    require(
        record.members and suite_id(summary.task, record.members) == record.score_id,
        "score",
        "its id is not the hash of its parts",
    )
    for member in record.members:
        part = verify_member(member)
        require(not part.broken_link, part.broken_link or "", f"in {short(member)}, {part.problem}")
        found.checked[short(member)] = part.status
        found.not_recomputed |= part.not_recomputed
        if part.status != VERIFIED:
            found.status = part.status
            found.recompute_with = part.recompute_with or found.recompute_with
    members = [find_record(stores, each).summary for each in record.members]
    again = plain(suite_summary(summary.task, members, _samples_behind(stores, record)))
    compare_figures(record, again, found)
    found.checked["score"] = f"the mean of {len(record.members)} scores is {summary.score}"


def _samples_behind(stores: Sequence[Store], record: Record) -> list[TaskScores]:
    """The weighted samples of every task that a score or a mean is made of."""
    if record.provenance:
        return scores_of(record.summary.task, find_details(stores, record).samples)
    return mean_of([_samples_behind(stores, find_record(stores, each)) for each in record.members])
