"""`hayrick plan`: what a run would send and cost. It sends nothing and changes no setting."""

from pathlib import Path
from typing import Any

from hayrick.benchmarks import task_of
from hayrick.config import params
from hayrick.core import console
from hayrick.core.errors import HayrickError
from hayrick.core.files import as_dict
from hayrick.inference.estimates import RunEstimate, estimate_requests, is_priced_unbuilt
from hayrick.planning.fitting import warn_of_fallbacks
from hayrick.planning.plans import SourcePlan
from hayrick.planning.resolve import make_plans, open_pins
from hayrick.planning.selection import Selection, select
from hayrick.sources import sizes
from hayrick.stages.scratch import scratch_run
from hayrick.storage.workspace import Workspace
from hayrick.versioning.absorbing import absorb_archives

_UNASKED_BYTES = 2_000_000_000


def plan(
    *, workspace: str | Path | None = None, download: bool = False, **selection: Any
) -> dict[str, Any]:
    """What `run` would send with this selection: totals, and the same fields under `models`.

    `requests` are those still to send and `stored` those already answered. `cost`, in US dollars,
    assumes full reply budgets and no cache hit; it is None where a price is unknown. With a prefix
    cache, `computed_tokens` of the `input_tokens` are computed, for `cost_if_cached`.
    If a task needs a judge and none is set, the totals leave its judging out, and `advice` says so.
    Counting needs the data. If more than 2 GB of it is missing, this raises with the size, unless
    `download` is set.
    """
    return as_dict(
        estimate_run(Workspace.find(workspace), Selection(**selection), download=download)
    )


def estimate_run(workspace: Workspace, selection: Selection, *, download: bool) -> RunEstimate:
    settings = select(params.read_document(workspace.params), selection, workspace.root)
    absorb_archives(workspace)
    plans = make_plans(settings, workspace, pins := open_pins(workspace), needs_judges=False)
    warn_of_fallbacks(plans.data.specs, pins.mirror)
    judges = filter(None, (task_of(spec).judge for spec in plans.data.specs))
    for notice in dict.fromkeys(filter(None, (judge.retirement_notice for judge in judges))):
        console.say(notice)
    unbuilt = [
        each for each in plans.run.evaluations if is_priced_unbuilt(each, plans.run, workspace)
    ]
    plans = plans.only([each for each in plans.run.evaluations if each not in unbuilt])
    if not pins.mirror and not download:
        _refuse_large_download(plans.sources, workspace)
    with workspace.using_store(), scratch_run(workspace, plans, until="build") as place:
        return estimate_requests(place, plans.run, unbuilt)


def _refuse_large_download(sources: SourcePlan, workspace: Workspace) -> None:
    size = sizes.measure(sources.files, workspace.store)
    sizes.require_space(size, workspace.store)
    if size.to_download > _UNASKED_BYTES:
        raise HayrickError(
            f"Counting the requests needs the data. {size.describe()} "
            "Add --download to fetch it now; a run then uses the same files."
        )
