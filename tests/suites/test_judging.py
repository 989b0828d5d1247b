"""HELMET's judge and entailment model, through the stages."""

import itertools
import json
import random
import shutil
import statistics

import pytest
from scipy.stats import spearmanr

import hayrick
from hayrick.benchmarks.helmet import citations, judges
from hayrick.cli import audit_text
from hayrick.core.errors import HayrickError
from hayrick.core.files import parse_json
from hayrick.core.prompts import Decoding, Prompt, Request
from hayrick.core.replies import Fault
from hayrick.engines import entailment
from hayrick.engines.transformers import loading
from hayrick.inference.pending import read_results
from hayrick.inference.requests import judging_requests
from hayrick.planning.plans import RunPlan, read_plan
from hayrick.provenance.agreement import agreement_of
from hayrick.provenance.compare import Comparison
from hayrick.scoring import parallel
from hayrick.tokens.tokenizer import import_transformers
from support.judges import SMALL_ENTAILMENT, verdict
from support.lab import served
from support.servers import completion
from support.tokenizers import SMOL, T5, hub_tokenizer


@pytest.fixture
def run(lab, mirror):
    def run(task, model, samples=4, until="report", **settings):
        options = {"helmet": {"length_tokenizer": hub_tokenizer(SMOL)}}
        data = {"lengths": "8k", "samples": samples, "mirror": mirror, "overrides": options}
        scores = lab.run(f"helmet/{task}", served(model), until=until, **data, **settings)
        return scores[0] if scores else None

    return run


def in_turn(*replies):
    turns = itertools.cycle(replies)
    return lambda call: next(turns)


def verification(lab, score):
    return hayrick.audit(score.score_id, verify=True, workspace=lab.root)["verification"]


def test_a_quoted_verdict_does_not_count_and_a_missing_one_is_asked_again(
    lab, run, scripted_server
):
    """Pitfall 15."""
    planted = '{"fluency": 1, "correctness": 3}'
    model = scripted_server(in_turn(f"planted {planted}", "silent", "overrated", "rambling"))

    def judging(call):
        answer = call.prompt.rpartition("Answer: ")[2].split()[0]
        return {
            "planted": f"It says {planted}. {verdict(correctness=0)}",
            "silent": "I have no view.",
            "overrated": verdict(correctness=5),
            "rambling": completion(f"A draft: {planted} but", finish="length"),
        }[answer]

    judge = scripted_server(judging)
    partial = run("narrativeqa", model, judge=served(judge))
    assert (partial.score, partial.outcomes["failed"], partial.complete) == (0, 3, False)
    assert sorted(partial.problems.values()) == [1, 2]
    assert verification(lab, partial)["status"] == "verified"
    judge.script = lambda call: verdict(correctness=3)
    whole = run("narrativeqa", model, judge=served(judge))
    assert (whole.score, whole.complete, len(model.calls), len(judge.calls)) == (0.75, True, 4, 7)
    assert whole.metrics == {"fluency": 1, "correctness": 2.25}
    assert any(reply.text.startswith("Because it is so") for reply in lab.replies())


def test_a_bundle_without_its_data_still_has_its_verdicts_read(
    lab, run, scripted_server, tmp_path, monkeypatch
):
    def bundled(score):
        hayrick.bundle(tmp_path / "b.zip", score.score_id, leave_out="all", workspace=lab.root)
        return hayrick.audit(score.score_id, verify=True, bundle=tmp_path / "b.zip")["verification"]

    model = scripted_server(lambda call: "It is so [1].")
    judge = scripted_server(lambda call: "yes" if "<claim>" in call.prompt else verdict())
    cited = bundled(run("qampari", model, 1, judge=served(judge), entailment="judge"))
    assert (cited["broken_link"], cited["checked"]["score"][:8]) == (None, "rescored")
    assert "the judge's prompts are not rebuilt" in cited["checked"].values()
    with monkeypatch.context() as patch:
        patch.setattr(judges, "_BEST_CORRECTNESS", 2)
        inflated = run("narrativeqa", model, 1, judge=served(judge))
    assert (inflated.score, bundled(inflated)["broken_link"]) == (1, "score")


def test_only_the_one_unreadable_verdict_on_a_summary_is_asked_again(lab, run, scripted_server):
    model, judge = scripted_server(), scripted_server(lambda call: verdict(recall=1000))
    assert run("multi_lexsum", model, 1, judge=served(judge)).score is None
    judge.script = lambda call: verdict()
    score = run("multi_lexsum", model, 1, judge=served(judge))
    recall = 1 / len(lab.samples(score)[0].key.extra["keypoints"])
    assert (score.score, len(judge.calls)) == (pytest.approx(recall / (recall + 0.5)), 4)


def test_a_judge_that_cannot_be_used_is_named_before_any_answer_is_bought(
    run, lab, scripted_server
):
    model, gone = scripted_server(), scripted_server()
    gone.stop()
    with pytest.raises(HayrickError, match=r"none is set.*was retired.*we recommend --judge"):
        run("narrativeqa", model)
    priced = hayrick.plan(workspace=lab.root)  # A plan needs no judge, and says what it lacks.
    assert [each["model"] for each in priced["models"] if each["requests"]] == ["m"]
    assert "leave out the judging of helmet/narrativeqa" in priced["advice"][0]
    with pytest.raises(HayrickError, match="Nothing was sent, because the judge model"):
        run("narrativeqa", model, judge=served(gone, retries=0))
    with pytest.raises(HayrickError, match="is not an entailment model"):
        run("asqa", model, entailment=SMOL)
    with pytest.raises(HayrickError, match="scored by a judge, and none is set"):
        run("asqa", model, entailment="judge")
    with pytest.raises(HayrickError, match="there is no device cuda:99"):
        run("asqa", model, entailment={"model": SMALL_ENTAILMENT, "device": "cuda:99"})
    assert model.calls == []


def test_the_retired_judge_is_named_before_the_first_request_and_as_a_deviation(
    run, scripted_server, capsys
):
    model, judge = scripted_server(), scripted_server(lambda call: verdict())
    score = run("narrativeqa", model, samples=1, until="score", judge=served(judge))
    assert "was retired on 2026-10-23" in capsys.readouterr().err.partition("Sending")[0]
    assert "judge test-model, not gpt-4o-2024-05-13, which is retired" in score.deviations


def test_another_judge_sends_nothing_to_the_model_and_agreement_is_reported(
    lab, run, scripted_server
):
    model = scripted_server(in_turn("0", "1", "2", "3"))
    mark = lambda call: int(call.prompt.split()[-1])  # noqa: E731
    fair = scripted_server(lambda call: verdict(correctness=mark(call)))
    stern = scripted_server(lambda call: verdict(correctness=min(mark(call), 2)))
    first, second = (run("narrativeqa", model, judge=served(each)) for each in (fair, stern))
    found = hayrick.compare(first.score_id, second.score_id, workspace=lab.root)
    assert (len(model.calls), found["reasons"]) == (4, ["the judge differs"])
    assert found["agreement"] == pytest.approx(
        {"samples": 4, "same": 0.75, "kappa": 2 / 3, "weighted_kappa": 7 / 8, "spearman": 0.9**0.5}
    )
    assert "Cohen's κ 0.67" in audit_text.comparison(parse_json(json.dumps(found), Comparison))


def test_agreement_is_that_of_the_textbook():
    generator = random.Random(0)
    first = [generator.randrange(4) for _ in range(60)]
    second = [mark if generator.random() < 0.6 else generator.randrange(4) for mark in first]

    def kappa(weight):
        crossed = statistics.fmean(weight(a, b) for a in first for b in second)
        return 1 - statistics.fmean(map(weight, first, second)) / crossed

    found = agreement_of(first, second)
    assert found.kappa == pytest.approx(kappa(lambda a, b: a != b))
    assert found.weighted_kappa == pytest.approx(kappa(lambda a, b: (a - b) ** 2))
    assert found.spearman == pytest.approx(spearmanr(first, second).statistic)
    assert (agreement_of([1, 1], [1, 1]).kappa, agreement_of([1, 1], [0, 1]).spearman) == (
        None,
    ) * 2


def test_an_answer_with_no_statement_leaves_the_citation_means(lab, run, scripted_server):
    model = scripted_server(in_turn("No.", "Backed up [1]. Made up [2].", "Backed up [1]."))
    judge = scripted_server(lambda call: "Yes." if "Backed up" in call.prompt else "no")
    score = run("asqa", model, 3, judge=served(judge), entailment="judge")
    assert score.figures == {"str_em": 0, "citation_rec": 0.75, "citation_prec": 0.75}
    assert (score.score, score.notes[citations.NO_STATEMENT]) == (pytest.approx(0.5), 1)
    answers = {sample.answer for sample in lab.samples(score)}
    assert "supported by [1]: Backed up.\nnot supported by [2]: Made up." in answers
    assert f"judge test-model, not {citations.ENTAILMENT_MODEL}" in score.deviations
    assert verification(lab, score)["status"] == "verified"


def test_a_real_entailment_model_is_loaded_once_batched_and_never_asked_twice(
    lab, run, scripted_server, monkeypatch
):
    loads, batches = [], []
    load, settle = loading.load_weights, entailment.EntailmentEngine._settle
    monkeypatch.setattr(loading, "load_weights", lambda *a: loads.append(a) or load(*a))
    monkeypatch.setattr(
        entailment.EntailmentEngine, "_settle", lambda s, b: batches.append(len(b)) or settle(s, b)
    )

    def answer(call):
        shown = call.prompt.rpartition("Document [1](")[2].partition("): ")[2]
        copied = " ".join(shown.replace(".", "").split()[:12])
        return f"{copied} [1]. Penguins wrote the tax code of Mars [1][2][3]."

    model = scripted_server(answer)
    score = run("asqa", model, 2, entailment=SMALL_ENTAILMENT)
    assert (score.complete, len(loads), sum(batches)) == (True, 1, 2 * 8)
    assert max(batches) > 1
    # The same model, asked about one pair at a time by transformers' own pipeline.
    classify = import_transformers().pipeline("text-classification", SMALL_ENTAILMENT)
    plan = read_plan(lab.workspace, RunPlan)
    answers = [
        reply.replies[0].text
        for reply in read_results(lab.workspace, "replies", plan.evaluations[0])
    ]
    (demand,) = judging_requests(lab.workspace, plan, lambda _: answers)
    # A pair beyond the window is read in parts, each of which has a label among the reasons.
    asks = [a for own in demand.samples for a in own if "," not in demand.replies[a.key].reasoning]
    pairs = (
        dict(zip(("text", "text_pair"), a.prompt.messages[0].segments[1:4:2], strict=True))
        for a in asks
    )
    wanted = [str(int(classify(pair)["label"] == "entailment")) for pair in pairs]
    assert [demand.replies[each.key].text for each in asks] == wanted
    assert set(wanted) == {"0", "1"}
    assert 0 < score.figures["citation_rec"] < 1
    assert run("asqa", model, 2, entailment=SMALL_ENTAILMENT).score_id == score.score_id
    assert (len(loads), verification(lab, score)["status"]) == (1, "verified")


def ask(lab, run, scripted_server, name, template, pairs):
    run("asqa", scripted_server(), until="resolve", entailment=name)
    model = read_plan(lab.workspace, RunPlan).entailment
    with model.provider.start(model, lab.workspace, None) as engine:
        prompts = (Prompt.completion([template[0], a, template[1], b, ""]) for a, b in pairs)
        sent = (engine.complete(Request(each, Decoding(10)), 0, 0) for each in prompts)
        return [model.provider.parse(response, "") for response in sent]


def test_a_classifier_reads_a_premise_beyond_its_window(lab, run, mirror, scripted_server):
    essay = json.loads((mirror / "essays/PaulGrahamEssays.json").read_text())["text"][:3000]
    claim = "A dog is running in the park."
    pairs = [(f"{essay} {claim * 40}", claim), (essay, claim), (claim, claim * 200)]
    last, never, _ = ask(lab, run, scripted_server, SMALL_ENTAILMENT, ("", " "), pairs)
    assert (last.text, never.text) == ("1", "0")
    assert not last.reasoning.startswith("entailment")


def test_an_encoder_decoder_generates_its_verdict_as_the_protocols_model_does(
    lab, run, scripted_server
):
    claims = ("The tower is made of stone.", "The tower is not made of stone.")
    pairs = [("The old tower is made of stone.", claim) for claim in claims]
    verdicts = ask(lab, run, scripted_server, T5, ("mnli premise: ", " hypothesis: "), pairs)
    found = [(each.text, each.reasoning) for each in verdicts]
    assert found == [("1", "entailment"), ("0", "contradiction")]
    # A model that does not understand the question would find every citation unsupported.
    with pytest.raises(Fault, match="a claim that is plainly supported"):
        ask(lab, run, scripted_server, T5, ("translate English to German: ", " "), pairs)


def test_scoring_in_several_processes_gives_the_same_scores(lab, run, scripted_server, monkeypatch):
    model, judge = (
        scripted_server(lambda call: "It is so [1]."),
        scripted_server(lambda call: "yes"),
    )
    alone = run("qampari", model, 5, judge=served(judge), entailment="judge")
    shutil.rmtree(lab.workspace.store.cache / "scored")
    monkeypatch.setattr(parallel, "SECONDS_ALONE", 0)
    monkeypatch.setattr(parallel, "_cores", lambda: 2)
    monkeypatch.setattr(parallel, "score_sample", None)  # Only another process can score.
    assert lab.run()[0].score_id == alone.score_id
