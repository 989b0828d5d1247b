"""`hayrick.samples`: each sample's reply and score, for notebooks."""

import json
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from hayrick.core.lengths import parse_level
from hayrick.provenance import history
from hayrick.provenance.latest import shown_scores
from hayrick.provenance.stored_replies import Exchange, ReplyFinder
from hayrick.reporting.samples import total
from hayrick.scoring.records import Summary
from hayrick.storage.store import Store
from hayrick.storage.workspace import Workspace
from hayrick.versioning.revisions import stores_with

_SCHEMA = pl.Schema(
    {
        **dict.fromkeys(("score_id", "model", "task"), pl.String()),
        "length": pl.Int64(),
        "source_id": pl.String(),
        **dict.fromkeys(("occurrence", "repeat"), pl.Int64()),
        "outcome": pl.String(),
        "score": pl.Float64(),
        **dict.fromkeys(("parts", "answer", "references"), pl.String()),
        **dict.fromkeys(("response", "reasoning", "detail"), pl.String()),
        **dict.fromkeys(("verdicts", "notes"), pl.List(pl.String)),
        "document": pl.String(),
        "depth": pl.Float64(),
        **dict.fromkeys(("prompt_tokens", "completion_tokens"), pl.Int64()),
        "cost": pl.Float64(),
    }
)


def samples(score_id: str | None = None, *, workspace: str | Path | None = None) -> pl.DataFrame:
    """A row for each sample of the current scores, or of the score or suite's mean with that id.

    A sample that was too long or failed has a null `score`. `references` and the score's `parts`
    are JSON, and `verdicts` holds a judge's replies. Rows pair across models by task, length,
    source id, occurrence and repeat.
    """
    place = Workspace.find(workspace)
    if score_id is None:
        stores, scores = history.stores_of(place), shown_scores(place)
    else:
        stores = stores_with(place, [score_id], whole=True)
        records = history.find_with_members(stores, score_id)
        scores = [record.summary for record in records]
    finder = ReplyFinder(stores)
    by_model = sorted((score for score in scores if score.dataset_id), key=lambda s: s.model)
    return pl.concat([pl.DataFrame(schema=_SCHEMA), *(_frame(stores, finder, s) for s in by_model)])


def _frame(stores: Sequence[Store], finder: ReplyFinder, score: Summary) -> pl.DataFrame:
    record = history.find_record(stores, score.score_id)
    assert record.provenance
    exchanges = finder.exchanges(record.provenance, history.find_details(stores, record).samples)
    length = None if score.length is None else parse_level(score.length)
    where = {"score_id": score.score_id, "model": score.model, "task": score.task, "length": length}
    return pl.DataFrame([where | _row(exchange) for exchange in exchanges], _SCHEMA)


def _row(exchange: Exchange) -> dict[str, object]:
    sample, replies, verdicts = exchange
    return {
        **{name: getattr(sample, name) for name in _SCHEMA if hasattr(sample, name)},
        "parts": json.dumps(sample.parts),
        "references": json.dumps(sample.key.references, ensure_ascii=False),
        "response": replies[-1].text if replies else None,
        "reasoning": replies[-1].reasoning if replies else None,
        "verdicts": [verdict.text for verdict in verdicts],
        **{name: total(replies, name) for name in ("prompt_tokens", "completion_tokens", "cost")},
    }
