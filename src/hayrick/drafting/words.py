"""The words that carry a text's meaning, in any language."""

import functools
import itertools
from collections.abc import Iterator

import regex

from hayrick.benchmarks.haystack.boundaries import SPACED, UNSPACED, sentences_of

_RUN = regex.compile(rf"[\w--[_{UNSPACED}]]+|[\w&&[{UNSPACED}]]+", regex.V1)


def _words(text: str) -> Iterator[str]:
    """In a script without spaces, each pair of neighbouring characters stands for a word."""
    for run in _RUN.findall(text):
        yield from [run] if SPACED.match(run) else map("".join, itertools.pairwise(run))


@functools.cache
def _stop_words() -> frozenset[str]:
    """Those of all the languages that bm25s knows, since a document's language is not known."""
    from bm25s import stopwords

    lists = (words for name, words in vars(stopwords).items() if name.startswith("STOPWORDS_"))
    return frozenset(itertools.chain.from_iterable(lists))


def content_words(text: str) -> list[str]:
    """In lower case and in order, without words such as "the" and "what"."""
    common = _stop_words()
    return [word for word in _words(text.lower()) if word not in common]


def names_in(text: str) -> set[str]:
    """The content words that may be names or numbers. In a script without capitals, all may be."""
    later = (
        itertools.islice(_words(sentence), int(sentence[:1].isupper()), None)
        for sentence in sentences_of(text)
    )
    return {word.lower() for word in itertools.chain(*later) if not word.islower()} - _stop_words()
