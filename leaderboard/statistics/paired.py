"""Whether two rows differ, judged task by task."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import bdtr, ndtri, stdtrit

from leaderboard.statistics.intervals import UPPER_QUANTILE

SIGNIFICANCE = 0.05
SIGN_FLIPS = 20_000
SEED = 0
# So many flips, of so many pairs, are held in memory together.
AT_ONCE = 1000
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


class Pairing(NamedTuple):
    """`a` and `b` have a share for each task. `yes_or_no` is for completion without repeats."""

    a: ArrayLike
    b: ArrayLike
    yes_or_no: bool


def difference(a: Sequence[float], b: Sequence[float], *, yes_or_no: bool) -> Difference:
    return differences([Pairing(a, b, yes_or_no)])[0]


def differences(pairings: Sequence[Pairing]) -> list[Difference]:
    """Each is what it would be alone, but many take far less time together."""
    found = []
    for start in range(0, len(pairings), AT_ONCE):
        batch = [(_gaps(a, b), binary) for a, b, binary in pairings[start : start + AT_ONCE]]
        flipped = iter(sign_flips([gaps for gaps, binary in batch if not binary]))
        found += [_describe(gaps, None if binary else next(flipped)) for gaps, binary in batch]
    return found


def _gaps(a: ArrayLike, b: ArrayLike) -> Gaps:
    gaps: Gaps = np.subtract(a, b, dtype=np.float64)
    gaps[np.abs(gaps) < TIE] = 0
    return gaps


def _describe(gaps: Gaps, sign_flip_p: float | None) -> Difference:
    yes_or_no = sign_flip_p is None
    a_only, b_only = int(np.sum(gaps > 0)), int(np.sum(gaps < 0))
    # Equal gaps have no variance, which a t interval would take for certainty.
    low, high = _padded_interval(gaps) if yes_or_no or np.ptp(gaps) < TIE else _t_interval(gaps)
    return Difference(
        difference=100 * float(gaps.mean()),
        interval=[100 * max(-1.0, low), 100 * min(1.0, high)],
        a_only=a_only,
        b_only=b_only,
        p_value=mcnemar(a_only, b_only) if sign_flip_p is None else sign_flip_p,
        test="mcnemar" if yes_or_no else "sign_flip",
    )


def mcnemar(a_only: int, b_only: int) -> float:
    """Exact and two-sided."""
    return min(1.0, 2 * float(bdtr(min(a_only, b_only), a_only + b_only, 0.5)))


def sign_flips(many: Sequence[Gaps]) -> list[float]:
    """How often random signs give a sum as far from zero. Exact where there are few gaps."""
    sizes = [np.sort(np.abs(gaps[gaps != 0])) for gaps in many]
    observed = np.array([abs(gaps.sum()) - TIE for gaps in many])
    is_long = [2 ** len(each) > SIGN_FLIPS for each in sizes]
    sampled = iter(_sampled(list(compress(sizes, is_long)), observed[is_long]))
    return [
        next(sampled) if long else _exact(each, reach)
        for each, reach, long in zip(sizes, observed, is_long, strict=True)
    ]


def _exact(sizes: Gaps, observed: float) -> float:
    flips = (np.arange(2 ** len(sizes))[:, None] >> np.arange(len(sizes))) & 1
    return float(np.mean(np.abs(sizes.sum() - 2 * (flips @ sizes)) >= observed))


def _sampled(sizes: Sequence[Gaps], observed: Gaps) -> list[float]:
    if not sizes:
        return []
    width = max(map(len, sizes))
    padded = np.zeros((len(sizes), width))
    for row, each in zip(padded, sizes, strict=True):
        row[: len(each)] = each
    as_far, totals = np.zeros(len(sizes)), padded.sum(axis=1, keepdims=True)
    for draw in range(SIGN_FLIPS // AT_ONCE):
        # The nth gap gets the same signs whatever the width, so pairs do not affect each other.
        noise = np.random.default_rng([SEED, draw]).bytes(width * AT_ONCE // 8)
        is_positive = np.unpackbits(np.frombuffer(noise, np.uint8)).reshape(width, AT_ONCE)
        sums = 2 * (padded @ is_positive.astype(np.float64)) - totals
        as_far += np.count_nonzero(np.abs(sums) >= observed[:, None], axis=1)
    return [float(1 + count) / (1 + SIGN_FLIPS) for count in as_far]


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
