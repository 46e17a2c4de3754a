"""Whether two rows differ, judged task by task."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, ndtri, stdtrit

from leaderboard.statistics.intervals import UPPER_QUANTILE

SIGNIFICANCE = 0.05
SIGN_FLIPS = 20_000
SEED = 0
# Means over repeats can differ in their last bits where they are equal.
TIE = 1e-9

Gaps = NDArray[np.float64]


@dataclass(frozen=True)
class Difference:
    """A minus B, in points."""

    difference: float
    interval: list[float]
    # The tasks on which each is ahead.
    a_only: int
    b_only: int
    p_value: float
    test: str


def difference(a: Sequence[float], b: Sequence[float], *, yes_or_no: bool) -> Difference:
    """`a` and `b` have a share for each task. `yes_or_no` is for completion without repeats."""
    gaps = np.subtract(a, b, dtype=np.float64)
    gaps[np.abs(gaps) < TIE] = 0
    a_only, b_only = int(np.sum(gaps > 0)), int(np.sum(gaps < 0))
    # Equal gaps have no variance, which a t interval would take for certainty.
    low, high = _padded_interval(gaps) if yes_or_no or np.ptp(gaps) < TIE else _t_interval(gaps)
    return Difference(
        difference=100 * float(gaps.mean()),
        interval=[100 * max(-1.0, low), 100 * min(1.0, high)],
        a_only=a_only,
        b_only=b_only,
        p_value=mcnemar(a_only, b_only) if yes_or_no else sign_flip(gaps),
        test="mcnemar" if yes_or_no else "sign_flip",
    )


def mcnemar(a_only: int, b_only: int) -> float:
    """Exact and two-sided."""
    return min(1.0, 2 * float(bdtr(min(a_only, b_only), a_only + b_only, 0.5)))


def sign_flip(gaps: Gaps) -> float:
    """How often random signs give a sum as far from zero. Exact where there are few gaps."""
    sizes = np.sort(np.abs(gaps[gaps != 0]))
    observed = abs(float(gaps.sum())) - TIE
    if 2 ** len(sizes) <= SIGN_FLIPS:
        flips = (np.arange(2 ** len(sizes))[:, None] >> np.arange(len(sizes))) & 1
        return float(np.mean(np.abs(sizes.sum() - 2 * (flips @ sizes)) >= observed))
    random = np.random.default_rng(SEED)
    sums = np.zeros(SIGN_FLIPS)
    # Tasks with the same gap are flipped together, so the work does not grow with the task count.
    for size, count in zip(*np.unique(sizes, return_counts=True), strict=True):
        sums += size * (2 * random.binomial(count, 0.5, SIGN_FLIPS) - count)
    return (1 + int(np.sum(np.abs(sums) >= observed))) / (1 + SIGN_FLIPS)


def _padded_interval(gaps: Gaps) -> tuple[float, float]:
    """Bonett and Price's: the usual interval, after adding one task won by each side."""
    padded = np.append(gaps, [1, -1])
    reach = ndtri(UPPER_QUANTILE) * np.sqrt(padded.var() / len(padded))
    return float(padded.mean() - reach), float(padded.mean() + reach)


def _t_interval(gaps: Gaps) -> tuple[float, float]:
    reach = stdtrit(len(gaps) - 1, UPPER_QUANTILE) * np.sqrt(gaps.var(ddof=1) / len(gaps))
    return float(gaps.mean() - reach), float(gaps.mean() + reach)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false finding among them stays at the level used."""
    adjusted, floor = [0.0] * len(p_values), 0.0
    for step, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = adjusted[index] = max(floor, min(1.0, (len(p_values) - step) * p_values[index]))
    return adjusted
