import numpy as np
import pytest

from leaderboard.statistics.paired import SIGNIFICANCE, mcnemar, tasks_to_settle

TRIALS = 2000


def found_share(tasks, won, lost, among):
    """How often the real test finds the gap, on tasks drawn from those seen."""
    chances = [won / among, lost / among, 1 - (won + lost) / among]
    draws = np.random.default_rng(0).multinomial(tasks, chances, TRIALS)
    return np.mean([mcnemar(a, b) < SIGNIFICANCE for a, b, _ in draws])


@pytest.mark.parametrize(
    ("won", "lost", "among"), [(8, 2, 500), (30, 29, 500), (2, 0, 12), (12, 6, 89), (3, 1, 20)]
)
def test_that_many_tasks_find_the_gap_about_four_times_in_five(won, lost, among):
    same = [0] * (among - won - lost)
    tasks = tasks_to_settle([1] * won + [0] * lost + same, [0] * won + [1] * lost + same)
    # The formula errs towards more tasks where few differ, and all of them the same way.
    assert 0.77 <= found_share(tasks, won, lost, among) <= (0.87 if lost else 0.95)
    assert found_share(tasks // 2, won, lost, among) < 0.6


def test_no_number_of_tasks_settles_no_gap():
    assert tasks_to_settle([1, 0], [0, 1]) is None
