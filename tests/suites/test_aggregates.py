"""What the suites report beside each task's score, and that it reaches users."""

import json

import pytest

from hayrick.benchmarks import SUITES
from hayrick.benchmarks.ruler.aggregates import over_lengths
from hayrick.benchmarks.ruler.protocol import LENGTHS
from hayrick.core.replies import OUTCOMES
from hayrick.provenance.findings import VERIFIED
from hayrick.provenance.history import current_scores
from hayrick.provenance.verify import verify
from hayrick.scoring.records import RunInfo, Summary
from hayrick.scoring.summaries import suite_means
from support import solvers
from support.lab import served
from support.servers import completion
from support.summaries import tamper


def means(suite, scores, **fields):
    """The suite's own rows, given one score for all of its tasks at each length."""
    members = [
        Summary(
            **{
                **dict.fromkeys(("score_id", "dataset_id", "recipe_id"), f"{task.name} {length}"),
                **dict.fromkeys(("score", "ci_low", "ci_high"), score),
                "model": "m",
                "task": task.name,
                "length": length,
                "samples": 1,
                "outcomes": dict.fromkeys(OUTCOMES, 0) | {"ok": 1},
                "complete": True,
                "official": True,
                "deviations": [],
                **fields,
            }
        )
        for task in SUITES[suite].tasks
        for length, score in scores.items()
    ]
    return [record.summary for record in suite_means(members, RunInfo("", "", None, False))]


def test_ruler_is_summed_up_over_its_six_lengths():
    scores = dict(zip(LENGTHS, (0.966, 0.963, 0.952, 0.932, 0.870, 0.812), strict=True))
    *at_each, overall = means("ruler", dict(reversed(scores.items())))
    assert {each.length: each.score for each in at_each} == pytest.approx(scores)
    assert (overall.length, overall.official) == (None, True)
    assert overall.score == pytest.approx(overall.figures["avg"])
    published = {"avg": 0.916, "wavg_inc": 0.890, "wavg_dec": 0.941, "effective_length": "64K"}
    assert overall.figures == pytest.approx(published, abs=1e-3)


def test_other_lengths_are_unofficial_and_an_incomplete_run_has_no_effective_length():
    assert [each.length for each in means("ruler", {4096: 1})] == [4096]
    overall = means("ruler", {4096: 1, 8192: 1})[-1]
    assert not overall.official
    assert "summed up over 4k, 8k" in overall.deviations[0]
    assert means("ruler", dict.fromkeys(LENGTHS, 1), complete=False)[-1].figures == {}


def test_the_effective_length_stops_at_the_first_failure_and_a_tie_fails():
    assert over_lengths({4096: 0.9, 8192: 0.5, 16384: 0.9})["effective_length"] == "4K"
    assert over_lengths({4096: 0.856 + 1e-15, 8192: 0.9})["effective_length"] == "<4K"


def test_a_mean_that_the_benchmark_does_not_define_is_labelled_or_left_out():
    assert means("longbench_v2", {120_000: 0.5}) == means("mrcr", {8192: 0.5}) == []
    (mean,) = means("infinitebench", {127_000: 0.5})
    assert not mean.official
    assert "defines no overall score" in mean.deviations[0]


def test_rulers_figures_reach_the_table_the_json_and_the_report_and_verify(
    lab, mirror, scripted_server
):
    def solve_the_shorter(call):
        if len(call.prompt) > 6000 and "VAR" in call.prompt:
            return "no idea"
        return call.prompt  # It holds every reference.

    server = scripted_server(solve_the_shorter)
    lab.run(["ruler"], served(server), lengths=["2k", "4k"], samples=1, mirror=mirror)
    rows = {row["length"]: row for row in lab.scores("--suites") if row["task"] == "ruler"}
    short, long, figures = rows[2048]["score"], rows[4096]["score"], rows[None]["figures"]
    assert figures["wavg_inc"] == pytest.approx((short + 2 * long) / 3)
    assert figures["wavg_dec"] == pytest.approx((2 * short + long) / 3)
    assert f"effective length {figures['effective_length']}" in lab.hayrick("scores").stdout
    assert "effective length" in (lab.root / "data/report/scores.md").read_text()
    overall = current_scores(lab.workspace)[-1]
    assert verify([lab.workspace.store], overall.score_id).status == VERIFIED
    problem = tamper(lab, overall, lambda row: row["figures"].update(effective_length=">3K"))
    assert "its figures" in problem


def test_longbenchs_breakdowns_reach_the_table_the_json_and_the_report(
    lab, mirror, scripted_server
):
    questions = json.loads((mirror / "longbench_v2/data.json").read_bytes())
    phrase = solvers.wording("longbench_v2")["answer_pattern_bare"]

    def right_when_easy(call):
        row = next(row for row in questions if row["question"].strip() in call.prompt)
        if row["difficulty"] == "easy":
            return phrase.replace("([A-D])", row["answer"])
        cut_off = completion("", finish="length", usage={"completion_tokens": 128})
        return "No idea." if row["length"] == "short" else cut_off

    lab.run(["longbench_v2/no_context"], served(scripted_server(right_when_easy)), mirror=mirror)
    (score,) = lab.scores()
    hard = sum(row["difficulty"] == "hard" for row in questions) / len(questions)
    assert score["figures"] == pytest.approx({"unparsable": hard, "compensated": 1 - 0.75 * hard})
    parts = {(part["by"], part["group"]): part for part in score["breakdown"]}
    assert (parts["difficulty", "easy"]["score"], parts["difficulty", "hard"]["score"]) == (1, 0)
    for domain in {row["domain"] for row in questions}:
        own = [row["difficulty"] == "easy" for row in questions if row["domain"] == domain]
        assert parts["domain", domain]["samples"] == len(own)
        assert parts["domain", domain]["score"] == pytest.approx(sum(own) / len(own))
    for shown in (lab.hayrick("scores").stdout, (lab.root / "data/report/scores.md").read_text()):
        assert all(word in shown for word in ("compensated", "unparsable", "medium", domain))
