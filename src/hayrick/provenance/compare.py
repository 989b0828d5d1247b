"""Whether two scores are comparable, what differs between them, and whether the gap is real."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from hayrick.core.errors import HayrickError
from hayrick.data.dataset import is_measured, recipe_options
from hayrick.provenance.agreement import Agreement, agreement
from hayrick.provenance.history import find_details, find_record, with_supersession
from hayrick.provenance.sample_changes import (
    Finders,
    SampleDifference,
    by_name,
    dataset_changes,
    differing_samples,
    other_replies,
    paired_scores,
    split_change,
)
from hayrick.provenance.stored_replies import ReplyFinder
from hayrick.scoring.records import Provenance, Record, Summary
from hayrick.statistics import PairedTest, TaskScores, mean_of, paired_tests
from hayrick.storage.store import Store

# A difference in one of these changes what is measured. The others describe who was measured.
_MEASURE = ("task", "source", "wording", "filter", "sample", "scorer", "judge")


@dataclass(frozen=True)
class Difference:
    aspect: str
    name: str
    first: Any
    second: Any


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """How two scores differ. Each change is the second score minus the first."""

    first: Summary
    second: Summary
    change: float | None
    comparable: bool
    reasons: list[str]  # Why not.
    differences: list[Difference]
    samples: dict[str, list[str]] | None = None  # Those that changed, by the kind of change.
    split: dict[str, float] | None = None  # The part of the change that each kind made.
    differing: list[SampleDifference] = field(default_factory=list)  # The greatest fall first.
    replies_compared: bool = False
    test: PairedTest | None = None
    agreement: Agreement | None = None  # Where the judges differ.
    members: list["Comparison"] = field(default_factory=list)  # Of a suite's mean.


@dataclass(frozen=True)
class RunComparison:
    """Each task's score of the second run, compared with its counterpart in the first."""

    comparisons: list[Comparison]
    only_first: list[Summary]
    only_second: list[Summary]


def compare_runs(
    stores: Sequence[Store], first: Sequence[Summary], second: Sequence[Summary]
) -> RunComparison:
    before, after = ([score for score in side if score.dataset_id] for side in (first, second))
    pairs = [(old, new) for new in after if (old := counterpart(new, before))]
    finders = ReplyFinder(stores), ReplyFinder(stores)

    def compared(old: Summary, new: Summary) -> Comparison:
        records = (find_record(stores, each.score_id) for each in (old, new))
        found, _ = compare_with_scores(stores, *records, finders=finders)
        return replace(found, first=old, second=new)  # Under the names that the runs gave them.

    return RunComparison(
        [compared(*pair) for pair in pairs],
        [score for score in before if not any(score is old for old, _ in pairs)],
        [score for score in after if not any(score is new for _, new in pairs)],
    )


def counterpart(score: Summary, baselines: Sequence[Summary]) -> Summary | None:
    """The baseline's score on the same task and length.

    If several models have one, it is that of the same model, or else of the last checkpoint under
    the same pattern.
    """
    alike = [old for old in baselines if (old.task, old.length) == (score.task, score.length)]
    pattern = score.model.partition("/")[0]
    same = [old for old in alike if old.model == score.model]
    siblings = [old for old in alike if old.model.startswith(f"{pattern}/")]
    matching = alike if len(alike) == 1 else same or siblings
    return matching[-1] if matching else None


def compare_records(stores: Sequence[Store], first: Record, second: Record) -> Comparison:
    """Compare two tasks' scores, or two means of one suite."""
    finders = ReplyFinder(stores), ReplyFinder(stores)
    return compare_with_scores(stores, first, second, finders=finders)[0]


def compare_with_scores(
    stores: Sequence[Store], first: Record, second: Record, *, finders: Finders | None = None
) -> tuple[Comparison, list[TaskScores]]:
    """The comparison, and the paired samples that it tested, for a test of a mean to use.

    The replies are compared only if there are `finders` to read them.
    """
    first, second = (with_supersession(stores, each) for each in (first, second))
    if not (first.provenance and second.provenance):
        return _compare_means(stores, first, second, finders)
    found = _comparison(first, second, list(_differences(first.provenance, second.provenance)))
    if first.summary.task != second.summary.task:  # Equal ids there name unrelated samples.
        return found, []
    before, after = (by_name(find_details(stores, each).samples) for each in (first, second))
    changes = dataset_changes(before, after)
    two_judges = any(each.aspect == "judge" for each in found.differences)
    paired = paired_scores(first.summary.task, before, after)
    made_from = first.provenance, second.provenance
    replied = other_replies(finders, made_from, before, after) if finders else None
    found = replace(
        found,
        differing=differing_samples(before, after, replied),
        replies_compared=replied is not None,
        samples=changes,
        split=split_change(before, after, changes),
        test=paired_tests(paired)[0] if paired else None,
        agreement=agreement(before, after) if two_judges else None,
    )
    return found, paired


def _compare_means(
    stores: Sequence[Store], first: Record, second: Record, finders: Finders | None
) -> tuple[Comparison, list[TaskScores]]:
    if first.summary.task != second.summary.task or len(first.members) != len(second.members):
        raise HayrickError("A suite's mean can only be compared with a mean of the same suite.")
    compared = [
        compare_with_scores(stores, *(find_record(stores, each) for each in pair), finders=finders)
        for pair in zip(first.members, second.members, strict=True)
    ]
    members, tasks = [member for member, _ in compared], [own for _, own in compared]
    differences = list({str(d): d for member in members for d in member.differences}.values())
    paired = mean_of(tasks) if all(tasks) else []
    test = paired_tests(paired)[0] if paired else None
    return replace(_comparison(first, second, differences), members=members, test=test), paired


def _comparison(first: Record, second: Record, differences: list[Difference]) -> Comparison:
    old, new = first.summary, second.summary
    aspects = dict.fromkeys(each.aspect for each in differences)
    reasons = [f"the {aspect} differs" for aspect in aspects if aspect in _MEASURE]
    if not reasons and old.recipe_id != new.recipe_id:
        reasons.append("the recipe differs")
    for place, summary in (("first", old), ("second", new)):
        if not summary.complete:
            reasons.append(f"the {place} is incomplete")
        if summary.superseded:
            reasons.append(f"the {place} is superseded")
    return Comparison(
        first=old,
        second=new,
        change=None if old.score is None or new.score is None else new.score - old.score,
        comparable=not reasons,
        reasons=reasons,
        differences=differences,
    )


def _facts(made_from: Provenance) -> dict[tuple[str, str], Any]:
    spec, model = made_from.spec, dict(made_from.model)
    serving = dict(model.pop("serving", {}))
    groups: dict[str, dict[str, Any]] = {
        "task": {"name": spec.task, "version": spec.version, **recipe_options(spec)},
        "source": {},
        "import": {"files": made_from.imported and sorted(made_from.imported.files)},
        "wording": {},
        "filter": {"length": spec.length, "max_words": spec.max_words},
        "sample": {"samples": spec.samples, "repeats": spec.repeats, "seed": spec.seed},
        "tokenizer": {"id": spec.tokenizer.id if spec.tokenizer else None},
        "prompt": {"mode": spec.mode, "prefill": spec.prefill, "chat_only": spec.chat_only},
        "model": {**model, "served_as": made_from.served_as},
        "serving": {**serving.pop("declared", {}), **serving},
        "decoding": {**made_from.request, "follow_up": made_from.follow_up_request},
        "judge": {**(made_from.judge or {}), "request": made_from.judge_request},
        "scorer": {"name": made_from.scorer, "version": made_from.scorer_version},
    }
    for file in made_from.files:
        if is_measured(file):
            group = groups["wording" if file.kind == "wording" else "source"]
            group[file.name] = {"revision": file.revision, "sha256": file.sha256}
    return {
        (aspect, name): value for aspect, group in groups.items() for name, value in group.items()
    }


def _differences(first: Provenance, second: Provenance) -> Iterator[Difference]:
    before, after = _facts(first), _facts(second)
    for aspect, name in {**before, **after}:
        values = before.get((aspect, name)), after.get((aspect, name))
        if values[0] == values[1]:
            continue
        if (
            aspect in ("source", "wording")
            and values[0]
            and values[1]
            and values[0]["sha256"] == values[1]["sha256"]
        ):
            aspect = "revision"  # The same bytes from another revision measure the same.
        yield Difference(aspect, name, *values)
