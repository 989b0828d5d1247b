"""Heat maps of score by length and by the depth of the evidence."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from hayrick.reporting import charts
from hayrick.reporting.blocks import Figure
from hayrick.reporting.results import Samples
from hayrick.reporting.standings import Standing
from hayrick.statistics import estimate_mean

_MAX_ROWS = 11  # 0%, 10%, … 100%.
_NOTE = (
    "Depth runs from the start of the context (0%) to its end. Only complete scores are drawn, "
    "and a tile rests on {samples}."
)


def depth_figure(subject: str, standings: Sequence[Standing]) -> Figure | None:
    scored = [
        (model, standing.label, result.samples)
        for standing in standings
        for model, result in standing.ranked.items()
        if result.samples
    ]
    depths = {depth for _, _, own in scored for depth in own.depths if depth is not None}
    if len(depths) < 2:
        return None
    bands = depth_bands(depths, max(len(own.depths) for _, _, own in scored))
    rows = [
        {"model": model, "length": length, **tile}
        for model, length, own in scored
        for tile in _tiles(own, bands)
    ]
    order = list(dict.fromkeys(bands.values()))
    chart = charts.depth_maps(rows, order, [standing.label for standing in standings])
    fewest, most = (pick(row["samples"] for row in rows) for pick in (min, max))
    samples = f"{fewest} to {most}" if fewest < most else str(most)
    note = _NOTE.format(samples=f"{samples} sample{'s' if most > 1 else ''}")
    return Figure(f"depth {subject}", f"{subject}: score by depth and length", chart, [note])


def depth_bands(depths: Collection[float], samples: int) -> dict[float, str]:
    """Each depth's row label, in order: the depth if there are few, else a band of 20% or 10%."""
    if len(depths) <= _MAX_ROWS:
        return {depth: f"{100 * depth:.3g}%" for depth in sorted(depths)}
    step = 10 if samples >= 100 else 20
    # Rounding keeps 0.3, which is stored as 0.29999…, in its own band.
    starts = {d: min(math.floor(round(100 * d / step, 9)) * step, 100 - step) for d in depths}
    return {depth: f"{start}–{start + step}%" for depth, start in sorted(starts.items())}


def _tiles(samples: Samples, bands: dict[float, str]) -> Iterator[dict[str, Any]]:
    places, scores = defaultdict(list), samples.scores.tolist()
    for place, depth in enumerate(samples.depths):
        if depth is not None:
            places[bands[depth]].append(place)
    for band, own in places.items():
        estimate = estimate_mean([scores[n] for n in own], [samples.clusters[n] for n in own])
        mean, low, high = (round(value, 3) for value in estimate)
        yield {"depth": band, "samples": len(own), "score": mean, "low": low, "high": high}
