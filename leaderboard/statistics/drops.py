"""Whether an agent got worse on the very tasks that were run: an exact, one-sided test.

If nothing changed, any of a task's attempts could as well have been the other side's. So the test
deals each task's attempts out again in every way, and counts how often the new side does as badly.
That is the exact Cochran-Mantel-Haenszel test, and with one run each it is McNemar's.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import gcd

import numpy as np
from numpy.typing import NDArray

from leaderboard.statistics.paired import SIGNIFICANCE, TIE

# Shares are rounded to so many steps of the widest range in a task. Both sides are rounded alike,
# so the test stays exact.
_STEPS = 60
# Below this, a sum of chances is only rounding.
_DIGITS = 12
_LARGEST_DIRECT = 10**6

# For each task, the shares of the earlier side's attempts and of the new side's.
Attempts = Sequence[tuple[Sequence[float], Sequence[float]]]
Chances = NDArray[np.float64]


@dataclass(frozen=True)
class Drop:
    # How far the new side is below the earlier one. Negative for a gain.
    points: float
    p_value: float
    # This metric's part of the 5% of false alarms.
    limit: float

    @property
    def is_measurable(self) -> bool:
        return self.p_value < self.limit


def drops(*metrics: Attempts) -> list[Drop]:
    """Test the metrics in turn, with at most 5% of false alarms among them all.

    An exact test moves in steps, so it uses less than its limit. The next metric gets the rest.
    """
    found, limit = [], SIGNIFICANCE
    for attempts in metrics:
        at_most, observed = _chances_of_totals(attempts)
        gaps = [sum(base) / len(base) - sum(new) / len(new) for base, new in attempts]
        found.append(Drop(100 * sum(gaps) / max(1, len(gaps)), float(at_most[observed]), limit))
        limit = round(limit - float(at_most[at_most < limit].max(initial=0)), _DIGITS)
    return found


def _chances_of_totals(attempts: Attempts) -> tuple[Chances, int]:
    """For each total of the new side, the chance of no more than that. Then its own total."""
    pools = [([*new, *base], len(new)) for base, new in attempts]
    widest = max((max(pool) - min(pool) for pool, _ in pools), default=0)
    if widest < TIE:
        return np.ones(1), 0
    steps = [(_in_steps(pool, widest), drawn) for pool, drawn in pools if max(pool) > min(pool)]
    unit = gcd(*(step for pool, _ in steps for step in pool))
    tasks = [_dealt(tuple(sorted(s // unit for s in pool)), drawn) for pool, drawn in steps]
    observed = sum(sum(pool[:drawn]) for pool, drawn in steps) // unit
    return _of_sum(tasks).cumsum().round(_DIGITS).clip(10**-_DIGITS, 1), observed


def _in_steps(pool: Sequence[float], widest: float) -> list[int]:
    lowest = min(pool)
    return [round(_STEPS * (share - lowest) / widest) for share in pool]


@lru_cache(maxsize=4096)
def _dealt(pool: tuple[int, ...], drawn: int) -> Chances:
    """The chance of each total, when so many are drawn from the pool."""
    size = 1 + sum(pool[-drawn:])
    ways = np.zeros((drawn + 1, size))
    ways[0, 0] = 1
    for value in pool:
        ways[1:, value:] = ways[1:, value:] + ways[:-1, : size - value]
    chances: Chances = ways[drawn] / ways[drawn].sum()
    return chances


def _of_sum(tasks: Sequence[Chances]) -> Chances:
    """By halves, so that thousands of tasks take a few large convolutions."""
    if len(tasks) == 1:
        return tasks[0]
    a, b = _of_sum(tasks[: len(tasks) // 2]), _of_sum(tasks[len(tasks) // 2 :])
    if len(a) * len(b) <= _LARGEST_DIRECT:
        return np.convolve(a, b)
    size = len(a) + len(b) - 1
    padded = 1 << size.bit_length()
    return np.fft.irfft(np.fft.rfft(a, padded) * np.fft.rfft(b, padded), padded)[:size]
