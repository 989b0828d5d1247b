"""Simulated tasks, each as many runs of scores with a known true mean."""

from typing import NamedTuple

import numpy as np

from hayrick.statistics import TaskScores, mean_of, paired_tests


class Drawn(NamedTuple):
    scores: np.ndarray  # A row for each run.
    truth: float
    documents: list | None = None  # By default each sample has its own.


def binary(rng, runs, truth, samples):
    return Drawn((rng.random((runs, samples)) < truth).astype(float), truth)


def graded(rng, runs, a, b, samples):
    return Drawn(rng.beta(a, b, (runs, samples)), a / (a + b))


def bunched(rng, runs, share, samples, between=(0.97, 1), outliers=(0, 0.02)):
    """Scores close together, but for a share of outliers."""
    usual, rare = (rng.uniform(*ends, (runs, samples)) for ends in (between, outliers))
    truth = (1 - share) * np.mean(between) + share * np.mean(outliers)
    return Drawn(np.where(rng.random((runs, samples)) < share, rare, usual), truth)


def clustered(rng, runs, truth, sizes, steps=1):
    """Each document has a level of its own, so its scores of 0 and 1 correlate by 0.25."""
    documents = np.repeat(np.arange(len(sizes)), sizes)
    levels = rng.beta(3 * truth, 3 * (1 - truth), (runs, len(sizes)))[:, documents]
    return Drawn(rng.binomial(steps, levels) / steps, truth, documents.tolist())


def on_the_same_books(rng, runs, tasks, books=50, questions=2):
    """Tasks whose scores all follow how well each book is understood."""
    levels = rng.beta(0.6, 0.4, (runs, books)).repeat(questions, axis=1)
    documents = [f"book {n // questions}" for n in range(books * questions)]
    return [Drawn(rng.binomial(1, levels).astype(float), 0.6, documents) for _ in range(tasks)]


def suite_of(tasks, baselines=None):
    """The mean of drawn tasks. Only documents that are named by a string are shared among them."""
    members = []
    for place, task in enumerate(tasks):
        documents = task.documents or range(task.scores.shape[1])
        keys = [key if isinstance(key, str) else (place, key) for key in documents]
        members.append([TaskScores(task.scores, keys, baselines and baselines[place])])
    return mean_of(members)


def gaps_of(gaps, clusters=None):
    """A task on which one model's scores differ from another's by the given gaps."""
    gaps = np.array(gaps, dtype=float, ndmin=2)
    return [TaskScores((1 + gaps) / 2, clusters or range(gaps.shape[1]), (1 - gaps) / 2)]


def paired(*tasks):
    """The test of a mean of tasks, each from `gaps_of`."""
    return paired_tests(mean_of(tasks))[0]
