"""Read the current scores once: write out what a click needs, and keep what the statistics need."""

import functools
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hayrick.benchmarks import SUITES
from hayrick.benchmarks.haystack.questions import CONTROL
from hayrick.core import console
from hayrick.core.hashing import digest
from hayrick.core.lengths import show_length
from hayrick.core.replies import Reply
from hayrick.core.sources import OWN
from hayrick.core.task import Spec
from hayrick.provenance.chain import chain
from hayrick.provenance.history import find_details, find_record, stores_of
from hayrick.reporting import prompts, tables
from hayrick.reporting.blocks import show_dollars
from hayrick.reporting.chunks import Address, Chunks
from hayrick.reporting.replies import MissingReplyError, ReplyFinder
from hayrick.reporting.samples import abridged_reply, shown_sample, text_limit, total
from hayrick.scoring.breakdowns import contributions
from hayrick.scoring.clusters import FEW_DOCUMENTS, clusters_of
from hayrick.scoring.records import Provenance, Record, SampleScore, Summary
from hayrick.statistics import Estimate
from hayrick.statistics.spread import Floats
from hayrick.storage.workspace import Workspace

_TOKENS = "prompt_tokens", "completion_tokens"
_LOST = "Warning", "a stored reply is missing or was altered, so no reply is shown"


@dataclass(frozen=True)
class Samples:
    """A task's scored samples, without their text."""

    names: tuple[str, ...]
    clusters: tuple[Hashable, ...]
    depths: tuple[float | None, ...]
    scores: Floats


class Cost(NamedTuple):
    """None is unknown."""

    tokens: float | None
    dollars: float | None
    judging: float | None  # In dollars too.


@dataclass(frozen=True)
class Result:
    number: int  # Its place in the site's list of scores.
    summary: Summary
    measure: str  # Equal for scores that may be ranked together.
    model_name: str  # The server's or the Hub's name for the model, where it has one.
    members: list["Result"]  # Of a suite's mean.
    samples: Samples | None  # Of a task.
    cost: Cost
    address: Address

    @property
    def estimate(self) -> Estimate:
        """Of a score that has one, as every complete score does."""
        mean, low, high = self.summary.score, self.summary.ci_low, self.summary.ci_high
        assert mean is not None and low is not None and high is not None
        return Estimate(mean, low, high)


def length_label(summary: Summary) -> str:
    if summary.length is not None:
        return show_length(summary.length)
    if summary.task.startswith(OWN) and summary.task.endswith(CONTROL):
        return "no context"
    suite = SUITES.get(summary.task)
    return "all lengths" if suite and suite.sweep else "full length"


def measure_of(summary: Summary, made_from: Provenance) -> str:
    """Of a task's score. A recipe covers the dataset, but not how the replies were scored."""
    scoring = [made_from.scorer, made_from.scorer_version, made_from.judge, made_from.judge_request]
    return digest([summary.recipe_id, scoring])


def read_results(workspace: Workspace, scores: Sequence[Summary], chunks: Chunks) -> list[Result]:
    reader = _Reader(workspace, scores, chunks)
    by_model = sorted(scores, key=lambda score: score.model)
    for score in console.progress("Reporting", by_model, unit="score"):
        reader.read(score.model, score.score_id)
    return [reader.read(score.model, score.score_id) for score in scores]


class _Reader:
    def __init__(self, workspace: Workspace, scores: Sequence[Summary], chunks: Chunks) -> None:
        tasks = [score for score in scores if score.dataset_id]
        self._workspace, self._stores, self._chunks = workspace, stores_of(workspace), chunks
        self._scores = {(s.model, s.score_id): (number, s) for number, s in enumerate(scores)}
        self._limit = text_limit(sum(score.samples for score in tasks))
        self._allowance = prompts.allowance(len({score.dataset_id for score in tasks}))
        abridge = functools.partial(abridged_reply, limit=self._limit)
        self._replies = ReplyFinder(self._stores, abridge)
        self._prompts: dict[str, Address | None] = {}
        self._results: dict[tuple[str, str], Result] = {}

    def read(self, model: str, score_id: str) -> Result:
        if (model, score_id) not in self._results:
            number, summary = self._scores[model, score_id]
            record = find_record(self._stores, score_id)
            read = self._task if record.provenance else self._mean
            self._results[model, score_id] = read(number, summary, record)
        return self._results[model, score_id]

    def _task(self, number: int, summary: Summary, record: Record) -> Result:
        made_from, details = record.provenance, find_details(self._stores, record)
        assert made_from and summary.dataset_id
        try:
            exchanges, lost = self._replies.exchanges(made_from, details.samples), []
        except MissingReplyError as error:  # The scores are still worth showing.
            console.warn(f"{summary.model}, {summary.task}: {error}")
            exchanges, lost = [(sample, [], []) for sample in details.samples], [_LOST]
        cost = _cost(summary, [reply for _, own, _ in exchanges for reply in own])
        page = {
            **_about(summary, cost, *lost),
            "chain": chain(record, details),
            "samples": [shown_sample(exchange, self._limit) for exchange in exchanges],
            "prompts": self._folded(made_from.spec, summary.dataset_id),
        }
        return Result(
            number=number,
            summary=summary,
            measure=measure_of(summary, made_from),
            model_name=made_from.model.get("model", ""),
            members=[],
            samples=_scored(details.samples),
            cost=cost,
            address=self._chunks.put(page),
        )

    def _mean(self, number: int, summary: Summary, record: Record) -> Result:
        members = [self.read(summary.model, each) for each in record.members]
        cost = Cost(*map(_sum, zip(*(member.cost for member in members), strict=True)))
        page = {
            **_about(summary, cost),
            "chain": chain(record, None),
            "members": [member.number for member in members],
        }
        return Result(
            number=number,
            summary=summary,
            measure=digest([member.measure for member in members]),
            model_name=members[0].model_name,
            members=members,
            samples=None,
            cost=cost,
            address=self._chunks.put(page),
        )

    def _folded(self, spec: Spec, dataset_id: str) -> Address | None:
        if dataset_id not in self._prompts:
            folded = prompts.folded_prompts(self._workspace, spec, dataset_id, self._allowance)
            self._prompts[dataset_id] = self._chunks.put_json(folded) if folded else None
        return self._prompts[dataset_id]


def _about(summary: Summary, cost: Cost, *remarks: tuple[str, str]) -> dict[str, object]:
    figures = {**summary.metrics, **summary.figures}
    return {
        "id": summary.score_id,
        "outcomes": summary.outcomes,
        "remarks": [*remarks, *_remarks(summary)],
        "figures": [tables.shown_figure(name, value) for name, value in figures.items()],
        "costs": [
            (name, f"${show_dollars(amount)}")
            for name, amount in (("cost", cost.dollars), ("judge's cost", cost.judging))
            if amount
        ],
        "breakdown": summary.breakdown,
    }


def _remarks(summary: Summary) -> Iterator[tuple[str, str]]:
    for problem, count in summary.problems.items():
        yield "Unscored", f"{count} of {summary.samples}: {problem}"
    for note in sorted(summary.notes, key=lambda note: note != FEW_DOCUMENTS):
        kind = "Warning" if note == FEW_DOCUMENTS else "Counted"
        yield kind, f"{summary.notes[note]} of {summary.samples}: {note}"
    for deviation in summary.deviations:
        yield "Unofficial", deviation


def _scored(samples: Sequence[SampleScore]) -> Samples:
    scored = [sample for sample in samples if sample.score is not None]
    return Samples(
        names=tuple(sample.name for sample in scored),
        clusters=tuple(clusters_of(samples)),
        depths=tuple(sample.depth for sample in scored),
        scores=np.array(contributions(samples), dtype=float),
    )


def _cost(summary: Summary, replies: list[Reply]) -> Cost:
    def used(name: str) -> float | None:
        return None if total(replies, name) is None else summary.usage.get(name)

    return Cost(_sum([*map(used, _TOKENS)]), used("cost"), summary.usage.get("judge_cost", 0))


def _sum(values: Sequence[float | None]) -> float | None:
    return None if None in values else sum(value or 0 for value in values)
