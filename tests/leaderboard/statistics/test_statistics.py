import pytest
from hypothesis import given
from hypothesis import strategies as st

from leaderboard.statistics.intervals import completion_interval, coverage_interval
from leaderboard.statistics.ranks import rank_ranges, ranks


def test_wilson_intervals_of_the_papers_two_best():
    assert completion_interval(72, 273) == pytest.approx([21.5, 31.9], abs=0.05)
    assert completion_interval(50, 273) == pytest.approx([14.2, 23.3], abs=0.05)


@given(st.lists(st.fractions(0, 1, max_denominator=12).map(float), min_size=2))
def test_a_coverage_interval_holds_its_mean_and_is_never_a_point(shares):
    low, high = coverage_interval(shares)
    assert 0 <= low < high <= 100
    assert low - 1e-9 <= 100 * sum(shares) / len(shares) <= high + 1e-9


def test_equal_scores_share_a_rank_and_unknown_ones_have_none():
    assert ranks([0.1 + 0.2, 0.3, None, 0.1]) == [1, 1, None, 3]


def test_a_rank_range_spans_the_rows_that_overlap():
    assert rank_ranges([[8, 9], [4, 7], [3, 5], [1, 3], None]) == [
        [1, 1],
        [2, 3],
        [2, 4],
        [3, 4],
        None,
    ]
