"""Whether two rows would differ on other tasks like these, and how many it would take to tell."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil, floor, log10, sqrt

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import bdtr, ndtri, stdtrit

from leaderboard.statistics.intervals import UPPER_QUANTILE

SIGNIFICANCE = 0.05
SIGN_FLIPS = 20_000
SEED = 0
# How many random sign flips are drawn from each seed.
AT_ONCE = 1000
# Signs are drawn for 512 more gaps at a time, and kept in memory, in 1.3 MB each time.
KEPT_BLOCKS = 64
# Means over repeats can differ in their last bits where they are equal.
TIE = 1e-9

Gaps = NDArray[np.float64]

_SIGNS_OF_BYTES = 2.0 * np.unpackbits(np.arange(256, dtype=np.uint8)[None], axis=0) - 1
_kept = [np.empty((0, SIGN_FLIPS), np.uint8)]


@dataclass(frozen=True)
class Difference:
    """A minus B, in points. The interval excludes zero exactly where the test finds a gap."""

    difference: float
    interval: list[float]
    # The tasks on which each is ahead.
    a_only: int
    b_only: int
    p_value: float
    test: str

    @property
    def is_real(self) -> bool:
        return self.p_value < SIGNIFICANCE


def difference(a: ArrayLike, b: ArrayLike, *, yes_or_no: bool) -> Difference:
    """`a` and `b` have a share for each task. `yes_or_no` is for completion without repeats."""
    gaps = _gaps(a, b)
    a_only, b_only = int(np.count_nonzero(gaps > 0)), int(np.count_nonzero(gaps < 0))
    # Equal gaps have no variance, which a t interval would take for certainty.
    low, high = _padded_interval(gaps) if yes_or_no or np.ptp(gaps) < TIE else _t_interval(gaps)
    found = Difference(
        difference=100 * float(gaps.mean()),
        interval=[100 * max(-1.0, low), 100 * min(1.0, high)],
        a_only=a_only,
        b_only=b_only,
        p_value=mcnemar(a_only, b_only) if yes_or_no else sign_flip(gaps),
        test="mcnemar" if yes_or_no else "sign_flip",
    )
    return judged_by(found, found.p_value)


def judged_by(gap: Difference, p_value: float) -> Difference:
    """The gap with its own p-value or an adjusted one, and with an interval that agrees with it.

    The interval is approximate and the test is not. Where they disagree, the end nearer to zero
    becomes Miettinen's test-based limit, which crosses zero just where the test changes its mind.
    """
    judged, (low, high) = replace(gap, p_value=p_value), gap.interval
    if judged.is_real == (low > 0 or high < 0):
        return judged
    own = min(max(gap.p_value, TIE), 1 - TIE)
    level = SIGNIFICANCE * own / max(p_value, own)
    near = float(np.clip(gap.difference * (1 - ndtri(level / 2) / ndtri(own / 2)), -100, 100))
    return replace(judged, interval=[near, high] if gap.difference > 0 else [low, near])


def _gaps(a: ArrayLike, b: ArrayLike) -> Gaps:
    gaps: Gaps = np.subtract(a, b, dtype=np.float64)
    gaps[np.abs(gaps) < TIE] = 0
    return gaps


def mcnemar(a_only: int, b_only: int) -> float:
    """Exact and two-sided."""
    return min(1.0, 2 * float(bdtr(min(a_only, b_only), a_only + b_only, 0.5)))


def sign_flip(gaps: Gaps) -> float:
    """How often random signs give a sum as far from zero. Exact where there are few gaps."""
    sizes, observed = np.sort(np.abs(gaps[gaps != 0])), abs(gaps.sum()) - TIE
    return _sampled(sizes, observed) if 2 ** len(sizes) > SIGN_FLIPS else _exact(sizes, observed)


def _exact(sizes: Gaps, observed: float) -> float:
    sums = np.zeros(1)
    for size in sizes:
        sums = np.concatenate([sums + size, sums - size])
    return float(np.mean(np.abs(sums) >= observed))


def _sampled(sizes: Gaps, observed: float) -> float:
    """Eight gaps at a time: their 256 possible sums are looked up by a byte of random signs."""
    blocks = np.pad(sizes, (0, -len(sizes) % 8)).reshape(-1, 8)
    signs = _kept_signs(len(blocks))
    sums = np.zeros(SIGN_FLIPS)
    for possible, drawn in zip(blocks @ _SIGNS_OF_BYTES, signs, strict=False):
        sums += possible.take(drawn, mode="clip")
    return float(1 + np.count_nonzero(np.abs(sums) >= observed)) / (1 + SIGN_FLIPS)


def _signs(blocks: int) -> NDArray[np.uint8]:
    """A byte for each block of eight gaps and each flip. Its signs depend only on its place."""
    draws = []
    for draw in range(SIGN_FLIPS // AT_ONCE):
        noise = np.random.default_rng([SEED, draw]).bytes(blocks * AT_ONCE)
        bits = np.unpackbits(np.frombuffer(noise, np.uint8)).reshape(8 * blocks, AT_ONCE)
        draws.append(np.packbits(bits, axis=0))
    return np.hstack(draws)


def _kept_signs(blocks: int) -> NDArray[np.uint8]:
    """For at least so many blocks. Drawing them takes fifteen times as long as a test with them."""
    if len(signs := _kept[0]) < blocks:
        signs = _kept[0] = _signs(blocks + -blocks % KEPT_BLOCKS)
    return signs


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
