"""Mark the stored scores that are now known to be wrong. They stay in the history, with a reason.

A score is wrong if one of its replies now parses differently, or if its model was not run as it was
configured.
"""

import functools
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

from hayrick.core.files import read_json, write_json
from hayrick.core.hashing import digest
from hayrick.core.reasoning import ReasoningStyle
from hayrick.core.replies import Reply, RequestFacts
from hayrick.core.version import VERSION
from hayrick.engines import ENGINES, INTERNAL_ENGINES
from hayrick.engines.base import provider_of
from hayrick.inference.reader import READER_VERSION
from hayrick.inference.stored_lines import read_again
from hayrick.inference.truncation import TRUNCATED
from hayrick.provenance.history import Supersession, all_entries
from hayrick.scoring.records import Details, Record, ReplyLink
from hayrick.storage.replies import all_replies, latest_readings
from hayrick.storage.store import Store


def mark_superseded(store: Store, model_ids: Collection[str], current: Collection[str]) -> None:
    """Check these models' scores, and check once each score that another release made."""
    examined_file = store.cached("examined", VERSION)
    examined = set(read_json(examined_file, list[str])) if examined_file.exists() else set()
    lines = functools.lru_cache(maxsize=2)(functools.partial(_Lines, store))
    reread = {model_id for model_id in model_ids if lines(model_id).any_reread}
    entries = sorted(all_entries([store]), key=lambda entry: entry.model_ids)
    for entry in entries:
        score_id = entry.summary.score_id
        if score_id in current:  # A reading can come back, as when a wrong tokenizer is corrected.
            store.superseded(score_id).unlink(missing_ok=True)
            continue
        due = reread.intersection(entry.model_ids) or (
            entry.release != VERSION and score_id not in examined
        )
        if due and entry.model_ids and not entry.summary.superseded:
            if reason := _reason(store, read_json(store.score(score_id), Record), lines):
                write_json(store.superseded(score_id), Supersession(reason))
            examined.add(score_id)
    write_json(examined_file, sorted(examined))


class _Lines:
    """One model's reply log."""

    def __init__(self, store: Store, model_id: str) -> None:
        replies = list(all_replies(store, model_id))
        latest = latest_readings(replies)
        self.any_reread = any(reply.reading > 1 for reply in replies)
        self.now: dict[ReplyLink, Reply] = {}  # For each line, the last reading of its response.
        for reply in replies:
            link = ReplyLink(reply.key, reply.id)
            if link not in self.now or self.now[link].id != link.id:
                self.now[link] = latest[reply.key, reply.attempt, reply.received]


def _reason(store: Store, record: Record, lines: Callable[[str], _Lines]) -> str | None:
    made_from, misread = record.provenance, []
    assert made_from
    for sample in read_json(store.details(record.score_id), Details).samples:
        for identity, links, request in (
            (made_from.model, sample.replies[:1], made_from.request),
            (made_from.model, sample.replies[1:], made_from.follow_up_request),
            (made_from.judge, sample.verdicts, made_from.judge_request),
        ):
            for link in links if identity and request else ():
                line = lines(digest(identity)).now.get(link)
                if line and (now := as_it_reads_now(line, identity, request)).id != link.id:
                    misread.append((sample, now))
    if not misread:
        return None
    sample, now = misread[0]
    change = f"is {now.outcome}" + (f" ({now.detail})" if now.detail else "")
    if now.outcome == sample.outcome:
        change = "has another answer, once its reasoning is set apart"
    return f"{len(misread)} of its replies were misread; the reply to sample {sample.name} {change}"


def as_it_reads_now(line: Reply, identity: Any, request: Any) -> Reply:
    """Parse a stored line with this release's reader.

    The prompt is not available, so a line of format 1 changes only where its own fields suffice.
    """
    if line.reader == READER_VERSION or identity["engine"] not in ENGINES | INTERNAL_ENGINES:
        return line
    if line.facts is None:
        if line.outcome == "too_long" and TRUNCATED in (line.detail or ""):
            return line
        erased = line.raw is not None and not line.text and line.finish_reason == "length"
        facts = RequestFacts(
            words=0,
            estimated_tokens=0,
            least_tokens=0,
            max_tokens=request["max_tokens"],
            stop=tuple(request.get("stop", ())),
            reasoning=ReasoningStyle(state="open" if erased else None),
        )
        line = replace(line, facts=facts)
    return read_again(line, provider_of(identity["engine"]).parse)
