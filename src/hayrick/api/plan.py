"""`hayrick plan`: what a run would send and cost. It sends nothing and changes no setting."""

from pathlib import Path
from typing import Any

from hayrick.config import params
from hayrick.core.files import as_dict
from hayrick.inference.estimates import RunEstimate, estimate_requests, is_priced_unbuilt
from hayrick.planning.resolve import make_plans, open_pins
from hayrick.planning.selection import Selection, select
from hayrick.stages.scratch import scratch_run
from hayrick.storage.workspace import Workspace
from hayrick.versioning.absorbing import absorb_archives


def plan(*, workspace: str | Path | None = None, **selection: Any) -> dict[str, Any]:
    """What `run` would send with this selection: totals, and the same fields under `models`.

    `requests` are those still to send and `stored` those already answered. `cost`, in US dollars,
    assumes full reply budgets and no cache hit; it is None where a price is unknown.
    """
    return as_dict(estimate_run(Workspace.find(workspace), Selection(**selection)))


def estimate_run(workspace: Workspace, selection: Selection) -> RunEstimate:
    settings = select(params.read_document(workspace.params), selection, workspace.root)
    absorb_archives(workspace)
    plans = make_plans(settings, workspace, open_pins(workspace))
    unbuilt = [
        each for each in plans.run.evaluations if is_priced_unbuilt(each, plans.run, workspace)
    ]
    plans = plans.only([each for each in plans.run.evaluations if each not in unbuilt])
    with workspace.using_store(), scratch_run(workspace, plans, until="build") as place:
        return estimate_requests(place, plans.run, unbuilt)
