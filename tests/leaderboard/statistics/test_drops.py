from itertools import combinations, product

import numpy as np
import pytest
from scipy import stats

from leaderboard.statistics import drops as module
from leaderboard.statistics.drops import drops
from perf.false_alarms import NOISES, SIZES, easy_and_hard, failure_rate

LOST, WON, KEPT = ([1], [0]), ([0], [1]), ([1], [1])
TRIALS = 200


@pytest.mark.parametrize(("won", "lost"), [(0, 5), (2, 8), (12, 41), (8, 2), (900, 1000)])
def test_with_one_run_each_it_is_the_one_sided_sign_test(won, lost):
    [drop] = drops([WON] * won + [LOST] * lost + [KEPT] * 45)
    expected = stats.binomtest(won, won + lost, alternative="less").pvalue
    assert drop.p_value == pytest.approx(expected)


def test_with_one_task_it_is_fishers_test():
    [drop] = drops([([1, 1, 1, 1, 0], [1, 0, 0])])
    assert drop.p_value == pytest.approx(stats.fisher_exact([[1, 2], [4, 1]], "less").pvalue)


def test_three_tasks_lost_in_each_of_three_repeats_are_no_accident():
    [drop] = drops([([1, 1, 1], [0, 0, 0])] * 3)
    assert drop.p_value == pytest.approx(1 / 20**3)


def test_large_convolutions_give_what_direct_ones_do(monkeypatch):
    attempts = np.random.default_rng(0).random((40, 2, 3)).tolist()
    [direct] = drops(attempts)
    monkeypatch.setattr(module, "_LARGEST_DIRECT", 0)
    assert drops(attempts)[0].p_value == pytest.approx(direct.p_value)


def test_coverage_gets_the_false_alarms_that_completion_cannot_use():
    thinner = [([0.8], [0.4])] * 5
    assert drops([([0], [0])] * 5, thinner)[1].limit == 0.05
    assert drops([LOST] * 5, thinner)[1].limit == pytest.approx(0.05 - 1 / 32)


def test_of_all_the_ways_to_deal_the_same_attempts_at_most_one_in_twenty_fails():
    pools = [(1, 1, 0.5, 0), (1, 0.75, 0.25, 0), (1, 1, 0.9, 0.1), (0.8, 0.7, 0.1, 0)]

    def deals(pool):
        for new in combinations(range(4), 2):
            yield [pool[n] for n in range(4) if n not in new], [pool[n] for n in new]

    failures = []
    for met in product(*map(deals, pools)):
        finished = [([s == 1 for s in base], [s == 1 for s in new]) for base, new in met]
        failures.append(any(drop.is_measurable for drop in drops(finished, met)))
    assert 0.02 < np.mean(failures) <= 0.05


@pytest.mark.long
def test_an_unchanged_noisy_agent_fails_at_most_one_time_in_twenty():
    rates = [failure_rate(noise, *size, TRIALS) for noise in NOISES for size in SIZES]
    assert np.mean(rates) <= 0.05
    # One rate comes from few trials, so it may pass 5% by its sampling error.
    assert max(rates) <= stats.binom.ppf(0.999, TRIALS, 0.05) / TRIALS


def test_repeats_find_a_regression_that_one_run_misses():
    assert failure_rate(easy_and_hard, 10, 1, TRIALS, broken=0.5) < 0.3
    assert failure_rate(easy_and_hard, 10, 3, TRIALS, broken=0.5) > 0.6
