"""`hayrick gate`: fail on a real drop against a baseline."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from hayrick.config.settings import GateSettings
from hayrick.core import console
from hayrick.core.errors import HayrickError
from hayrick.core.files import as_dict, user_path
from hayrick.planning.settings import load_settings
from hayrick.provenance.gate import Verdict, check_drops
from hayrick.provenance.history import current_scores
from hayrick.provenance.latest import shown_scores
from hayrick.reporting.verdicts import error_markdown, verdict_markdown
from hayrick.storage.workspace import Workspace
from hayrick.versioning.baselines import find_baseline


def gate(
    baseline: str | Path | None = None,
    *,
    name: str | Path | None = None,
    threshold: float | None = None,
    alpha: float | None = None,
    summary: str | Path | None = None,
    workspace: str | Path | None = None,
) -> dict[str, Any]:
    """Test the last run's scores, or those of `name`, against a baseline.

    Either is a model, a run's name, a git revision, a bundle's path or a score's id.
    `passed` is false if a score, or a model's mean over its scores, fell by more than `threshold`
    and by more than chance explains at the level `alpha`. It is also false if a score cannot be
    compared, or if nothing could be tested. What is not given comes from `gate` in `params.yaml`.
    `summary` names a file for the verdict in Markdown.
    """
    given = {"baseline": baseline and str(baseline), "threshold": threshold, "alpha": alpha}
    return as_dict(run_gate(Workspace.find(workspace), name, summary, **given))


def run_gate(
    workspace: Workspace, name: str | Path | None, summary: str | Path | None, **given: object
) -> Verdict:
    """Run the gate with the saved settings, overridden by those in `given` that are not None."""
    try:
        verdict = _verdict(workspace, name, _rule(workspace, given))
    except HayrickError as error:
        _write(summary, error_markdown(str(error)))  # An earlier run's summary must not remain.
        raise
    _write(summary, verdict_markdown(verdict))
    if verdict.passed and verdict.warning:
        console.warn(verdict.warning)
    if not verdict.passed and os.environ.get("PREFECT_API_URL"):
        _tell_prefect(workspace, verdict)
    return verdict


def _tell_prefect(workspace: Workspace, verdict: Verdict) -> None:
    from hayrick.flows.announcing import announce

    try:
        announce(workspace, verdict)
    except HayrickError as error:
        console.warn(f"Prefect was not told that the gate failed. {error}")


def _rule(workspace: Workspace, given: dict[str, object]) -> GateSettings:
    saved = load_settings(workspace.params).gate
    chosen = saved.model_dump() if saved else {}
    chosen |= {name: value for name, value in given.items() if value is not None}
    if "baseline" not in chosen:
        raise HayrickError("There is no baseline. Pass --baseline, or set 'gate' in params.yaml.")
    return GateSettings.from_arguments(chosen)


def _verdict(workspace: Workspace, name: str | Path | None, rule: GateSettings) -> Verdict:
    baseline = find_baseline(workspace, rule.baseline)
    if name is None:
        # Older scores from outside a run must not stand in for a run that tested nothing.
        return check_drops(current_scores(workspace) or shown_scores(workspace), baseline, rule)
    tested = find_baseline(workspace, str(name))
    stores = [*dict.fromkeys([*baseline.stores, *tested.stores])]
    return check_drops(tested.scores, replace(baseline, stores=stores), rule)


def _write(summary: str | Path | None, markdown: str) -> None:
    """Write in place, since the file may be a device, or one that a CI runner holds open."""
    if summary:
        user_path(summary).parent.mkdir(parents=True, exist_ok=True)
        user_path(summary).write_bytes(markdown.encode())
