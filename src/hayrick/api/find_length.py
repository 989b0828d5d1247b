"""`hayrick find-length`: the greatest length at which a model's score on a task holds."""

import functools
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hayrick.benchmarks.own.registry import register_own_tasks
from hayrick.config import params
from hayrick.core import console
from hayrick.core.errors import HayrickError, IncompleteError, LengthError
from hayrick.core.files import as_dict
from hayrick.core.lengths import show_length
from hayrick.inference.budget import Budget
from hayrick.inference.dispatch import LoadedModel
from hayrick.inference.pending import get_replies, get_verdicts
from hayrick.planning.plans import Evaluation, RunPlan
from hayrick.planning.resolve import plans_to_run
from hayrick.planning.selection import Selection, select
from hayrick.planning.specs import with_search_defaults
from hayrick.provenance.privacy import is_private, without_quotations
from hayrick.scoring.breakdowns import over_repeats
from hayrick.scoring.clusters import cluster_of
from hayrick.scoring.evaluations import keep_scores
from hayrick.scoring.records import MARKED_DEVIATIONS, SampleScore, Summary
from hayrick.scoring.watching import watched
from hayrick.stages.scratch import scratch_run
from hayrick.statistics.length_search import Look, Search, check_threshold, find_effective_length
from hayrick.storage.runs import noting_run
from hayrick.storage.searches import keep_search
from hayrick.storage.workspace import Workspace
from hayrick.versioning.absorbing import absorb_archives

Scored = tuple[Summary, list[SampleScore]]
_CUT_OFF = (
    "the reply was cut off at its budget, which you can raise with 'max_tokens' or "
    "'thinking_tokens'"
)


@dataclass(frozen=True)
class ScoredLook(Look):
    score_id: str
    notes: dict[str, int]  # They may show that a length failed for another reason than its size.


@dataclass(frozen=True, kw_only=True)
class LengthSearch:
    model: str
    task: str
    threshold: float
    effective_length: int | None
    failed_at: int | None
    stopped: str | None  # Why a greater length could not be tried.
    settled: bool
    looks: list[ScoredLook]


class _OutOfReachError(HayrickError):
    """A length cannot be tried. If it is not the shortest, the search ends below it."""

    def __init__(self, length: int, reason: str) -> None:
        super().__init__(reason)
        self.length = length


def find_length(
    *, threshold: float = 0.85, workspace: str | Path | None = None, **selection: Any
) -> list[dict[str, Any]]:
    """For each selected model and task, find the last length that scores `threshold` or more.

    The selection is that of `run`, but `params.yaml` stays as it is. `lengths` are those to try,
    by default 4k to 128k, and `samples` the most at each, by default 100. The `haystack` tasks
    share haystacks unless `questions_per_haystack` is 1. Each result has `effective_length`,
    `failed_at`, `settled`, and the `looks` with their ordinary score ids and notes.
    """
    searches = search_lengths(Workspace.find(workspace), Selection(**selection), threshold)
    return [as_dict(search) for search in searches]


def search_lengths(
    workspace: Workspace, selection: Selection, threshold: float
) -> Iterator[LengthSearch]:
    check_threshold(threshold)
    with (
        workspace.sole_run(),
        noting_run(workspace, "find-length"),
        workspace.using_store(),
        closing(LoadedModel()) as loaded,
    ):
        settings = select(params.read_document(workspace.params), selection, workspace.root)
        register_own_tasks(workspace, settings.data)
        absorb_archives(workspace)
        settings = settings.model_copy(update={"data": with_search_defaults(settings.data)})
        plans = plans_to_run(settings, workspace)
        budget = Budget(plans.run.budget)

        def evaluate(evaluation: Evaluation) -> Scored:
            try:
                with scratch_run(workspace, plans.only([evaluation]), until="validate") as place:
                    get_replies(place, budget, watched(loaded.run))
                    get_verdicts(place, budget, watched(loaded.run))
                    ((summary, samples, _),) = keep_scores(place)
            except LengthError as error:
                raise _OutOfReachError(evaluation.spec.limit, str(error)) from None
            if is_private(evaluation.spec):  # A search's notes are kept in git.
                summary = replace(summary, notes=without_quotations(summary.notes))
            return summary, samples

        for ladder in _ladders(plans.run):
            search = _search(ladder, threshold, evaluate)
            keep_search(workspace, as_dict(search))
            yield search


def _ladders(run: RunPlan) -> list[dict[int, Evaluation]]:
    """For each model and task, its evaluation at each length, from the shortest up."""
    ladders: dict[tuple[str, str], dict[int, Evaluation]] = {}
    for each in run.evaluations:
        if isinstance(each.spec.length, int):
            ladders.setdefault((each.model, each.spec.task), {})[each.spec.length] = each
    if not ladders:
        raise HayrickError("No selected task has a length to search over. Choose one with --task.")
    return [dict(sorted(ladder.items())) for ladder in ladders.values()]


def _search(
    ladder: dict[int, Evaluation], threshold: float, evaluate: Callable[[Evaluation], Scored]
) -> LengthSearch:
    first = next(iter(ladder.values()))
    name = f"{first.model} on {first.spec.task}"
    seen: dict[int, dict[str, SampleScore]] = {length: {} for length in ladder}
    summaries: dict[tuple[int, int], Summary] = {}
    cap, questions = first.spec.samples or 0, first.spec.questions_per_haystack
    sharing = f", {questions} to a haystack" if first.spec.shares_haystacks else ""
    # An earlier run may have left its lengths and samples in params.yaml.
    console.say(
        f"Searching {name} over {', '.join(map(show_length, ladder))}, with at most "
        f"{console.count(cap, 'sample')} at each{sharing}. --length, --samples and "
        "--questions-per-haystack change that."
    )

    def scores_at(length: int, count: int) -> tuple[list[float], list[Hashable]]:
        evaluation = ladder[length]
        summary, samples = evaluate(
            replace(evaluation, spec=replace(evaluation.spec, samples=count))
        )
        if summary.outcomes["too_long"]:
            reason = f"{name} at {show_length(length)}: the prompts are too long for the model."
            reason += " Name shorter ones with --length." if length == first.spec.length else ""
            raise _OutOfReachError(length, reason)
        if not summary.complete:
            raise IncompleteError(
                f"{name} at {show_length(length)} is incomplete: {'; '.join(summary.problems)}. "
                "Fix that and search again; every stored reply is kept."
            )
        own = {each.name: each for each in over_repeats(samples)}
        if len(own) > count or not seen[length].keys() <= own.keys():
            raise HayrickError(
                f"{summary.task} cannot be searched, because asking for more samples changes the "
                "ones that it has already drawn. Use 'hayrick run' with several lengths; the "
                "report then gives the effective length."
            )
        # The intervals need the earlier samples to stay first.
        seen[length] |= own
        summaries[length, len(own)] = summary
        ordered = seen[length].values()
        return [each.score or 0.0 for each in ordered], list(map(cluster_of, ordered))

    def search(lengths: Sequence[int]) -> Search:
        return find_effective_length(lengths, threshold, cap, remembered, questions)

    remembered, stopped = functools.cache(scores_at), None
    try:
        found = search(list(ladder))
    except _OutOfReachError as error:
        if error.length == first.spec.length:
            raise HayrickError(str(error)) from None
        found = search(list(ladder)[: list(ladder).index(error.length)])
        stopped = str(error)
    return LengthSearch(
        model=first.model,
        task=first.spec.task,
        threshold=threshold,
        effective_length=found.effective_length,
        failed_at=found.failed_at,
        stopped=stopped,
        settled=found.settled,
        looks=[_scored(look, summaries[look.length, look.samples]) for look in found.looks],
    )


def _scored(look: Look, summary: Summary) -> ScoredLook:
    cut = {_CUT_OFF: count} if (count := summary.outcomes["out_of_budget"]) else {}
    marked = {each: summary.samples for each in summary.deviations if each in MARKED_DEVIATIONS}
    return ScoredLook(**vars(look), score_id=summary.score_id, notes=summary.notes | cut | marked)
