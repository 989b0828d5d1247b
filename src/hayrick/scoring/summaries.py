"""From samples to a task's score, and from tasks to a suite's."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from hayrick.benchmarks import SUITES, TASKS
from hayrick.benchmarks.haystack.authorship import count_written_by, writer_name
from hayrick.core.hashing import digest
from hayrick.core.lengths import Length, show_length
from hayrick.core.replies import OUTCOMES, SCORED, Reply
from hayrick.core.suite import Suite, Sweep
from hayrick.scoring.breakdowns import breakdown, contributions, further_figures, part_means
from hayrick.scoring.clusters import cluster_notes, clusters_of, task_scores
from hayrick.scoring.records import (
    FEW_DOCUMENTS,
    LOST_TO_FORM,
    OWN_QUESTIONS,
    Provenance,
    Record,
    RunInfo,
    SampleScore,
    Summary,
    suite_id,
)
from hayrick.statistics import Estimate, TaskScores, estimate_mean, estimate_means, mean_of

_USAGE = ("prompt_tokens", "completion_tokens", "cached_tokens", "cost")


def _figures(estimate: Estimate | None) -> dict[str, Any]:
    return dict(zip(("score", "ci_low", "ci_high"), estimate or [None] * 3, strict=True))


def tally(samples: Sequence[SampleScore]) -> dict[str, Any]:
    """The fields of a summary that follow from its samples: its mean, interval and counts."""
    frame = pl.DataFrame(
        [(sample.outcome, sample.detail, sample.score, sample.notes) for sample in samples],
        schema={
            "outcome": pl.String,
            "detail": pl.String,
            "score": pl.Float64,
            "notes": pl.List(pl.String),
        },
        orient="row",
    )
    unscored = frame.filter(~pl.col("outcome").is_in(SCORED))
    scores = contributions(samples)
    return {
        **_figures(estimate_mean(scores, clusters_of(samples)) if scores else None),
        "samples": frame.height,
        "outcomes": dict.fromkeys(OUTCOMES, 0) | _counts(frame["outcome"]),
        "complete": unscored.is_empty(),
        "problems": _counts(unscored["detail"]),
        "notes": _counts(frame["notes"].explode()) | cluster_notes(samples),
        "figures": further_figures(samples),
        "metrics": part_means(samples),
        "breakdown": breakdown(samples),
    }


def _counts(column: pl.Series) -> dict[str, int]:
    return dict(column.drop_nulls().value_counts().sort(column.name).iter_rows())


def model_notes(made_from: Provenance, notes: Mapping[str, int], samples: int) -> dict[str, int]:
    """Notes on which model answered, given the counts of the samples' own notes."""
    served_as = made_from.served_as
    found = {
        f"answered by several models: {', '.join(served_as)}": samples if served_as[1:] else 0,
        OWN_QUESTIONS: count_written_by([writer_name(made_from.model), *served_as], notes),
    }
    return {note: count for note, count in found.items() if count}


def usage_of(replies: Sequence[Reply]) -> dict[str, float | int | None]:
    """Totals as the servers reported them; None where none did. Equal requests count once."""
    distinct = {reply.key: reply for reply in replies}.values()
    reported = {
        name: [v for r in distinct if (v := getattr(r, name)) is not None] for name in _USAGE
    }
    return {name: sum(values) if values else None for name, values in reported.items()}


def scores_of(task: str, samples: Sequence[SampleScore]) -> list[TaskScores]:
    """What a suite's interval needs of one task's samples. Empty if none has a score."""
    scores = contributions(samples)
    return [task_scores(task, scores, clusters_of(samples))] if scores else []


def suite_means(
    scores: Sequence[Summary], made: RunInfo, samples: Mapping[str, list[TaskScores]] | None = None
) -> Iterator[Record]:
    """Each suite's mean for each model and length at which all of its tasks were run.

    A suite or a task with a rule for several lengths also gets one result over them. `samples` has
    `scores_of` each task by its score id; without it, the means have no intervals.
    """
    known = dict(samples or {})
    for model in dict.fromkeys(score.model for score in scores):
        own = [score for score in scores if score.model == model]
        for name, members in _means_to_take(own):
            ids = [member.score_id for member in members]
            tasks = mean_of([known.get(each, []) for each in ids])
            own.append(suite_summary(name, members, tasks))
            known[own[-1].score_id] = tasks
            yield Record(summary=own[-1], made=made, members=ids)


def _means_to_take(scores: Sequence[Summary]) -> Iterator[tuple[str, list[Summary]]]:
    """Each mean's name and members. The caller adds each mean to `scores`, for later ones."""
    for task in (task for task in TASKS.values() if task.mean_over):
        by_length = {score.length: score for score in scores if score.task == task.name}
        if all(length in by_length for length in task.mean_over):
            yield task.name, [by_length[length] for length in task.mean_over]
    for suite in sorted(SUITES.values(), key=lambda suite: bool(suite.categories)):
        groups = [] if suite.mean == "none" else list(_whole_suites(suite, scores))
        if suite.sweep and len(groups) > 1:
            ordered = sorted(groups, key=lambda members: int(members[0].length or 0))
            groups.append([member for members in ordered for member in members])
        yield from ((suite.name, members) for members in groups)


def _whole_suites(suite: Suite, scores: Sequence[Summary]) -> Iterator[list[Summary]]:
    for length, at_length in _by_length(scores).items():
        by_task, names = {score.task: score for score in at_length}, suite.members(length)
        if names and all(name in by_task for name in names):
            yield [by_task[name] for name in names]


def _by_length(scores: Sequence[Summary]) -> dict[Length, list[Summary]]:
    grouped = defaultdict(list)
    for score in scores:
        grouped[score.length].append(score)
    return grouped


def suite_summary(name: str, members: Sequence[Summary], tasks: Sequence[TaskScores]) -> Summary:
    """A suite's result from its members' scores, which are at one length or at several.

    Its interval comes from `tasks`, the weighted samples of all the members.
    """
    summary, suite = _mean_of(name, members), SUITES.get(name)
    if summary.score is not None and tasks:
        summary = replace(summary, **_figures(estimate_means(tasks)[0].around(summary.score)))
    if suite and suite.breakdown_by:
        by_group = _group_means(suite.breakdown_by, members)
        summary = replace(summary, figures=summary.figures | by_group)
    if suite and suite.mean == "ours":
        usual = f"{name} defines no overall score; this is the plain mean of its tasks"
        reasons = dict.fromkeys([*summary.deviations, suite.caveat or usual])
        return replace(summary, official=False, deviations=list(reasons))
    if suite and suite.sweep and len(groups := _by_length(members)) > 1:
        means = {int(length or 0): _mean_of(name, own).score for length, own in groups.items()}
        return _over_lengths(summary, suite.sweep, means)
    return summary


def _group_means(by: str, members: Sequence[Summary]) -> dict[str, float | str]:
    """The members' mean in each group that all of them have. A member that is a mean has them."""

    def scores(member: Summary) -> dict[str, float]:
        if member.dataset_id:
            return {f"{by} {part.group}": part.score for part in member.breakdown if part.by == by}
        return {n: float(value) for n, value in member.figures.items() if n.startswith(f"{by} ")}

    first, *others = each = list(map(scores, members))
    shared = (name for name in first if all(name in other for other in others))
    return {name: statistics.fmean(own[name] for own in each) for name in shared}


def _over_lengths(summary: Summary, sweep: Sweep, means: dict[int, float | None]) -> Summary:
    deviations = list(summary.deviations)
    if sorted(means) != sorted(sweep.lengths):
        ours, own = (", ".join(map(show_length, sorted(each))) for each in (means, sweep.lengths))
        deviations.append(f"{summary.task} is summed up over {ours}, not {own}")
    # An effective length cannot be marked as partial, so an incomplete result gets none.
    known = {length: mean for length, mean in means.items() if mean is not None}
    figures = {**(sweep.figures(known) if summary.complete else {}), **summary.figures}
    return replace(summary, official=not deviations, deviations=deviations, figures=figures)


def _mean_of(name: str, members: Sequence[Summary]) -> Summary:
    scores = [member.score for member in members if member.score is not None]
    outcomes = sum((Counter(member.outcomes) for member in members), Counter[str]())
    notes = {
        FEW_DOCUMENTS: sum(member.notes.get(FEW_DOCUMENTS, 0) for member in members),
        LOST_TO_FORM: sum(member.lost_to_form for member in members),
    }
    return Summary(
        score_id=suite_id(name, [member.score_id for member in members]),
        dataset_id=None,
        recipe_id=digest([member.recipe_id for member in members]),
        model=members[0].model,
        task=name,
        length=members[0].length if len(_by_length(members)) == 1 else None,
        score=statistics.fmean(scores) if len(scores) == len(members) else None,
        ci_low=None,
        ci_high=None,
        samples=sum(member.samples for member in members),
        outcomes={outcome: outcomes[outcome] for outcome in OUTCOMES},
        complete=all(member.complete for member in members),
        official=all(member.official for member in members),
        deviations=list(dict.fromkeys(each for member in members for each in member.deviations)),
        notes={note: count for note, count in notes.items() if count},
        figures=_spread_of_repeats(members),
    )


def _spread_of_repeats(members: Sequence[Summary]) -> dict[str, float | str]:
    """That of their mean, if each has one. Replies to different prompts vary independently."""
    spreads = [float(each.figures["repeat_sd"]) for each in members if "repeat_sd" in each.figures]
    known = len(spreads) == len(members)
    return {"repeat_sd": math.hypot(*spreads) / len(members)} if known else {}
