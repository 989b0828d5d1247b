"""Samples that share a document widen the interval, and few documents bring a warning."""

import pytest

import hayrick
from hayrick.core.prompts import Prompt
from hayrick.core.task import AnswerKey, Sample
from hayrick.reporting.tables import as_text
from hayrick.scoring.clusters import FEW_DOCUMENTS
from hayrick.statistics import estimate_mean
from support.lab import served


@pytest.mark.parametrize("documents", [1, 19, 20])
def test_the_stored_interval_allows_for_documents(documents, lab, custom_task, scripted_server):
    books = [number % documents for number in range(60)]
    samples = [
        Sample(f"s{n}", Prompt.user([f"{book} {n}"]), AnswerKey(["reply"]), document=f"b{book}")
        for n, book in enumerate(books)
    ]
    server = scripted_server(lambda call: "no" if int(call.prompt.split()[0]) % 2 else "reply")
    (score,) = lab.run(custom_task(samples), served(server))
    scores = [1.0 - book % 2 for book in books]
    assert (score.score, score.ci_low, score.ci_high) == estimate_mean(scores, books)
    assert score.ci_low < estimate_mean(scores).low - 0.05
    warned = documents < 20
    assert score.notes == ({FEW_DOCUMENTS: 60} if warned else {})
    assert ("Warning: " in as_text([score])) == warned
    assert hayrick.audit(score.score_id, verify=True, workspace=lab.root)["verified"]


def test_the_gate_says_when_one_document_allows_no_test(lab, custom_task, scripted_server):
    key = AnswerKey(["reply"])
    samples = [Sample(f"s{n}", Prompt.user([str(n)]), key, document="book") for n in range(10)]
    right, wrong = scripted_server(lambda call: "reply"), scripted_server()
    lab.run(custom_task(samples), models={"old": served(right), "new": served(wrong)})
    (check,) = hayrick.gate("old", workspace=lab.root)["checks"]
    assert (check["change"], check["verdict"]) == (-1, "not tested: one sample or document")
