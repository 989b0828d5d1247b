"""HELM's prompts and scores, against values recorded from HELM itself."""

import json

import pytest

import hayrick
from hayrick.benchmarks import SUITES
from hayrick.core.text import count_words
from hayrick.scoring.summaries import suite_means
from support import kit
from support.lab import served
from support.summaries import summary

TASKS = [task.name for task in SUITES["helm"].tasks]


def facts(row):
    words = sum(count_words(turn["content"]) for turn in row["messages"])
    return kit.prompt_facts(row) | {"words": words}


def expected(task, length):
    rows = kit.recorded("helm/prompts.jsonl")
    return [row for row in rows if (row["task"], row["length"]) == (task, length)]


@pytest.mark.parametrize("length", [8192, 131072])
@pytest.mark.parametrize("task", TASKS)
def test_every_prompt_matches(task, length, mirror):
    exported = [facts(row) for row in hayrick.export(task, length=length, mirror=mirror)]
    assert exported
    assert exported == expected(task, length)


def test_every_score_matches():
    rows = kit.recorded("helm/scores.jsonl")
    assert {row["task"] for row in rows} == set(TASKS)
    graded = hayrick.grade(rows)
    assert [row["score"] for row in graded] == pytest.approx(
        [row["score"] for row in rows], abs=1e-9
    )


def test_pitfall_9_haystacks_and_requests_equal_the_reference_byte_for_byte(
    lab, mirror, scripted_server
):
    server = scripted_server()
    lab.run(["helm"], served(server), lengths="8k", mirror=mirror)
    for task in TASKS:
        built = hayrick.dataset(task, workspace=lab.root)
        assert [facts(row) for row in built] == expected(task, 8192)
    sent = {json.dumps(call.body["messages"], sort_keys=True): call.body for call in server.calls}
    budgets = dict(zip(TASKS, (100, 100, 40, 1200, 2000), strict=True))
    for task, max_tokens in budgets.items():
        (example,) = (kit.require() / "conformance/helm/examples").glob(f"{task.split('/')[1]}.*")
        text = example.read_bytes().decode()
        messages = (
            json.loads(text) if example.suffix == ".json" else [{"role": "user", "content": text}]
        )
        assert sent[json.dumps(messages, sort_keys=True)] == {
            "model": "test-model",
            "messages": messages,
            "max_tokens": max_tokens,
            "temperature": 0,
            "top_p": 1,
        }


def test_the_suite_mean_gives_a_published_row():
    scores = [0.82, 0.64, 0.82, 0.160, 0.208]  # GPT-4.1 mini
    tasks = zip(SUITES["helm"].tasks, scores, strict=True)
    (mean,) = suite_means([summary(task.name, 131072, score) for task, score in tasks], None)
    assert mean.summary.score == pytest.approx(0.530, abs=5e-4)
