"""Shared, nested haystacks: where facts lie, what is asked, and what may lie together."""

import collections
import itertools
import re
import statistics
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hayrick.benchmarks import SUITES
from hayrick.benchmarks.haystack.facts import Fact
from hayrick.benchmarks.haystack.inspection import inspect_haystack
from hayrick.benchmarks.haystack.question_haystacks import COMMON
from hayrick.benchmarks.haystack.slots import Slots, bands_in_order
from hayrick.core.errors import LengthError, SharingError
from hayrick.core.samples import AnswerKey
from support.haystacks import build, each_sample, inputs_for, prose, question_task, save
from support.own import as_csv

NEEDLE, KEY_VALUE, MULTI_HOP = SHARING = SUITES["haystack"].tasks[:3]


@given(st.integers(2, 100), st.integers(8, 400), st.floats(0.01, 0.99), st.floats(1, 300))
def test_any_length_has_a_fact_in_every_band(questions, gap, phase, scale):
    slots = Slots(questions, gap, phase)
    room = round(slots.least_room * scale)
    asked = slots.asked(room, slots.count(room))
    for band, slot in enumerate(asked):
        assert band - 1e-6 <= slots.end(slot) / room * questions <= band + 1 + 1e-6
    assert sorted(bands_in_order(questions)) == list(range(questions)) == list(range(len(asked)))


def sweep(task, lengths, paths=None, questions=5, **settings):
    """Each length's samples, checked for all that sharing promises."""
    built = {}
    for length in lengths:
        inputs = inputs_for(task, length, paths, questions_per_haystack=questions, **settings)
        built[length] = samples = list(each_sample(task, inputs))
        assert all(0.9 * length < task.measure(inputs, each) <= length for each in samples)
        for start in range(0, len(samples), questions):
            assert all(map(all, inspect_haystack(inputs, samples[start : start + questions])))
    for shorter, longer in itertools.pairwise(built.values()):
        for first, second in zip(shorter, longer, strict=True):
            assert second.prompt.context.startswith(first.prompt.context)
            assert first.key.extra == second.key.extra
    return built


def solve(prompt):
    """Answer from the text alone, and fail if it allows two answers."""
    name = re.search(r"chest (\S+) in the ledger|the (\w+ \w+) chest\?", prompt.question)
    name = name[1] or name[2]
    while link := re.findall(
        rf"The {name} chest has the same code as the (.+?) chest", prompt.text
    ):
        (name,) = link
    (code,) = re.findall(rf"\b{name}(?::| chest is| chest has the code) (\d+)", prompt.context)
    return code


@pytest.mark.parametrize("task", SHARING, ids=lambda task: task.name)
@pytest.mark.parametrize("filler", ["generated", "documents"])
def test_generated_tasks_nest_sweep_their_depths_and_have_one_answer(task, filler):
    paths = save({f"{n}.txt": prose(n, 80) for n in range(8)}) if filler == "documents" else None
    mode = "completion" if paths else "chat"
    built = sweep(task, [1024, 1500, 7000], paths, samples=40, mode=mode)
    for samples in built.values():
        assert [solve(each.prompt) for each in samples] == [s.key.references[0] for s in samples]
        assert len({each.prompt.context for each in samples}) == 8
        fifths = collections.Counter(min(int(5 * each.depth), 4) for each in samples)
        assert all(5 <= fifths[fifth] <= 11 for fifth in range(5))
        assert statistics.fmean(each.depth for each in samples) == pytest.approx(0.5, abs=0.04)
    fewer = build(task, 1500, paths, samples=7, mode=mode, questions_per_haystack=5)
    assert fewer == built[1500][:7]


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"第{n}条规定承租人应当修理房屋。" for n in range(900)),
        " ".join(f"word{n}" for n in range(3000)),
        "".join(f"L'été {n} a été très agréable à Besançon. " for n in range(900)),
    ],
    ids=["no spaces", "no sentences", "accents"],
)
def test_any_text_can_be_the_filler(text):
    assert len(sweep(NEEDLE, [600, 3000], save({"a.txt": text}), samples=10)) == 2


def test_a_length_with_no_room_or_no_filler_is_refused():
    with pytest.raises(SharingError, match=r"512 is too small for 10 questions .* such as 1k"):
        build(MULTI_HOP, 512, samples=10, questions_per_haystack=10)
    with pytest.raises(LengthError, match="too little filler"):
        build(NEEDLE, 4096, save({"a.txt": prose("a", 20)}), samples=2, questions_per_haystack=2)


def fact(question, answer, *evidence, **extra):
    return Fact(question, "", evidence, AnswerKey([answer], extra))


PLUM = fact("What does a plum cost?", "1,250", "A plum costs 1,250.")


@pytest.mark.parametrize(
    ("other", "interferes"),
    [
        (fact("What does a fig cost?", "30", "A fig costs 30."), False),
        (fact("What does a fig cost?", "12.50", "A fig costs 12.50."), False),
        (fact("What does a fig cost?", "1250", "A fig costs 1250."), True),
        (fact("What does a fig cost?", "30", "A fig costs 30.", "A plum costs 40."), True),
        (fact("What does a plum cost?", "30", "Thirty pence: 30."), True),
        (fact("Which is red?", "A", "The red one.", choices={"A": "PLUM"}), True),
        (fact("Which is red?", "A", "The red fig.", choices={"A": "fig"}), False),
    ],
)
def test_facts_interfere_if_one_answers_or_contradicts_the_other(other, interferes):
    assert PLUM.interferes(other) == other.interferes(PLUM) == interferes


def test_inspection_finds_each_broken_promise():
    inputs = inputs_for(NEEDLE, 2048, samples=5, questions_per_haystack=5)
    first, *rest = each_sample(NEEDLE, inputs)

    def broken(*samples):
        found = inspect_haystack(inputs, samples)
        return {name for each in found for name, holds in each._asdict().items() if not holds}

    def with_text(sample, text):
        (turn,) = sample.prompt.messages
        turn = replace(turn, segments=(turn.segments[0], text + turn.segments[1], turn.segments[2]))
        return replace(sample, prompt=replace(sample.prompt, messages=(turn,)))

    assert broken(first, *rest) == set()
    assert broken(first, with_text(rest[0], "Rain. ")) == {"same_haystack"}
    assert broken(*rest, first) == {"at_its_depth"}
    assert broken(with_text(first, f"Try {first.key.references[0]}. ")) == {"not_given_away"}
    rival = re.sub(r"\d+", "111111", first.evidence[0])
    assert broken(first, replace(rest[0], evidence=(*rest[0].evidence, rival))) == {
        "not_contradicted"
    }
    assert broken(with_text(first, f"{rival} ")) == {"not_contradicted"}  # No question asks for it.


def test_inspection_tells_the_depths_of_two_questions_apart():
    inputs = inputs_for(NEEDLE, 2048, samples=2, questions_per_haystack=2)
    swapped = list(each_sample(NEEDLE, inputs))[::-1]
    assert not all(each.at_its_depth for each in inspect_haystack(inputs, swapped))


def firms(count, sentences, more_rows=()):
    documents, rows = {}, [("id", "question", "answer", "document")]
    for n in range(count):
        facts = f"The account of firm F{n} is AC{7000 + n}. Notice is 30 days."
        documents[f"{n}.txt"] = f"Lease with F{n}\n\n{prose(n, sentences)}\n\n{facts}"
        rows.append((f"q{n}", f"What is the account of firm F{n}?", f"AC{7000 + n}", f"{n}.txt"))
    return save(documents, as_csv([*rows, *more_rows]))


@pytest.mark.parametrize("sentences", [5, 40], ids=["whole documents", "passages"])
def test_every_length_asks_each_of_the_users_questions_once_in_each_band(sentences):
    task, paths = question_task(), firms(30, sentences)
    built = sweep(task, [1500, 3000], paths, questions=3)
    wanted = sorted(f"q{n}@{band}" for n in range(30) for band in (16.7, 50, 83.3))
    for samples in built.values():
        assert sorted(each.source_id for each in samples) == wanted
        assert all(each.prompt.text.count(each.key.references[0]) == 1 for each in samples)
        assert all(each.document == f"{each.source_id[1:].split('@')[0]}.txt" for each in samples)
    assert build(task, 3000, paths, samples=8, questions_per_haystack=3) == built[3000][:8]


def test_questions_that_would_spoil_each_other_never_share_and_a_common_one_is_dropped():
    again = [(f"r{n}", f"Which account has F{n}?", f"AC{7000 + n}", f"{n}.txt") for n in range(5)]
    paths = firms(20, 40, [*again, ("notice", "How long is F1's notice?", "30 days", "1.txt")])
    task = question_task()
    (samples,) = sweep(task, [2048], paths, questions=3).values()
    assert all(each.prompt.text.count(each.key.references[0]) == 1 for each in samples)
    assert len({each.source_id.partition("@")[0] for each in samples}) == 25
    assert "1 of the 26 questions cannot share a haystack" in samples[0].notes[-1]
    rows = task.candidates(inputs_for(task, 2048, paths, samples=1, questions_per_haystack=3))
    assert [(row.source_id, row.dropped) for row in rows if row.dropped] == [("notice", COMMON)]


def test_too_few_questions_are_refused_with_the_number_needed():
    with pytest.raises(SharingError, match=r"needs 1\d questions whose .* only 6 were found"):
        build(question_task(), 8192, firms(6, 200), questions_per_haystack=5)
