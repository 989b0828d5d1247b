"""RULER's aggregate scores over lengths."""

import itertools
import statistics
from collections.abc import Mapping

from hayrick.core.lengths import show_length

THRESHOLD = 0.856  # Llama-2-7B-chat at 4K.


def over_lengths(scores: Mapping[int, float]) -> dict[str, float | str]:
    """The plain and the two weighted averages, and the effective length."""
    ordered = [scores[length] for length in sorted(scores)]
    weights = range(1, len(ordered) + 1)
    return {
        "avg": statistics.fmean(ordered),
        "wavg_inc": statistics.fmean(ordered, weights),
        "wavg_dec": statistics.fmean(ordered, weights[::-1]),
        "effective_length": _effective_length(scores),
    }


def _effective_length(scores: Mapping[int, float]) -> str:
    """The longest length before the first failure. Rounding keeps a tie from passing by chance."""
    lengths = sorted(scores)
    passed = list(itertools.takewhile(lambda n: round(scores[n], 9) > THRESHOLD, lengths))
    if not passed:
        return f"<{show_length(lengths[0])}".upper()
    return f"{'>' if passed == lengths else ''}{show_length(passed[-1])}".upper()
