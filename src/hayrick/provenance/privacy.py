"""What may be shared of a score on the user's own files: its figures, names and hashes.

Questions, answer keys, replies, verdicts and a server's errors can all quote a document. So can
the replies to `hayrick questions`, which are kept apart from the reply log and are never shared.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from hayrick.core.hashing import bytes_digest, digest
from hayrick.core.samples import CHANCE, GROUPS, HAYSTACK, MEAN_OF, AnswerKey, Spec
from hayrick.provenance.history import find_record
from hayrick.scoring.records import Record, ReplyLink, SampleScore, Summary
from hayrick.storage.store import Store


def is_private(spec: Spec) -> bool:
    """Whether a dataset is made from any of the user's documents, questions, code or data."""
    return bool(spec.own)


def has_private_text(record: Record) -> bool:
    return record.provenance is not None and is_private(record.provenance.spec)


def without_quotation(remark: str) -> str:
    """A problem or a note up to its first colon, after which a server's own words may follow."""
    opening, colon, _ = remark.partition(": ")
    return f"{opening}: […]" if colon else remark


def without_quotations(counts: Mapping[str, int]) -> dict[str, int]:
    merged = Counter[str]()
    for remark, count in counts.items():
        merged[without_quotation(remark)] += count
    return dict(merged)


def public_summary(summary: Summary) -> Summary:
    problems, notes = map(without_quotations, (summary.problems, summary.notes))
    return replace(summary, problems=problems, notes=notes)


def shareable(stores: Sequence[Store], scores: Sequence[Summary]) -> list[Summary]:
    """These scores, with those on the user's own files in their public form."""
    return [
        public_summary(score) if has_private_text(find_record(stores, score.score_id)) else score
        for score in scores
    ]


def public_sample(sample: SampleScore) -> SampleScore:
    """A sample with only the fields that its score's figures and id are computed from.

    The hashes of its prompt and requests are removed too. With those, someone could recover a short
    reply or answer by testing guesses against the id of the reply or the dataset.
    """
    public = (CHANCE, GROUPS, HAYSTACK, MEAN_OF)
    extra = {name: value for name, value in sample.key.extra.items() if name in public}
    return SampleScore(  # Field by field, so that a new one is private until it is named here.
        source_id=sample.source_id,
        occurrence=sample.occurrence,
        repeat=sample.repeat,
        prompt="",
        key=AnswerKey([], extra),
        document=sample.document,
        depth=sample.depth,
        outcome=sample.outcome,
        detail=sample.detail and without_quotation(sample.detail),
        replies=[ReplyLink("", link.id) for link in sample.replies],
        verdicts=[ReplyLink("", link.id) for link in sample.verdicts],
        score=sample.score,
        answer=None if sample.answer is None else "",
        notes=list(map(without_quotation, sample.notes)),
        parts=sample.parts,
    )


def public_identity(identity: Mapping[str, Any]) -> dict[str, Any]:
    """A system message and headers can be private, so they are given as hashes."""
    public = {"id": digest(identity), **identity}
    if "system" in public:
        public["system"] = f"sha256 {bytes_digest(public['system'].encode())}"
    if headers := public.get("serving", {}).get("headers"):
        public["serving"] = {**public["serving"], "headers": f"sha256 {digest(headers)}"}
    return public
