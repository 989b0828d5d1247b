"""Replies in other tools' logs become stored scores."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import hayrick
from hayrick.core.errors import HayrickError, IncompleteError
from hayrick.importing.matching import is_cut
from hayrick.provenance.findings import ON_LOGGED_SAMPLES
from hayrick.scoring.records import IMPORTED
from support import logs
from support.lab import Lab, served
from support.own import save_contracts

TASK = "haystack/needle"
WRITERS = [logs.hayrick, logs.lm_eval, logs.inspect_json, logs.inspect_eval, logs.helm]


def answered(task=TASK, length=512, samples=6, **flags):
    """Every third reply is wrong, and the other tool has taken the first of those for right."""
    rows = list(hayrick.export(task, length=length, samples=samples, **flags))
    for number, row in enumerate(rows):
        row["response"] = str(row["references"][0]) if number % 3 else "No idea."
        row["score"] = float(number != 3)
    return rows


@pytest.fixture(scope="module")
def shared_lab(tmp_path_factory):
    return Lab(tmp_path_factory.mktemp("imports") / "workspace")


@pytest.fixture
def load(shared_lab, monkeypatch, tmp_path):
    """Import a log under this test's own name, and give each score's verified audit."""
    monkeypatch.chdir(shared_lab.root)

    def load(path, incomplete=None, **flags):
        if incomplete:
            with pytest.raises(IncompleteError, match=incomplete):
                hayrick.import_replies(path, tmp_path.name, **flags)
        else:
            hayrick.import_replies(path, tmp_path.name, **flags)
        ids = hayrick.scores().filter(model=tmp_path.name)["score_id"]
        audits = [hayrick.audit(each, verify=True) for each in ids]
        assert all(each["intact"] for each in audits), [each["verification"] for each in audits]
        assert all(each["complete"] for each in audits) == (not incomplete)
        return audits

    return load


def refused(path, message, **flags):
    before = hayrick.scores(all=True).height
    with pytest.raises(HayrickError, match=message) as raised:
        hayrick.import_replies(path, "refused", **flags)
    assert (raised.value.exit_status, hayrick.scores(all=True).height) == (2, before)


@pytest.mark.parametrize("write", WRITERS)
def test_each_harness_gives_the_same_score_on_our_own_samples(write, load, shared_lab, tmp_path):
    (score,) = load(write(tmp_path, answered()), task=TASK)
    assert (score["length"], score["score"], score["verified"]) == (512, pytest.approx(4 / 6), True)
    assert (score["official"], score["deviations"][0]) == (False, IMPORTED)
    found = score["imported"]
    assert (found["prompts"], found["differences"]) == ({"identical": 6}, {"0": 1})
    assert found["score"] == pytest.approx(5 / 6)
    stored = (path for path in shared_lab.root.rglob("*") if path.is_file())
    assert not any(logs.SECRET.encode() in path.read_bytes() for path in stored)


@pytest.mark.parametrize("write", WRITERS[:4])
@pytest.mark.parametrize("lost", [0, 2, 5])
def test_a_missing_row_is_named_even_if_it_is_the_last(write, lost, load, tmp_path):
    rows = [row for row in answered() if row["position"] != lost]
    (score,) = load(write(tmp_path, rows), f"sample {lost} at position {lost}", task=TASK)
    assert (score["samples"], score["outcomes"]["failed"]) == (6, 1)


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.usefixtures("load")
def test_repeated_and_foreign_rows_are_named_and_nothing_is_stored(write, tmp_path):
    rows = answered()
    place = "(line|request) {}|sample {}, epoch 1"
    twice = write(tmp_path / "twice", [*rows, rows[1]])
    refused(twice, f"({place.format(7, 2)}): it repeats the sample of", task=TASK)
    rows[4] = answered(seed=7)[4] | {"seed": rows[4]["seed"]}
    refused(write(tmp_path / "foreign", rows), f"({place.format(5, 5)}): its ", task=TASK)


def test_cut_and_edited_prompts_are_counted_and_change_the_datasets_id(load, tmp_path):
    rows = answered()
    (whole,) = load(logs.hayrick(tmp_path, rows))
    first, second, third = (row["messages"][0] for row in rows[:3])
    first["content"] = f"{first['content'][:300]} [...] {first['content'][-500:]}"
    second["content"] = second["content"][700:]
    third["content"] = f"Be brief. {third['content']}"
    del rows[3]["messages"]
    (score,) = load(logs.hayrick(tmp_path, rows))
    assert score["imported"]["prompts"] == {
        "cut": 2,
        "different": 1,
        "identical": 2,
        "not in the log": 1,
    }
    assert "some of its prompts are cut" in score["deviations"]
    changed = hayrick.compare(whole["score_id"], score["score_id"])["samples"]["prompt_changed"]
    assert changed == ["0", "1", "2", "3"]


@given(st.integers(0, 400), st.integers(130, 400), st.sampled_from(["", " ... ", "\ufffd"]))
def test_any_one_stretch_removed_is_a_cut_and_an_addition_is_not(start, size, mark):
    ours = " ".join(map(str, range(400)))
    assert is_cut(ours[:start] + mark + ours[start + size :], ours)
    assert not is_cut(ours[:start] + mark + "x" * size + ours[start + size :], ours)
    assert not is_cut(ours, ours[:start] + ours[start + size :])


def test_rows_in_any_order_keep_their_own_answer_keys(load, tmp_path):
    rows = [row | {"position": 5 - row["position"]} for row in answered()]
    (score,) = load(logs.inspect_json(tmp_path, rows), task=TASK)
    assert hayrick.samples(score["score_id"])["score"].to_list() == [0, 1, 1, 0, 1, 1]


def test_inspects_epochs_errors_endings_and_reasoning(load, tmp_path):
    rows = answered(samples=4)
    right = [row["references"][0] for row in rows]
    thought = [{"type": "reasoning", "reasoning": "Hm."}, {"type": "text", "text": right[0]}]
    cut_prompt = logs.inspect_sample(rows[3], 2, content=right[3])
    cut_prompt["output"]["usage"]["input_tokens"] = 50
    samples = [
        logs.inspect_sample(rows[0], content=thought),
        logs.inspect_sample(rows[0], 2, content=f"<think>It is {right[0]}"),
        logs.inspect_sample(rows[1], error={"message": f"Bad key {logs.SECRET}"}),
        logs.inspect_sample(rows[1], 2, stop_reason="model_length"),
        logs.inspect_sample(rows[2], stop_reason="max_tokens"),
        logs.inspect_sample(rows[2], 2, content="", stop_reason="content_filter"),
        logs.inspect_sample(rows[3], content=f"<think>{right[3]}?</think>No."),
        cut_prompt,
    ]
    log = logs.write_json(tmp_path / "log.json", logs.inspect_header(4, 2) | {"samples": samples})
    (score,) = load(log, "sample 2, epoch 1 .the log records an error", task=TASK)
    found = hayrick.samples(score["score_id"])
    assert found["repeat"].to_list() == [0, 1] * 4
    assert list(zip(found["outcome"], found["score"], strict=True)) == [
        ("ok", 1),
        ("failed", None),
        ("failed", None),
        ("too_long", None),
        ("too_long", None),  # Cut off at 5 tokens, where the benchmark allows more.
        ("filtered", 0),
        ("ok", 0),
        ("too_long", None),
    ]
    assert (found["reasoning"][0], score["verified"]) == ("Hm.", True)
    assert logs.SECRET not in json.dumps(score) + found.write_json()


def test_exported_repeats_and_shared_haystacks_are_matched(load, tmp_path):
    rows = answered(samples=4, options={"repeats": 2, "questions_per_haystack": 2})
    (score,) = load(logs.hayrick(tmp_path, rows))
    assert (score["imported"]["prompts"], score["verified"]) == ({"identical": 8}, True)


def test_a_folder_of_rulers_files_gives_the_suites_mean_on_its_own_samples(load, tmp_path):
    tasks = [task["name"] for task in hayrick.tasks() if task["name"].startswith("ruler/")]
    for task in tasks:
        lines = [logs.ruler_line(n, f"77{n}", "It is 770." if n < 3 else "") for n in range(4)]
        logs.write_lines(tmp_path / "6000/pred" / f"{task[6:]}.jsonl", lines)
    (tmp_path / "mirror").mkdir()  # It lacks the wording, so our samples cannot be built.
    refused(tmp_path / "6000", "shows 4 samples of .* with --samples", mirror=tmp_path / "mirror")
    scores = load(tmp_path / "6000", samples=4, mirror=tmp_path / "mirror")
    assert [(each["length"], each["score"]) for each in scores] == [(6000, 0.25)] * 13
    assert scores[0]["verification"]["status"] == ON_LOGGED_SAMPLES
    assert scores[0]["imported"]["prompts"] == {"not compared": 4}
    mean = hayrick.scores(suites=True).filter(model=tmp_path.name, task="ruler").row(0, named=True)
    assert (mean["score"], IMPORTED in mean["deviations"]) == (0.25, True)
    assert hayrick.audit(mean["score_id"], verify=True)["intact"]
    one = hayrick.import_replies(
        tmp_path / "6000", "one", task="ruler/vt", samples=4, mirror=tmp_path
    )
    assert one.select("task", "samples").rows() == [("ruler/vt", 4)]


def test_rulers_index_can_be_a_place_in_the_text_and_its_data_tell_the_count(load, tmp_path):
    lines = [logs.ruler_line(22, f"77{n}", f"77{n}") for n in range(3)]
    log, flags = tmp_path / "run/pred/niah_single_1.jsonl", {"mirror": tmp_path}
    (score,) = load(logs.write_lines(log, lines), samples=3, **flags)
    assert (score["length"], score["samples"], score["score"]) == (4096, 3, 1)
    logs.write_lines(tmp_path / "run/data/niah_single_1/validation.jsonl", [*lines, lines[0]])
    load(log, "position 3", **flags)
    refused(logs.write_lines(log, [*lines, lines[1]]), "line 4: it repeats .*line 2", **flags)


def test_a_copy_of_one_of_the_logs_own_samples_is_refused_at_any_position(load, tmp_path):
    lines = [logs.ruler_line(n, f"77{n}", f"77{n}") for n in range(3)]
    log = logs.write_lines(tmp_path / "4096/pred/vt.jsonl", [*lines, lines[1] | {"index": 3}])
    refused(log, "line 4: it repeats .*line 2", samples=4, mirror=tmp_path)


def test_lm_evals_own_needles_are_scored_by_their_own_references(load, mirror, tmp_path):
    lines = [
        logs.lm_eval_line(
            number,
            {"outputs": [f"1{number}5", "9"], "max_length": length},
            f"Hay {number}",
            [f"1{number}5"],
            {"4096": -1.0, str(length): 0.5},
        )
        for number, length in enumerate([4096] * 500 + [8192] * 2)
    ]
    again = [line | {"filter": "strict"} for line in lines]
    log = logs.lm_eval_files(tmp_path, "niah_multivalue", lines + again, 503)
    short, long = load(log, "at 8k .* position 2", mirror=mirror)
    assert (short["task"], short["samples"], short["complete"]) == (
        "ruler/niah_multivalue",
        500,
        True,
    )
    assert (long["score"], long["imported"]["metric"]) == (0.5, "8192")
    assert (long["imported"]["prompts"], long["imported"]["differences"]) == ({"different": 2}, {})


def test_helms_own_run_is_matched_and_its_errors_are_not_answers(load, mirror, tmp_path):
    rows = answered("helm/ruler_squad", 4096, mirror=mirror)
    states = list(map(logs.helm_state, rows))
    states[1]["result"] = {"success": False, "completions": [{"text": ""}], "error": "no"}
    log = logs.helm(tmp_path / "suite/run", rows, "ruler_squad", "ruler_string_match_part", states)
    (score,) = load(log.parent, "request 2 .the log records an error", mirror=mirror)
    assert (score["task"], score["score"], score["verified"]) == ("helm/ruler_squad", 0.6, True)
    assert score["imported"]["prompts"] == {"identical": 6}


def test_longbench_rows_are_matched_by_id_and_answer(load, mirror, tmp_path):
    lines = [
        {"_id": row["source_id"], "answer": row["references"][0], "response": "", "judge": False}
        for row in hayrick.export("longbench_v2/no_context", mirror=mirror)
    ][::-1]
    log = tmp_path / "model_no_context.jsonl"
    (score,) = load(logs.write_lines(log, lines), mirror=mirror)
    assert (score["task"], score["score"], score["verified"]) == (
        "longbench_v2/no_context",
        0,
        True,
    )
    assert score["breakdown"]
    load(logs.write_lines(log, lines[1:]), f"sample {lines[0]['_id']}", mirror=mirror)
    for change, message in ({"_id": "x"}, "its id x matches"), ({"answer": "E"}, "its references"):
        logs.write_lines(log, [*lines[:-1], lines[-1] | change])
        refused(log, f"line {len(lines)}: {message}", mirror=mirror)


def test_helmets_files_need_no_data_and_show_the_rows_that_it_dropped(load, tmp_path):
    ranked = {"answer": "b > a", "qrel": [["a", "0"], ["b", "3"]], "NDCG@10": 1.0}
    logs.helmet(tmp_path, "msmarco_rerank_psg", [ranked | {"output": "Ranking: 2 > 1"}], 1)
    asked = [
        {"question": question, "answer": ["Elm"], "output": output, "substring_exact_match": True}
        for question, output in [("Which?", "Answer: elm"), ("Which?", "Oak"), ("What?", "Elm")]
    ]
    logs.helmet(tmp_path, "kilt_nq", asked, 2)
    judged = logs.helmet(tmp_path, "narrativeqa_7892", asked, 3)
    rag, ranking = load(tmp_path, "helmet/nq at 8k")
    assert (rag["samples"], rag["score"]) == (4, pytest.approx(2 / 3))
    assert rag["imported"]["differences"] == {"1": 1}
    assert (ranking["task"], ranking["complete"]) == ("helmet/msmarco", True)
    refused(judged, "a judge is needed to score helmet/narrativeqa at 8k")


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        ({"response": 7}, {}, "line 2: it is not in the format 'hayrick'"),
        ({"references": [float("nan")]}, {}, "line 2: it is not in the format"),
        ({"position": 10**12}, {}, "line 2: it is not in the format"),
        ({"seed": 1}, {}, "line 2: it is from another run"),
        ({"task": "needel"}, {}, "line 2: There is no task 'needel'"),
        ({}, {"format": "ruler"}, "line 1: .*'outputs' is missing"),
        ({}, {"format": "csv"}, "There is no format 'csv'"),
        ({}, {"task": "ruler/vt"}, "has replies only to haystack/needle at 512"),
        ({}, {"length": "long"}, "is not a length"),
        ({}, {"mirror": "nowhere"}, "not a folder"),
    ],
)
@pytest.mark.usefixtures("load")
def test_bad_input_gets_one_message(change, flags, message, tmp_path):
    rows = answered()
    refused(logs.hayrick(tmp_path, [rows[0], rows[1] | change, *rows[2:]]), message, **flags)


@pytest.mark.usefixtures("load")
def test_logs_that_cannot_be_scored_say_why(tmp_path):
    rows = answered(length=700)
    log = logs.inspect_eval(tmp_path, rows)
    refused(log, "Name that with --task")
    refused(log, "Name that with --length", task=TASK)
    log.write_bytes(log.read_bytes()[:-30])
    refused(log, "log.eval is damaged")
    refused(logs.write_json(tmp_path / "other.json", {"a": 1}), "holds no replies")
    line = logs.lm_eval_line(0, {"answer": "A"}, "Which?", [["-1.5", "False"]], {})
    line["arguments"]["gen_args_0"]["arg_1"] = " A"
    refused(logs.lm_eval_files(tmp_path, "choices", [line], 1), "line 1: it holds likelihoods")


def test_an_import_is_kept_and_marked_and_answers_no_real_request(lab, scripted_server, tmp_path):
    log = logs.hayrick(tmp_path, answered())
    printed = lab.hayrick("import-replies", log, "--name", "test-model").stdout
    assert "6 identical" in printed
    assert "sample 0: 1 in the log, 0 here" in printed
    ours = hayrick.scores(workspace=lab.root)["score_id"].item()

    server = scripted_server(lambda call: "Unknown.")
    (real,) = lab.run([TASK], served(server), lengths=[512], samples=6)
    assert (len(server.calls), real.score) == (6, 0)
    hayrick.gc(remove=True, workspace=lab.root)
    assert re.search(r"test-model .*0\.667.*imported", lab.hayrick("scores").stdout)
    assert "imported" in (lab.root / "data/report/scores.md").read_text()
    assert lab.workspace.archive.score(ours).exists()
    compared = hayrick.compare(real.score_id, ours, workspace=lab.root)
    assert (compared["comparable"], compared["first"]["dataset_id"]) == (
        True,
        compared["second"]["dataset_id"],
    )
    hayrick.bundle(tmp_path / "b.zip", [ours], workspace=lab.root)
    assert hayrick.audit(ours, verify=True, bundle=tmp_path / "b.zip")["verified"]

    record = lab.workspace.store.score(ours)
    record.write_text(record.read_text().replace('"identical": 6', '"identical": 7'))
    assert not hayrick.audit(ours, verify=True, workspace=lab.root)["intact"]


def test_replies_about_own_documents_never_become_public_samples(lab, monkeypatch, tmp_path):
    monkeypatch.chdir(lab.root)
    save_contracts(lab.root)
    table = {"file": "questions.csv", "documents": "contracts"}
    lab.configure("own/q", {"engine": "python", "model": "f.py:f"}, questions={"q": table})
    kept = ("task", "length", "references", "response")
    rows = [{name: row[name] for name in kept} for row in answered("own/q", 1024, 2)]
    refused(logs.hayrick(tmp_path, rows), "line 1: .* your own files", samples=2)


def test_a_row_that_ended_in_an_error_is_no_answer_and_an_odd_one_is_named(load, tmp_path):
    *rows, last = answered()
    failed = last | {"response": "", "finish_reason": "error"}
    load(logs.hayrick(tmp_path, [*rows, failed]), "line 6 .the log records an error")
    refused(logs.hayrick(tmp_path, [*rows, last | {"repeats": 0}]), "line 6: it is not in the")
    refused(logs.hayrick(tmp_path, [*rows, last | {"extra": {"haystack": [1]}}]), "'extra'")
