"""Shared haystacks through the stages: settings, validation, intervals and the audit."""

from dataclasses import replace

import pytest

import hayrick
from hayrick.benchmarks import TASKS
from hayrick.config import params
from hayrick.core.errors import HayrickError
from hayrick.planning.selection import Selection, select
from hayrick.planning.specs import wanted_specs, with_search_defaults
from hayrick.statistics import estimate_mean
from support.kit import CHECKOUT
from support.lab import served
from support.own import reader, save_contracts

PRICES = """
import hayrick

@hayrick.define_task("shop/price")
def price(draw):
    item, cents = draw.random.randrange(100, 999), draw.random.randrange(1000, 9999)
    question, evidence = f"What is the price of {item}?", f"The price of {item} is {cents}."
    return hayrick.Problem(question=question, answers=str(cents), evidence=evidence)
"""


def in_new_workspace(adjust=lambda data: data, **flags):
    """The questions on a haystack and the samples of each task that these flags select."""
    settings = select(params.read_document(CHECKOUT / "params.yaml"), Selection(**flags), CHECKOUT)
    specs = (spec for spec, _ in wanted_specs(adjust(settings.data)))
    return {(spec.questions_per_haystack, spec.samples) for spec in specs}


def test_a_new_workspace_shares_in_starter_alone(capsys):
    assert in_new_workspace() == {(3, 12)}
    assert in_new_workspace(questions_per_haystack=1) == {(1, 4)}
    assert in_new_workspace(questions_per_haystack=10, samples=30) == {(10, 30)}
    assert in_new_workspace(samples=12) == {(1, 12)}  # Four haystacks could show no drop.
    assert in_new_workspace(lengths=[200, "8k"]) == {(1, 4), (3, 12)}
    assert in_new_workspace(tasks="haystack") == {(1, 4)}
    assert in_new_workspace(tasks="helm") == {(1, 100)}
    assert capsys.readouterr().err == ""
    assert in_new_workspace(tasks="helm", questions_per_haystack=5) == {(1, 100)}
    assert in_new_workspace(tasks="haystack", questions_per_haystack=5) == {(5, 20), (1, 4)}
    assert "aggregation, haystack/conversation cannot share" in capsys.readouterr().err


def test_a_new_workspaces_first_run_is_official(lab, scripted_server, word_tokenizer):
    model = served(scripted_server(), tokenizer=word_tokenizer)
    scores = lab.run("starter", model, lengths="1k", questions_per_haystack="auto", until="score")
    assert [(score.samples, score.deviations) for score in scores] == [(12, [])] * 2


def test_a_search_shares_as_far_as_its_samples_and_lengths_allow():
    assert in_new_workspace(with_search_defaults) == {(10, 100)}
    assert in_new_workspace(with_search_defaults, samples=40) == {(4, 40)}
    assert in_new_workspace(with_search_defaults, lengths=[256, "8k"]) == {(1, 100)}
    assert in_new_workspace(with_search_defaults, questions_per_haystack=1) == {(1, 100)}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (
            {"questions_per_haystack": 0},
            "questions_per_haystack: it should be from 1 to 100, or auto",
        ),
        ({"questions_per_haystack": 101}, "from 1 to 100"),
        ({"questions_per_haystack": "ten"}, "from 1 to 100"),
        ({"overrides": {"ruler": {"questions_per_haystack": 2}}}, "ruler cannot share"),
    ],
)
def test_bad_settings_are_refused(data, message, lab):
    with pytest.raises(HayrickError, match=message):
        lab.run("starter", {"engine": "openai", "model": "m"}, until="resolve", **data)


def test_every_kind_of_task_shares_and_is_clustered_verified_and_bundled(
    lab, scripted_server, word_tokenizer, tmp_path
):
    def answer(call):  # Whole haystacks are understood, or not.
        return reader()(call) if sum(call.prompt[:400].encode()) % 2 else "I cannot tell."

    save_contracts(lab.root)
    (lab.root / "tasks").mkdir()
    (lab.root / "tasks/shop.py").write_text(PRICES)
    server = scripted_server(answer)
    declared = {"q": {"file": "questions.csv", "documents": "contracts", "control": False}}
    data = {"questions": declared, "samples": 12, "questions_per_haystack": 2}
    data["overrides"] = {"shop/price": {"repeats": 2}}
    tasks, model = (
        ["haystack/needle", "shop/price", "own/q"],
        served(server, tokenizer=word_tokenizer),
    )
    scores = lab.run(tasks, model, lengths=800, until="score", **data)
    for score in scores:
        values = [each.score for each in lab.samples(score)]
        unclustered = estimate_mean(values)
        assert 0 < score.score < 1
        assert score.ci_high - score.ci_low > unclustered.high - unclustered.low
        audit = hayrick.audit(score.score_id, verify=True, workspace=lab.root)
        assert audit["verification"]["status"] == "verified"
        assert "each haystack's depths are swept evenly" in audit["validation"]["rules"]
    assert "2 questions share each haystack" in scores[0].deviations
    hayrick.bundle(tmp_path / "scores.zip", workspace=lab.root)
    lab.hayrick("audit", "--bundle", tmp_path / "scores.zip", "--verify")

    sent = len(server.calls)
    again = lab.run(tasks[0], model, lengths=[512, 800], until="score", **data)
    assert (again[1].score_id, len(server.calls)) == (scores[0].score_id, sent + 12)
    (unshared,) = lab.run(tasks[0], model, lengths=800, samples=12, until="score")
    assert unshared.recipe_id != scores[0].recipe_id
    compared = hayrick.compare(unshared.score_id, scores[0].score_id, workspace=lab.root)
    assert "questions_per_haystack" in str(compared["differences"])
    assert compared["test"]["method"] == "paired t test over 6 documents"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("100, 999", "100, 103", "only 3 were found"),
        ("1000, 9999", "draw.length", "its problems depend on the length"),
        ("evidence=evidence", "evidence=()", "a problem with no evidence"),
        ("question=question", "question=question, instruction=question", "different instructions"),
    ],
)
def test_a_python_task_that_cannot_share_says_why(old, new, message, lab):
    (lab.root / "tasks").mkdir()
    (lab.root / "tasks/shop.py").write_text(PRICES.replace(old, new))
    model = {"engine": "openai", "model": "m"}
    with pytest.raises(HayrickError, match=f"shop/price cannot share.*{message}"):
        lab.run("shop/price", model, lengths=512, questions_per_haystack=2, until="build")


def test_validation_stops_a_haystack_whose_facts_interfere(lab, monkeypatch):
    task = TASKS["haystack/needle"]

    def build(inputs, chosen):
        first, second = task.build(inputs, chosen)
        return [first, replace(second, key=first.key, evidence=first.evidence)]

    monkeypatch.setitem(TASKS, task.name, replace(task, build=build))
    data = {"lengths": 512, "samples": 2, "questions_per_haystack": 2}
    with pytest.raises(HayrickError, match=r"(?s)swept evenly: .* 1\n.*contradicts it: not met"):
        lab.run(task.name, {"engine": "openai", "model": "m"}, until="validate", **data)


def test_a_search_shares_haystacks_and_counts_them_as_clusters(
    lab, scripted_server, word_tokenizer
):
    server = scripted_server(reader(words=1024))
    lab.configure("haystack/needle", served(server, tokenizer=word_tokenizer))
    (found,) = hayrick.find_length(workspace=lab.root, lengths=[1024, 2048], threshold=0.5)
    assert (found["effective_length"], found["failed_at"]) == (1024, 2048)
    # Twenty right answers would settle it, were they not on four haystacks.
    first = found["looks"][0]
    assert (first["samples"], first["mean"], first["settled"]) == (20, 1, False)
    assert len({call.prompt[:500] for call in server.calls}) == 4
