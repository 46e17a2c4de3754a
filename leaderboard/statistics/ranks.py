"""Ranks, and how far each could move."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

# Equal means can differ in their last bits, by the order of summing.
_DIGITS = 9


def comparable(score: float) -> float:
    return round(score, _DIGITS)


def comparable_scores(scores: Sequence[float | None], unknown: float) -> NDArray[np.float64]:
    return np.nan_to_num(np.array(scores, dtype=np.float64), nan=unknown).round(_DIGITS)


def ranks(scores: Sequence[float | None]) -> list[int | None]:
    """Equal scores share a rank (1, 1, 3). An unknown score has none."""
    known = comparable_scores(scores, unknown=-np.inf)
    places = 1 + len(known) - np.searchsorted(np.sort(known), known, "right")
    return [None if s is None else place for s, place in zip(scores, places.tolist(), strict=True)]


def rank_ranges(intervals: Sequence[Sequence[float] | None]) -> list[list[int] | None]:
    """From 1 + the intervals wholly above each, to the number not wholly below it."""
    lows, highs = np.array([each for each in intervals if each]).reshape(-1, 2).T
    best = 1 + len(lows) - np.searchsorted(np.sort(lows), highs, "right")
    worst = len(highs) - np.searchsorted(np.sort(highs), lows, "left")
    ranges = iter(np.column_stack([best, worst]).tolist())
    return [next(ranges) if interval else None for interval in intervals]
