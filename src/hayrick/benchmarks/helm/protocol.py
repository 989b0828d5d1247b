"""The rules that HELM's five tasks share."""

import functools
from collections.abc import Sequence

from hayrick.core.sources import Upstream
from hayrick.core.task import Candidate, Spec, Task
from hayrick.core.text import count_words

HELM = Upstream(
    family="helm",
    repository="stanford-crfm/helm",
    commit="63754d05db6f874e41a395880fb573890a13e791",
    licence="Apache-2.0",
    credit="Stanford CRFM",
)


def words(text: str) -> int:
    """HELM counts an empty or blank text as one word."""
    return max(count_words(text), 1)


def within_limit(spec: Spec, source_id: str, row: int, size: int) -> Candidate:
    return Candidate(
        source_id, row, size, f"over {spec.limit} words" if size > spec.limit else None
    )


def subsample(spec: Spec, kept: Sequence[Candidate]) -> Sequence[Candidate]:
    """Keep all if they are few enough, else the start of NumPy's legacy permutation."""
    if spec.samples is None or len(kept) <= spec.samples:
        return kept
    import numpy as np

    order = np.random.RandomState(spec.seed).permutation(len(kept))
    return [kept[index] for index in order[: spec.samples]]


helm_task = functools.partial(
    Task, unit="words", lengths=(131_072,), samples=100, seed=0, choose=subsample
)
