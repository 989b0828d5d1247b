"""LongBench v2, ∞Bench and MRCR through the stages: cuts, samples, second requests and bins."""

import itertools
import json
import tracemalloc

import polars as pl
import pytest

import hayrick
from hayrick.benchmarks.infinitebench.tasks import CL100K
from hayrick.benchmarks.longbench_v2.retrieval import rank_chunks
from hayrick.benchmarks.mrcr.tasks import BINS, O200K, bin_of
from hayrick.core.errors import HayrickError
from support import solvers
from support.lab import served
from support.servers import error
from support.stand_ins import mirror_with, tiktoken_file
from support.tokenizers import SMOL, hub_tokenizer, reference_tokenizer

DATA = "longbench_v2/data.json"


def question(number=0, **fields):
    labels = {"domain": "d", "sub_domain": "s", "difficulty": "easy", "length": "short"}
    choices = {f"choice_{letter}": f"choice {letter}" for letter in "ABCD"}
    row = {"_id": f"q{number}", "question": f"Why {number}?", "answer": "A", "context": "Text."}
    return {**row, **labels, **choices, **fields}


@pytest.fixture
def holding(mirror, tmp_path):
    """A mirror in which the given files replace the kit's."""
    numbers = itertools.count()
    return lambda files: mirror_with(mirror, tmp_path / f"mirror{next(numbers)}", files)


@pytest.mark.parametrize(
    "task", ["longbench_v2/no_context", "infinitebench/longbook_choice_eng", "mrcr/8needle"]
)
def test_a_sample_limit_takes_a_seeded_sample(task, mirror):
    def ids(**settings):
        return [
            r["source_id"] for r in hayrick.export(task, length="8k", mirror=mirror, **settings)
        ]

    few = ids(samples=4)
    assert few != ids()[:4]
    assert few == ids(samples=4) != ids(samples=4, seed=1)
    assert set(few) < set(ids(samples=7))


def test_pitfall_2_the_middle_is_cut_and_the_cut_is_counted(lab, mirror, scripted_server):
    server = scripted_server(window=1200)
    model = served(server, tokenizer=hub_tokenizer(SMOL))
    (score,) = lab.run(["longbench_v2/direct"], model, lengths=1000, samples=3, mirror=mirror)
    template = solvers.wording("longbench_v2")["direct"]
    assert score.complete
    assert score.notes["cut in the middle to 1,000 tokens"] == len(server.calls) == 3
    for call in server.calls:
        assert call.prompt.startswith(template.partition("$")[0])
        assert call.prompt.endswith(template.rpartition("$")[2])
        assert len(reference_tokenizer(SMOL).encode(call.prompt)) == pytest.approx(1000, abs=3)
    assert all(s.key.extra["cut"]["tokens_before"] > 1000 for s in lab.samples(score))


def test_with_no_tokenizer_nothing_is_cut_and_the_score_says_so(
    lab, mirror, scripted_server, capsys
):
    server = scripted_server()
    (score,) = lab.run(
        ["longbench_v2/direct"], served(server), lengths=[1000, 2000], samples=2, mirror=mirror
    )
    assert score.length is None
    assert "nothing is cut, since the model has no tokenizer" in score.deviations
    assert all(len(call.prompt.split()) > 2000 for call in server.calls)
    assert "prompts stay whole" in capsys.readouterr().err


def test_each_of_cots_two_requests_is_paid_for_once(lab, mirror, scripted_server):
    right = solvers.wording("longbench_v2")["answer_pattern_bare"].replace("([A-D])", "D")

    def refuse_the_second(call):
        return error(400, "not now") if call.body["max_tokens"] == 128 else f"Thinking. {right}"

    server = scripted_server(refuse_the_second)
    (score,) = lab.run(["longbench_v2/cot"], served(server), samples=3, mirror=mirror)
    assert (score.score, score.outcomes["failed"]) == (None, 3)

    server.script, server.calls = lambda call: "No idea.", []
    (score,) = lab.run()
    assert [call.body["max_tokens"] for call in server.calls] == [128] * 3
    assert all("Thinking." in call.prompt for call in server.calls)
    assert (score.complete, score.score, score.figures["unparsable"]) == (True, 0, 1)
    assert [len(sample.replies) for sample in lab.samples(score)] == [2] * 3
    assert lab.run() == [score]
    assert len(server.calls) == 3


def test_cots_second_request_is_cut_too(lab, holding, scripted_server):
    folder = holding({DATA: json.dumps([question()]).encode()})
    server = scripted_server(lambda call: "and so on " * 300)
    model = served(server, tokenizer=hub_tokenizer(SMOL))
    (score,) = lab.run(["longbench_v2/cot"], model, lengths=200, mirror=folder)
    assert any("second request" in note for note in score.notes)
    second = reference_tokenizer(SMOL).encode(server.calls[1].prompt)
    assert len(second) == pytest.approx(200, abs=2)


def test_a_marker_inside_an_earlier_value_is_replaced_too(holding):
    row = question(context=" See $Q$ and $COT$. ", choice_D="$DOC$")
    folder = holding({DATA: json.dumps([row]).encode()})
    text = solvers.text_of(next(hayrick.export("longbench_v2/direct", mirror=folder)))
    assert "\nSee Why 0? and $COT$.\n" in text
    assert "$DOC$" in text


def test_rag_retrieves_the_passage_and_is_never_official(lab, holding, scripted_server):
    filler = "The miller mended a fence near the barn. " * 200
    context = f"{filler}The lighthouse keeper was called Ottoline. {filler}"
    row = question(context=context, question="Who was the lighthouse keeper?")
    server, options = scripted_server(), {"longbench_v2/rag": {"top_n": 2, "chunk_chars": 410}}
    folder = holding({DATA: json.dumps([row]).encode()})
    (score,) = lab.run(["longbench_v2/rag"], served(server), overrides=options, mirror=folder)
    assert "Ottoline" in server.calls[0].prompt
    assert len(server.calls[0].prompt) < 1500
    assert any("BM25" in reason for reason in score.deviations)
    assert lab.samples(score)[0].key.extra["ranked_chunks"][0] == 20


def test_ranking_handles_chinese_ties_and_no_terms():
    assert rank_chunks(["今天下雨", "灯塔很高", "明天晴"], "灯塔在哪") == [1, 0, 2]
    assert rank_chunks(["...", "a b"], "unknown") == [0, 1]
    assert rank_chunks([], "anything") == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps([question(), question(1)])[:-40], "damaged"),
        (json.dumps([question(), question(1, answer="E")]), "row 1: answer"),
        ("<html>", "damaged"),
        ("[]", "has no rows"),
    ],
)
def test_a_damaged_longbench_file_gets_a_message(content, message, holding):
    with pytest.raises(HayrickError, match=message):
        list(hayrick.export("longbench_v2/direct", mirror=holding({DATA: content.encode()})))


@pytest.mark.parametrize("task", ["longbench_v2/direct", "infinitebench/passkey"])
def test_a_large_file_is_streamed(task, holding):
    context = "x" * 200_000
    if task.startswith("longbench"):
        name, content = DATA, json.dumps([question(n, context=context) for n in range(400)])
    else:
        rows = ({"id": n, "context": context, "input": "?", "answer": ["1"]} for n in range(400))
        name, content = f"{task}.jsonl", "\n".join(map(json.dumps, rows))
    folder = holding({name: content.encode()})
    tracemalloc.start()
    try:
        count = sum(1 for _ in hayrick.export(task, mirror=folder))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count == 400
    assert peak < len(content) / 3


def test_infinitebench_cuts_only_the_last_message_and_in_cl100k(holding, mirror):
    task, tokenizer = "infinitebench/math_calc", hub_tokenizer(SMOL)
    whole = next(hayrick.export(task, mirror=mirror))["messages"]
    folder = holding({CL100K.name: tiktoken_file()})
    cut = next(hayrick.export(task, length=10, tokenizer=tokenizer, mirror=folder))["messages"]
    assert cut[:-1] == whole[:-1]
    assert cut[-1]["content"] == whole[-1]["content"][:5] + whole[-1]["content"][-5:]


def test_infinitebench_is_cut_for_a_model_with_no_tokenizer(lab, holding, mirror, scripted_server):
    task, server = "infinitebench/passkey", scripted_server()
    folder, data = holding({CL100K.name: tiktoken_file()}), {"lengths": 500, "samples": 1}
    (cut,) = lab.run([task], served(server), mirror=folder, **data)
    sent = server.calls[-1].body["messages"]
    assert (cut.length, len(sent[-1]["content"].encode())) == (500, 500)
    assert not any("nothing is cut" in reason for reason in cut.deviations)
    assert next(hayrick.export(task, length=500, samples=1, mirror=folder))["messages"] == sent
    (whole,) = lab.run([task], served(server), mirror=mirror, **data)
    assert whole.length is None
    assert "nothing is cut, since the model has no tokenizer" in whole.deviations


def test_infinitebench_can_be_cut_in_the_models_tokens(lab, holding, mirror, scripted_server):
    task, server = "infinitebench/passkey", scripted_server()
    model = served(server, tokenizer=hub_tokenizer(SMOL))
    (fallen_back,) = lab.run([task], model, lengths=500, mirror=mirror)
    folder, chosen = holding({CL100K.name: tiktoken_file()}), {task: {"cut_in": "model"}}
    (asked_for,) = lab.run([task], model, lengths=500, mirror=folder, overrides=chosen)
    assert fallen_back.dataset_id == asked_for.dataset_id
    assert any(CL100K.name in reason for reason in fallen_back.deviations)
    assert "cut_in model, not cl100k_base" in asked_for.deviations
    sent = server.calls[0].body["messages"][-1]["content"]
    assert len(reference_tokenizer(SMOL).encode(sent)) == pytest.approx(500, abs=2)


@pytest.mark.parametrize(
    ("task", "fields"),
    [
        ("code_run", {}),
        ("math_find", {}),
        ("math_calc", {}),
        ("code_debug", {"options": ["a", "b"]}),
        ("passkey", {"answer": []}),
    ],
)
def test_a_malformed_infinitebench_row_gets_a_message(task, fields, holding):
    row = {"id": 7, "context": "text", "input": "?", "answer": [1], **fields}
    folder = holding({f"infinitebench/{task}.jsonl": json.dumps(row).encode()})
    with pytest.raises(HayrickError, match=f"{task}.jsonl is damaged"):
        list(hayrick.export(f"infinitebench/{task}", mirror=folder))


def test_a_bin_includes_its_upper_edge():
    assert [bin_of(n) for n in (1, 8192, 8193, 1048576)] == [8192, 8192, 16384, 1048576]


@pytest.mark.parametrize("revision", ["corrected", "original"])
def test_every_mrcr_row_is_in_the_bin_of_its_tokens(revision, holding, mirror):
    folder = holding({O200K.name: tiktoken_file()})
    paths = "4needle/*.parquet" if revision == "corrected" else "4needle.parquet"
    expected = {}
    for number, row in enumerate(pl.read_parquet(mirror / "mrcr" / paths).iter_rows(named=True)):
        messages = json.loads(row["prompt"])
        size = len("".join([*(turn["content"] for turn in messages), row["answer"]]).encode())
        expected[f"4needle{number}"] = min(edge for edge in BINS if size <= edge), messages
    filled, options = {edge for edge, _ in expected.values()}, {"revision": revision}

    def export(length):
        return list(hayrick.export("mrcr/4needle", length=length, options=options, mirror=folder))

    rows = [row for length in filled for row in export(length)]
    assert len(filled) > 1
    assert {row["source_id"]: (row["length"], row["messages"]) for row in rows} == expected
    with pytest.raises(HayrickError, match=r"has no row in the .* bin. Choose lengths from 8k"):
        export(min(set(BINS) - filled))


def test_mrcr_uses_the_corrected_data_and_helm_its_own_pin(lab, mirror, scripted_server):
    def files(overrides):
        tasks, model = ["mrcr/2needle", "helm/mrcr"], served(scripted_server())
        scores = lab.run(tasks, model, lengths="8k", samples=2, mirror=mirror, overrides=overrides)
        chains = (hayrick.audit(score.score_id, workspace=lab.root) for score in scores)
        return [[file["name"] for file in chain["sources"]] for chain in chains], scores

    corrected = ["mrcr/2needle/2needle_0.parquet", "mrcr/2needle/2needle_1.parquet"]
    assert files({})[0] == [corrected, ["mrcr/8needle.parquet"]]
    swapped = {
        "mrcr": {"revision": "original"},
        "helm/mrcr": {"revision": "corrected", "needles": 2},
    }
    names, (openai, helm) = files(swapped)
    assert names == [["mrcr/2needle.parquet"], corrected]
    assert "revision original, not corrected" in openai.deviations
    assert {"needles 2, not 8", "revision corrected, not original"} <= set(helm.deviations)
