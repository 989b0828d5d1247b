"""LongBench v2's prompts, scores and breakdowns, against values recorded from its own code."""

import hashlib
import json
from dataclasses import replace

import pytest

import hayrick
from hayrick.benchmarks import TASKS
from hayrick.benchmarks.longbench_v2 import retrieval
from hayrick.core.scorer import EMPTY
from hayrick.scoring.summaries import tally
from support import kit
from support.lab import served
from support.servers import completion
from support.tokenizers import SMOL, hub_tokenizer

CASES = [
    *(("direct", length) for length in (None, 120000, 8192, 4095)),
    *(("cot", length) for length in (None, 120000, 8192)),
    ("no_context", None),
]


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def test_the_cases_cover_every_recorded_prompt():
    rows = kit.recorded("longbench_v2/prompts.jsonl")
    assert {(row["task"].split("/")[1], row["length"]) for row in rows} == set(CASES)


@pytest.mark.parametrize(("mode", "length"), CASES)
def test_every_prompt_matches(mode, length, mirror):
    task, tokenizer = f"longbench_v2/{mode}", length and hub_tokenizer(SMOL)
    rows = kit.recorded("longbench_v2/prompts.jsonl")
    expected = [row for row in rows if (row["task"], row["length"]) == (task, length)]
    exported = hayrick.export(task, length=length, tokenizer=tokenizer, mirror=mirror)
    for row, wanted in zip(exported, expected, strict=True):
        assert kit.prompt_facts(row).items() <= wanted.items()
        assert len(row["messages"][0]["content"]) == wanted["chars"]
        cut = {
            "rule": "middle",
            "tokens_before": wanted.get("tokens_before"),
            "tokens_kept": length,
        }
        assert row["extra"].get("cut") == (cut if wanted.get("truncated") else None)


def test_every_second_prompt_matches(lab, mirror, scripted_server):
    expected = kit.recorded("longbench_v2/cot_second_prompts.jsonl")
    (first_response,) = {row["first_response"] for row in expected}
    server = scripted_server(lambda call: first_response)
    lab.run(["longbench_v2/cot"], served(server), mirror=mirror)
    second = [call for call in server.calls if call.body["max_tokens"] == 128]
    assert sorted(sha256(call.prompt) for call in second) == sorted(r["sha256"] for r in expected)
    settings = {
        (c.body["max_tokens"], c.body["temperature"], "top_p" in c.body) for c in server.calls
    }
    assert settings == {(1024, 0.1, False), (128, 0.1, False)}
    assert len(server.calls) == 2 * len(expected)


def test_every_rag_prompt_matches_given_its_ranking(mirror, monkeypatch):
    for wanted in kit.recorded("longbench_v2/rag_prompts.jsonl"):
        monkeypatch.setattr(retrieval, "rank_chunks", lambda *_, row=wanted: row["ranked_chunks"])
        options = {name: wanted[name] for name in ("top_n", "chunk_chars")}
        rows = hayrick.export(wanted["task"], options=options, mirror=mirror)
        row = next(row for row in rows if row["position"] == wanted["position"])
        assert kit.prompt_facts(row).items() <= wanted.items()


def test_every_score_matches(mirror):
    rows = kit.recorded("longbench_v2/scores.jsonl")
    graded = hayrick.grade(rows, mirror=mirror, keep_reasoning=True)
    assert [(r["score"], r["answer"]) for r in graded] == [(r["score"], r["parsed"]) for r in rows]


def percentages(summary, figure):
    def value(part):
        return round(100 * (part.figures[figure] if figure else part.score), 1)

    labelled = [part for part in summary.breakdown if part.by in ("difficulty", "length")]
    return {"overall": value(summary), **{part.group: value(part) for part in labelled}}


def test_every_aggregation_matches(lab, mirror, scripted_server):
    task = "longbench_v2/no_context"
    assert TASKS[task].samples is None
    prompts = [row["messages"][0]["content"] for row in hayrick.export(task, mirror=mirror)]
    cases = json.loads((kit.require() / "conformance/longbench_v2/aggregation.json").read_bytes())
    for case in cases["cases"]:
        replies = dict(zip(prompts, case["responses"], strict=True))
        usage = {"completion_tokens": 1}  # Shows that an empty reply is the model's own.
        server = scripted_server(
            lambda call, r=replies, u=usage: completion(r[call.prompt], usage=u)
        )
        (summary,) = lab.run([task], served(server), mirror=mirror)
        assert summary.samples == len(prompts)
        assert summary.samples - summary.notes.get(EMPTY, 0) == case["rows_counted"]
        if EMPTY in summary.notes:  # We score such a reply 0. The original leaves it out.
            kept = [sample for sample in lab.samples(summary) if EMPTY not in sample.notes]
            assert summary.score * len(prompts) == pytest.approx(sum(s.score for s in kept))
            summary = replace(summary, **tally(kept))
        assert percentages(summary, None) == case["plain"]
        assert percentages(summary, "compensated") == case["compensated"]
