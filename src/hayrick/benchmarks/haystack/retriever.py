"""The retriever of the baseline: cut a haystack into passages, and keep the best by BM25."""

import functools
import itertools
import unicodedata
from collections.abc import Callable, Collection
from dataclasses import dataclass

import regex

from hayrick.benchmarks import bm25
from hayrick.benchmarks.haystack.assemble import piece_cost
from hayrick.benchmarks.haystack.boundaries import (
    CUT_MARK,
    DOCUMENT_BREAK,
    UNSPACED,
    halves,
    opening_of,
    sentence_runs,
)
from hayrick.benchmarks.haystack.own_documents import Documents
from hayrick.core.samples import Inputs

_PASSAGE_TOKENS, _FEWEST_PASSAGES = 200, 4  # A small budget gets shorter passages.
_NO_SPACES = f"{UNSPACED}\u1000-\u109f\u1780-\u17ff"  # With Burmese and Khmer.
_WORD = regex.compile(rf"([\w--[_{_NO_SPACES}]]+)|([\w&&[{_NO_SPACES}]]+)", regex.V1)


@dataclass(frozen=True)
class _Passage:
    text: str
    document: int  # Its document's place in the haystack.
    opening: str  # The start of that document, which says which one it is. Blank in its first.


class Retriever:
    """It knows a haystack and a query, and nothing of the answer or the evidence."""

    def __init__(self, inputs: Inputs, budget: int, documents: Documents) -> None:
        self.budget, self._count, self._cost = budget, inputs.tokenizer.count, piece_cost(inputs)
        self._passage_tokens = min(_PASSAGE_TOKENS, budget // _FEWEST_PASSAGES)
        # A horizontal rule in Markdown looks just like the break between two documents.
        sections = (documents.text(name).split(DOCUMENT_BREAK) for name in documents.names)
        self._rules = {_around(*pair) for each in sections for pair in itertools.pairwise(each)}
        # Questions that share a haystack follow one another.
        self._indexed = functools.lru_cache(maxsize=1)(self._index)

    def retrieve(self, haystack: str, query: str, fits: Callable[[str], bool]) -> str:
        """As many of the best passages as the budget and `fits` allow, in the haystack's order."""
        passages, index = self._indexed(haystack)
        ranked = index.rank(terms_of(query))
        totals = itertools.accumulate(self._count(passages[at].text.strip()) for at in ranked)
        taken = sum(1 for _ in itertools.takewhile(lambda total: total <= self.budget, totals))
        # The openings take room too, and tokens do not quite add up, so the whole is counted again.
        drafts = (_joined(passages, set(ranked[:count])) for count in range(taken + 1, 0, -1))
        return next((it for it in drafts if self._count(it) <= self.budget and fits(it)), "")

    def _index(self, haystack: str) -> tuple[list[_Passage], bm25.Index]:
        """A question that names its document must match all of it, and not only its title."""
        passages, size = [], self._passage_tokens
        for number, document in enumerate(self._documents_in(haystack)):
            opening = opening_of(document)
            while len(opening) > 1 and 2 * self._cost(opening) > size:
                opening = halves(opening)[0].strip()
            first, *rest = sentence_runs(document, self._cost, size, size)
            passages += [
                _Passage(first, number, ""),
                *(_Passage(it, number, opening) for it in rest),
            ]
        return passages, bm25.Index([terms_of(f"{it.opening} {it.text}") for it in passages])

    def _documents_in(self, haystack: str) -> list[str]:
        parts = haystack.split(DOCUMENT_BREAK)
        documents = [parts[:1]]
        for before, part in itertools.pairwise(parts):
            if _around(before, part) not in self._rules:
                documents.append([])
            documents[-1].append(part)
        return list(map(DOCUMENT_BREAK.join, documents))


def _around(before: str, after: str) -> tuple[str, str]:
    """Enough of the text on each side of a break to recognize it."""
    return before[-40:], after[:40]


def terms_of(text: str) -> list[str]:
    """The words in lower case. In a script without spaces, each character and each pair of them."""
    terms = []
    for word, run in _WORD.findall(unicodedata.normalize("NFKC", text).casefold()):
        terms += [word] if word else [*run, *map("".join, itertools.pairwise(run))]
    return terms


def _joined(passages: list[_Passage], chosen: Collection[int]) -> str:
    """Each document's chosen passages after its opening, with a mark at each gap."""
    documents = []
    for _, group in itertools.groupby(sorted(chosen), lambda place: passages[place].document):
        first, *rest = group
        parts = [passages[first].opening, passages[first].text]
        for place in rest:
            parts.append((parts.pop() if place - 1 in chosen else "") + passages[place].text)
        documents.append(CUT_MARK.join(filter(None, map(str.strip, parts))))
    return DOCUMENT_BREAK.join(documents)
