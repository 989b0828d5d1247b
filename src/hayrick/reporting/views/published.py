"""Set the published figures beside a leaderboard's official scores."""

from collections.abc import Iterator, Mapping, Sequence

from hayrick.reporting.blocks import Cell, PublishedPanel
from hayrick.reporting.published.figures import PublishedScore, published_scores
from hayrick.reporting.results import Result
from hayrick.reporting.standings import Standing, score_cell

# A table's values: for each model, by the column's title.
Ours = dict[str, dict[str, Result]]
Theirs = dict[str, dict[str, PublishedScore]]


def beside(columns: Mapping[str, Standing], models: Sequence[str]) -> PublishedPanel | None:
    """The panel for a leaderboard with these columns, or None if nothing was published for any.

    It has only our scores of the benchmark's own protocol, and only the columns that have one.
    """
    ours: Ours = {model: {} for model in models}
    theirs: Theirs = {}
    titles, withheld = [], 0
    for title, standing in columns.items():
        if not (figures := published_scores(standing.task, standing.length)):
            continue
        comparable = [result for result in standing.results.values() if _is_comparable(result)]
        withheld += len(standing.results) - len(comparable)
        for result in comparable:
            ours[result.summary.model][title] = result
        if comparable:
            titles.append(title)
            for figure in figures:
                theirs.setdefault(figure.model, {})[title] = figure
    if not titles and not withheld:
        return None

    same = {model: _same_model(own, theirs) for model, own in ours.items() if own}
    # By name, since their order is no ranking; but a model that was also run here comes first.
    order = sorted(theirs, key=lambda name: (name not in same.values(), name.casefold()))
    sources = (figure.source for row in theirs.values() for figure in row.values())
    return PublishedPanel(
        columns=titles,
        ours=[[Cell(model), *(_our_cell(ours[model].get(t)) for t in titles)] for model in same],
        theirs=[[_name_cell(name, same), *_figure_cells(theirs[name], titles)] for name in order],
        verdicts=[_verdict(m, ours[m], name, theirs[name]) for m, name in same.items() if name],
        sources=list(dict.fromkeys(sources)),
        withheld=withheld,
    )


def _is_comparable(result: Result) -> bool:
    score = result.summary
    is_sound = score.complete and score.score is not None and not score.superseded
    return is_sound and score.official and result.origin.current


def _same_model(own: Mapping[str, Result], theirs: Theirs) -> str | None:
    """The published row, if any, that is of the very model behind all these scores of ours."""
    names = {result.origin.model for result in own.values()}
    for name, row in theirs.items():
        if own.keys() & row.keys() and all(names <= figure.ids for figure in row.values()):
            return name
    return None


def _our_cell(result: Result | None) -> Cell | None:
    return score_cell(result.summary, result.number) if result else None


def _name_cell(name: str, same: Mapping[str, str | None]) -> Cell:
    run_as = ", ".join(model for model, published in same.items() if published == name)
    return Cell(name, detail=run_as and f"run here as {run_as}")


def _figure_cells(
    row: Mapping[str, PublishedScore], titles: Sequence[str]
) -> Iterator[Cell | None]:
    for figure in map(row.get, titles):
        yield Cell(f"{figure.score:.3f}", figure.score) if figure else None


def _verdict(
    model: str, own: Mapping[str, Result], name: str, row: Mapping[str, PublishedScore]
) -> str:
    """Where each figure lies. Both sides are rounded as they are shown, so a reader can check."""
    places: dict[str, list[str]] = {"inside": [], "above": [], "below": []}
    for title in (title for title in own if title in row):
        interval = own[title].estimate
        low, figure, high = (round(x, 3) for x in (interval.low, row[title].score, interval.high))
        places["below" if figure < low else "above" if figure > high else "inside"].append(title)
    findings = " and ".join(
        f"{place} our 95% interval ({', '.join(titles)})"
        for place, titles in places.items()
        if titles
    )
    return (
        f"{model} is matched by its name to the published {name}. The published figure lies "
        f"{findings}."
    )
