"""The correction for multiple comparisons, and each model's range of possible ranks."""

from collections.abc import Iterable, Sequence


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values so that the chance of any false alarm among them stays at the level."""
    adjusted, floor = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = floor = max(floor, min(1.0, (len(p_values) - rank) * p_values[index]))
    return adjusted


def rank_ranges(
    models: Sequence[str], wins: Iterable[tuple[str, str]]
) -> dict[str, tuple[int, int]]:
    """Each model's best and worst possible rank, given the proven (winner, loser) pairs."""
    best, worst = dict.fromkeys(models, 1), dict.fromkeys(models, len(models))
    for winner, loser in wins:
        worst[winner] -= 1
        best[loser] += 1
    return {model: (best[model], worst[model]) for model in models}
