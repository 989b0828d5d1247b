"""How the models stand on each task or suite at each length: who may be ranked, and where."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hayrick.core.lengths import Length, parse_length
from hayrick.reporting.blocks import MARKS, Cell
from hayrick.reporting.results import Result, Samples, length_label
from hayrick.scoring.clusters import FEW_DOCUMENTS, groups_of
from hayrick.scoring.records import Summary
from hayrick.statistics import LEVEL, PairedTest, average_tests, holm, paired_tests, rank_ranges

Pair = tuple[str, str]  # Two models, in the run's order. A gap is the second less the first.


@dataclass(frozen=True)
class Standing:
    task: str
    length: Length
    label: str  # Of the length.
    results: dict[str, Result]  # By model.
    ranked: dict[str, Result]  # Those that are complete, and of the recipe that most have.
    tests: dict[Pair, PairedTest]
    adjusted: dict[Pair, float]  # The p-values, corrected for all the pairs.
    ranks: dict[str, tuple[int, int]]

    def cell(self, model: str) -> Cell | None:
        if (result := self.results.get(model)) is None:
            return None
        apart = result.summary.complete and model not in self.ranked
        return score_cell(result.summary, result.number, self.ranks.get(model), apart=apart)


Standings = Mapping[str, Mapping[Length, Standing]]  # By task or suite, the shortest length first.


def score_cell(
    score: Summary, number: int | None, rank: tuple[int, int] | None = None, *, apart: bool = False
) -> Cell:
    marks = {
        "unofficial": not score.official,
        "incomplete": not score.complete,
        "other recipe": apart,
        "superseded": bool(score.superseded),
        "few documents": FEW_DOCUMENTS in score.notes,
    }
    return Cell(
        text="no score" if score.score is None else f"{score.score:.3f}",
        value=score.score,
        low=score.ci_low,
        high=score.ci_high,
        detail="" if score.complete else f"{score.scored} of {score.samples}",
        rank=rank,
        marks=tuple(mark for mark, applies in marks.items() if applies),
        score=number,
    )


def marks_of(results: Iterable[Result]) -> tuple[str, ...]:
    """What a figure inherits from the ranked scores that it is made of."""
    found = {mark for result in results for mark in score_cell(result.summary, None).marks}
    return tuple(mark for mark in MARKS if mark in found)


def size_of(length: Length) -> float:
    """For ordering. A prompt of no set length is taken to be the longest."""
    return float("inf") if length is None else parse_length(length)


def make_standings(results: Sequence[Result], models: Sequence[str]) -> Standings:
    grouped: defaultdict[tuple[str, Length], dict[str, Result]] = defaultdict(dict)
    for result in sorted(results, key=lambda each: models.index(each.summary.model)):
        grouped[result.summary.task, result.summary.length][result.summary.model] = result
    made: dict[tuple[str, Length], Standing] = {}

    def standing(task: str, length: Length) -> Standing:
        if (task, length) not in made:
            ranked = _rankable(grouped[task, length])
            members = next(iter(ranked.values())).members if ranked else []
            parts = [standing(each.summary.task, each.summary.length) for each in members]
            tests = dict(_mean_tests(task, ranked, parts) if parts else _task_tests(ranked))
            made[task, length] = _standing(grouped[task, length], ranked, tests)
        return made[task, length]

    standings: dict[str, dict[Length, Standing]] = {task: {} for task, _ in grouped}
    for task, length in sorted(grouped, key=lambda key: size_of(key[1])):
        standings[task][length] = standing(task, length)
    return standings


def _rankable(results: Mapping[str, Result]) -> dict[str, Result]:
    complete = {
        model: result
        for model, result in results.items()
        if result.summary.complete and result.summary.score is not None
    }
    commonest = dict(Counter(result.measure for result in complete.values()).most_common(1))
    return {model: result for model, result in complete.items() if result.measure in commonest}


def _standing(
    results: dict[str, Result], ranked: dict[str, Result], tests: dict[Pair, PairedTest]
) -> Standing:
    adjusted = dict(zip(tests, holm([test.p_value for test in tests.values()]), strict=True))
    wins = [
        (second, first) if test.difference > 0 else (first, second)
        for (first, second), test in tests.items()
        if adjusted[first, second] < LEVEL
    ]
    summary, ranks = next(iter(results.values())).summary, rank_ranges(list(ranked), wins)
    return Standing(
        summary.task, summary.length, length_label(summary), results, ranked, tests, adjusted, ranks
    )


def _task_tests(ranked: Mapping[str, Result]) -> Iterator[tuple[Pair, PairedTest]]:
    """Pairs that share the same samples, as nearly all do, are tested in one step."""
    samples = {model: result.samples for model, result in ranked.items() if result.samples}
    kinds: dict[object, int] = {}
    kind = {m: kinds.setdefault((s.names, s.clusters), len(kinds)) for m, s in samples.items()}
    alike = defaultdict(list)
    for first, second in itertools.combinations(samples, 2):
        alike[kind[first], kind[second]].append((first, second))
    for pairs in alike.values():
        first, second = pairs[0]
        ours, theirs = _shared(samples[first], samples[second])
        if len(ours):
            gaps = [samples[b].scores[theirs] - samples[a].scores[ours] for a, b in pairs]
            clusters = [samples[first].clusters[place] for place in ours]
            yield from zip(pairs, paired_tests(np.array(gaps), clusters), strict=True)


def _shared(first: Samples, second: Samples) -> np.typing.NDArray[np.intp]:
    """The places of the samples that both have: a row for each side."""
    theirs = {name: place for place, name in enumerate(second.names)}
    places = [(place, theirs[name]) for place, name in enumerate(first.names) if name in theirs]
    return np.array(places, dtype=np.intp).reshape(-1, 2).T


def _mean_tests(
    suite: str, ranked: Mapping[str, Result], parts: Sequence[Standing]
) -> Iterator[tuple[Pair, PairedTest]]:
    groups = groups_of(suite, [part.task for part in parts])
    for pair in itertools.combinations(ranked, 2):
        if all(pair in part.tests for part in parts):
            yield pair, average_tests([part.tests[pair] for part in parts], groups)
