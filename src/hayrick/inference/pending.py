"""Send the pending requests, then write every sample's result."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace

from hayrick.core import console
from hayrick.core.baselines import RETRIEVAL
from hayrick.core.errors import HayrickError
from hayrick.core.files import fresh_folder, read_lines, write_json, write_lines
from hayrick.core.locks import exclusive
from hayrick.core.prompts import Decoding, Prompt
from hayrick.core.replies import Limits
from hayrick.engines.base import Model
from hayrick.inference.batches import uncollected_notes
from hayrick.inference.budget import Budget
from hayrick.inference.fit import limits_of, screen
from hayrick.inference.forecast import planned_cost
from hayrick.inference.prefixes import with_prefixes
from hayrick.inference.provider_counts import count_at_provider
from hayrick.inference.requests import (
    EvaluationRequests,
    Job,
    PlannedRequest,
    Result,
    answer_to_score,
    inference_requests,
    is_pending,
    judging_requests,
    loose_requests,
    results_of,
)
from hayrick.inference.rereading import reread
from hayrick.inference.send_plan import Flow, ModelQueue, SendPlan, offer
from hayrick.planning.plans import Evaluation, RunPlan, Status, read_plan, round_file, status_file
from hayrick.storage.workspace import Workspace


def read_results(workspace: Workspace, folder: str, evaluation: Evaluation) -> list[Result]:
    return read_lines(workspace.output(folder, evaluation.spec, ".jsonl", evaluation.model), Result)


def get_replies(workspace: Workspace, budget: Budget, flow: Flow) -> None:
    plan = read_plan(workspace, RunPlan)
    _send_all(
        workspace, "infer", "replies", lambda: inference_requests(workspace, plan), budget, flow
    )


def get_verdicts(workspace: Workspace, budget: Budget, flow: Flow) -> None:
    plan = read_plan(workspace, RunPlan)

    def answers(evaluation: Evaluation) -> list[str | None]:
        return list(map(answer_to_score, read_results(workspace, "replies", evaluation)))

    groups = functools.partial(judging_requests, workspace, plan, answers)
    _send_all(workspace, "judge", "verdicts", groups, budget, flow)


def ask(
    plan: SendPlan,
    model: Model,
    name: str,
    prompts: Sequence[Prompt],
    decoding: Decoding,
    flow: Flow,
) -> list[Result]:
    """The results of prompts that belong to no dataset. Stored replies are not bought again."""
    (group,) = _send_until_done(
        plan, lambda: [loose_requests(plan.workspace, model, name, prompts, decoding)], flow
    )
    return results_of(group, plan.failures)


def _send_until_done(
    plan: SendPlan, find_groups: Callable[[], Iterable[EvaluationRequests]], flow: Flow
) -> list[EvaluationRequests]:
    workspace = plan.workspace

    def look() -> list[EvaluationRequests]:
        for _ in range(3):  # A new reading can change a follow-up request, which is then read too.
            if not reread(groups := list(find_groups()), workspace.store, log=True):
                break
        for group in groups:
            workspace.claims.add_requests(group.model.identity, (r.key for r in group.requests))
        return groups

    tried: defaultdict[str, set[str]] = defaultdict(set)  # By label: two can share an identity.
    groups = look()
    with ExitStack() as locks:
        # Another checkout of this store may be buying the same replies, so look again after it.
        if sending := sorted({group.model.id for group in groups if _has_pending(group, set())}):
            for model_id in sending:
                waiting = "Waiting for another checkout that is sending to the same model"
                locks.enter_context(exclusive(workspace.store.root / "locks" / model_id, waiting))
            groups = look()
            if plan.stage == "infer":
                pending = [group for group in groups if _has_pending(group, set())]
                _require_judges(workspace, pending, plan.budget)
        # A reply can call for a further request, so look again until nothing new is pending.
        while _send_pending(plan, groups, tried, flow):
            groups = look()
    return groups


def _send_all(
    workspace: Workspace,
    stage: str,
    folder: str,
    find_groups: Callable[[], Iterable[EvaluationRequests]],
    budget: Budget,
    flow: Flow,
) -> None:
    plan = SendPlan(workspace, budget, stage)
    groups = _send_until_done(plan, find_groups, flow)
    if stage == "infer" and (notes := uncollected_notes(workspace.store)):
        console.warn(
            f"the results of a submitted batch have not been collected; see the "
            f"{console.count(len(notes), 'batch note')} in {notes[0].parent.parent}. Run again "
            "with the same model settings before the provider deletes the results."
        )
    fresh_folder(workspace.data / folder)
    # DVC cannot restore an empty folder, and there may be no result at all.
    write_json(
        workspace.data / folder / ".models.json",
        {group.model.label: group.model.id for group in groups},
    )
    pending = 0
    for group in groups:
        path = workspace.output(folder, group.evaluation.spec, ".jsonl", group.evaluation.model)
        write_lines(path, results_of(group, plan.failures))
        pending += sum(is_pending(request, group) for request in group.requests)
    write_json(
        status_file(workspace, stage), Status(round_file(workspace, stage).read_text(), pending)
    )


def _require_judges(
    workspace: Workspace, groups: Sequence[EvaluationRequests], budget: Budget
) -> None:
    """Check the judges first, so that no answer is bought that could not be judged."""
    plan = read_plan(workspace, RunPlan)
    judged = list(filter(None, (plan.judging(group.evaluation) for group in groups)))
    for notice in dict.fromkeys(filter(None, (judge.retirement_notice for judge, _ in judged))):
        console.say(notice)
    for label, model in {model.label: model for _, model in judged}.items():
        try:
            check_ready(model, workspace, budget.limit)
        except HayrickError as error:
            raise HayrickError(
                f"Nothing was sent, because the {label} model cannot be used: "
                f"{str(error).rstrip('.')}."
            ) from None


def _has_pending(group: EvaluationRequests, tried: set[str]) -> bool:
    return any(
        request.key not in tried and is_pending(request, group) for request in group.requests
    )


def _send_pending(
    plan: SendPlan, groups: Sequence[EvaluationRequests], tried: Mapping[str, set[str]], flow: Flow
) -> bool:
    """Run the flow once over the requests not tried yet. With none, start nothing."""
    by_model: defaultdict[str, list[EvaluationRequests]] = defaultdict(list)
    for group in groups:
        if _has_pending(group, tried[group.model.label]):
            by_model[group.model.label].append(group)
    if not by_model:
        return False

    workspace, budget, failures = plan.workspace, plan.budget, plan.failures
    queues, going, planned, spent = [], set[str](), 0.0, budget.spent
    for label, wanted in by_model.items():
        model, seen = wanted[0].model, tried[label] | going
        try:
            limits = limits_of(model, check_ready(model, workspace, budget.limit))
            jobs, budgeted = pending_jobs(wanted, set(seen), limits), budget.limit is not None
            count_at_provider(jobs, model, limits, workspace, budgeted=budgeted)
            count_all = budgeted or model.capabilities.batched
            jobs, held = screen(
                jobs,
                model,
                limits,
                workspace.store,
                count_all=count_all,
                may_overflow=_with_retrieval(groups),
            )
            jobs = with_prefixes(jobs, model)
            planned += planned_cost(jobs, [g for g in groups if g.model is model], workspace.store)
        except HayrickError as error:  # This model cannot be used; the others go on.
            unanswered = (key for job in pending_jobs(wanted, set(seen)) for key in job.keys)
            plan.fail((key for key in unanswered if key not in wanted[0].replies), str(error))
            jobs, held = [], {}
        tried[label].update(r.key for each in wanted for r in each.requests if is_pending(r, each))
        failures.update(held)
        if sent := [key for job in jobs for key in job.keys]:
            console.say(f"Sending {console.count(len(sent), 'request')} to {label}")
            queues.append(ModelQueue(model, limits, jobs))
            going.update(sent)
    for key in going:
        failures.pop(key, None)
    if queues:
        with offer(replace(plan, queues=queues, groups=groups)) as plan_id:
            flow(plan_id)
        if planned:
            billed, missing = console.dollars(budget.spent - spent), len(going & failures.keys())
            console.say(
                f"Planned {console.dollars(planned)} if every reply used its whole budget, and "
                f"billed {billed} by the servers' counts"
                + (f"; {missing:,} got no reply" if missing else "")
            )
    return bool(queues)


def _with_retrieval(groups: Sequence[EvaluationRequests]) -> set[str]:
    """The names of those that have a retrieval baseline, which is meant to go beyond the window."""
    specs = [group.evaluation.spec for group in groups]
    planned = {(spec.task, spec.length) for spec in specs}
    return {
        group.name
        for group, spec in zip(groups, specs, strict=True)
        if (spec.task + RETRIEVAL, spec.length) in planned
    }


def pending_jobs(
    groups: Iterable[EvaluationRequests], seen: set[str], limits: Limits | None = None
) -> list[Job]:
    """The pending requests as jobs. Each key is added to `seen`, so duplicates are sent once."""
    jobs = []
    for group in groups:
        requests: list[PlannedRequest] = []
        for request in group.requests:
            if request.key not in seen and is_pending(request, group, limits):
                seen.add(request.key)
                requests.append(request)
        if requests:
            jobs.append(Job(group.name, group.haystack, requests))
    return jobs


def check_ready(model: Model, workspace: Workspace, budget: float | None) -> int | None:
    """Raise if a model clearly cannot be used. Otherwise return its served window, if known."""

    if budget is not None and model.prices is None:
        raise HayrickError(
            "its price is unknown, so 'budget' cannot be enforced; add 'prices: "
            "{input: …, output: …}' to the model, in US dollars for a million tokens, with "
            "'cached_input' and 'cache_write' if it has a cache"
        )
    return model.provider.check(model, workspace)
