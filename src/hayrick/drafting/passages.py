"""Divide documents into passages, and choose the passages that questions are drafted from."""

import itertools
import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from hayrick.benchmarks.haystack.boundaries import (
    opening_of,
    sentence_runs,
    word_end_before,
)
from hayrick.benchmarks.haystack.own_documents import Documents
from hayrick.drafting.words import content_words, names_in

Kind = Literal["single fact", "two passages", "reworded"]
KINDS: tuple[Kind, ...] = get_args(Kind)

_PASSAGE = 300  # In characters. Given more, a weak model sums up where it should quote.
_LONGEST_HEADING = 150
_SUBHEADING = re.compile(r".{0,50}[^.:,!?\u3002]")  # Short, and neither a sentence nor a greeting.
_RARE = 3  # A name in more of a document's passages than this is its subject, and not a detail.
_PARTNERS = 200  # How many passages are tried as the second of two.


@dataclass(frozen=True)
class Passage:
    start: int  # Its place in the document.
    text: str


@dataclass(frozen=True)
class Assignment:
    """What one draft is made from."""

    kind: Kind
    document: str
    title: str
    passages: tuple[Passage, ...]


def title_of(text: str) -> str:
    """A document's first line, with the short lines under it, such as a date or an author."""
    opening = opening_of(text)
    first, *later = [it for line in opening.splitlines() if (it := line.strip("# \t"))] or [""]
    if not text.lstrip()[len(opening) :].startswith("\n"):
        later = later[:-1]  # The opening ends inside that line.
    short = itertools.takewhile(_SUBHEADING.fullmatch, later)
    title = ", ".join([first[: word_end_before(first, _LONGEST_HEADING)], *short])
    return " ".join(title.split())


def passages_of(text: str, size: int = _PASSAGE) -> Iterator[Passage]:
    """Runs of sentences of up to `size` characters, or one sentence of up to twice as many."""
    start = 0
    for run in sentence_runs(text, len, size, 2 * size):
        if run.strip():
            yield Passage(start, run.strip())
        start += len(run)


def assignments(documents: Documents, count: int) -> list[Assignment]:
    """Up to `count` of them: every document once before any twice, with the kinds in rotation.

    The order does not depend on the count, so asking for more questions reuses the stored drafts.
    """
    names = sorted(documents.names, key=lambda name: random.Random(name).random())[:count]
    titles = Counter(title_of(documents.text(name)) for name in documents.names)

    def of_document(offset: int, name: str) -> Iterator[Assignment]:
        title = title_of(text := documents.text(name))
        if titles[title] > 1:  # Such as "Lease". The openings may still tell the documents apart.
            title = " ".join(opening_of(text).split())
        passages = _most_specific_first(list(passages_of(text)), name)[: max(count, _PARTNERS)]
        return (Assignment(kind, name, title, own) for kind, own in _in_turn(passages, offset))

    turns = itertools.starmap(of_document, enumerate(names))
    in_turn = itertools.chain.from_iterable(itertools.zip_longest(*turns))
    return list(itertools.islice(filter(None, in_turn), count))


def _in_turn(passages: list[Passage], offset: int) -> Iterator[tuple[Kind, tuple[Passage, ...]]]:
    """Each passage in turn, and then each again for the other kinds of question."""
    for lap, (number, passage) in itertools.product(range(len(KINDS)), enumerate(passages)):
        kind = KINDS[(offset + lap + number) % len(KINDS)]
        if kind != "two passages":
            yield kind, (passage,)
        elif others := [each for each in passages[:_PARTNERS] if each is not passage]:
            yield kind, (passage, _partner(passage, others))


def _most_specific_first(passages: Sequence[Passage], seed: str) -> list[Passage]:
    """A seeded order that favours passages with numbers and rare names, which make good answers."""
    # Those of the first passage mostly say which document it is, so the question will hold them.
    names = {each: names_in(each.text) if each.start else set() for each in passages}
    uses, rng = Counter(itertools.chain(*names.values())), random.Random(seed)

    def wait(passage: Passage) -> float:
        details = sum(name.isdigit() + (uses[name] <= _RARE) for name in names[passage])
        return rng.expovariate(min(details, 4) ** 3 + 0.01)

    return sorted(passages, key=wait)


def _partner(passage: Passage, others: Sequence[Passage]) -> Passage:
    """The passage with the most words in common, which is the likeliest to share a subject."""
    own = set(content_words(passage.text))
    return max(others, key=lambda other: len(own.intersection(content_words(other.text))))
