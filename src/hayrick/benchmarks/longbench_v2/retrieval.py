"""The retriever of the `rag` mode: BM25 over consecutive chunks of one document."""

import re
from collections.abc import Sequence

NAME = "BM25 (Lucene's variant, k1 1.5, b 0.75)"
# Chinese and Japanese are written without spaces, so each of their characters is a term.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_TERM = re.compile(f"[{_UNSPACED}]|[^\\W_{_UNSPACED}]+")


def rank_chunks(chunks: Sequence[str], query: str) -> list[int]:
    """The chunks' indices, best first. Ties keep the document's order."""
    import bm25s

    terms = [_TERM.findall(chunk.lower()) for chunk in chunks]
    known = set[str]().union(*terms)
    asked = [term for term in _TERM.findall(query.lower()) if term in known]
    if not asked:
        return list(range(len(chunks)))
    index = bm25s.BM25(k1=1.5, b=0.75, method="lucene", dtype="float64")
    index.index(terms, show_progress=False)
    # Rounded, so that the last bits of a logarithm cannot order them differently elsewhere.
    scores = index.get_scores(asked).round(9).tolist()
    return sorted(range(len(chunks)), key=lambda number: -scores[number])
