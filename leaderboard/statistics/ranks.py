"""Ranks, and how far each could move."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence


def comparable(score: float) -> float:
    """Equal means can differ in their last bits, by the order of summing."""
    return round(score, 9)


def ranks(scores: Sequence[float | None]) -> list[int | None]:
    """Equal scores share a rank (1, 1, 3). An unknown score has none."""
    known = sorted(comparable(score) for score in scores if score is not None)
    return [
        None if score is None else 1 + len(known) - bisect_right(known, comparable(score))
        for score in scores
    ]


def rank_ranges(intervals: Sequence[Sequence[float] | None]) -> list[list[int] | None]:
    """From 1 + the intervals wholly above each, to the number not wholly below it."""
    lows = sorted(interval[0] for interval in intervals if interval)
    highs = sorted(interval[1] for interval in intervals if interval)
    return [
        [
            1 + len(lows) - bisect_right(lows, interval[1]),
            len(highs) - bisect_left(highs, interval[0]),
        ]
        if interval
        else None
        for interval in intervals
    ]
