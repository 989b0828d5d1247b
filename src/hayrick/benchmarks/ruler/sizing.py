"""Find the largest haystack that fits a budget, trying few sizes."""

from collections.abc import Callable
from dataclasses import dataclass

_SECANT_TRIES = 6  # After these the search bisects, which guarantees that it ends.


@dataclass(frozen=True)
class Fit:
    count: int  # In the task's own unit: words, lines or documents.
    tokens: int


def search(
    tokens_at: Callable[[int], int],
    budget: int,
    *,
    least: int,
    most: int,
    guess: int,
    unit: float,
    slack: int = 0,
) -> Fit:
    """A count whose tokens are within `slack` of the budget, or that fits while the next does not.

    `unit` is a guess at the tokens of one unit. The result exceeds the budget only if even `least`
    does. The number of tokens need not be monotonic in the count.
    """
    fitting, too_many = Fit(least - 1, 0), most + 1
    count, previous, tries = guess, None, 0
    while True:
        count = min(max(count, fitting.count + 1), too_many - 1)
        tried = Fit(count, tokens_at(count))
        if tried.tokens <= budget:
            fitting = tried
        else:
            too_many = count
        if 0 <= budget - tried.tokens <= slack or too_many - fitting.count == 1:
            return fitting if fitting.count >= least else tried
        if previous and (slope := (tried.tokens - previous.tokens) / (count - previous.count)) > 0:
            unit = slope
        previous, tries = tried, tries + 1
        if tries < _SECANT_TRIES:
            step = (budget - slack / 2 - tried.tokens) // unit
            count = min(count + int(step), 64 * count + 64)
        elif too_many > most:
            count += 1 << (tries - _SECANT_TRIES)
        else:
            count = max((fitting.count + too_many) // 2, count - (1 << (tries - _SECANT_TRIES)))
