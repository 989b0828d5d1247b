from dataclasses import replace

from hayrick.reporting.tables import footnotes
from hayrick.scoring.records import FEW_DOCUMENTS
from support.summaries import summary


def noted(scores, notes):
    return [replace(summary(f"helmet/t{n}", 8192, 0.5), notes=notes) for n in range(scores)]


def test_a_note_on_very_many_scores_takes_one_line():
    assert footnotes(noted(7, {"cut": 100, FEW_DOCUMENTS: 40})) == [
        "m, every sample of 7 scores in helmet: cut.",
        f"Warning: m, 7 scores in helmet: {FEW_DOCUMENTS}.",
    ]


def test_a_count_of_some_samples_is_given_for_each_score():
    assert footnotes(noted(7, {"cut": 40})) == [
        f"m, helmet/t{n} at 8k, 40 of 100: cut." for n in range(7)
    ]
