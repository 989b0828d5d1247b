"""The regression gate: test the current scores for a real drop against a baseline."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from hayrick.config.settings import GateSettings
from hayrick.core import console
from hayrick.core.errors import HayrickError
from hayrick.core.hashing import short
from hayrick.core.lengths import Length
from hayrick.provenance.compare import compare_records
from hayrick.provenance.history import find_record
from hayrick.scoring.records import Summary
from hayrick.statistics import holm
from hayrick.storage.store import Store

_UNTESTED = "not tested: one sample or document"
_PASSING = ("ok", "no baseline", _UNTESTED)


@dataclass(frozen=True)
class Baseline:
    scores: list[Summary]
    stores: list[Store]  # They hold these scores and the current ones.


@dataclass(frozen=True)
class Check:
    model: str
    task: str
    length: Length
    score_id: str
    baseline_id: str | None = None
    change: float | None = None
    p_value: float | None = None
    verdict: str = "no baseline"


@dataclass(frozen=True)
class Verdict:
    passed: bool
    baseline: str
    threshold: float
    alpha: float
    checks: list[Check]

    @property
    def failure(self) -> str | None:
        failed = [check for check in self.checks if check.verdict not in _PASSING]
        if not failed:
            return None
        first = failed[0]
        return (
            f"{console.count(len(failed), 'score')} failed the gate against '{self.baseline}', "
            f"first {first.model} on {first.task}: {first.verdict}. "
            f"See 'hayrick compare {short(first.baseline_id or '')} {short(first.score_id)}'."
        )


def check_drops(
    scores: Sequence[Summary], baseline: Baseline, rule: GateSettings, skip: Collection[str] = ()
) -> Verdict:
    """Test each task's score, less those whose id is in `skip`."""
    candidates = [score for score in scores if score.dataset_id and score.model != rule.baseline]
    if candidates and not any(_baseline_of(score, baseline.scores) for score in candidates):
        raise HayrickError(
            f"The baseline '{rule.baseline}' has none of these tasks. Choose another."
        )
    checks = [_check(score, baseline) for score in candidates if score.score_id not in skip]
    tested = {place: c.p_value for place, c in enumerate(checks) if c.p_value is not None}
    for place, p_value in zip(tested, holm(list(tested.values())), strict=True):
        fell = -(checks[place].change or 0) > rule.threshold + 1e-12 and p_value < rule.alpha
        checks[place] = replace(checks[place], p_value=p_value, verdict="DROP" if fell else "ok")
    passed = all(check.verdict in _PASSING for check in checks)
    return Verdict(passed, rule.baseline, rule.threshold, rule.alpha, checks)


def _baseline_of(score: Summary, baselines: Sequence[Summary]) -> Summary | None:
    """Among several models: the same one, or for a new checkpoint the last under its pattern."""
    alike = [old for old in baselines if (old.task, old.length) == (score.task, score.length)]
    pattern = score.model.partition("/")[0]
    same = [old for old in alike if old.model == score.model]
    siblings = [old for old in alike if old.model.startswith(f"{pattern}/")]
    matching = alike if len(alike) == 1 else same or siblings
    return matching[-1] if matching else None


def _check(score: Summary, baseline: Baseline) -> Check:
    check, stores = Check(score.model, score.task, score.length, score.score_id), baseline.stores
    if (old := _baseline_of(score, baseline.scores)) is None:
        return check
    compared = compare_records(stores, *(find_record(stores, s.score_id) for s in (old, score)))
    check = replace(check, baseline_id=old.score_id, change=compared.change)
    if not compared.comparable:
        return replace(check, verdict=f"NOT COMPARABLE: {'; '.join(compared.reasons)}")
    if compared.test is None or compared.test.standard_error is None:
        return replace(check, verdict=_UNTESTED)  # However far it fell, that is not "ok".
    return replace(check, p_value=compared.test.p_value, verdict="ok")
