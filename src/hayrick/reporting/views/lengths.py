"""Where each model breaks: score against length, effective lengths, LongScore and depth."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from hayrick.benchmarks.ruler.aggregates import THRESHOLD
from hayrick.core.lengths import show_length
from hayrick.reporting import charts
from hayrick.reporting.blocks import Cell, Column, Figure, Page, Table, show_number
from hayrick.reporting.results import Result
from hayrick.reporting.standings import Standing, Standings, scores_behind
from hayrick.reporting.views.depths import depth_figure
from hayrick.reporting.views.groups import apart_notes, at_lengths, subjects
from hayrick.reporting.views.plotting import Legend, curves_of
from hayrick.statistics import (
    Estimate,
    base_lengths,
    effective_length,
    estimate_means,
    long_score,
    mean_of,
)

_OWN_SHARE = 0.85
_CURVE_NOTE = (
    "Only complete scores are drawn, and a line joins only those of one task version, scorer and "
    "set of options."
)
_CURVE_HINT = (
    "Choose a point to see its samples, or a model in the legend to see it alone, with the band of "
    "its 95% intervals."
)
_PERPLEXITY_NOTE = (
    "Only complete scores are drawn, and lower is better. Perplexity is per token, so compare it "
    "only between models that share a tokenizer."
)
Curve = Mapping[int, Result | None]  # One model's complete scores, by length.


def pages(standings: Standings, models: Sequence[str]) -> Iterator[Page]:
    for subject in subjects(standings):
        own = at_lengths(standings, subject)
        blocks: list[Table | Figure] = [*curve_figures(subject, own, models)]
        # A level can change the problem, and not just the size of its context.
        if blocks and all(isinstance(each.length, int) for each in own):
            blocks += _tables(subject, own, models)
        if depths := depth_figure(subject, list(standings[subject].values()), models):
            blocks.append(depths)
        if blocks:
            yield Page(subject, "", blocks)


def curve_figures(
    subject: str, standings: Sequence[Standing], models: Sequence[str]
) -> Iterator[Figure]:
    """Score against length, and then perplexity where the scores have one."""
    curves = curves_of(standings, models)
    if len(standings) < 2 or not curves:
        return
    legend, rows = Legend.of(itertools.chain(*curves.values()), models), []
    for model, curve in curves.items():
        results = {each.length: result for each, result in curve}
        for each in standings:
            if result := results.get(each.length):
                perplexity = result.summary.figures.get("perplexity")
                rows.append(legend.point(each, result) | {"perplexity": perplexity})
            else:
                rows.append(legend.place(each, model) | {"score": None, "perplexity": None})
    notes = [*legend.notes, *apart_notes(standings)]
    title, chart = f"{subject}: score against length", charts.curves(rows, legend.order)
    yield Figure(f"length {subject}", title, chart, [*notes, _CURVE_NOTE], _CURVE_HINT)
    if any(row["perplexity"] for row in rows):
        title, chart = (
            f"{subject}: perplexity against length",
            charts.perplexities(rows, legend.order),
        )
        yield Figure(f"perplexity {subject}", title, chart, [*notes, _PERPLEXITY_NOTE])


def _tables(subject: str, standings: Sequence[Standing], models: Sequence[str]) -> Iterator[Table]:
    """Effective lengths and LongScore. Each model's figures carry the marks of its scores."""
    drawn = curves_of(standings, models)
    marks = Legend.of(itertools.chain(*drawn.values()), models).marks
    sizes = [int(each.length or 0) for each in standings]
    curves = {
        model: dict.fromkeys(sizes) | {int(each.length or 0): result for each, result in own}
        for model, own in drawn.items()
    }
    for make in (_effective, _long_scores):
        table = make(subject, curves, base_lengths(sizes))
        rows = [
            [name, *(cell and replace(cell, marks=marks[model]) for cell in cells)]
            for model, (name, *cells) in zip(curves, table.rows, strict=True)
        ]
        yield replace(table, rows=rows)


def _mean_at(curve: Curve, lengths: Sequence[int]) -> Estimate | None:
    """A model's mean over lengths, which may ask the same questions. None if one has no score."""
    results = [result for length in lengths if (result := curve[length])]
    if len(results) < len(lengths):
        return None
    return estimate_means(mean_of([scores_behind(result) for result in results]))[0]


def _estimate(estimate: Estimate | None, form: str, *behind: Result | None) -> Cell | None:
    """It links to the score behind it, if there is only one."""
    link = behind[0].number if len(behind) == 1 and behind[0] else None
    return Cell(show_number(estimate.mean, form), *estimate, score=link) if estimate else None


def _effective(subject: str, curves: Mapping[str, Curve], short: Sequence[int]) -> Table:
    rows = []
    for model, curve in curves.items():
        base = _mean_at(curve, short)
        own = _length_cell(curve, _OWN_SHARE * base.mean) if base and base.low > 0 else None
        shown = _estimate(base, ".3f", *map(curve.get, short))
        rows.append([Cell(model), shown, _length_cell(curve, THRESHOLD), own])
    columns = [
        Column("model", "text"),
        Column("base", "estimate"),
        Column(f"at or above {THRESHOLD} (RULER)", "label", ranged=True),
        Column(f"at or above {_OWN_SHARE:.0%} of base", "label", ranged=True),
    ]
    notes = [
        "The longest length before the first score that is below the threshold. The range is "
        "what the scores' 95% intervals allow, and ≥ means that the next length has no complete "
        "score.",
        _base_note(short),
    ]
    title = f"{subject}: effective length"
    return Table(f"effective length {subject}", title, columns, rows, notes)


def _length_cell(curve: Curve, threshold: float) -> Cell | None:
    ends = {length: result and result.estimate for length, result in curve.items()}
    found, least, most = (
        effective_length({n: getattr(e, end) if e else None for n, e in ends.items()}, threshold)
        for end in Estimate._fields
    )
    if not (found and least and most):
        return None
    detail = "" if least == most else f"{least[1]} to {most[1]}"
    deciding = curve[found[0] or min(curve)]
    return Cell(found[1], found[0], detail=detail, score=deciding.number if deciding else None)


def _long_scores(subject: str, curves: Mapping[str, Curve], short: Sequence[int]) -> Table:
    longer = [length for length in next(iter(curves.values())) if length not in short]
    spans = {"mean": longer} if len(longer) > 1 else {}
    spans |= {show_length(length): [length] for length in longer}
    rows = []
    for model, curve in curves.items():
        base, row = _mean_at(curve, short), list[Cell | None]([Cell(model)])
        for span in spans.values():
            change = long_score(score, base) if base and (score := _mean_at(curve, span)) else None
            row.append(_estimate(change, "+.3f", *map(curve.get, span)))
        rows.append(row)
    columns = [Column("model", "text"), *(Column(title, "change") for title in spans)]
    notes = ["The change from the model's base score, as a share of that score.", _base_note(short)]
    return Table(f"longscore {subject}", f"{subject}: LongScore", columns, rows, notes)


def _base_note(short: Sequence[int]) -> str:
    return (
        f"The base is the model's mean at {', '.join(map(show_length, short))}. If the base cannot "
        "be told apart from 0, nothing is measured against it."
    )
