import numpy as np
import pytest
from scipy import stats

from hayrick.statistics import TaskScores, holm, rank_ranges, samples_to_settle
from support.simulation import gaps_of, paired


def paired_test(gaps, clusters):
    return paired(gaps_of(gaps, clusters))


def test_graded_differences_get_students_test():
    differences = [0.1, -0.1, 0.2, 0.25, 0.05, 0.4]
    ours, theirs = paired_test(differences, range(6)), stats.ttest_1samp(differences, 0)
    assert (ours.p_value, ours.ci_low, ours.ci_high) == pytest.approx(
        (theirs.pvalue, *theirs.confidence_interval())
    )


def test_binary_differences_get_mcnemars_test():
    differences = [1.0] * 9 + [-1.0] * 2 + [0.0] * 30
    assert paired_test(differences, range(41)).p_value == pytest.approx(
        stats.binomtest(2, 11).pvalue - stats.binom.pmf(2, 11, 0.5)
    )
    assert paired_test([0.0] * 5, range(5)).p_value == paired_test([1.0] * 9, [0] * 9).p_value == 1


def test_no_spread_is_not_certainty():
    same = paired_test([0.0] * 10, range(10))
    assert same.ci_low == -same.ci_high < -0.1
    assert paired(gaps_of([0.0] * 10), gaps_of([0.0] * 10, range(10, 20))).ci_high > 0.05
    always = paired_test([1.0] * 4, range(4))
    assert always.ci_low < 0.1
    assert always.p_value > 0.05
    assert paired(gaps_of([1.0] * 4), gaps_of([0.0, 0, 0, 1], range(4, 8))).p_value > 0.05


def test_a_steady_gap_counts_only_once_rare_failures_could_not_undo_it():
    def test(samples):
        rows = np.array([[0.99] * samples, [0.97] * samples])
        return paired([TaskScores(rows[:1], range(samples), rows[1:])])

    assert test(100).ci_low < 0 < test(300).ci_low
    assert test(300).p_value < 0.05 < test(100).p_value


def test_a_task_with_no_gap_adds_no_evidence_to_a_mean():
    some, none = gaps_of([1.0] * 4 + [0.0] * 6), gaps_of([0.0] * 10, range(10, 20))
    assert paired(some).ci_low < 0
    assert min(paired(some).p_value, paired(some, none).p_value) > 0.05


def test_a_mean_over_tasks_counts_documents_and_not_samples():
    def task(books):
        return gaps_of([0.1] * 50 + [0.2] * 50 + [0.4] * 50, [b for b in books for _ in range(50)])

    one, apart, shared = (paired(task("abc"), *more) for more in ([], [task("xyz")], [task("abc")]))
    assert [each.degrees_of_freedom for each in (one, apart, shared)] == pytest.approx([2, 4, 2])
    assert one.standard_error == pytest.approx(shared.standard_error)
    assert one.standard_error == pytest.approx(apart.standard_error * 2**0.5)


def test_a_tie_takes_more_samples_among_more_comparisons():
    tie = paired_test([1.0] * 18 + [-1.0] * 12 + [0.0] * 70, range(100))
    assert 100 < samples_to_settle(tie) < samples_to_settle(tie, comparisons=10)
    assert samples_to_settle(paired_test([1.0, -1.0], range(2))) is None


def test_only_proven_gaps_narrow_a_rank():
    assert rank_ranges("abc", [("a", "c")]) == {"a": (1, 2), "b": (1, 3), "c": (2, 3)}


def test_holms_correction():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
