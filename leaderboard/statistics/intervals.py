"""95% intervals, in percent. The task is the unit: average repeats within a task first."""

from collections.abc import Sequence
from math import sqrt

import numpy as np
from scipy.special import ndtri, stdtrit

UPPER_QUANTILE = 0.975


def _wilson(share: float, size: float, quantile: float) -> list[float]:
    pull = quantile**2 / size
    centre = (share + pull / 2) / (1 + pull)
    reach = quantile * sqrt(share * (1 - share) / size + pull / (4 * size)) / (1 + pull)
    # Rounding must not push a bound past the estimate when that is 0 or 1.
    low, high = min(share, centre - reach), max(share, centre + reach)
    return [100 * max(0.0, low), 100 * min(1.0, high)]


def completion_interval(tasks_passed: float, tasks: int) -> list[float]:
    return _wilson(tasks_passed / tasks, tasks, float(ndtri(UPPER_QUANTILE)))


def coverage_interval(shares: Sequence[float]) -> list[float] | None:
    """Wilson's interval at the size of a yes-or-no sample that would be as precise."""
    tasks = len(shares)
    if tasks < 2:
        return None
    mean = float(np.mean(shares))
    size = float(tasks)
    if np.ptp(shares) > 1e-12:
        variance_of_mean = float(np.var(shares, ddof=1)) / tasks
        size = max(size, mean * (1 - mean) / variance_of_mean)
    return _wilson(mean, size, float(stdtrit(tasks - 1, UPPER_QUANTILE)))
