"""HELMET's prompts, scores and judging, against what its own code gave."""

import hashlib
import random

import pytest

import hayrick
from hayrick.benchmarks import TASKS, expand
from hayrick.benchmarks.helmet import citations
from hayrick.benchmarks.helmet.wording import WORDING
from hayrick.benchmarks.sentences import PUNKT, splitter
from hayrick.core.samples import AnswerKey, Inputs, Spec
from hayrick.sources.fetch import fetch_all
from hayrick.storage.store import Store
from hayrick.tokens.tokenizer import EstimatingTokenizer
from support import kit
from support.tokenizers import SMOL, base_tokenizer, hub_tokenizer, tokens_sent

NAMES = [task.name for task in expand(["helmet"])]


def recorded(name, task):
    return [row for row in kit.recorded(f"helmet/{name}.jsonl") if row["task"] == task]


def exported(task, tokenizer, mirror):
    return list(hayrick.export(task, length="8k", samples=5, tokenizer=tokenizer, mirror=mirror))


@pytest.mark.parametrize("task", NAMES)
def test_prompts(task, mirror, tmp_path):
    wanted, rows = recorded("prompts", task), exported(task, hub_tokenizer(SMOL), mirror)
    assert wanted
    assert [
        (r["position"], r["source_id"], r["references"], "messages" in r, kit.prompt_digest(r))
        for r in rows
    ] == [(w["position"], w["source_id"], w["references"], w["chat"], w["sha256"]) for w in wanted]
    assert [tokens_sent(row) for row in rows] == [w["tokens"] for w in wanted]
    if wanted[0]["chat"]:
        base = exported(task, base_tokenizer(SMOL, tmp_path / "base"), mirror)
        assert list(map(kit.prompt_digest, base)) == [w["sha256_base"] for w in wanted]


def test_scores_and_every_further_metric():
    rows = kit.recorded("helmet/scores.jsonl")
    assert len(rows) > 150
    for row, graded in zip(rows, hayrick.grade(rows), strict=True):
        scorer = TASKS[row["task"]].scorer
        score = scorer.score(row["response"], AnswerKey(row["references"], row["extra"]))
        assert graded["score"] == pytest.approx(row["score"], abs=1e-6), row
        assert {row["metric"]: score.value, **score.parts} == pytest.approx(row["metrics"]), row
        assert scorer.name == row["metric"]
        if row["metric"] == "NDCG@10" and score.answer:
            assert score.answer.split(" > ") == row["parsed"]
        elif "exact_match" in row["metrics"]:
            assert score.answer == row["parsed"]


@pytest.fixture
def inputs(mirror, tmp_path):
    obtained = fetch_all(WORDING.values(), mirror, Store(tmp_path / "store"))
    assert all(file.pinned for file in obtained)
    spec = Spec("helmet/asqa", 1, 8192, 5, 42, absent=(PUNKT.name,))
    return Inputs(spec, {file.name: path for file, path in obtained.items()}, EstimatingTokenizer())


def judged(kind):
    return [row for row in kit.recorded("helmet/judged.jsonl") if row["kind"] == kind]


def test_judges(inputs):
    failures = 0
    for row in judged("judge"):
        judge, key = TASKS[row["task"]].judge, AnswerKey(row["references"], row["extra"])
        prompts = judge.prompts(inputs, key, row["response"])
        digests = [hashlib.sha256(prompt.text.encode()).hexdigest() for prompt in prompts]
        assert digests == row["prompts_sha256"]
        readable = all(judge.readable(key, n, text or "") for n, text in enumerate(row["replies"]))
        # Where the reference crashes, drops a sample or goes over the scale, we count a failure.
        no_points = row["extra"].get("keypoints") == []  # So any recall is over the scale.
        assert readable == (row["outcome"] == "scored" and row["score"] <= 1 and not no_points), row
        failures += not readable
        if readable:
            score = judge.score(inputs, row["response"], key, row["replies"])
            assert score.value == pytest.approx(row["score"])
            assert {"f1": score.value, **score.parts} == pytest.approx(
                {"f1": score.value, **row["metrics"]}
            )
    assert 0 < failures < len(judged("judge"))


def test_citations(inputs):
    generator = random.Random(0)
    for row in judged("citations"):
        extra, facts = row["extra"], row["task"] == "helmet/asqa"
        docs = [(doc["title"], doc["text"]) for doc in extra["docs"]]
        judge = citations.citation_judge(
            TASKS[row["task"]].scorer,
            citations.sentences if facts else citations.list_items,
            lambda _inputs, _key, docs=docs: docs,
        )
        if facts and row["response"]:
            flat = " ".join(row["response"].replace("<|im_end|>", "").split())
            assert splitter(inputs)(flat) == extra["sentences"]
        key = AnswerKey(row["references"], {"question": extra["question"], "documents": len(docs)})
        known = {(each["premise"], each["claim"]): each["entails"] for each in row["entailment"]}
        asked = [p.messages[0].segments[1:4:2] for p in judge.prompts(inputs, key, row["response"])]
        assert set(known) <= set(asked)
        # What the reference did not ask about must not matter.
        for _ in range(8):
            verdicts = [str(int(known.get(pair, generator.random() < 0.5))) for pair in asked]
            score = judge.score(inputs, row["response"], key, verdicts)
            assert {name: score.parts[name] for name in row["metrics"]} == pytest.approx(
                row["metrics"]
            )
            if row["outcome"] == "scored":
                assert score.value == pytest.approx(row["score"])
            assert (score.quirk == citations.NO_STATEMENT) == (row["outcome"] == "skipped")
