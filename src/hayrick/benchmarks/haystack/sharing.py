"""Ask several questions of one haystack, whose opening is the haystack of every shorter length."""

import itertools
import math
import random
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from hayrick.benchmarks.haystack.assemble import ANSWER_TOKENS, piece_cost
from hayrick.benchmarks.haystack.boundaries import halves, sentences_of
from hayrick.benchmarks.haystack.facts import Fact, compatible, without_answers
from hayrick.benchmarks.haystack.layouts import single_turn
from hayrick.benchmarks.haystack.own_documents import from_seeded_place, own_documents, with_breaks
from hayrick.benchmarks.haystack.slots import Slots, bands_in_order, phase_of
from hayrick.core.errors import LengthError, SharingError
from hayrick.core.lengths import MAX_LENGTH, show_length
from hayrick.core.prompts import Prompt
from hayrick.core.samples import HAYSTACK, Candidate, Inputs, Sample

_SPACING = 1.5  # The gap between the first facts, in sizes of the largest.
_LEAST_GAP = 8
# A piece of filler is split if it is over a tenth of the text before it, within these tokens.
_SHORT_PIECE, _LONG_PIECE = 40, 200
_MOST_SKIPPED = 1000  # Generated pieces in a row that hold an answer.
_SMALLER = "Lower 'questions_per_haystack', or set it to 1 to give each question its own haystack."


@dataclass(frozen=True)
class Material:
    """What a generated task offers for one haystack. None of it may depend on the length."""

    opening: str
    facts: Iterator[Fact]
    filler: Iterator[str]  # The user's documents replace it.


@dataclass(frozen=True, kw_only=True)
class Haystack:
    name: str  # It also seeds the places of the evidence that is not at the depth.
    opening: str
    facts: Sequence[Fact]  # By slot.
    slots: Slots
    filler: Iterator[str]
    question_tokens: int  # The room to leave for any of its questions.
    reply_tokens: int = ANSWER_TOKENS


@dataclass(frozen=True)
class _Piece:
    text: str
    end: int  # In tokens from the start of the haystack.
    slot: int | None = None  # Set on the piece that lies at its fact's depth.


def generated_samples(
    inputs: Inputs,
    chosen: Sequence[Candidate],
    offer: Callable[[str], Material],
    reply_tokens: int = ANSWER_TOKENS,
) -> Iterator[Sample]:
    """A generated task's numbered samples. `offer` is given a seed for each haystack."""
    spec, documents = inputs.spec, own_documents(inputs)
    questions = spec.questions_per_haystack
    for number, group in itertools.groupby(chosen, lambda each: each.row // questions):
        seed = f"{spec.task}/{spec.seed}/haystack {number}"
        material = offer(seed)
        # The facts of every length are drawn now, since no filler before one may hold its answer.
        facts = compatible(material.facts, Slots(questions, _LEAST_GAP).count(MAX_LENGTH))
        largest = max(sum(map(inputs.tokenizer.count, fact.evidence)) for fact in facts)
        if documents:
            filler = document_filler(from_seeded_place(documents, seed), facts)
        else:
            filler = _until_exhausted(without_answers(material.filler, facts))
        gap = max(math.ceil(_SPACING * largest), _LEAST_GAP)
        haystack = Haystack(
            name=f"{spec.task} haystack {number}",
            opening=material.opening,
            facts=facts,
            slots=Slots(questions, gap, phase_of(number)),
            filler=filler,
            question_tokens=question_tokens(inputs, facts),
            reply_tokens=reply_tokens,
        )
        asked = ask(inputs, haystack)
        for candidate in group:
            yield replace(asked[candidate.row % questions][1], source_id=candidate.source_id)


def _until_exhausted(pieces: Iterator[str]) -> Iterator[str]:
    while piece := next(filter(None, itertools.islice(pieces, _MOST_SKIPPED)), None):
        yield piece


def document_filler(texts: Iterable[str], facts: Sequence[Fact]) -> Iterator[str]:
    for text in with_breaks(without_answers(texts, facts)):
        yield from sentences_of(text)


def question_tokens(inputs: Inputs, facts: Iterable[Fact]) -> int:
    """The most that any of the questions adds to a prompt."""
    prompts = (single_turn(inputs.spec, [], fact.question, fact.answer_prefix) for fact in facts)
    return max(inputs.tokenizer.count(prompt.text) for prompt in prompts)


def ask(inputs: Inputs, haystack: Haystack) -> list[tuple[int, Sample]]:
    """A haystack's samples at the spec's length, each after its slot. They have no ids yet."""
    spec, slots, count = inputs.spec, haystack.slots, inputs.tokenizer.count_draft
    limit = spec.limit - haystack.reply_tokens
    frame = count(single_turn(spec, [haystack.opening], "?", "")) + haystack.question_tokens
    room = limit - frame
    pieces = _pieces(inputs, haystack, room) if room >= slots.least_room else []
    while True:
        places = {piece.slot: at for at, piece in enumerate(pieces) if piece.slot is not None}
        if len(places) < slots.questions:
            raise _length_too_small(inputs, slots.least_room + frame + haystack.reply_tokens)
        asked, text = slots.asked(room, len(places)), "".join(piece.text for piece in pieces)
        prompts = [_prompt(inputs, haystack, text, haystack.facts[slot]) for slot in asked]
        # Tokens do not quite add up across pieces, so the whole prompts are counted.
        excess = max(map(inputs.tokenizer.count_prompt, prompts)) - limit
        if excess <= 0:
            break
        pieces = [piece for piece in pieces if piece.end <= pieces[-1].end - excess]
    samples = []
    for band in bands_in_order(slots.questions):
        fact, place = haystack.facts[asked[band]], places[asked[band]]
        before, after = pieces[place - 1].end if place else 0, pieces[-1].end - pieces[place].end
        sample = Sample(
            source_id="",
            prompt=prompts[band],
            key=replace(fact.key, extra=fact.key.extra | {HAYSTACK: haystack.name}),
            evidence=tuple(piece.strip() for piece in fact.evidence),
            depth=round(before / (before + after), 3),
        )
        samples.append((asked[band], sample))
    return samples


def _prompt(inputs: Inputs, haystack: Haystack, text: str, fact: Fact) -> Prompt:
    """The text is one segment, which Parquet then stores once for all of its questions."""
    return single_turn(inputs.spec, [haystack.opening, text], fact.question, fact.answer_prefix)


def haystack_text(prompt: Prompt) -> str:
    """The part of a shared prompt between its instruction and its question."""
    return prompt.messages[0].segments[1]


def _pieces(inputs: Inputs, haystack: Haystack, room: int) -> list[_Piece]:
    """The haystack's opening, of up to `room` tokens. `room` decides only where it ends."""
    if len(haystack.facts) < haystack.slots.count(room):
        raise _too_few_facts(inputs, haystack, room)
    cost, planting = piece_cost(inputs), deque(_planting_order(haystack))
    pieces: list[_Piece] = []
    waiting: deque[str] = deque()
    size = 0
    while True:
        if not waiting:
            waiting.extend(itertools.islice(haystack.filler, 1))
        if not waiting:
            raise _too_little_filler(inputs, size, room)
        if cost(waiting[0]) > min(max(size // 10, _SHORT_PIECE), _LONG_PIECE) and waiting[0][1:]:
            waiting.extendleft(reversed(halves(waiting.popleft())))
            continue
        if planting and size + cost(waiting[0]) + cost(planting[0][1]) > planting[0][0]:
            _, text, slot = planting.popleft()
        else:
            text, slot = waiting.popleft(), None
        if size + cost(text) > room:
            break
        pieces.append(_Piece(text, size := size + cost(text), slot))
    for sentence in sentences_of(text):  # A passage that does not fit is begun, but not asked for.
        if (size := size + cost(sentence)) <= room:
            pieces.append(_Piece(sentence, size))
    return pieces


def _planting_order(haystack: Haystack) -> list[tuple[float, str, int | None]]:
    """Each piece of evidence with its planned end, and its slot if it is the one at the depth.

    A fact can be asked for wherever the text is cut after it, so its other pieces go before it.
    """
    rng = random.Random(haystack.name)
    planned: list[tuple[float, str, int | None]] = []
    for slot, fact in enumerate(haystack.facts):
        end, (first, *others) = haystack.slots.end(slot), fact.evidence
        planned += [
            *((end * rng.uniform(0.5, 1), text, None) for text in others),
            (end, first, slot),
        ]
    return sorted(planned, key=lambda each: each[0])


def _length_too_small(inputs: Inputs, needed: int) -> SharingError:
    spec = inputs.spec
    return SharingError(
        f"The length {spec.limit} is too small for {spec.questions_per_haystack} questions on one "
        f"haystack of {spec.task}: their evidence needs about {needed} tokens. Choose a greater "
        f"length, such as {show_length(1 << max(needed, spec.limit).bit_length())}, or lower "
        "'questions_per_haystack'."
    )


def _too_few_facts(inputs: Inputs, haystack: Haystack, room: int) -> SharingError:
    spec = inputs.spec
    return SharingError(
        f"{spec.task} cannot share a haystack at the length {spec.limit}. Asking "
        f"{spec.questions_per_haystack} questions at this and every shorter length needs "
        f"{haystack.slots.count(room)} questions whose evidence does not answer or contradict "
        f"another's, and only {len(haystack.facts)} were found. {_SMALLER}"
    )


def _too_little_filler(inputs: Inputs, held: int, needed: int) -> LengthError:
    return LengthError(
        f"There is too little filler for a shared haystack of {inputs.spec.task} at the length "
        f"{inputs.spec.limit}: without the paragraphs that hold an answer, it has {held:,} of "
        f"{needed:,} tokens. Add documents, or choose a smaller length."
    )
