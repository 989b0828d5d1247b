"""Keep the ledgers up to date: a new score replaces that of the same model, task and length."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from hayrick.core import console
from hayrick.core.errors import some_of
from hayrick.core.files import write_bytes
from hayrick.core.hashing import digest
from hayrick.core.lengths import Length, task_at_length
from hayrick.core.locks import exclusive
from hayrick.core.version import VERSION
from hayrick.provenance.history import (
    UnknownScoreError,
    all_entries,
    current_scores,
    find_details,
    find_record,
    find_with_members,
    stores_of,
    superseded,
)
from hayrick.provenance.ledger import (
    ADDED,
    MODELS,
    README,
    README_TEXT,
    Ledger,
    Listed,
    file_name,
    parse_ledger,
)
from hayrick.scoring.records import Record, Summary
from hayrick.storage import searches
from hayrick.storage.store import Store
from hayrick.storage.workspace import Workspace


def ledger_files(workspace: Workspace, *folders: str) -> dict[str, Ledger]:
    """The ledgers in these folders, by their paths in the workspace."""
    ledgers = {}
    for folder in folders:
        for path in sorted((workspace.root / folder).glob("*.json")):
            where = f"{folder}/{path.name}"
            ledgers[where] = parse_ledger(path.read_text("utf-8-sig", errors="replace"), where)
    return ledgers


def read_ledgers(workspace: Workspace, folder: str) -> dict[str, Ledger]:
    """The ledgers by model. If an earlier release wrote none, they are made from its scores."""
    ledgers = {ledger.model: ledger for ledger in ledger_files(workspace, folder).values()}
    if folder == MODELS and not ledgers and not (workspace.root / README).exists():
        stores = stores_of(workspace)
        _enter_run(ledgers, stores, list(_scores_of_earlier_releases(workspace)))
        if (workspace.data / "scores/scores.json").exists():
            _enter_run(ledgers, stores, current_scores(workspace))
    return ledgers


def _scores_of_earlier_releases(workspace: Workspace) -> Iterator[Summary]:
    """The scores that earlier releases made, oldest first, without those of `find-length`."""
    found = (path.read_text() for path in (workspace.root / searches.FOLDER).glob("*.json"))
    looks = set(re.findall("[0-9a-f]{64}", "".join(found)))
    for entry in all_entries(stores_of(workspace)):
        score_id = entry.summary.score_id
        is_ours = (
            workspace.claims.owns_score(score_id) or workspace.archive.score(score_id).exists()
        )
        if entry.release != VERSION and is_ours and score_id not in looks:
            yield entry.summary


def list_run(workspace: Workspace, scores: Sequence[Summary]) -> None:
    """List a run's stored scores, with the suites' means that it made."""
    with _editing(workspace, MODELS) as ledgers:
        before = {(name, s.task, s.length): s for name in ledgers for s in ledgers[name].scores}
        _enter_run(ledgers, stores_of(workspace), scores)
    write_bytes(workspace.root / README, README_TEXT.encode())
    smaller = [
        f"{new.model} on {task_at_length(new.task, new.length)}"
        for new in scores
        if (old := before.get((new.model, new.task, new.length)))
        and (new.dataset_id and new.complete and new.samples < old.samples)
    ]
    if smaller:
        console.say(
            f"The report now shows a score of fewer samples than before for {some_of(smaller, 3)}. "
            "To bring the earlier score back, run again with its settings; that reuses its stored "
            "replies."
        )


def add_scores(workspace: Workspace, scores: Sequence[Summary]) -> None:
    """List one model's stored scores that were made outside a run.

    They often come one log at a time, so suites' means use every listed score. They are shown
    nowhere else, so even an incomplete one replaces the one before it.
    """
    (name,), stores = {score.model for score in scores}, stores_of(workspace)
    with _editing(workspace, ADDED) as ledgers:
        ledger = ledgers.setdefault(name, Ledger(model=name))
        _enter(ledger, stores, [score.score_id for score in scores])
        ledger.latest_identity = describe_score(ledger, stores, scores[-1].score_id).identity
        _enter(ledger, stores, [mean.score_id for mean in _keep_means(workspace, ledger)])


@contextlib.contextmanager
def _editing(workspace: Workspace, folder: str) -> Iterator[dict[str, Ledger]]:
    with exclusive(workspace.private / "results.lock", "Waiting for other scores to be listed"):
        yield (ledgers := read_ledgers(workspace, folder))
        for name, ledger in ledgers.items():
            path, content = workspace.root / folder / file_name(name), ledger.as_bytes()
            if not ledger.scores:
                path.unlink(missing_ok=True)
            elif not path.exists() or path.read_bytes() != content:
                write_bytes(path, content)


def _enter_run(
    ledgers: dict[str, Ledger], stores: Sequence[Store], scores: Sequence[Summary]
) -> None:
    ids = defaultdict(list)
    for score in scores:
        ids[score.model].append(score.score_id)
    for name, own in ids.items():
        ledger = ledgers.setdefault(name, Ledger(model=name))
        _enter(ledger, stores, own, keep_complete=True)
        ledger.latest_identity = describe_score(ledger, stores, own[-1]).identity
    # The very same score under another name means that its model was renamed.
    renamed = {score.score_id for score in scores}
    for ledger in (ledgers[name] for name in ledgers.keys() - ids.keys()):
        ledger.scores = [score for score in ledger.scores if score.id not in renamed]


def describe_score(ledger: Ledger, stores: Sequence[Store], score_id: str) -> Listed:
    """Make a stored score's entry, and add its model and sources to the ledger's tables."""
    record = task = find_record(stores, score_id)
    while not task.provenance:
        task = find_record(stores, task.members[0])
    return ledger.describe(record, task.provenance)


def _enter(
    ledger: Ledger, stores: Sequence[Store], ids: Iterable[str], *, keep_complete: bool = False
) -> None:
    """Put stored scores into a ledger, and drop the means that then lack one of their scores.

    With `keep_complete`, an incomplete score replaces a complete one only if that is superseded.
    """
    records = dict(_stored(stores, ledger.scores))
    # Described afresh, since a merge can have taken the lines of one entry from both sides.
    earlier = (
        describe_score(ledger, stores, s.id) if s.id in records else s for s in ledger.scores
    )
    listed: dict[tuple[str, Length], Listed] = {(s.task, s.length): s for s in earlier}
    for score_id in ids:
        new = describe_score(ledger, stores, score_id)
        records[score_id] = find_record(stores, score_id)
        old = listed.get((new.task, new.length))
        complete = records.get(old.id) if keep_complete and old and old.complete else None
        if new.complete or not complete or superseded(stores, complete):
            listed[new.task, new.length] = new
    members = {score_id: record.members for score_id, record in records.items()}
    whole = with_all_members([score.id for score in listed.values()], members)
    kept = (score for score in listed.values() if score.id in whole)
    ledger.scores = sorted(kept, key=lambda score: score.dataset is None)


def with_all_members(ids: Iterable[str], members: Mapping[str, Sequence[str]]) -> set[str]:
    """These ids, without any mean that has a member which is not among them."""
    kept = set(ids)
    while broken := {each for each in kept if not kept.issuperset(members.get(each, ()))}:
        kept -= broken
    return kept


def _stored(stores: Sequence[Store], scores: Iterable[Listed]) -> Iterator[tuple[str, Record]]:
    """The records of those scores that are here. A clone lacks any that were never pulled."""
    for score in scores:
        with contextlib.suppress(UnknownScoreError):
            yield score.id, find_record(stores, score.id)


def _keep_means(workspace: Workspace, ledger: Ledger) -> Iterator[Record]:
    """Make and store the suites' means. None mixes model identities, or set-ups of one task."""
    from hayrick.scoring.evaluations import keep_record, run_info
    from hayrick.scoring.summaries import scores_of, suite_means

    stores, made = stores_of(workspace), run_info(workspace)
    by_identity, samples = defaultdict(list), {}
    for score_id, record in _stored(stores, ledger.scores):
        if made_from := record.provenance:
            by_identity[digest(made_from.model)].append(replace(record.summary, model=ledger.model))
            samples[score_id] = scores_of(record.summary.task, find_details(stores, record).samples)
    for scores in by_identity.values():
        for mean in suite_means(scores, made, samples):
            if _has_one_setup_for_each_task(stores, mean):
                keep_record(workspace, mean, None)
                yield mean


def _has_one_setup_for_each_task(stores: Sequence[Store], mean: Record) -> bool:
    setups = defaultdict(set)
    for member in find_with_members(stores, *mean.members):
        if made := member.provenance:
            setup = made.spec.version, made.spec.options, made.scorer, made.scorer_version
            setups[made.spec.task].add(digest(setup))
    return all(len(own) == 1 for own in setups.values())
