"""How a score holds up as the context grows."""

import math
from collections.abc import Collection, Mapping

from hayrick.core.lengths import show_length
from hayrick.statistics.intervals import Estimate


def base_lengths(lengths: Collection[int]) -> list[int]:
    """The lengths that count as short: up to three times the shortest, and never the longest.

    That gives the 2k, 4k and 6k by which 100-LongBench (arXiv 2505.19293) defines LongScore.
    """
    return [length for length in sorted(lengths)[:-1] if length <= 3 * min(lengths)]


def reaches(score: float, threshold: float) -> bool:
    """Whether a score is at or above a threshold. Rounding never decides a tie."""
    return round(score - threshold, 9) >= 0


def effective_length(
    scores: Mapping[int, float | None], threshold: float
) -> tuple[int, str] | None:
    """The longest length before the first score that is below the threshold, and its label.

    As in RULER, the label is "<4k" if none passes and ">128k" if all do. A length with no score
    ends the search with "≥32k", or with None if it is the first.
    """
    passed = 0
    for length, score in sorted(scores.items()):
        if score is None:
            return (passed, f"≥{show_length(passed)}") if passed else None
        if not reaches(score, threshold):
            return passed, show_length(passed) if passed else f"<{show_length(length)}"
        passed = length
    return passed, f">{show_length(passed)}"


def long_score(score: Estimate, base: Estimate) -> Estimate | None:
    """The change from the base, as a share of it. None if the base cannot be told from zero."""
    if base.low <= 0:
        return None
    ratio = score.mean / base.mean
    below = math.hypot(ratio - score.low / base.mean, ratio - score.mean / base.high)
    above = math.hypot(score.high / base.mean - ratio, score.mean / base.low - ratio)
    return Estimate(ratio - 1, max(ratio - below, 0.0) - 1, ratio + above - 1)
