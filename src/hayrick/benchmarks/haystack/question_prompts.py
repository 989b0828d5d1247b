"""Place a question's evidence among the other documents."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from hayrick.benchmarks.haystack import evidence
from hayrick.benchmarks.haystack.assemble import (
    Divide,
    Layout,
    bare_size,
    fill_with_text,
    no_filler,
)
from hayrick.benchmarks.haystack.boundaries import DOCUMENT_BREAK
from hayrick.benchmarks.haystack.facts import Fact
from hayrick.benchmarks.haystack.layouts import single_turn
from hayrick.benchmarks.haystack.own_documents import Documents, shuffled, with_breaks
from hayrick.core.errors import HayrickError
from hayrick.core.prompts import Prompt
from hayrick.core.samples import AnswerKey, Inputs, Spec
from hayrick.reading import Question
from hayrick.reading.questions import LETTERS

PASSAGE = "the document is too long, so its opening and the passage with the evidence stand for it"
LARGE = "the evidence fills over half the length, so its depth says little"
CENSORED = "too few documents lack the answer, so others were added less the paragraphs with it"

OPENING = "Read these documents. A question about one of them follows.\n\n"
_ANSWER_PREFIX = "Answer:"
_SHARED_PASSAGE = 240  # Tokens. Ten passages then fit into 4k.
_MIN_MARGIN = 500  # In characters, on each side of the evidence.
_MAX_CHARACTERS_PER_TOKEN = 20  # A longer text cannot fit, and need not be counted.


@dataclass(frozen=True)
class Excerpt:
    """The part of a question's document that is shown at one length."""

    text: str = ""
    notes: tuple[str, ...] = ()
    dropped: str | None = None  # The reason, if no usable part fits.


def without_context(spec: Spec, question: Question) -> Prompt:
    return single_turn(spec, [], _asked(question), _ANSWER_PREFIX)


def with_passages(spec: Spec, question: Question, passages: str) -> Prompt:
    """The prompt of the retrieval baseline, which is worded like that of the whole context."""
    return _layout(spec, question, passages, 0)(no_filler)


def documents_in(prompt: Prompt) -> str:
    """The part of a prompt between its instruction and its question."""
    return prompt.context.removeprefix(OPENING).removesuffix(DOCUMENT_BREAK).strip()


def as_fact(question: Question, excerpt: Excerpt, key: AnswerKey) -> Fact:
    """The question and its excerpt, to be planted in a shared haystack."""
    planted = f"{DOCUMENT_BREAK}{excerpt.text}{DOCUMENT_BREAK}"
    return Fact(f"\n\n{_asked(question)}", _ANSWER_PREFIX, (planted,), key, question.evidence)


def excerpt_for(inputs: Inputs, question: Question, text: str) -> Excerpt:
    """The whole document if it fits, and otherwise about a seventh of the length from it.

    In a shared haystack it is the same at every length, and short enough for many to fit.
    """
    shared = inputs.spec.shares_haystacks
    limit = _SHARED_PASSAGE if shared else inputs.spec.limit
    if not text:
        raise HayrickError(f"the document {question.document} holds no text. Replace it.")
    quoted = evidence.find_quotes(question, text)

    def size(part: str) -> int:
        if len(part) > limit * _MAX_CHARACTERS_PER_TOKEN:
            return limit + 1
        if shared:
            return inputs.tokenizer.count(part)
        return bare_size(inputs, _layout(inputs.spec, question, part, 0))

    def excerpt(part: str, tokens: int, *notes: str) -> Excerpt:
        return Excerpt(part, (*notes, LARGE) if 2 * tokens > limit and not shared else notes)

    if (tokens := size(text)) <= limit:
        return excerpt(text, tokens)
    if not (spans := quoted or evidence.find_answers(question, text)):
        return Excerpt(dropped="the document is too long, and there is no 'evidence' to cut around")
    margin = max(limit // 5, _MIN_MARGIN)
    if passage := evidence.passage_around(text, spans, margin, lambda it: size(it) <= limit):
        return excerpt(passage, size(passage), PASSAGE)
    if quoted or size(text[slice(*spans[0])]) <= limit:
        return Excerpt(dropped="the question and the passage around its evidence are too long")
    return Excerpt(
        dropped="the document is too long, the answer is in several places, and no 'evidence' "
        "says which"
    )


def among_documents(
    inputs: Inputs, documents: Documents, question: Question, excerpt: Excerpt, depth: float
) -> tuple[Prompt, tuple[str, ...]]:
    """The prompt and its notes. A question has the same distractors at every depth."""
    own = documents.text(question.document)
    answer, quote = evidence.answer_pattern(question), evidence.quote_pattern(question.quotes)
    intact_characters = 0

    def gives_away(text: str) -> bool:
        return bool(answer.search(text) or quote.search(text))

    def others() -> Iterator[str]:
        texts = shuffled(documents, f"{inputs.spec.seed}/{question.id}")
        return (text for text in texts if text != own)

    def distractors() -> Iterator[str]:
        nonlocal intact_characters
        for text in itertools.filterfalse(gives_away, others()):
            intact_characters += len(text) + len(DOCUMENT_BREAK)
            yield text
        # An answer such as "30 days" is in nearly every contract.
        for text in filter(gives_away, others()):
            rest = "\n\n".join(itertools.filterfalse(gives_away, text.split("\n\n")))
            if not gives_away(rest):
                yield rest

    layout = _layout(inputs.spec, question, excerpt.text, depth)
    prompt = fill_with_text(inputs, layout, with_breaks(distractors()), between_documents=True)
    filler = len(prompt.text) - len(layout(no_filler).text)
    # The filler gains a break where the evidence goes in, and a mark where it is cut.
    censored = filler > intact_characters + 2 * len(DOCUMENT_BREAK)
    return prompt, (*excerpt.notes, CENSORED) if censored else excerpt.notes


def _asked(question: Question) -> str:
    if not question.choices:
        return f"Reply with the answer alone.\n\nQuestion: {question.question}"
    choices = (f"{letter}) {text}" for letter, text in zip(LETTERS, question.choices, strict=False))
    heading = f"Reply with the letter of the right choice alone.\n\nQuestion: {question.question}"
    return "\n".join([heading, *choices])


def _layout(spec: Spec, question: Question, excerpt: str, depth: float) -> Layout:
    def layout(divide: Divide) -> Prompt:
        before, after = ("".join(part).strip() for part in divide([depth]))
        parts = (before.removesuffix(DOCUMENT_BREAK.rstrip()), excerpt, after)
        segments = [each for part in parts if part for each in (part, DOCUMENT_BREAK)]
        return single_turn(spec, [OPENING, *segments], _asked(question), _ANSWER_PREFIX)

    return layout
