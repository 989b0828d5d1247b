"""The retrieval baseline's samples, beside those of the whole context."""

import re
from dataclasses import replace

import pytest

from hayrick.benchmarks.haystack.question_prompts import documents_in
from hayrick.benchmarks.haystack.question_retrieval import MISSED, RETRIEVED
from hayrick.benchmarks.own.registry import register_own_tasks
from hayrick.config.settings import DataSettings
from hayrick.core.baselines import is_retrieval
from hayrick.core.errors import HayrickError
from hayrick.core.text import estimate_tokens
from hayrick.planning.specs import wanted_specs, with_search_defaults
from support.haystacks import each_sample, inputs_for, prose, question_task, save
from support.own import as_csv, contracts

WHOLE, RETRIEVAL = (
    question_task(depths=(0, 0.5)),
    question_task("own/ours/retrieval", depths=(0, 0.5)),
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def files(texts, rows):
    return save({f"{name}.txt": text for name, text in texts.items()}, as_csv(rows))


def built(task, length, paths, budget=256, **settings):
    inputs = inputs_for(task, length, paths, **settings)
    options = inputs.spec.options | ({"retrieval_tokens": budget} if task is RETRIEVAL else {})
    return list(each_sample(task, replace(inputs, spec=replace(inputs.spec, options=options))))


def leases(*more_rows):
    texts, rows = contracts()
    others = {f"other{number}": prose(f"o{number}", 30) for number in range(8)}
    return files(texts | others, more_rows or rows)


@pytest.mark.parametrize("settings", [{}, {"questions_per_haystack": 3}, {"mode": "completion"}])
def test_each_sample_has_the_best_passages_of_its_own_haystack(settings):
    paths = leases()
    whole, ours = (built(task, 2048, paths, **settings) for task in (WHOLE, RETRIEVAL))
    assert len(whole) == len(ours) >= 24
    for theirs, sample in zip(whole, ours, strict=True):
        assert (
            replace(sample, prompt=theirs.prompt, evidence=theirs.evidence, notes=theirs.notes)
            == theirs
        )
        assert sample.prompt.question == theirs.prompt.question.lstrip()
        passages, place = documents_in(sample.prompt), 0
        assert 128 < estimate_tokens(passages) <= 256
        for passage in re.split("\n\n---\n\n| …\n\n", passages):  # In the haystack's order.
            place = theirs.prompt.text.index(passage, place)
        assert RETRIEVED in sample.notes
        assert f"Ltd is {sample.key.references[0]}." in passages


@pytest.mark.parametrize("gap", [" ", "\n\n---\n\n"], ids=["plain", "after a horizontal rule"])
def test_a_clause_that_every_document_has_is_found_by_its_documents_title(gap):
    firms = ["Alder", "Birch", "Cedar", "Damson", "Elder", "Fir", "Gorse", "Hazel"]
    clause = "The notice period is {} days.".format
    texts = {
        firm: f"Lease with {firm}\n\n{prose(firm, 16)}{gap}{clause(days)} {prose(days, 4)}"
        for days, firm in enumerate(firms, 31)
    }
    rows = [
        (f"What is the notice period in the lease with {firm}?", days, firm, clause(days))
        for days, firm in enumerate(firms, 31)
    ]
    paths = files(texts, [("question", "answer", "document", "evidence"), *rows])
    for sample in built(RETRIEVAL, 2048, paths):
        shown = re.split("\n\n---\n\n(?!The notice)", documents_in(sample.prompt))
        (own,) = (each for each in shown if clause(sample.key.references[0]) in each)
        assert own.startswith(f"Lease with {sample.document.removesuffix('.txt')}")


def test_a_haystack_within_the_budget_gives_the_same_prompt():
    paths = leases()
    for shared in (1, 3):
        whole, ours = (
            built(task, 2048, paths, 2048, questions_per_haystack=shared)
            for task in (WHOLE, RETRIEVAL)
        )
        assert [each.prompt for each in ours] == [each.prompt for each in whole]


def test_the_query_is_the_question_alone_and_a_miss_is_counted():
    number, fact = contracts()[1][1][1], "The account number of Alder Ltd"
    paths = leases(
        ("id", "question", "answer", "document", "evidence"),
        ("reworded", "Which digits identify our first client?", number, "alder", fact),
        ("unquoted", "Does Alder Ltd have an account number?", "yes", "alder", ""),
    )
    samples = {each.source_id: each for each in built(RETRIEVAL, 2048, paths)}
    assert MISSED in samples["reworded@50"].notes
    assert number not in samples["reworded@50"].prompt.text
    assert not {RETRIEVED, MISSED} & {*samples["unquoted@50"].notes}


@pytest.mark.parametrize(
    ("filler", "fact", "question"),
    [
        ("承租人应当在第{}日前书面通知出租人。", "仓库的门禁密码是7391。", "仓库的门禁密码是多少"),
        ("ผู้เช่าต้องแจ้งผู้ให้เช่าล่วงหน้า{}วัน", "รหัสประตูโกดังคือ7391", "รหัสประตูโกดังคืออะไร"),
        ("किरायेदार {} दिन पहले सूचना देगा। ", "गोदाम का कूट 7391 है। ", "गोदाम का कूट क्या है?"),
    ],
)
def test_passages_are_cut_and_found_in_other_scripts(filler, fact, question):
    def text(start):
        return "".join(map(filler.format, range(start, start + 40)))

    texts = {f"d{number}": text(100 * number) for number in range(1, 20)}
    rows = [("question", "answer", "document"), (question, "7391", "own")]
    for sample in built(RETRIEVAL, 4096, files(texts | {"own": text(0) + fact + text(40)}, rows)):
        assert RETRIEVED in sample.notes
        assert estimate_tokens(documents_in(sample.prompt)) <= 256


def planned(name="q", search=False, **declared):
    given = {
        "tasks": f"own/{name}",
        "lengths": 4096,
        "questions": {name: {"file": "q.csv", **declared}},
    }
    data = DataSettings.parse(given, "params.yaml")
    register_own_tasks(None, data)
    specs = wanted_specs(with_search_defaults(data) if search else data)
    return {spec.task: spec for spec, _ in specs}


def test_the_baseline_runs_only_if_asked_for_and_changes_no_other_dataset():
    assert (
        list(plain := planned()) == list(planned(retrieval=False)) == ["own/q", "own/q/no_context"]
    )
    for given, budget in ((True, 1024), ("2k", 2048)):
        specs = planned(retrieval=given)
        assert specs.pop("own/q/retrieval").options["retrieval_tokens"] == budget
        assert specs == plain
    assert list(planned(search=True, retrieval=True)) == ["own/q"]
    assert list(filter(is_retrieval, planned("retrieval", retrieval=True))) == [
        "own/retrieval/retrieval"
    ]


@pytest.mark.parametrize("given", [0, 5, "bm25", [1024]])
def test_a_bad_budget_is_refused(given):
    with pytest.raises(
        HayrickError, match=r"questions\.q\.retrieval: it should be true, false, or"
    ):
        planned(retrieval=given)
