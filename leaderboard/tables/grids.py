"""A board's page of harnesses, in words."""

from leaderboard.analysis import verdicts
from leaderboard.analysis.grids import HarnessEffect
from leaderboard.formatting import p_text
from leaderboard.statistics.paired import TIE


def finding(effect: HarnessEffect, pairs: int) -> tuple[str, str]:
    """Who is ahead, and then whether that is real."""
    model, gap = effect.better.model, effect.full_pass
    better, other = effect.better.harness_version, effect.other.harness_version
    if gap.difference < TIE:
        return f"{model} scores the same in {better} and in {other}", ""
    lead = f"{model} does {verdicts.points(gap)} better in {better} than in {other}"
    if pairs == 1:
        return lead, verdicts.judgement(gap)
    corrected = f"{p_text(effect.adjusted_p)} after correcting for {pairs:,} pairs"
    if effect.is_real:
        return lead, f"That is a real lead, larger than chance would explain ({corrected})."
    if not effect.is_real_alone:
        return lead, f"That is too close to call ({corrected})."
    return lead, (
        f"That is too close to call ({corrected}). Its interval and its own comparison look at "
        f"this pair alone, and find a real lead ({p_text(gap.p_value)}). Among so many pairs, that "
        "can be chance."
    )
