"""`hayrick gate`: fail on a real drop against a baseline."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hayrick.config.settings import GateSettings
from hayrick.core.errors import HayrickError
from hayrick.core.files import as_dict
from hayrick.planning.settings import load_settings
from hayrick.provenance.gate import Verdict, check_drops
from hayrick.provenance.history import current_scores
from hayrick.storage.workspace import Workspace
from hayrick.versioning.baselines import find_baseline


def gate(
    baseline: str | None = None,
    *,
    threshold: float | None = None,
    alpha: float | None = None,
    workspace: str | Path | None = None,
) -> dict[str, Any]:
    """Test the current scores against a baseline: a model's name, a git revision or a score's id.

    `passed` is false if a score, or a model's mean over its scores, fell by more than `threshold`
    and by more than chance explains at the level `alpha`. It is also false if a score cannot be
    compared, or if nothing could be tested. What is not given comes from `gate` in `params.yaml`.
    """
    given = {"baseline": baseline, "threshold": threshold, "alpha": alpha}
    return as_dict(run_gate(Workspace.find(workspace), given))


def run_gate(workspace: Workspace, given: Mapping[str, object]) -> Verdict:
    """Run the gate with the saved settings, overridden by those in `given` that are not None."""
    saved = load_settings(workspace.params).gate
    chosen = saved.model_dump() if saved else {}
    chosen |= {name: value for name, value in given.items() if value is not None}
    if "baseline" not in chosen:
        raise HayrickError("There is no baseline. Pass --baseline, or set 'gate' in params.yaml.")
    rule = GateSettings.parse(chosen, "gate")
    return check_drops(current_scores(workspace), find_baseline(workspace, rule.baseline), rule)
