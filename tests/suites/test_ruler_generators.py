"""RULER's generators: solvable, within the budget, close to it, and the same every time."""

import json
import os
import random
import re
import string
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import hayrick
from hayrick.benchmarks import SUITES
from hayrick.benchmarks.ruler.protocol import NOT_CONTINUED
from hayrick.benchmarks.ruler.sizing import search
from hayrick.benchmarks.ruler.words import LARGE_LIST
from hayrick.benchmarks.sentences import PUNKT
from hayrick.core.errors import HayrickError
from support import solvers
from support.lab import served
from support.stand_ins import mirror_with, punkt_archive
from support.tokenizers import GPT2, SMOL, T5, hub_tokenizer, reference_tokenizer, tokens_sent

TASKS = [task.name for task in SUITES["ruler"].tasks]
SYNTHETIC = [task for task in TASKS if "qa" not in task]


@pytest.fixture
def export(mirror):
    def rows(task, length=4096, samples=3, **settings):
        settings = {"mirror": mirror, **settings}
        return list(hayrick.export(task, length=length, samples=samples, **settings))

    return rows


def solved(rows):
    replies = (", ".join(solvers.solve(row["task"], solvers.text_of(row))) for row in rows)
    graded = hayrick.grade({**r, "response": reply} for r, reply in zip(rows, replies, strict=True))
    return [row["score"] for row in graded]


@pytest.mark.parametrize("name", [SMOL, GPT2, T5])
@pytest.mark.parametrize("task", TASKS)
def test_at_seeded_lengths_prompts_fill_the_budget_and_can_be_solved(task, name, export):
    rng = random.Random(f"{task}/{name}")
    for length in (4096, rng.randrange(3000, 6000), rng.randrange(6000, 16000)):
        rows = export(task, length, 2, seed=rng.randrange(1000), tokenizer=hub_tokenizer(name))
        fills = [(tokens_sent(row, name) + row["max_tokens"]) / length for row in rows]
        assert max(fills) <= 1
        if task in SYNTHETIC:
            assert min(fills) >= 0.97
            assert solved(rows) == [1, 1]
        else:
            for row in rows:
                answer = row["references"][0]
                assert answer in ("yes", "no") or answer in solvers.problem_part(
                    "qa", solvers.text_of(row)
                )


@pytest.mark.parametrize("task", TASKS)
def test_a_few_samples_are_the_first_of_many_and_another_seed_changes_them(task, export):
    many = export(task, samples=6)
    assert [row | {"samples": 6} for row in export(task, samples=2)] == many[:2]
    assert len({solvers.text_of(row) for row in [*many, *export(task, seed=43)]}) == 9


def test_pitfall_19_another_process_makes_the_same_bytes(export, mirror):
    words = ["export", "ruler", "--length", "4k", "--samples", "3", "--mirror", str(mirror)]
    printed = subprocess.run(
        [sys.executable, "-m", "hayrick", *words],
        env={**os.environ, "PYTHONHASHSEED": "7"},
        capture_output=True,
        check=True,
    )
    assert list(map(json.loads, printed.stdout.splitlines())) == export("ruler")


@pytest.mark.parametrize("length", [1, 100])
@pytest.mark.parametrize("task", TASKS)
def test_pitfall_6_a_length_that_is_too_small_is_an_error(task, length, export):
    with pytest.raises(HayrickError, match=f"length {length} is too small for {task}"):
        export(task, length)


def test_a_million_tokens(export):
    (row,) = export("ruler/niah_single_2", "1m", 1, tokenizer=hub_tokenizer(SMOL))
    assert len(solvers.text_of(row).split()) > 800_000
    assert solved([row]) == [1]


def test_questions_repeat_the_pool_when_it_runs_out(lab, mirror, scripted_server):
    lab.run(["ruler/qa_1"], served(scripted_server()), lengths="256k", samples=1, mirror=mirror)
    (score,) = lab.scores()
    assert score["notes"]["the pool of documents ran out and repeats"] == 1


@given(
    steps=st.lists(st.integers(-3, 200), min_size=1, max_size=300),
    budget=st.integers(0, 20_000),
    guess=st.integers(-5, 400),
    unit=st.floats(0.01, 1000),
    slack=st.integers(0, 50),
)
def test_the_search_ends_at_a_size_that_fits_and_cannot_simply_grow(
    steps, budget, guess, unit, slack
):
    tried = []

    def tokens_at(count):
        tried.append(count)
        return 50 + sum(steps[:count])

    found = search(tokens_at, budget, least=1, most=len(steps), guess=guess, unit=unit, slack=slack)
    assert len(tried) == len(set(tried)) <= 40
    assert found.tokens == tokens_at(found.count)
    if found.tokens > budget:
        assert found.count == 1
    elif budget - found.tokens > slack and found.count < len(steps):
        assert tokens_at(found.count + 1) > budget


@pytest.mark.parametrize("haystack", ["noise", "essay", "needles"])
@pytest.mark.parametrize("kind", ["words", "numbers", "uuids"])
def test_needle_counts_and_types_can_be_overridden(haystack, kind, export):
    options = {"haystack": haystack, "key_type": kind, "value_type": kind}
    rows = export("ruler/niah_single_1", options={**options, "keys": 3, "values": 2, "queries": 2})
    assert solved(rows) == [1, 1, 1]
    shape = {"words": r"\D+-\D+", "numbers": r"\d{7}", "uuids": "[-0-9a-f]{14}4[-0-9a-f]{21}"}[kind]
    for row in rows:
        found = solvers.needles(solvers.text_of(row))
        assert len(row["references"]) == 4
        assert len(found) == 6 or haystack == "needles"
        assert all(re.fullmatch(shape, text) for pair in found for text in pair)
        assert len({value for _, value in found}) == len(found)


def test_hops_chains_and_frequencies_can_be_overridden(export):
    rows = export("ruler/vt", options={"chains": 3, "hops": 6})
    context = solvers.problem_part("vt", solvers.text_of(rows[0]))
    assert (len(rows[0]["references"]), len(re.findall("(?m)^VAR", context))) == (7, 21)

    rows += export("ruler/cwe", options={"common_frequency": 12, "rare_frequency": 5})
    listed = solvers.listed_words(solvers.problem_part("cwe", solvers.text_of(rows[-1])))
    assert {listed.count(word) for word in listed} == {12, 5}

    rows += export("ruler/fwe", options={"alpha": 3})
    words = solvers.problem_part("fwe", solvers.text_of(rows[-1])).split()
    assert words.count("...") / words.count(rows[-1]["references"][0]) == pytest.approx(8, rel=0.02)
    assert solved(rows) == [1] * 9


def test_below_4k_common_words_are_repeated_less(export):
    (row,) = export("ruler/cwe", 2048, 1)
    listed = solvers.listed_words(solvers.problem_part("cwe", solvers.text_of(row)))
    assert {listed.count(word) for word in listed} == {6, 1}


@pytest.mark.parametrize(
    ("task", "settings", "message"),
    [
        ("niah_single_1", {"options": {"keys": 0}}, "cannot have 'keys: 0'.*from 1 to 40"),
        ("niah_single_1", {"options": {"haystack": "hay"}}, "noise or essay or needles"),
        ("niah_single_1", {"options": {"queries": 2}}, "cannot ask for 2 of 1 keys"),
        ("niah_single_2", {"options": {"keys": 7, "values": 6}}, "only 40 depths"),
        ("vt", {"options": {"hop": 2}}, "unknown key 'hop'. Did you mean 'hops'"),
        ("vt", {"options": {"hops": "many"}}, "should be a value like 4"),
        ("cwe", {"options": {"rare_frequency": 30}}, "above its 'rare_frequency'"),
        ("fwe", {"options": {"alpha": float("nan")}}, "from 1.1 to 4"),
        ("qa_2", {"samples": 100_000}, "cannot give 100,000 samples"),
    ],
)
def test_bad_settings_get_a_message(task, settings, message, export):
    with pytest.raises(HayrickError, match=message):
        export(f"ruler/{task}", **settings)


def test_long_common_word_lists_need_the_large_list(export, mirror, tmp_path, word_tokenizer):
    def long_row(folder):
        return export("ruler/cwe", 60_000, 1, tokenizer=word_tokenizer, mirror=folder)[0]

    def holding(count):
        rng = random.Random(0)
        words = {n: "".join(rng.choices(string.ascii_lowercase, k=12)) for n in range(count)}
        files = {LARGE_LIST.name: json.dumps(words).encode()}
        return mirror_with(mirror, tmp_path / str(count), files), set(words.values())

    with pytest.raises(HayrickError, match=f"lacks {LARGE_LIST.name}.*hayrick fetch"):
        long_row(mirror)
    with pytest.raises(HayrickError, match="runs out of distinct words"):
        long_row(holding(500)[0])
    folder, words = holding(12_000)
    row = long_row(folder)
    listed = set(solvers.listed_words(solvers.problem_part("cwe", solvers.text_of(row))))
    assert len(listed) > 9000
    assert listed <= words
    assert solved([row]) == [1]


def test_the_recorded_punkt_tables_decide_where_needles_can_go(export, mirror, tmp_path):
    essay = json.dumps({"text": "We met Prof. Plum at noon. " * 3000}).encode()

    def words_before_needles(name, punkt):
        files = {"essays/PaulGrahamEssays.json": essay, PUNKT.name: punkt}
        rows = export(
            "ruler/niah_multivalue", 512, 10, mirror=mirror_with(mirror, tmp_path / name, files)
        )
        opening = solvers.wording("ruler")["needle"].partition("{")[0]
        return {w for row in rows for w in re.findall(rf"(\w+)\. {opening}", solvers.text_of(row))}

    assert "Prof" in words_before_needles("unknown", punkt_archive())
    assert "Prof" not in words_before_needles("known", punkt_archive("prof"))
    with pytest.raises(HayrickError, match=r"punkt_tab\.zip is damaged"):
        words_before_needles("damaged", b"not an archive")


def test_the_prefix_is_continued_where_it_can_be_and_recorded_where_not(
    lab, mirror, scripted_server
):
    servers = {name: scripted_server() for name in ("hosted", "prefill", "base")}
    tokenizer = hub_tokenizer(SMOL)
    models = {
        "hosted": served(servers["hosted"], tokenizer=tokenizer),
        "prefill": served(servers["prefill"], tokenizer=tokenizer, prefill=True),
        "base": served(servers["base"], tokenizer=tokenizer, mode="completion"),
    }
    scores = lab.run(["ruler/cwe"], None, models=models, lengths="4k", samples=1, mirror=mirror)
    assert {score.model for score in scores if NOT_CONTINUED in score.notes} == {"hosted"}
    prefix = solvers.wording("ruler")["cwe_answer_prefix"]
    hosted, prefill, base = (server.calls[-1].body for server in servers.values())
    assert [turn["role"] for turn in hosted["messages"]] == ["user"]
    assert hosted["messages"][0]["content"].endswith(prefix)
    assert base["prompt"].endswith(prefix)
    assert [turn["role"] for turn in prefill["messages"]] == ["user", "assistant"] * 2
    assert prefill["messages"][-1]["content"] == prefix
    sent = reference_tokenizer(SMOL).apply_chat_template(
        prefill["messages"], continue_final_message=True
    )
    assert 0.97 * 4096 <= len(sent["input_ids"]) + prefill["max_tokens"] <= 4096


def test_models_that_share_a_tokenizer_share_the_dataset(
    lab, mirror, scripted_server, word_tokenizer
):
    tokenizers = {"a": hub_tokenizer(SMOL), "b": hub_tokenizer(SMOL), "c": word_tokenizer}
    server = scripted_server()
    models = {name: served(server, model=name, tokenizer=own) for name, own in tokenizers.items()}
    a, b, c = lab.run(["ruler/vt"], None, models=models, lengths="2k", samples=2, mirror=mirror)
    assert a.dataset_id == b.dataset_id != c.dataset_id
    assert a.recipe_id == c.recipe_id
    assert len(list((lab.root / "data/haystacks").rglob("*.parquet"))) == 2
