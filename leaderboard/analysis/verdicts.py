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


def on_these_tasks(names: Sequence[str], gap: Difference, one_sided: float) -> str:
    """Either row could have been behind, so the one-sided p-value counts double."""
    if abs(gap.difference) < TIE:
        return "Neither. They finished as many."
    behind, both_ways = names[gap.difference > 0], min(1, 2 * one_sided)
    if both_ways < SIGNIFICANCE:
        return f"{behind} did, by more than luck between runs would explain ({p_text(both_ways)})."
    luck = f"{behind} finished fewer, but that could be luck between runs ({p_text(both_ways)})."
    if one_sided >= SIGNIFICANCE:
        return f"{luck} More repeats would help to tell."
    return (
        f"{luck} As a new version it would fail a regression gate, which asks only whether it got "
        f"worse ({p_text(one_sided)})."
    )


def points(gap: Difference) -> str:
    size = one_decimal(abs(gap.difference))
    return f"{'under 0.1' if size == '0.0' else size} points"


def judgement(gap: Difference, correction: str = "") -> str:
    """Whether a lead would hold on other tasks like these."""
    p_value = f"{p_text(gap.p_value)} {correction}".strip()
    if gap.is_real:
        return f"That is a real lead, larger than chance would explain ({p_value})."
    return f"That is too close to call ({p_value})."
