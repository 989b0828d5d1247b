"""Put drafts through the checks. Only a reply that the model finished can decide one."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from hayrick.benchmarks.haystack.own_documents import Documents
from hayrick.benchmarks.haystack.question_prompts import without_context
from hayrick.core.prompts import Decoding, Prompt
from hayrick.core.samples import Spec
from hayrick.drafting.drafts import Draft, Reason, flaw_of, from_reply, leak_of, mentions, unwritten
from hayrick.drafting.others import RIVALS, OtherDocuments, Rival
from hayrick.drafting.passages import Assignment
from hayrick.drafting.prompts import CHECKING, DRAFTING, drafting_prompt, reading_prompt
from hayrick.drafting.words import content_words

# Given a step's name and its prompts: the text of each finished reply, or why there is none.
Ask = Callable[[str, Sequence[Prompt], Decoding], Sequence[str | Reason]]
Probe = tuple[Prompt, Callable[[str], bool]]  # A prompt, and whether a reply to it is a fault.

MOST_CHECKS = 4 + RIVALS  # Requests for one draft: no document, the evidence, and each half of it.

_PLAIN_CHAT = Spec("", 0, None, None, 0)
_DECLINES = re.compile(
    r"\bnone\b|\b(?:can ?not|can't|don't|doesn't|(?:do|does|is) not) "
    r"(?:tell|know|say|answer|mention|state|give|specif|provide|contain)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Drafter:
    documents: Documents
    others: OtherDocuments
    ask: Ask

    def draft(self, assignments: Sequence[Assignment]) -> list[Draft]:
        """A draft for each assignment. One that fails a check costs no further request."""
        replies = self.ask("drafts", list(map(drafting_prompt, assignments)), DRAFTING)
        drafts = [
            unwritten(each, reply)
            if isinstance(reply, Reason)
            else from_reply(each, reply, self.documents.text(each.document))
            for each, reply in zip(assignments, replies, strict=True)
        ]
        checks: list[Callable[[Sequence[Draft]], Iterable[Reason | None]]] = [
            lambda left: map(leak_of, left),
            lambda left: self._probe("no document", Reason.KNOWN, map(_no_document, left)),
            lambda left: map(flaw_of, left),
            lambda left: map(self.others.check_naming, left),
            lambda left: self._probe("evidence", Reason.UNANSWERED, map(_evidence, left)),
            lambda left: self._probe("one passage", Reason.ONE_PASSAGE, map(_halves, left)),
            lambda left: self._probe(
                "other documents", Reason.CONTRADICTED, map(self._rivals, left)
            ),
        ]
        for check in checks:
            reasons = iter(check([draft for draft in drafts if not draft.dropped]))
            drafts = [it if it.dropped else replace(it, dropped=next(reasons)) for it in drafts]
        return drafts

    def _rivals(self, draft: Draft) -> list[Probe]:
        return [_other_document(draft, rival) for rival in self.others.rivals(draft)]

    def _probe(
        self, step: str, reason: Reason, by_draft: Iterable[list[Probe]]
    ) -> Iterator[Reason | None]:
        """For each draft, `reason` if a reply shows the fault, or else why a reply is missing."""
        groups = list(by_draft)
        prompts = [prompt for prompt, _ in itertools.chain(*groups)]
        replies = iter(self.ask(step, prompts, CHECKING) if prompts else ())
        for probes in groups:
            found = set[Reason]()
            for (_, is_fault), reply in zip(probes, replies, strict=False):
                if isinstance(reply, Reason):
                    found.add(reply)
                elif is_fault(reply):
                    found.add(reason)
            yield min(found, key=list(Reason).index, default=None)


def _no_document(draft: Draft) -> list[Probe]:
    """The prompt of the task's own `no_context` control."""
    prompt = without_context(_PLAIN_CHAT, draft.question)
    return [(prompt, lambda reply: bool(draft.grade(reply).value))]


def _evidence(draft: Draft) -> list[Probe]:
    return [(_shown(draft, draft.question.quotes), lambda reply: not draft.grade(reply).value)]


def _halves(draft: Draft) -> list[Probe]:
    quotes = draft.question.quotes if draft.question.second_evidence else []
    return [(_shown(draft, [it]), lambda reply: bool(draft.grade(reply).value)) for it in quotes]


def _shown(draft: Draft, quotes: Sequence[str]) -> Prompt:
    return reading_prompt([draft.assignment.title, *quotes], draft.question.question)


def _other_document(draft: Draft, rival: Rival) -> Probe:
    asked = draft.question.question
    parts = [rival.text] if rival.text.startswith(rival.opening) else [rival.opening, rival.text]

    def answers_differently(reply: str) -> bool:
        """A reply that takes nothing from the rival is the model's guess, not the document's."""
        shown = " ".join(parts)
        words = set(content_words(reply)) & set(content_words(shown)) - set(content_words(asked))
        is_taken = bool(words) or (mentions(shown, reply) and not mentions(asked, reply))
        return is_taken and not _DECLINES.search(reply) and not draft.grade(reply).value

    return reading_prompt(parts, asked), answers_differently
