"""The tables of a board's page of harnesses."""

from collections.abc import Sequence
from typing import Any

from django.urls import reverse

from leaderboard.analysis import verdicts
from leaderboard.analysis.grids import Cell, Grid, HarnessEffect
from leaderboard.boards.ranking import Board
from leaderboard.formatting import p_text
from leaderboard.models import LanguageModel
from leaderboard.statistics.paired import TIE
from leaderboard.tables.rendering import render_table

ROWS_PER_CELL = 3


def grid_tables(
    board: Board, grid: Grid, lines: Sequence[tuple[LanguageModel, list[Cell]]]
) -> dict[str, Any]:
    """`lines` is one page of the grid's."""
    effects = [(effect, *_finding(effect, grid.effect_count)) for effect in grid.effects]
    bounds = [abs(bound) for effect in grid.effects for bound in effect.full_pass.interval]
    return {
        "effects_table": render_table(
            "effects", effects=effects, compare=reverse("compare"), reach=max(bounds, default=1)
        ),
        "largest_real": next((lead for effect, lead, _ in effects if effect.is_real), ""),
        "grid_table": render_table(
            "grid",
            harnesses=grid.harnesses,
            lines=lines,
            most=ROWS_PER_CELL,
            name_sources=len(board.contents.citations) > 1,
            board_url=f"{board.benchmark.get_absolute_url()}?{board.address}",
        ),
        "flips_list": render_table("flips", flips=grid.flips),
    }


def _finding(effect: HarnessEffect, pairs: int) -> tuple[str, str]:
    """Who is ahead, and then whether that is real."""
    model, gap = effect.better.model, effect.full_pass
    better, other = effect.better.harness_version, effect.other.harness_version
    if gap.difference < TIE:
        return f"{model} scores the same in {better} and in {other}", ""
    lead = f"{model} does {verdicts.points(gap)} better in {better} than in {other}"
    if not effect.is_real_alone or pairs == 1:
        return lead, verdicts.judgement(gap)
    corrected = f"{p_text(effect.adjusted_p)} after correcting for {pairs:,} pairs"
    if effect.is_real:
        return lead, f"That is a real lead, larger than chance would explain ({corrected})."
    return lead, (
        f"That is too close to call ({corrected}). Its interval and its own comparison look at "
        f"this pair alone, and find a real lead ({p_text(gap.p_value)}). Among so many pairs, that "
        "can be chance."
    )
