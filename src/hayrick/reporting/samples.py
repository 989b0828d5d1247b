"""Samples as the site shows them, with their texts cut to keep its size bounded."""

import json
from dataclasses import replace
from typing import Any

from hayrick.core.replies import Reply
from hayrick.reporting.replies import Exchange

_SITE_CHARACTERS = 300_000_000  # For each kind of text, such as the replies.
_FEWEST, _MOST = 500, 50_000
_BETWEEN_REFERENCES = "  •  "


def text_limit(samples: int) -> int:
    return max(_FEWEST, min(_MOST, _SITE_CHARACTERS // max(samples, 1)))


def abridged(text: str, limit: int) -> str:
    """The end stays too, since an answer often comes last."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters left out …]\n{text[-half:]}"


def abridged_reply(reply: Reply, limit: int) -> Reply:
    reasoning = reply.reasoning or ""
    if max(len(reply.text), len(reasoning), len(reply.raw or "")) <= limit:
        return reply
    text, reasoning = abridged(reply.text, limit), abridged(reasoning, limit)
    return replace(reply, text=text, reasoning=reasoning, raw=None)


def total(replies: list[Reply], field: str) -> float | None:
    """None unless every reply reports it: a part would pass for the whole."""
    values = [getattr(reply, field) for reply in replies]
    return sum(values) if values and None not in values else None


def _with_reasons(verdict: Reply) -> str:
    """A judge's thinking, or an entailment model's labels, are kept apart from its answer."""
    return f"{verdict.reasoning}\n→ {verdict.text}" if verdict.reasoning else verdict.text


def shown_sample(exchange: Exchange, limit: int) -> dict[str, Any]:
    sample, replies, verdicts = exchange
    references = dict.fromkeys(
        each if isinstance(each, str) else json.dumps(each, ensure_ascii=False)
        for each in sample.key.references
    )
    question = sample.key.extra.get("question")  # It can lie in the part that is folded away.
    fields = {
        "name": sample.name,
        "outcome": sample.outcome,
        "detail": sample.detail,
        "score": sample.score,
        "parts": sample.parts or None,
        "question": abridged(question, limit) if isinstance(question, str) else None,
        "answer": sample.answer and abridged(sample.answer, limit),
        "reference": abridged(_BETWEEN_REFERENCES.join(references), limit),
        "replies": [reply.text for reply in replies],
        "reasoning": "\n\n".join([r.reasoning for r in replies if r.reasoning]) or None,
        "verdicts": [*map(_with_reasons, verdicts)] or None,
        "read": total(replies, "prompt_tokens"),
        "written": total(replies, "completion_tokens"),
        "document": sample.document,
        "depth": sample.depth,
        "notes": sample.notes or None,
    }
    return {name: value for name, value in fields.items() if value is not None}
