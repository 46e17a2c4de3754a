"""Ranks, how far each could move, and the rows that none beats on both cost and score."""

from collections.abc import Sequence
from itertools import groupby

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


def pareto_front(figures: Sequence[tuple[float, float]]) -> list[int]:
    """Positions of the (spent, score) pairs that no other beats, the cheapest first."""
    pairs = [(spent, comparable(score)) for spent, score in figures]
    order = sorted(range(len(pairs)), key=lambda at: (pairs[at][0], -pairs[at][1]))
    front: list[int] = []
    for (_, score), equals in groupby(order, key=pairs.__getitem__):
        if not front or score > pairs[front[-1]][1]:
            front += equals
    return front
