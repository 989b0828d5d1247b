"""Verify a score or a suite's mean in every store that has it, with no model call."""

import functools
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hayrick.benchmarks import SUITES, TASKS
from hayrick.core.errors import LengthError, first_line
from hayrick.core.files import plain
from hayrick.core.hashing import digest, short
from hayrick.provenance.findings import (
    BrokenError,
    Omissions,
    Verification,
    compare_figures,
    expect,
    read_stored,
    require,
)
from hayrick.provenance.history import (
    current_scores,
    find_details,
    find_id,
    find_record,
    with_members,
)
from hayrick.provenance.imported_links import ImportedLinks
from hayrick.provenance.ledger import ADDED, MODELS, Ledger
from hayrick.provenance.links import Links
from hayrick.provenance.listing import describe_score, ledger_files
from hayrick.scoring.records import Record, Summary, suite_id
from hayrick.scoring.summaries import scores_of, suite_summary
from hayrick.statistics import TaskScores, mean_of
from hayrick.storage.store import Store
from hayrick.storage.workspace import Workspace


@dataclass(frozen=True)
class Listings:
    """The places where a workspace repeats what its stored scores say."""

    last_run: Sequence[Summary] = ()
    ledgers: Mapping[str, Ledger] = field(default_factory=dict)  # By path.

    @staticmethod
    def of(workspace: Workspace) -> "Listings":
        return Listings(current_scores(workspace), ledger_files(workspace, MODELS, ADDED))


_NOTHING, _NOWHERE = Omissions(), Listings()
# What a later run that makes the same score may say differently from its record.
_OF_THE_RUN = ("model", "problems", "notes", "deviations", "usage")
# What the code of a task or a scorer raises on settings and answer keys that it never made.
_MALFORMED = (
    *(LookupError, TypeError, ValueError, AttributeError, AssertionError, ArithmeticError),
    *(RecursionError, LengthError),
)


def verify(
    stores: Sequence[Store], prefix: str, omitted: Omissions = _NOTHING, listed: Listings = _NOWHERE
) -> Verification:
    """Check each stored copy of a score, and what the workspace's lists of scores say of it."""
    wanted, found = find_id(stores, prefix)[1], Verification()
    rebuilt = []
    verify_member = functools.cache(lambda member: verify(stores, member, omitted, listed))
    try:
        for store in (store for store in stores if store.score(wanted).exists()):
            record = read_stored("score", store.score(wanted), Record)
            require(record.score_id == wanted, "score", "its record names another id")
            if record.provenance is None:
                _check_mean(stores, record, found, verify_member)
            else:
                with tempfile.TemporaryDirectory() as scratch:
                    kind = ImportedLinks if record.provenance.imported else Links
                    check = kind(store, record, record.provenance, found, Store(Path(scratch)))
                    check.run(omitted, rebuild=(record, check.details) not in rebuilt)
                rebuilt.append((record, check.details))
            _check_listed(record, listed.last_run)
        _check_ledgers(stores, wanted, listed.ledgers)
    except BrokenError as broken:
        found.break_at(broken.link, broken.problem)
    except _MALFORMED as error:
        problem = f"its record holds a value that no run could have ({first_line(error)})"
        found.break_at("recipe", problem)
    return found


def _check_listed(record: Record, listed: Sequence[Summary]) -> None:
    for row in (row for row in listed if row.score_id == record.score_id):
        for name in vars(row).keys() - _OF_THE_RUN:
            whose = f"data/scores/scores.json's {name}"
            expect("score", whose, getattr(row, name), getattr(record.summary, name))


def _check_ledgers(stores: Sequence[Store], score_id: str, ledgers: Mapping[str, Ledger]) -> None:
    """Check the score's entries in the files that git keeps."""
    for path, ledger in ledgers.items():
        for entry in (entry for entry in ledger.scores if entry.id == score_id):
            anew = Ledger(model=ledger.model)
            again = anew.in_full(describe_score(anew, stores, score_id))
            for name, written in ledger.in_full(entry).items():
                expect("score", f"{path}'s {name}", written, again[name])


def _check_members(stores: Sequence[Store], record: Record, found: Verification) -> None:
    """Check that a mean is of one model, and of all of its suite's tasks at each length."""
    scores = (each.provenance for each in with_members(stores, record) if each.provenance)
    models = {digest(each.model) for each in scores}
    require(len(models) == 1, "score", "it is a mean over the scores of several models")
    members = [find_record(stores, each).summary for each in record.members]
    if task := TASKS.get(record.summary.task):  # One task's mean over its lengths.
        parts = [[member.task, member.length] for member in members]
        wanted = [[task.name, length] for length in task.mean_over]
        found.expect_unless_older(record, "score", "list of lengths", parts, wanted)
        return
    suite, lengths = SUITES.get(record.summary.task), dict.fromkeys(m.length for m in members)
    whole = suite and suite.mean != "none" and (suite.sweep or len(lengths) == 1)
    tasks = (
        [name for length in lengths for name in suite.members(length)] if suite and whole else []
    )
    found.expect_unless_older(record, "score", "list of tasks", [m.task for m in members], tasks)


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
    for member in dict.fromkeys(record.members):
        problem = f"its part {short(member)} is missing"
        require(any(store.score(member).exists() for store in stores), "score", problem)
        part = verify_member(member)
        require(not part.broken_link, part.broken_link or "", f"in {short(member)}, {part.problem}")
        found.checked[short(member)] = part.status
        found.not_recomputed |= part.not_recomputed
        found.lower(part.status)
        found.as_stated = max(found.as_stated, part.as_stated, key=len)
        found.recompute_with = part.recompute_with or found.recompute_with
    _check_members(stores, record, found)
    members = [find_record(stores, each).summary for each in record.members]
    again = plain(suite_summary(summary.task, members, _samples_behind(stores, record)))
    compare_figures(record, again, found)
    found.checked["score"] = f"the mean of {len(record.members)} scores is {summary.score}"


def _samples_behind(stores: Sequence[Store], record: Record) -> list[TaskScores]:
    """The weighted samples of every task that a score or a mean is made of."""
    if record.provenance:
        return scores_of(record.summary.task, find_details(stores, record).samples)
    return mean_of([_samples_behind(stores, find_record(stores, each)) for each in record.members])
