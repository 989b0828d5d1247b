"""The five generated tasks, in generated prose and in the user's documents."""

import re
import tracemalloc
from collections import Counter
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hayrick import HayrickError
from hayrick.benchmarks.haystack import SUITE
from hayrick.benchmarks.haystack.assemble import prompt_size
from hayrick.benchmarks.haystack.tasks import AGGREGATION, CONVERSATION, MULTI_HOP, NEEDLE
from hayrick.tokens.tokenizer import EstimatingTokenizer, ModelTokenizer
from support.haystacks import build, each_sample, inputs_for, prose, save
from support.tokenizers import SMOL, hub_tokenizer

EACH_TASK = pytest.mark.parametrize("task", SUITE.tasks, ids=lambda task: task.name)


def solve(task, text):
    """Every answer that the prompt alone supports."""
    if task is AGGREGATION:
        counts = Counter(re.findall(r"ticket (\d+) was drawn", text))
        return [ticket for ticket in counts if counts[ticket] == max(counts.values())]
    if task is CONVERSATION:
        (label,) = re.findall(r'give me for (".+?")', text)
        return re.findall(rf"under {label}.*?receipt number is (\d+)", text, re.DOTALL)
    if task is MULTI_HOP:
        links = dict(re.findall(r"The (\w+ \w+) chest has the same code as the (\w+ \w+) ch", text))
        name = re.search(r"six-digit code of the (.+?) chest", text)[1]
        return re.findall(rf"The {links[links[name]]} chest has the code (\d+)", text)
    name = re.search(r"What is the code (?:that opens the (.+) chest|of the chest (\S+))", text)
    return re.findall(rf"(?<![\w-]){name[1] or name[2]}(?: chest is|:) (\d+)", text)


@pytest.fixture
def folder():
    return save({f"{number}.txt": prose(number, 100) for number in range(8)})


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    task=st.sampled_from(SUITE.tasks),
    length=st.integers(1000, 12_000),
    seed=st.integers(0, 1000),
    own=st.booleans(),
    mode=st.sampled_from(["chat", "completion"]),
)
def test_each_problem_has_one_answer_and_fills_its_length(folder, task, length, seed, own, mode):
    inputs = inputs_for(task, length, folder if own else {}, samples=3, seed=seed, mode=mode)
    for sample in each_sample(task, inputs):
        text = sample.prompt.text
        assert (solve(task, text), sample.prompt.mode) == (sample.key.references, mode)
        assert all(evidence in text for evidence in sample.evidence)
        assert (0.99 if own else 0.97) * length <= prompt_size(inputs, sample.prompt) <= length
        clauses = re.findall(r"Clause \w+", text)
        assert len(set(clauses)) == len(clauses)
        assert bool(clauses) == own


@EACH_TASK
def test_the_length_is_filled_in_a_real_models_tokens(task, folder, real_tokenizer):
    inputs = inputs_for(task, 3000, folder, samples=3, tokenizer=real_tokenizer)
    for sample in each_sample(task, inputs):
        assert 2970 <= prompt_size(inputs, sample.prompt) <= 3000


@pytest.fixture(scope="module")
def real_tokenizer():
    forgetful = SimpleNamespace(remember=lambda _digest, count: count())
    return ModelTokenizer(Path(hub_tokenizer(SMOL)), None, forgetful)


@EACH_TASK
@pytest.mark.parametrize("own", [False, True])
def test_the_evidence_lies_at_the_swept_depth(task, own, folder):
    for sample in build(task, 12_000, folder if own else {}, samples=5):
        text, fact = sample.prompt.text, sample.evidence[-1 if task is CONVERSATION else 0]
        places = [found.start() / len(text) for found in re.finditer(re.escape(fact), text)]
        assert min(abs(place - sample.depth) for place in places) < 0.05


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        (prose("a", 400), r"[a-z]\.\s+"),
        (prose("a", 400, per_paragraph=999).replace(" shall ", " Mr. Lee "), r"[a-z]{3}\. "),
        ("".join(f"第{number}条、借主は建物を修繕する。" for number in range(900)), "。"),
        ("\n".join(f"row {number} has no stop" for number in range(2000)), "stop\n"),
    ],
    ids=["paragraphs", "one paragraph", "Japanese", "lines"],
)
def test_the_needle_breaks_no_sentence(text, ending):
    samples = build(NEEDLE, 3000, save({"a.txt": text}), samples=17)
    for sample in samples:
        before = sample.prompt.text.partition(sample.evidence[0])[0]
        assert re.search(rf"(?:{ending}|\n\n)\Z", before)
    assert len({sample.prompt.text[60:200] for sample in samples}) > 12


@pytest.mark.parametrize("text", ["字" * 9000, ("字" * 1200 + f" {'w' * 30}" * 400) * 2], ids=len)
def test_text_with_no_boundary_or_of_mixed_density_still_fills_the_length(text):
    inputs = inputs_for(NEEDLE, 2000, save({"a.txt": text}), samples=9)
    assert all(1980 <= prompt_size(inputs, s.prompt) <= 2000 for s in each_sample(NEEDLE, inputs))


def test_an_answer_that_a_document_has_by_accident_is_taken_out():
    (code,) = build(NEEDLE, 1000, samples=1)[0].key.references
    text = prose("a", 200).replace("landlord.", f"landlord. Invoice {code} is due.")
    assert build(NEEDLE, 2000, save({"a.txt": text}), samples=1)[0].prompt.text.count(code) == 1


def test_too_few_documents_are_refused_and_a_copy_adds_nothing():
    text = prose("a", 100)
    with pytest.raises(HayrickError, match=r"give ([\d,]+) tokens of filler, and 2,8\d\d") as error:
        build(NEEDLE, 3000, save({"a.txt": text, "copy.md": text}), samples=1)
    given = int(re.search(r"give ([\d,]+)", str(error.value))[1].replace(",", ""))
    assert given == pytest.approx(EstimatingTokenizer().count(text), abs=10)


@EACH_TASK
def test_fewer_samples_are_the_start_of_more(task, folder):
    assert build(task, 1024, folder, samples=2) == build(task, 1024, folder, samples=5)[:2]


def test_one_more_document_changes_only_the_samples_that_show_it(folder):
    more = folder | save({"new.txt": prose("new", 100)})
    pairs = zip(*(build(NEEDLE, 1024, paths, samples=30) for paths in (folder, more)), strict=True)
    changed = [after for before, after in pairs if before != after]
    assert 0 < len(changed) < 15


def test_ten_times_the_documents_take_under_twice_the_memory():
    def peak(count):
        paths = save({f"{number}.txt": f"{number} {text}" for number in range(count)})
        inputs = inputs_for(NEEDLE, 3000, paths, samples=10)
        tracemalloc.start()
        assert sum(1 for _ in each_sample(NEEDLE, inputs)) == 10
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    text = prose("a", 150)
    assert peak(100) < 2 * peak(10)


@pytest.mark.parametrize("task", [MULTI_HOP, AGGREGATION, CONVERSATION], ids=lambda t: t.name)
def test_listing_every_code_earns_nothing(task):
    for sample in build(task, 1024, samples=4):
        (code,), listed = sample.key.references, re.findall(r"\d{6}", sample.prompt.text)
        replies = [f"It is {code}, yes, {code}.", "\n".join([code, *listed]), "", "Bananas."]
        assert [task.scorer.score(reply, sample.key).value for reply in replies] == [1, 0, 0, 0]


def test_a_conversation_is_turns_for_a_chat_model_and_a_transcript_for_a_base_model():
    inputs = inputs_for(CONVERSATION, 1024, samples=1)
    (chat,) = each_sample(CONVERSATION, inputs)
    assert [turn.role for turn in chat.prompt.messages] == ["user", "assistant"] * 8 + ["user"]
    (base,) = build(CONVERSATION, 1024, samples=1, mode="completion")
    assert re.search(r'\n\nAssistant: The receipt number for "[a-z ]+" was$', base.prompt.text)
    assert "." in CONVERSATION.decoding(replace(inputs.spec, mode="completion")).stop
