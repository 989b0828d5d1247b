"""Find the stored replies that a score links to, and check their readings and outcomes."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from hayrick.core.hashing import digest
from hayrick.core.replies import SCORED, Reply
from hayrick.engines import ENGINES, INTERNAL_ENGINES
from hayrick.engines.base import provider_of
from hayrick.inference.reader import READER_VERSION
from hayrick.inference.requests import Result, answer_to_score
from hayrick.inference.stored_lines import read_again
from hayrick.provenance.descriptions import Lines
from hayrick.provenance.findings import (
    Verification,
    require,
)
from hayrick.scoring.records import (
    Provenance,
    Record,
    ReplyLink,
    SampleScore,
)
from hayrick.storage.replies import all_replies
from hayrick.storage.store import Store

JUDGING = "judging: "  # Opens the detail of a sample that failed for want of a verdict.


def linked_lines(
    store: Store,
    record: Record,
    found: Verification,
    identity: Mapping[str, Any] | None,
    wanted: Mapping[ReplyLink, SampleScore],
) -> dict[ReplyLink, Lines]:
    """The lines of a model's log that hold each wanted reply."""
    stored = defaultdict(list)
    for line in all_replies(store, digest(identity)) if identity else ():
        if sample := wanted.get(each := ReplyLink(line.key, line.id)):
            _check_reading(record, found, line, str(identity and identity["engine"]), sample.name)
            stored[each].append(replace(line, response=None))
    for each, sample in wanted.items():
        problem = f"the reply to sample {sample.name} is missing or was altered"
        require(each in stored, "reply", problem)
    return {each: stored[each] for each in wanted}


def _check_reading(
    record: Record, found: Verification, reply: Reply, engine: str, sample: str
) -> None:
    """Check that a reply, with its token counts, is what its stored response reads as."""
    if reply.facts is None:
        return
    if engine not in ENGINES | INTERNAL_ENGINES:
        found.is_older("reply", f"reading it needs the engine {engine}", record)
        return
    again, current = (
        read_again(reply, provider_of(engine).parse),
        reply.reader == READER_VERSION,
    )
    if again == reply or (again.id == reply.id and not (current and reply.response)):
        return
    problem = f"the reply to sample {sample} differs from what parsing its stored response gives"
    require(not current, "reply", problem)
    found.is_older(
        "reply", f"it was parsed by version {reply.reader} of the response parser", record
    )


def check_ending(made_from: Provenance, sample: SampleScore, replies: list[Reply]) -> None:
    """Check a sample's outcome against its replies, so that none is hidden as a failure."""
    first = replies[0] if replies else None
    goes_on = first and first.outcome in SCORED and first.text.strip()
    needed = 2 if goes_on and made_from.follow_up_request else 1
    if len(replies) < needed:
        sound = sample.outcome not in SCORED and not sample.verdicts
    else:
        judged = made_from.judge and was_judged(sample, replies)
        endings = (replies[-1].outcome, "failed" if judged else None)
        sound = len(replies) == needed and sample.outcome in endings
    require(sound, "reply", f"the replies to sample {sample.name} give another outcome")


def last_result(replies: list[Reply]) -> Result:
    return Result(replies[-1].outcome, replies[-1].detail, replies)


def was_judged(sample: SampleScore, replies: list[Reply]) -> bool:
    """Whether the sample got as far as an answer for the judge, if the task has one."""
    reached = sample.outcome in SCORED or (sample.detail or "").startswith(JUDGING)
    return bool(reached and replies) and answer_to_score(last_result(replies)) is not None
