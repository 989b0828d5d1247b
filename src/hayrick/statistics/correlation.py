"""Whether two measures put models in the same order."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hayrick.statistics.spread import NO_SPREAD, Floats

_MOST_FOR_EXACT = 8


class Correlation(NamedTuple):
    rho: float
    p_value: float
    models: int


def spearman(first: Sequence[float], second: Sequence[float]) -> Correlation | None:
    """Spearman's rho with its two-sided p-value. None below three models, or if all are tied.

    `scipy.stats.spearmanr` would give p = 0 to three models in the same order, which happens one
    time in three. So up to eight models, every order is tried.
    """
    from scipy.special import stdtr

    size, ours, theirs = len(first), _unit_ranks(tuple(first)), _unit_ranks(tuple(second))
    if size < 3 or ours is None or theirs is None:
        return None
    rho = max(-1.0, min(1.0, float(ours @ theirs)))
    if size <= _MOST_FOR_EXACT:
        by_chance = _every_rho(tuple(sorted(ours)), tuple(sorted(theirs)))
        p_value = 1 - int(np.searchsorted(by_chance, abs(rho) - 1e-9)) / len(by_chance)
    else:
        t = rho * math.sqrt((size - 2) / max(1 - rho**2, NO_SPREAD))
        p_value = max(2 * stdtr(size - 2, -abs(t)), 2 / math.factorial(size))
    return Correlation(rho, float(p_value), size)


@functools.lru_cache(maxsize=1024)
def _unit_ranks(values: tuple[float, ...]) -> Floats | None:
    """Mid-ranks, centred and scaled so that the product of two such vectors is their rho."""
    rounded = np.round(values, 9)  # Equal means can differ in their last bit.
    centred = np.sign(rounded[:, None] - rounded).sum(axis=1)
    return centred / np.linalg.norm(centred) if centred.any() else None


@functools.lru_cache(maxsize=128)
def _every_rho(ours: tuple[float, ...], theirs: tuple[float, ...]) -> Floats:
    return np.sort(np.abs(np.array(ours)[_orders(len(ours))] @ np.array(theirs)))


@functools.cache
def _orders(size: int) -> np.typing.NDArray[np.intp]:
    return np.array(list(itertools.permutations(range(size))))
