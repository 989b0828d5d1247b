"""What a run would send and cost. No model is contacted."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from hayrick.benchmarks import task_of
from hayrick.core.errors import some_of
from hayrick.core.samples import Spec
from hayrick.engines.base import Model
from hayrick.inference.fit import limits_of, with_known_counts
from hayrick.inference.forecast import Expected, expect, expected_cost, paid_for
from hayrick.inference.pending import pending_jobs
from hayrick.inference.prefixes import with_prefixes
from hayrick.inference.requests import (
    EvaluationRequests,
    answer_to_score,
    inference_requests,
    judging_requests,
    results_of,
)
from hayrick.inference.rereading import reread
from hayrick.planning.plans import Evaluation, RunPlan
from hayrick.storage.workspace import Workspace

# Above this many tokens, a generated dataset is priced by its length instead of being built.
_WORTH_BUILDING = 5_000_000
_QUESTIONS_ADVISED, _WORTH_SHARING = 10, 1_000_000  # The latter in tokens saved.


@dataclass(frozen=True, kw_only=True)
class Totals:
    requests: int  # Those still to send.
    stored: int
    input_tokens: int
    computed_tokens: int  # The input tokens that a prefix cache would not hold.
    output_tokens: int
    estimated: bool  # Whether any prompt's tokens are not counted.
    cost: float | None  # None where a price is unknown.
    cost_if_cached: float | None


@dataclass(frozen=True, kw_only=True)
class ModelEstimate(Totals):
    model: str


@dataclass(frozen=True, kw_only=True)
class RunEstimate(Totals):
    budget: float | None
    models: list[ModelEstimate]
    advice: list[str]


def estimate_requests(
    workspace: Workspace, run: RunPlan, unbuilt: Sequence[Evaluation]
) -> RunEstimate:
    """Estimate a run from its built datasets, and the `unbuilt` evaluations from their lengths."""
    models, totals = list(_for_each_model(workspace, run, unbuilt)), dict[str, Any]()
    for name in (each.name for each in dataclasses.fields(Totals)):
        values = [getattr(model, name) for model in models]
        totals[name] = (
            any(values) if name == "estimated" else None if None in values else sum(values)
        )
    advice = _advice_to_share(run, [*run.evaluations, *unbuilt], totals["computed_tokens"])
    return RunEstimate(**totals, budget=run.budget, models=models, advice=_unjudged(run) + advice)


def _unjudged(run: RunPlan) -> list[str]:
    judged = (each for each in run.evaluations if task_of(each.spec).judge and not each.scorer)
    if not (tasks := list(dict.fromkeys(e.spec.task for e in judged if not run.judging(e)))):
        return []
    return [
        f"These figures leave out the judging of {some_of(tasks)}, since no judge is set. A run "
        "needs one: add 'judge:' to params.yaml, or pass --judge ENGINE:NAME."
    ]


def _advice_to_share(run: RunPlan, evaluations: Sequence[Evaluation], computed: int) -> list[str]:
    sweeps: defaultdict[tuple[str, str], list[Spec]] = defaultdict(list)
    for each in evaluations:
        task, cache = task_of(each.spec), run.models[each.model].capabilities.cache
        could = task.can_share and task.fills_length and cache.kind != "none"
        if could and not each.spec.shares_haystacks:
            sweeps[each.model, each.spec.task].append(each.spec)
    unshared = sum((spec.samples or 0) * spec.limit for specs in sweeps.values() for spec in specs)
    shared = sum(
        max(math.ceil((spec.samples or 0) / _QUESTIONS_ADVISED) * spec.limit for spec in specs)
        for specs in sweeps.values()
    )
    # Shared haystacks are other prompts, which do not pay once most of these have been answered.
    if min(unshared, computed) - shared < max(_WORTH_SHARING, computed // 4):
        return []
    return [
        f"With --questions-per-haystack {_QUESTIONS_ADVISED}, a prefix cache would compute about "
        f"{shared:,} tokens for {some_of(list(dict.fromkeys(task for _, task in sweeps)))}, in "
        f"place of {unshared:,}. That makes a different dataset, whose scores are kept apart from "
        "these."
    ]


def is_priced_unbuilt(evaluation: Evaluation, run: RunPlan, workspace: Workspace) -> bool:
    spec, task = evaluation.spec, task_of(evaluation.spec)
    answered = any((workspace.store.replies / run.models[evaluation.model].id).glob("*"))
    if answered or not task.fills_length or task.follow_up or task.judge:
        return False
    if spec.shares_haystacks or spec.repeats > 1:  # Only the text shows what a cache would save.
        return False
    return (spec.samples or 0) * spec.limit > _WORTH_BUILDING


def _for_each_model(
    workspace: Workspace, run: RunPlan, unbuilt: Sequence[Evaluation]
) -> Iterator[ModelEstimate]:
    groups, seen = list(inference_requests(workspace, run, validated=False)), set[str]()
    reread(groups, workspace.store, log=False)
    for label, model in run.models.items():
        own = [group for group in groups if group.evaluation.model == label]
        later = [each for group in own for each in _follow_ups(group)]
        later += [
            _by_length(evaluation, model) for evaluation in unbuilt if evaluation.model == label
        ]
        yield _for_model(workspace, model, own, later, seen)
    by_name = {(group.evaluation.model, group.evaluation.spec.name): group for group in groups}

    def answers(evaluation: Evaluation) -> list[str | None]:
        return list(_answers_or_stand_ins(by_name[evaluation.model, evaluation.spec.name]))

    judged = list(judging_requests(workspace, run, answers))
    for model in run.judging_models:
        own = [group for group in judged if group.model.label == model.label]
        yield _for_model(workspace, model, own, [], seen)


def _answers_or_stand_ins(group: EvaluationRequests) -> Iterator[str | None]:
    """The answer to each sample, or a placeholder of about the reply budget if there is none.

    It is in sentences and items that cite sources, like the answers whose citations are checked.
    """
    for requests, result in zip(group.samples, results_of(group, {}), strict=True):
        unanswered = result.outcome == "failed"
        sentences = (
            f"Sentence {requests[0].key[:8]}{number}{' word' * 14} [1][2][3], item {number} [4]."
            for number in range(requests[-1].decoding.max_tokens // 30 + 1)
        )
        yield " ".join(sentences) if unanswered else answer_to_score(result)


def _follow_ups(group: EvaluationRequests) -> Iterator[Expected]:
    """Estimate the follow-up requests that still wait for a first reply, which they will quote."""
    follow_up = task_of(group.evaluation.spec).follow_up
    for requests in group.samples:
        if follow_up and requests[0].key not in group.replies:
            yield Expected(
                requests[0].decoding.max_tokens, group.model.decoding(follow_up.decoding).max_tokens
            )


def _by_length(evaluation: Evaluation, model: Model) -> Expected:
    spec, own = evaluation.spec, task_of(evaluation.spec).decoding(evaluation.spec)
    return Expected(
        spec.limit - own.max_tokens, model.decoding(own).max_tokens, times=spec.samples or 0
    )


def _for_model(
    workspace: Workspace,
    model: Model,
    groups: Sequence[EvaluationRequests],
    later: Sequence[Expected],
    seen: set[str],
) -> ModelEstimate:
    # The server is not asked, so its window is taken to be what it was.
    known = (
        reply.limits.served_window
        for group in groups[:1]
        for reply in group.replies.values()
        if reply.outcome == "too_long"
    )
    store = workspace.store
    seen.update(paid_for(store, model))
    jobs = pending_jobs(groups, seen, limits_of(model, next(known, None)))
    jobs = [with_known_counts(job, model, store) for job in jobs]
    expected = [*expect(with_prefixes(jobs, model), groups, model, store), *later]
    stored = {r.key for group in groups for r in group.requests if r.key in group.replies} - seen
    sent = sum(each.times * each.prompt_tokens for each in expected)
    return ModelEstimate(
        model=model.label,
        requests=sum(each.times for each in expected),
        stored=len(stored),
        input_tokens=sent,
        computed_tokens=sent - sum(each.cached_tokens for each in expected),
        output_tokens=sum(each.times * each.reply_tokens for each in expected),
        estimated=not all(each.counted for each in expected),
        cost=expected_cost(expected, model, cached=False),
        cost_if_cached=expected_cost(expected, model, cached=True),
    )
