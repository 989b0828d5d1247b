"""`haystack/next_text`: the likelihood of one passage after more and more of the text before it."""

import bisect
import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hayrick.benchmarks.haystack import filler
from hayrick.benchmarks.haystack.boundaries import DOCUMENT_BREAK, word_end_before
from hayrick.benchmarks.haystack.own_documents import Documents, own_documents, shuffled
from hayrick.core.errors import HayrickError, LengthError
from hayrick.core.hashing import bytes_digest
from hayrick.core.prompts import Decoding, Prompt
from hayrick.core.samples import AnswerKey, Candidate, Inputs, Sample
from hayrick.core.scorer import any_reference
from hayrick.core.suite import Suite
from hayrick.core.task import always, generated_task
from hayrick.scorers.likelihood import likelihood_scorer

SHORT_DOCUMENT = (
    "the passage's document does not fill the length, so other documents come before it"
)
PASSAGE_TOKENS = 256  # The part of the length that is kept for the passage.

_NAME = "haystack/next_text"
_PASSAGE_CHARACTERS = 800
_BOUNDARY_TOKENS = 8  # Tokenized with its context, a passage can be a little longer than alone.
_LEAST_CONTEXT_TOKENS = 64
_FACTS, _NEAREST_FACT = 10, 20  # The latter in sentences, which is about 256 tokens.
_FIT_STEPS = 512  # The context's start is found to within one such part of it.


@dataclass(frozen=True)
class _Passage:
    text: str
    before: Iterator[str]  # The text that leads up to it, in pieces, the nearest first.
    document: str | None = None
    own_characters: int | None = None  # Of that text, where other documents come before.


def _generated(seed: str) -> _Passage:
    """A list of facts, each of which was stated once before, about twice as far back as another.

    So each doubling of the length, up to 256k, lets a model predict one more of them.
    """
    rng = random.Random(seed)
    facts = [
        f" The code of the {name} is {code}."
        for name, code in zip(filler.names(rng), filler.codes(rng, _FACTS), strict=False)
    ]
    stated = {int(_NEAREST_FACT * 2 ** (n + rng.random())): fact for n, fact in enumerate(facts)}
    rng.shuffle(facts)
    sentences = enumerate(filler.sentences(rng))
    return _Passage("".join(facts), (stated.get(n, f" {each.strip()}") for n, each in sentences))


def _starts(text: str, seed: str) -> list[int]:
    """Where passages can start, without overlap. Those in the last quarter come first, shuffled."""
    places = range(len(text) - _PASSAGE_CHARACTERS, _PASSAGE_CHARACTERS // 2, -_PASSAGE_CHARACTERS)
    late = list(places[: len(places) // 4])
    random.Random(seed).shuffle(late)
    starts = (word_end_before(text, place) for place in (*late, *places[len(late) :]))
    # Inside a long word of ASCII, the scorer would put a space.
    return [start for start in starts if text[start].isspace() or not text[start - 1].isascii()]


def _from_documents(documents: Documents, seed: str, count: int) -> Iterator[_Passage]:
    """A passage of each document in turn, the longest first, whatever the length."""
    distinct = {bytes_digest(documents.text(name).encode()): name for name in documents.names}
    names = sorted(distinct.values(), key=lambda name: -len(documents.text(name)))[:count]
    by_document = [
        [(name, start) for start in _starts(documents.text(name), f"{seed}/{name}")[:count]]
        for name in names
    ]
    places = list(filter(None, itertools.chain(*itertools.zip_longest(*by_document))))
    if len(places) < count:
        raise HayrickError(
            f"The documents have only {len(places)} passages of {_PASSAGE_CHARACTERS} characters "
            f"for {_NAME}, and {count} samples are wanted. Add longer ones, or lower 'samples'."
        )
    alone = len({name for name, _ in places}) == 1  # Then each passage is a cluster.
    for name, start in places[:count]:
        text = documents.text(name)
        others = filter(text.__ne__, shuffled(documents, f"{seed}/{name}"))
        yield _Passage(
            text=text[start : word_end_before(text, start + _PASSAGE_CHARACTERS)],
            before=itertools.chain([text[:start]], (each + DOCUMENT_BREAK for each in others)),
            document=None if alone else name,
            own_characters=start,
        )


def _trimmed(inputs: Inputs, text: str) -> str:
    """As much of a passage as fits the room that is kept for it."""
    while inputs.tokenizer.count(text) > PASSAGE_TOKENS - _BOUNDARY_TOKENS:
        text = text[: len(text) * 9 // 10]
    return text


def _context(inputs: Inputs, before: Iterator[str]) -> str:
    """The longest end of the text before a passage that fits the length."""

    def size(text: str) -> int:
        return inputs.tokenizer.count_draft(Prompt.completion([text])) + PASSAGE_TOKENS

    limit = inputs.spec.limit
    if (least := size("") + _LEAST_CONTEXT_TOKENS) > limit:
        raise HayrickError(
            f"The length {limit} is too small for {_NAME}: the passage and a little text before "
            f"it need {least} tokens. Choose a greater length, such as {1 << least.bit_length()}."
        )
    whole, text, wanted = "", "", 4 * limit
    while (tokens := size(text)) < limit:
        whole = "".join([*reversed([*_take(before, wanted - len(whole))]), whole])
        if whole == text:
            raise LengthError(
                f"The documents are too few for {_NAME} at the length {limit}: a passage and all "
                f"that can come before it have {tokens:,} tokens. Add documents, or choose a "
                "smaller length."
            )
        text, wanted = whole[-wanted:], wanted * 3 // 2
    places = range(0, len(text), max(len(text) // _FIT_STEPS, 1))

    def from_word(place: int) -> str:
        return text[word_end_before(text, place) :].lstrip()

    first = bisect.bisect_left(places, True, key=lambda place: size(from_word(place)) <= limit)
    return from_word(places[first])


def _take(pieces: Iterator[str], characters: int) -> Iterator[str]:
    """The next pieces, until they have that many characters."""
    while characters > 0 and (piece := next(pieces, "")):
        characters -= len(piece)
        yield piece


def _build(inputs: Inputs, chosen: Sequence[Candidate]) -> Iterator[Sample]:
    seed, documents = f"{_NAME}/{inputs.spec.seed}", own_documents(inputs)
    passages = (
        _from_documents(documents, seed, len(chosen))
        if documents
        else (_generated(f"{seed}/{each.row}") for each in chosen)
    )
    for candidate, passage in zip(chosen, passages, strict=True):
        context = _context(inputs, passage.before)
        padded = len(context) > (passage.own_characters or len(context))
        yield Sample(
            source_id=candidate.source_id,
            prompt=Prompt.completion([context]),
            key=AnswerKey([_trimmed(inputs, passage.text)]),
            document=passage.document,
            notes=(SHORT_DOCUMENT,) if padded else (),
        )


NEXT_TEXT = generated_task(
    name=_NAME,
    version=1,
    summary="Predict a passage from the long text before it",
    lengths=(1024, 2048, 4096, 8192),
    samples=20,
    decoding=always(Decoding(max_tokens=PASSAGE_TOKENS)),
    build=_build,
    measure=lambda inputs, sample: inputs.tokenizer.count_prompt(sample.prompt) + PASSAGE_TOKENS,
    takes_documents=True,
    scorer=likelihood_scorer(any_reference),
)
SUITE = Suite(
    name="perplexity",
    summary="Perplexity by length, for models that give log-probabilities",
    tasks=(NEXT_TEXT,),
    mean="none",
)
