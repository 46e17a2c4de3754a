"""A paired test's result as a sentence, which always says who is ahead."""

from collections.abc import Sequence

from leaderboard.formatting import one_decimal, p_text
from leaderboard.statistics.paired import SIGNIFICANCE, TIE, Difference


def verdict(names: Sequence[str], metric: str, gap: Difference) -> str:
    """`gap` is the first name's score minus the second's."""
    if abs(gap.difference) < TIE:
        return f"{names[0]} and {names[1]} are level in {metric}."
    ahead, behind = names if gap.difference > 0 else names[::-1]
    return f"{ahead} is {points(gap)} ahead of {behind} in {metric}. {judgement(gap)}"


def points(gap: Difference) -> str:
    size = one_decimal(abs(gap.difference))
    return f"{'under 0.1' if size == '0.0' else size} points"


def judgement(gap: Difference) -> str:
    """Whether a lead is real. It also explains an interval that seems to disagree."""
    p_value, excludes_zero = p_text(gap.p_value), gap.interval[0] > 0 or gap.interval[1] < 0
    approximate = "but it is an approximation, and the test decides."
    if gap.p_value < SIGNIFICANCE:
        real = f"That is a real lead, larger than chance would explain ({p_value})."
        return real if excludes_zero else f"{real} The interval includes zero, {approximate}"
    close = f"That is too close to call ({p_value})."
    return f"{close} The interval excludes zero, {approximate}" if excludes_zero else close
