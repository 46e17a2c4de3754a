import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import stats

from leaderboard.statistics import paired
from leaderboard.statistics.intervals import completion_interval, coverage_interval
from leaderboard.statistics.paired import (
    difference,
    holm,
    mcnemar,
    sign_flip,
)

TRIALS = 2000


@pytest.mark.parametrize(("won", "lost", "p"), [(8, 2, 0.109), (41, 12, 8.2e-05), (0, 0, 1)])
def test_mcnemar_gives_the_known_p_values(won, lost, p):
    assert mcnemar(won, lost) == pytest.approx(p, rel=0.01)


@pytest.mark.parametrize(("won", "lost"), [(8, 2), (30, 18)])
def test_on_yes_or_no_gaps_the_sign_flip_test_agrees_with_the_exact_one(won, lost):
    gaps = np.array([1.0] * won + [-1.0] * lost + [0.0] * 5)
    assert sign_flip(gaps) == pytest.approx(stats.binomtest(won, won + lost).pvalue, abs=0.007)


@given(st.lists(st.tuples(*[st.sampled_from([0, 0.25, 1 / 3, 1])] * 2), min_size=1, max_size=30))
def test_swapping_the_rows_only_turns_the_sign(pairs):
    a, b = zip(*pairs, strict=True)
    there, back = difference(a, b, yes_or_no=False), difference(b, a, yes_or_no=False)
    assert (there.p_value, there.a_only) == (back.p_value, back.b_only)
    assert there.interval == pytest.approx([-back.interval[1], -back.interval[0]])
    assert there.interval[0] <= there.difference <= there.interval[1]


@given(
    st.lists(st.sampled_from([-1, -0.5, 0, 0.01, 0.02, 0.5, 1]), min_size=1, max_size=20),
    st.sampled_from([1, 2, 50]),
)
@example([1] * 4, 1)
@example([0.01] * 6 + [1], 1)
@example([0.01] * 6, 1)
@example([1] * 8, 50)
def test_an_interval_excludes_zero_exactly_where_the_gap_is_real(gaps, pairs):
    alone = difference(gaps, [0] * len(gaps), yes_or_no=set(gaps) <= {-1, 0, 1})
    gap = paired.judged_by(alone, min(1, pairs * alone.p_value))
    low, high = gap.interval
    assert (low > 0 or high < 0) == gap.is_real
    assert low <= gap.difference <= high


def test_holm_keeps_the_order_and_never_falls():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def share_holding(intervals, truth):
    return np.mean([low <= 100 * truth <= high for low, high in intervals])


@pytest.mark.parametrize("tasks", [12, 50, 273])
@pytest.mark.parametrize(("alpha", "beta"), [(2, 1), (1, 1), (4, 1)])
def test_simulated_coverage_intervals_hold_the_truth_about_95_times_in_100(tasks, alpha, beta):
    random = np.random.default_rng(tasks)
    criteria = random.integers(4, 13, (TRIALS, tasks))
    shares = random.binomial(criteria, random.beta(alpha, beta, (TRIALS, tasks))) / criteria
    assert 0.93 <= share_holding(map(coverage_interval, shares), alpha / (alpha + beta)) <= 0.97


@pytest.mark.parametrize("tasks", [50, 273])
def test_simulated_completion_and_difference_intervals_do_too(tasks):
    random = np.random.default_rng(tasks)
    ease = random.random((TRIALS, tasks))
    a, b = (random.random((TRIALS, tasks)) < skill * ease for skill in (0.6, 0.5))
    completions = (completion_interval(passed, tasks) for passed in a.sum(axis=1))
    assert 0.93 <= share_holding(completions, 0.3) <= 0.97
    gaps = (difference(x, y, yes_or_no=True).interval for x, y in zip(a, b, strict=True))
    assert 0.93 <= share_holding(gaps, 0.05) <= 0.97


@pytest.mark.parametrize("tasks", [100, 700])
def test_signs_kept_in_memory_give_the_same_result_as_fresh_ones(monkeypatch, tasks):
    gaps = np.random.default_rng(0).normal(0.02, 1, 1500)
    sign_flip(gaps)
    kept = sign_flip(gaps[:tasks])
    monkeypatch.setattr(paired, "KEPT_BLOCKS", 1)
    monkeypatch.setattr(paired, "_kept", [[]])
    assert sign_flip(gaps[:tasks]) == kept
