import pytest
from scipy import stats

from hayrick.benchmarks.ruler.aggregates import THRESHOLD, over_lengths
from hayrick.statistics import (
    Estimate,
    base_lengths,
    effective_length,
    estimate_mean,
    long_score,
    spearman,
)
from hayrick.statistics.length_search import find_effective_length

TWENTY = [number // 5 for number in range(100)]


@pytest.mark.parametrize("scores", [[1.0] * 50, [0.0, 1.0] * 25, [0.2, 0.7] * 25])
def test_one_document_says_nothing_of_others(scores):
    assert estimate_mean(scores, ["book"] * 50)[1:] == (0, 1)


def test_samples_with_documents_of_their_own_are_independent():
    for scores in ([1.0, 0.0, 1.0], [0.1, 0.5, 0.7]):
        assert estimate_mean(scores, "abc") == estimate_mean(scores)


def test_copies_within_a_document_add_nothing():
    once = [1.0] * 12 + [0.0] * 8
    copied = estimate_mean([once[cluster] for cluster in TWENTY], TWENTY)
    assert copied == pytest.approx(estimate_mean(once), abs=0.02)
    assert estimate_mean([1.0] * 100, TWENTY) == pytest.approx(estimate_mean([1.0] * 20))


def test_little_or_no_spread_leaves_room_for_cases_that_were_not_drawn():
    floor = estimate_mean([1.0] * 100).low
    assert estimate_mean([0.5] * 100) == pytest.approx((0.5, floor / 2, 1 - floor / 2))
    assert estimate_mean([1.0] * 99 + [0.75]).low < floor
    assert estimate_mean([0.2, 0.4, 0.6, 0.8, 1.0] * 20, TWENTY).low < 0.55


@pytest.mark.parametrize(
    ("scores", "label"),
    [
        ((0.9, 0.9, 0.9), ">16k"),
        ((0.9, 0.5, 0.9), "4k"),
        ((0.85, 0.9, 0.9), "<4k"),
    ],
)
def test_the_effective_length_follows_ruler(scores, label):
    by_length = dict(zip((4096, 8192, 16384), scores, strict=True))
    assert effective_length(by_length, THRESHOLD)[1] == label
    assert over_lengths(by_length)["effective_length"] == label.upper()


@pytest.mark.parametrize("score", [17 / 20, 0.85 - 1e-15, 0.85 + 1e-15])
def test_a_score_at_the_threshold_holds_in_a_search_and_in_the_report(score):
    found = find_effective_length([4096], 0.85, 20, lambda _, n: ([score] * n, range(n)))
    assert found.effective_length == effective_length({4096: score}, 0.85)[0] == 4096


def test_a_length_with_no_score_neither_passes_nor_fails():
    assert effective_length({1024: 0.9, 2048: None, 4096: 0.9}, 0.5) == (1024, "≥1k")
    assert effective_length({1024: None, 2048: 0.9}, 0.5) is None


def test_longscore_is_relative_to_the_shortest_lengths():
    assert base_lengths([8192, 2048, 4096, 6144, 16384]) == [2048, 4096, 6144]
    assert base_lengths([1024, 2048]) == [1024]
    assert long_score(Estimate(0.6, 0.5, 0.7), Estimate(0.8, 0.8, 0.8)) == pytest.approx(
        (-0.25, -0.375, -0.125)
    )
    assert long_score(Estimate(0.1, 0, 0.2), Estimate(0, 0, 0.1)) is None


def test_spearman_agrees_with_scipy_and_is_exact_for_few_models():
    first, second = [3, 1, 4, 1, 5, 9, 2, 6, 5, 3], [2, 7, 1, 8, 2, 8, 1, 8, 2, 8]
    assert spearman(first, second) == pytest.approx((*stats.spearmanr(first, second), 10))
    exact = stats.permutation_test(
        [first[:5]],
        lambda order: abs(stats.spearmanr(order, second[:5]).statistic),
        permutation_type="pairings",
        alternative="greater",
    )
    assert spearman(first[:5], second[:5]).p_value == pytest.approx(exact.pvalue)
    assert spearman([1, 2, 3], [4, 5, 6]) == pytest.approx((1, 1 / 3, 3))
    assert spearman([1, 2], [1, 2]) is spearman([1, 1, 1], [1, 2, 3]) is spearman([], []) is None
