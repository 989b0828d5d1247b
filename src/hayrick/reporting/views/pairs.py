"""For the side-by-side view: the paired tests of each pair of models, as rows of numbers."""

from collections import defaultdict

from hayrick.reporting.standings import Pair, Standings
from hayrick.reporting.views.groups import subjects
from hayrick.statistics import LEVEL, samples_to_settle

# The first model's score by its number; the gap with its interval; p, adjusted p and the samples
# compared; and the samples that would settle a tie.
Row = tuple[int, float, float, float, float, float, int, int | None]


def gaps(standings: Standings) -> dict[Pair, list[Row]]:
    rows = defaultdict(list)
    for standing in (each for name in subjects(standings) for each in standings[name].values()):
        for pair, test in standing.tests.items():
            if test.standard_error is None:  # One document allows no test, so this is no tie.
                continue
            adjusted = standing.adjusted[pair]
            needed = samples_to_settle(test, len(standing.tests)) if adjusted >= LEVEL else None
            number = standing.results[pair[0]].number
            gap = test.difference, test.ci_low, test.ci_high
            rows[pair].append((number, *gap, test.p_value, adjusted, test.samples, needed))
    return rows
