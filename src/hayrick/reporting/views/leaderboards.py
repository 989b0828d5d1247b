"""A leaderboard for each suite at each length, and one over its lengths."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from hayrick.benchmarks import SUITES, TASKS
from hayrick.core.errors import some_of
from hayrick.core.lengths import show_length
from hayrick.reporting import charts
from hayrick.reporting.blocks import Cell, Column, Figure, Page, Table
from hayrick.reporting.standings import Standing, Standings, length_order
from hayrick.reporting.tables import shown_figure
from hayrick.reporting.views.groups import Group, apart_notes, at_lengths, control_of, groups
from hayrick.reporting.views.lengths import curve_figures
from hayrick.reporting.views.plotting import Legend
from hayrick.reporting.views.published import beside

_RANKS = (
    "Ranges are 95% intervals. A rank such as 1–3 spans the places that paired tests on the "
    "shared samples cannot rule out, after Holm's correction."
)
_MAX_TABLES = 6  # Of tasks by length, on one page.
_MAX_GROUPS = 4  # A finer breakdown is left to the score's own page.


def pages(standings: Standings, models: Sequence[str]) -> Iterator[Page]:
    apart: dict[str, None] = {}  # Tasks whose tables by length get pages of their own.
    for suite, together in itertools.groupby(groups(standings), key=lambda group: group.suite):
        own = list(together)
        tasks = list(dict.fromkeys(member.task for group in own for member in group.members))
        # One task alone says nothing of its suite, so it goes by its own name.
        subject = tasks[0] if len(tasks) == 1 and suite not in standings else suite
        swept = [name for name in (suite, *tasks) if len(at_lengths(standings, name)) > 1]
        # If the suite has no mean over lengths, each task gets a table by length.
        shown = [suite] if suite in swept else swept
        if len(shown) > _MAX_TABLES:
            apart |= dict.fromkeys(shown)
        elif shown:
            yield _by_length(standings, subject, shown, models)
        by_label = defaultdict[str, list[Table | Figure]](list)
        for group in own:  # A level and a number of tokens can have one label.
            by_label[group.label] += _at_length(group, subject, models)
        yield from (Page(subject, label, each) for label, each in by_label.items())
    yield from (_by_length(standings, task, [task], models) for task in apart)


def _by_length(
    standings: Standings, subject: str, names: Sequence[str], models: Sequence[str]
) -> Page:
    blocks: list[Table | Figure] = [_over_lengths(standings, name, models) for name in names]
    if len(names) == 1:
        blocks += curve_figures(names[0], at_lengths(standings, names[0]), models)
    return Page(subject, "all lengths", blocks)


def _over_lengths(standings: Standings, subject: str, models: Sequence[str]) -> Table:
    lengths, suite = at_lengths(standings, subject), SUITES.get(subject)
    averaged = TASKS[subject].mean_over if subject in TASKS else ()
    overall = standings[subject].get(None) if averaged or (suite and suite.sweep) else None
    notes = _mean_note(subject) if suite else []
    if averaged and overall:
        notes.append(f"The overall score is the mean over {', '.join(map(show_length, averaged))}.")
    columns = [*lengths, *filter(None, [control_of(standings, subject)])]
    return _board(
        f"leaderboard {subject} all lengths",
        f"{subject} by length",
        ({"overall": overall} if overall else {}) | {each.label: each for each in columns},
        models,
        extras=_figures(overall) if overall else {},
        notes=[*notes, _RANKS],
        lead=overall or _fullest(reversed(lengths)),
        with_published=True,
    )


def _fullest(standings: Iterable[Standing]) -> Standing:
    """The first of those that the most models were run on."""
    return max(standings, key=lambda each: len(each.results))


def _at_length(group: Group, subject: str, models: Sequence[str]) -> list[Table | Figure]:
    columns = {"mean": group.mean} if group.mean else {}
    columns |= {group.name_of(member): member for member in group.members}
    notes = _mean_note(group.suite) if group.mean else []
    if group.absent and not group.mean and subject == group.suite:
        notes.append(f"There is no mean, since that would also need {some_of(group.absent, 5)}.")
    name, title = f"leaderboard {subject} {group.label}", f"{subject} at {group.label}"
    lead = group.mean or _fullest(group.members)
    board = _board(
        name, title, columns, models, notes=[*notes, _RANKS], lead=lead, with_published=True
    )
    blocks: list[Table | Figure] = [board]
    for member in group.members:
        if extras := _breakdown(member) | _figures(member):
            where = f"{member.task} at {member.label}"
            blocks.append(
                _board(f"parts {where}", where, {"overall": member}, models, extras, lead=member)
            )
    if ranked := sorted(lead.ranked.values(), key=lambda result: -result.estimate.mean):
        legend = Legend.of(((lead, result) for result in ranked), models)
        chart = charts.intervals([legend.point(lead, result) for result in ranked], legend.order)
        title = f"{lead.task} at {group.label}, with 95% intervals"
        # For one model, the figure would only repeat the bar in the table.
        blocks.append(Figure(name, title, chart, legend.notes, on_site=len(ranked) > 1))
    return blocks


def _mean_note(name: str) -> list[str]:
    suite = SUITES[name]
    if averaged := [task.name for task in suite.tasks if task.mean_over]:
        return [f"{name} is the mean of {' and '.join(averaged)}, each over its main lengths."]
    parts = "categories" if suite.categories else "tasks"
    caveat = suite.caveat or "The benchmark itself defines no overall score"
    whose = f" {caveat}." if suite.mean == "ours" else ""
    return [f"At each length, {name} is the plain mean of its {parts}.{whose}"]


Extras = Mapping[Column, Mapping[str, Cell]]  # Further columns, with each model's cell.


def _board(
    name: str,
    title: str,
    scores: Mapping[str, Standing],
    models: Sequence[str],
    extras: Extras | None = None,
    *,
    notes: Sequence[str] = (),
    lead: Standing,
    with_published: bool = False,
) -> Table:
    """A row for each model that has any of these scores, in the order of their `lead` scores."""
    extras, standings = extras or {}, list(scores.values())
    present = [model for model in models if any(model in each.results for each in standings)]

    def place(model: str) -> tuple[bool, str, bool, float]:
        cell = lead.cell(model) or Cell("")
        return model not in lead.results, cell.apart, cell.rank is None, -(cell.value or 0)

    rows = [
        [
            Cell(model),
            *(standing.cell(model) for standing in scores.values()),
            *(cells.get(model) for cells in extras.values()),
        ]
        for model in sorted(present, key=place)
    ]
    columns = [Column("model", "text"), *(Column(each, "score") for each in scores), *extras]
    sorted_by = 1 + [each is lead for each in standings].index(True)
    published = beside(scores, present) if with_published else None
    notes = [*apart_notes(standings), *notes]
    return Table(name, title, columns, rows, notes, sorted_by, published)


def _figures(standing: Standing) -> dict[Column, dict[str, Cell]]:
    """The benchmark's extra figures, for ranked scores only: partial ones would mislead."""
    columns: dict[Column, dict[str, Cell]] = {}
    for model, result in standing.ranked.items():
        for name, value in result.summary.figures.items():
            title, text = shown_figure(name, value)
            if isinstance(value, str):  # An effective length, such as ">128K".
                size, _ = length_order(text)
                columns.setdefault(Column(title, "label"), {})[model] = Cell(text, size)
            elif name != "avg":  # A sweep's plain average, which is the score itself.
                columns.setdefault(Column(title), {})[model] = Cell(text, value)
    return columns


def _breakdown(standing: Standing) -> dict[Column, dict[str, Cell]]:
    columns: dict[Column, dict[str, Cell]] = {}
    for model, result in standing.ranked.items():
        sizes = Counter(part.by for part in result.summary.breakdown)
        for part in result.summary.breakdown:
            if sizes[part.by] <= _MAX_GROUPS:
                cell = Cell(f"{part.score:.3f}", part.score, part.ci_low, part.ci_high)
                columns.setdefault(Column(f"{part.by}: {part.group}", "estimate"), {})[model] = cell
    return columns
