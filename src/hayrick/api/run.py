"""`hayrick run`: write a selection into `params.yaml` and reproduce the pipeline."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hayrick.api.scores import scores
from hayrick.config import params
from hayrick.core.errors import HayrickError
from hayrick.core.runtime import RUN_NAME
from hayrick.inference.pending import check_ready
from hayrick.planning.plans import RunPlan
from hayrick.planning.resolve import make_plans, open_pins
from hayrick.planning.selection import Selection, select
from hayrick.storage.runs import noting_run
from hayrick.storage.workspace import Workspace
from hayrick.tokens.pins import LOCK_FILE
from hayrick.versioning.absorbing import absorb_archives
from hayrick.versioning.dvc import refuse_if_dvc_is_running, reproduce
from hayrick.versioning.names import check_run_name
from hayrick.versioning.once import other_settings
from hayrick.versioning.template import upgrade_if_unedited

if TYPE_CHECKING:
    import polars as pl


def run(
    *,
    once: bool = False,
    name: str | None = None,
    workspace: str | Path | None = None,
    **selection: Any,
) -> pl.DataFrame:
    """Run the pipeline and return the scores, as `scores` does.

    The selection is written into `params.yaml`. Its keywords are `tasks`, `lengths`, `samples`,
    `repeats`, `questions_per_haystack`, `mirror`, `documents`, `questions`, `models` (each
    "ENGINE:NAME"), `base_url`, `tokenizer`, `concurrency`, `trial`, `judge` and `judge_base_url`.
    Raises `IncompleteError` if a sample has no score; `scores` then has the rest.

    With `once`, `params.yaml` is left as it is. `name` labels the run, so that `scores`, `report`,
    `bundle`, `compare` and `gate` can pick it later.
    """
    run_selection(Workspace.find(workspace), Selection(**selection), once=once, name=name)
    return scores(workspace=workspace)


def run_selection(
    workspace: Workspace, selection: Selection, *, once: bool = False, name: str | None = None
) -> None:
    if name is not None:
        check_run_name(name)
    with workspace.sole_run(), ExitStack() as running:
        refuse_if_dvc_is_running(workspace)
        running.enter_context(noting_run(workspace, "run"))
        upgrade_if_unedited(workspace.root)
        # Whatever can be refused now is refused before params.yaml changes.
        document = params.read_document(workspace.params)
        settings, pins = select(document, selection, workspace.root), open_pins(workspace)
        absorb_archives(workspace)
        _refuse_if_no_model_works(make_plans(settings, workspace, pins, probe=False).run, workspace)
        pins.save(workspace.root / LOCK_FILE)
        variables = {RUN_NAME: name or ""}
        if once:
            with other_settings(workspace, document) as more:
                reproduce(workspace, variables | more)
        else:
            params.save(document, workspace.params, changed=selection != Selection())
            reproduce(workspace, variables)


def _refuse_if_no_model_works(plan: RunPlan, workspace: Workspace) -> None:
    """Report a missing key or server now, and not after downloading and building the data."""
    if any(any((workspace.store.replies / model.id).glob("*")) for model in plan.models.values()):
        return  # Stored replies can be scored with the server down.
    problems = []
    for label, model in plan.models.items():
        try:
            check_ready(model, workspace, plan.budget)
        except HayrickError as error:
            problems.append(f"Model '{label}': {error}.")
        else:
            return
    if problems:
        raise HayrickError("\n".join(problems))
