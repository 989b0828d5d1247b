"""Score against cost: in dollars where anything was paid, and otherwise in tokens."""

from collections.abc import Iterator, Sequence

from hayrick.reporting import charts
from hayrick.reporting.blocks import Cell, Column, Figure, Page, Table, number, show_dollars
from hayrick.reporting.standings import Standings
from hayrick.reporting.views.groups import apart_notes, subjects
from hayrick.reporting.views.plotting import Legend

_NOTE = "The totals are for the model's replies to all the samples. They leave out a judge's cost."
_FIGURE_NOTE = "Only ranked scores are drawn, and only where the price or usage is known."


def pages(standings: Standings, models: Sequence[str]) -> Iterator[Page]:
    for subject in subjects(standings):
        lengths = list(standings[subject].values())
        own = [(each, r) for each in lengths for r in each.results.values() if r.usable]
        ranked = [(each, r) for each in lengths for r in each.ranked.values()]
        legend = Legend.of(ranked, models)
        priced = any(result.cost.dollars for _, result in ranked)
        judged = any(result.cost.judging for _, result in own)
        points = [
            legend.point(each, result) | {"cost": round(cost, 6)}
            for each, result in ranked
            if (cost := result.cost.dollars if priced else result.cost.tokens) is not None
        ]
        if not points:
            continue
        rows = [
            [
                *(Cell(result.summary.model), Cell(each.label, place)),
                each.cell(result.summary.model),
                *(_dollars(result.cost.dollars), number(result.cost.tokens, ",")),
                *([_dollars(result.cost.judging)] if judged else []),
            ]
            for place, (each, result) in enumerate(own)
        ]
        columns = [Column("model", "text"), Column("length", "label"), Column("score", "estimate")]
        columns += [Column("US dollars"), Column("tokens")]
        columns += [Column("judge's US dollars")] if judged else []
        chart = charts.cost_panels(points, legend.order, "US dollars" if priced else "tokens")
        title = f"{subject}: score against cost"
        notes = [*legend.notes, _FIGURE_NOTE]
        # A single point would only repeat the table's row.
        figure = Figure(f"cost {subject}", title, chart, notes, on_site=len(points) > 1)
        table = Table(
            f"cost {subject}", f"{subject}: cost", columns, rows, [*apart_notes(lengths), _NOTE]
        )
        yield Page(subject, "", [figure, table])


def _dollars(amount: float | None) -> Cell | None:
    return None if amount is None else Cell(show_dollars(amount), amount)
