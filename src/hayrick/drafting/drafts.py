"""A drafted question, the reasons for dropping one, and the checks that need only its own text."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from hayrick.benchmarks.haystack.boundaries import UNSPACED, sentences_of, word_end_before
from hayrick.benchmarks.haystack.evidence import Span, answer_pattern, quote_pattern
from hayrick.benchmarks.haystack.facts import searchable
from hayrick.core.samples import AnswerKey
from hayrick.core.scorer import Score
from hayrick.core.text import estimate_tokens
from hayrick.drafting.passages import Assignment
from hayrick.drafting.prompts import read_draft, with_title
from hayrick.drafting.words import content_words
from hayrick.reading import Question
from hayrick.scorers.answers import SUBSTRING

_SENTENCE_REACH = 300  # How many characters a quotation may grow by on each side.
_REST_OF_WORD = re.compile(rf"[^\s{UNSPACED}]{{1,40}}")
_LONGEST_ANSWER = 16  # In estimated tokens.
_STEM = 5  # Words that agree in this many first letters count as the same.
_MOST_SHARED = 1 / 3  # Of a reworded question's content words.


class Reason(StrEnum):
    """Why a draft is dropped. It gets the first that applies, in the order of the checks."""

    UNREADABLE = "the reply lacks a question, an answer or evidence"
    INVENTED = "the evidence is not in the document"
    LEAKED = "the question gives the answer away"
    KNOWN = "the model answers it without the document"
    UNSUPPORTED = "the answer is not in the evidence"
    LONG_ANSWER = "the answer is too long to be scored by its words"
    UNNAMED = "it does not say which document it means"
    UNANSWERED = "the model does not answer it from the evidence"
    ONE_PASSAGE = "it was to join two passages, but one is enough"
    CONTRADICTED = "another document answers it differently"
    DUPLICATE = "it repeats a question that is kept"
    SURPLUS = "it passed, but there were enough questions already"
    # These can end any step. Neither says anything about the question.
    CUT_OFF = "not checked, since a reply was cut off, blank or filtered"
    FAILED = "not checked, since a request failed"


@dataclass(frozen=True)
class Draft:
    assignment: Assignment
    question: Question  # It is blank if no draft could be read.
    dropped: Reason | None = None

    def grade(self, reply: str) -> Score:
        """As the task that is made from the questions would, by default."""
        return SUBSTRING.score(reply, AnswerKey(list(self.question.answers)))


def unwritten(assignment: Assignment, reason: Reason) -> Draft:
    return Draft(assignment, Question(0, None, "", (), assignment.document), reason)


def from_reply(assignment: Assignment, reply: str, text: str) -> Draft:
    """The draft in a reply, with its evidence in the words of the document's `text`."""
    if not (written := read_draft(reply)):
        return unwritten(assignment, Reason.UNREADABLE)
    quotes = written.quotes[: len(assignment.passages)]
    located = [_locate(quote, text, assignment) for quote in quotes]
    first, *rest = (found or quote for found, quote in zip(located, quotes, strict=True))
    asked = with_title(written.question, assignment.title)
    question = Question(0, None, asked, (written.answer,), assignment.document)
    question = replace(question, evidence=first, second_evidence=next(iter(rest), None))
    if assignment.kind == "reworded" and not _is_reworded(question, assignment.title):
        assignment = replace(assignment, kind="single fact")
    return Draft(assignment, question, None if all(located) else Reason.INVENTED)


def _locate(quote: str, text: str, assignment: Assignment) -> str | None:
    """The sentences that hold a quotation's letters and digits, whatever lies between those."""
    if not (letters := list(filter(str.isalnum, quote))):
        return None
    pattern = re.compile(r"[\W_]*".join(letters), re.IGNORECASE)
    # A few words may occur elsewhere too, so the passages that the model saw are searched first.
    places = [(each.start, each.start + len(each.text) + 2) for each in assignment.passages]
    matches = (pattern.search(text, *place) for place in (*places, (0, len(text))))
    if not (found := next(filter(None, matches), None)):
        return None
    sentences = text[slice(*_whole_sentences(text, found.span()))].strip()
    return sentences if quote_pattern([sentences]).search(text) else None


def _whole_sentences(text: str, span: Span) -> Span:
    start, end = span
    first, last = max(start - _SENTENCE_REACH, 0), min(end + _SENTENCE_REACH, len(text))
    places = list(itertools.accumulate(map(len, sentences_of(text[first:last])), initial=first))
    # The ends of the range are no ends of sentences, unless they are the document's.
    places = places[1 if first else 0 : -1 if last < len(text) else None]
    earlier, later = [it for it in places if it <= start], [it for it in places if it >= end]
    rest_of_word = _REST_OF_WORD.match(text, end)
    return (
        earlier[-1] if earlier else word_end_before(text, start),
        later[0] if later else rest_of_word.end() if rest_of_word else end,
    )


def mentions(text: str, answer: str) -> bool:
    """Whether a text has an answer in any spelling that the scorer knows, as "twelve" for 12."""
    score = SUBSTRING.score(text, AnswerKey([answer]))
    return bool(score.value or score.quirk)  # The quirk is an answer among others.


def leak_of(draft: Draft) -> Reason | None:
    asked, (answer,) = draft.question.question, draft.question.answers
    leaks = mentions(asked, answer) or answer_pattern(draft.question).search(asked)
    return Reason.LEAKED if leaks else None


def flaw_of(draft: Draft) -> Reason | None:
    question, kind = draft.question, draft.assignment.kind
    if not any(map(answer_pattern(question).search, question.quotes)):
        return Reason.UNSUPPORTED
    if estimate_tokens(question.answers[0]) > _LONGEST_ANSWER:
        return Reason.LONG_ANSWER
    if kind == "two passages" and (not question.second_evidence or _overlap(*question.quotes)):
        return Reason.ONE_PASSAGE
    return None


def _overlap(first: str, second: str) -> bool:
    return first in second or second in first


def _is_reworded(question: Question, title: str) -> bool:
    """The words of the document's title are left aside, since the question has to name it."""

    def stems(text: str) -> set[str]:
        return {word[:_STEM] for word in content_words(text)}

    asked = stems(question.question) - stems(title)
    return len(asked & stems(question.evidence or "")) < _MOST_SHARED * len(asked)


def without_duplicates(drafts: Sequence[Draft]) -> Iterator[Draft]:
    """Drop each that asks in the same words as an earlier one, or for the same fact."""
    seen = set[tuple[str, ...]]()
    for draft in drafts:
        question = draft.question
        if not draft.dropped:
            fact = (question.document, searchable(question.answers[0]))
            own = {(searchable(question.question),), *((*fact, it) for it in question.quotes)}
            if own & seen:
                yield replace(draft, dropped=Reason.DUPLICATE)
                continue
            seen |= own
        yield draft
