"""How many tasks it would take to settle a gap that the paired test leaves undecided."""

from math import ceil, floor, log10, sqrt

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from leaderboard.statistics.intervals import UPPER_QUANTILE
from leaderboard.statistics.paired import TIE

POWER = 0.8


def tasks_to_settle(a: ArrayLike, b: ArrayLike) -> int | None:
    """With so many tasks like these, a true gap of this size is found four times in five.

    This is Connor's formula for paired proportions, with a correction for the steps in which an
    exact test's sum moves. Rounded up to two figures. None where there is no gap to settle.
    """
    gaps = np.subtract(a, b, dtype=np.float64)
    mean = abs(float(gaps.mean()))
    if mean < TIE:
        return None
    reach = ndtri(UPPER_QUANTILE) * sqrt(np.mean(gaps**2)) + ndtri(POWER) * gaps.std()
    step = np.abs(gaps[np.abs(gaps) >= TIE]).min()
    tasks: float = ((reach + sqrt(reach**2 + 4 * mean * step)) / (2 * mean)) ** 2
    unit: int = 10 ** max(0, floor(log10(tasks)) - 1)
    return ceil(tasks / unit) * unit
