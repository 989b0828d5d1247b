"""The paired tests of each pair of models: for the side-by-side view, and for exports."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from hayrick.reporting.blocks import Cell, Column, Table, number, p_value, show_number
from hayrick.reporting.standings import Pair, Standing, Standings, marks_of
from hayrick.reporting.views.groups import subjects
from hayrick.statistics import LEVEL, PairedTest, samples_to_settle

# The first model's score by its number; the gap with its interval; p, adjusted p and the samples
# compared; and the samples that would settle a tie.
Row = tuple[int, float, float, float, float, float, int, int | None]
_NOTE = (
    "The gap is the second model's score minus the first's, with its 95% interval. The adjusted p "
    "allows for all the pairs at that length, by Holm's method. Only complete scores of the same "
    "recipe, scorer and judge are tested."
)


def _tests(standing: Standing) -> Iterator[tuple[Pair, PairedTest, float]]:
    """Each test with its adjusted p. One document allows no test, so that is no tie."""
    for pair, test in standing.tests.items():
        if test.standard_error is not None:
            yield pair, test, standing.adjusted[pair]


def gaps(standings: Standings) -> dict[Pair, list[Row]]:
    rows = defaultdict(list)
    for standing in (each for name in subjects(standings) for each in standings[name].values()):
        made = Counter(standing.results[first].measure.id for first, _ in standing.tests)
        for pair, test, adjusted in _tests(standing):
            first = standing.results[pair[0]]
            needed = samples_to_settle(test, made[first.measure.id]) if adjusted >= LEVEL else None
            gap = test.difference, test.ci_low, test.ci_high
            rows[pair].append((first.number, *gap, test.p_value, adjusted, test.samples, needed))
    return rows


def gap_tables(standings: Standings) -> Iterator[Table]:
    columns = [Column(title, "text") for title in ("length", "first", "second")]
    columns += [Column("gap", "change"), *map(Column, ("p", "adjusted p", "samples"))]
    columns.append(Column("ahead", "text"))
    for subject in subjects(standings):
        own = standings[subject].values()
        if rows := [_row(each, *found) for each in own for found in _tests(each)]:
            yield Table(
                f"gaps {subject}", f"{subject}: gaps between models", columns, rows, [_NOTE]
            )


def _row(standing: Standing, pair: Pair, test: PairedTest, adjusted: float) -> list[Cell | None]:
    gap, marks = test.difference, marks_of(standing.cells[model] for model in pair)
    return [
        *map(Cell, (standing.label, *pair)),
        Cell(show_number(gap, "+.3f"), gap, test.ci_low, test.ci_high, marks=marks),
        *(p_value(test.p_value), p_value(adjusted), number(test.samples, "d")),
        Cell(pair[gap > 0] if adjusted < LEVEL else "a tie"),
    ]
