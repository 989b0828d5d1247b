"""Who is ranked together, and what a leaderboard shows of a run with holes in it."""

import itertools
import statistics
from dataclasses import replace

import numpy as np
import pytest

from hayrick.benchmarks import SUITES
from hayrick.reporting.blocks import show_number
from hayrick.reporting.measures import Measure
from hayrick.reporting.results import Cost, Result, Samples
from hayrick.reporting.standings import length_order, make_standings
from hayrick.reporting.views import correlations, leaderboards, lengths, pairs
from support.summaries import summary


def result(model, scores, *, task="haystack/needle", length=1024, measure="usual", names=None):
    own = replace(summary(task, length, statistics.fmean(scores)), model=model)
    names = tuple(map(str, names or range(len(scores))))
    samples = Samples(names, names, (None,) * len(scores), np.array(scores, dtype=float))
    return Result(0, own, Measure(measure), model, [], samples, Cost(None, None, 0), (0, 0))


def test_a_score_of_another_recipe_is_shown_but_not_ranked():
    results = [result("a", [1] * 20, measure="other"), result("b", [1] * 20), result("c", [0] * 20)]
    standing = make_standings(results, "abc")["haystack/needle"][1024]
    assert standing.ranks == {"b": (1, 1), "c": (2, 2)}
    assert (standing.cell("a").value, standing.cell("a").marks) == (1, ("other recipe",))


def test_samples_pair_by_name_and_not_by_place():
    first, second = result("a", [1, 0, 1], names="xyz"), result("b", [0, 1, 0], names="yxw")
    test = make_standings([first, second], "ab")["haystack/needle"][1024].tests["a", "b"]
    assert (test.samples, test.difference) == (2, 0)


def test_what_was_not_run_is_missing_and_has_no_mean():
    results = [result("a", [0] * 5, task="ruler/vt"), result("b", [1] * 5, task="ruler/cwe")]
    (page,) = leaderboards.pages(make_standings(results, "abc"), "abc")
    table = page.blocks[0]
    assert [column.title for column in table.columns] == ["model", "vt", "cwe"]
    assert [[cell and cell.text for cell in row] for row in table.rows] == [
        ["a", "0.000", None],
        ["b", None, "1.000"],
    ]
    assert "There is no mean, since that would also need ruler/" in table.notes[0]


def test_each_task_is_on_one_leaderboard():
    def boards(*tasks, lengths=(1024,)):
        results = [result("a", [1], task=task, length=n) for task in tasks for n in lengths]
        pages = leaderboards.pages(make_standings(results, "a"), "a")
        return [(page.subject, page.variant) for page in pages]

    assert boards("haystack/needle") == [("haystack/needle", "1k")]
    assert boards("haystack/needle", "haystack/multi_hop") == [("haystack", "1k")]
    own = boards("mine", "also mine", lengths=(2048, 1024))
    assert own == [("own", n) for n in ("all lengths", "1k", "2k")]


def test_a_control_stands_beside_its_task():
    def boards(*sizes):
        results = [result("a", [1], task="own/leases", length=n) for n in sizes]
        results.append(result("a", [0], task="own/leases/no_context", length=None))
        pages = leaderboards.pages(make_standings(results, "a"), "a")
        return {page.variant: [each.title for each in page.blocks[0].columns[1:]] for page in pages}

    assert boards(1024) == {"1k": ["leases", "leases/no_context"]}
    assert boards(1024, 2048)["all lengths"] == ["1k", "2k", "no context"]
    assert boards() == {"no context": ["leases/no_context"]}


def test_a_suite_comes_before_one_that_is_a_part_of_it():
    names = ["starter", "haystack", *(task.name for task in SUITES["haystack"].tasks)]
    standings = make_standings([result("a", [1], task=name) for name in names], "a")
    assert [page.subject for page in leaderboards.pages(standings, "a")] == ["haystack", "starter"]


def test_lengths_with_no_complete_score_draw_nothing():
    results = [result("a", [1], length=n) for n in (1024, 2048)]
    assert len(list(lengths.pages(make_standings(results, "a"), "a"))) == 1
    results = [replace(each, summary=replace(each.summary, complete=False)) for each in results]
    assert list(lengths.pages(make_standings(results, "a"), "a")) == []


def test_a_gap_on_one_document_is_not_called_a_tie():
    def gaps(clusters):
        results = [result("a", [0] * 8), result("b", [1] * 8)]
        results = [replace(r, samples=replace(r.samples, clusters=clusters)) for r in results]
        return pairs.gaps(make_standings(results, "ab"))

    assert (len(gaps("xxxxyyyy")), len(gaps("xxxxxxxx"))) == (1, 0)


def test_figures_inherit_the_marks_of_their_scores():
    results = [
        result(model, [1] * right + [0], task=task, length=length)
        for right, model in enumerate("abc", start=5)
        for task in ("ruler/vt", "ruler/cwe")
        for length in (1024, 2048)
    ]
    results[0] = replace(results[0], summary=replace(results[0].summary, official=False))
    standings = make_standings(results, "abc")
    _curve, *tables = next(lengths.pages(standings, "abc")).blocks
    assert [[row[-1].marks for row in table.rows] for table in tables] == [
        [("unofficial",), (), ()]
    ] * 2
    (row,) = next(correlations.pages(standings, {})).blocks[-1].rows
    assert [(cell.text, cell.marks) for cell in row[:2]] == [("vt", ("unofficial",)), ("cwe", ())]


def test_a_gap_over_lengths_counts_recurring_questions_once():
    def error(task, recurring):
        results = []
        for model, scores in {"a": [0] * 20, "b": [1, 0] * 10}.items():
            members = [
                result(model, scores, task=task, length=n, names=range(first, first + 20))
                for n, first in enumerate([0] * 4 if recurring else [0, 20, 40, 60], start=1)
            ]
            mean = result(model, scores, task="ruler", length=None)
            results += [*members, replace(mean, members=members, samples=None)]
        return make_standings(results, "ab")["ruler"][None].tests["a", "b"].standard_error

    assert error("ruler/qa_1", True) == pytest.approx(2 * error("ruler/vt", False))


def test_a_tasks_mean_over_lengths_leads_its_table_by_length():
    results = [result("a", [1], task="oolong/synth", length=n) for n in (8192, 16384, None)]
    table = next(leaderboards.pages(make_standings(results, "a"), "a")).blocks[0]
    assert [column.title for column in table.columns[1:4]] == ["overall", "8k", "16k"]
    assert "mean over 8k, 16k, 32k, 64k, 128k" in table.notes[0]


def test_a_superseded_score_is_not_ranked_and_the_newer_of_two_equal_groups_is():
    results = [result(model, [1] * 5, measure=model) for model in "abc"]
    results = [replace(each, made_at=day) for each, day in zip(results, "123", strict=True)]
    results[2] = replace(results[2], summary=replace(results[2].summary, superseded="a fault"))
    assert list(make_standings(results, "abc")["haystack/needle"][1024].ranks) == ["b"]


def test_a_curve_joins_no_scores_of_two_methods():
    results = [
        replace(result("a", [1] * 5, length=n), measure=Measure("", {}, {"task": method}))
        for n, method in {1024: "f1", 2048: "exact", 4096: "f1"}.items()
    ]
    curve = next(lengths.pages(make_standings(results, "a"), "a")).blocks[0]
    assert [row["score"] for row in curve.spec["data"]["values"]] == [1, None, 1]


def test_models_with_their_own_tokenizers_are_ranked_together_with_a_note():
    results = [result(model, [1] * 5) for model in "ab"]
    results[0] = replace(results[0], summary=replace(results[0].summary, dataset_id="fitted"))
    table = next(leaderboards.pages(make_standings(results, "ab"), "ab")).blocks[0]
    assert [row[1].rank for row in table.rows] == [(1, 2), (1, 2)]
    assert "fitted to each model's tokenizer" in table.notes[0]


def test_levels_of_any_name_are_in_order():
    levels = ["0k", "0.5k", "0-4k", "<8k", "8k", "8k+", "1M", "short", None]
    assert all(a < b for a, b in itertools.pairwise(map(length_order, levels)))


def test_what_rounds_to_zero_has_no_sign():
    shown = [show_number(value, "+.3f") for value in (-0.0001, 0.0001, -0.01, 10)]
    assert shown == ["0.000", "0.000", "-0.010", "+10.000"]


def test_many_tasks_without_a_mean_each_get_a_page_by_length():
    tasks = [f"own/t{number}" for number in range(7)]
    results = [result("a", [1], task=task, length=n) for task in tasks for n in (1024, 2048)]
    pages = leaderboards.pages(make_standings(results, "a"), "a")
    assert [page.subject for page in pages if page.variant == "all lengths"] == tasks
