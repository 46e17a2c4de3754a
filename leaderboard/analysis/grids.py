"""A board as models by harnesses: what the harness does to each model's score.

Every figure is one row's own. A mean over rows would be a score that no run had.
"""

from collections import defaultdict
from dataclasses import dataclass
from heapq import nlargest
from itertools import combinations
from typing import NamedTuple

import numpy as np

from leaderboard.analysis import verdicts
from leaderboard.analysis.task_shares import task_shares
from leaderboard.boards.ranking import Board
from leaderboard.caching import revisions
from leaderboard.formatting import p_text
from leaderboard.models import Entry, Harness, LanguageModel
from leaderboard.statistics.paired import SIGNIFICANCE, TIE, Difference, difference, holm, judged_by

LISTED_EFFECTS = 50
LISTED_FLIPS = 20
ROWS_PER_CELL = 3

# A model's rows in one harness, best first.
Cell = list[Entry]
Pair = tuple[Entry, Entry]


class ShownCell(NamedTuple):
    best: list[Entry]
    rows: int


@dataclass(frozen=True)
class HarnessEffect:
    """One model in two harnesses, or two versions of one. The gaps are `better` minus `other`."""

    better: Entry
    other: Entry
    # Corrected for all the pairs in the grid.
    full_pass: Difference
    strict: Difference | None
    # The p-value for completion before that correction.
    p_alone: float

    @property
    def is_real_alone(self) -> bool:
        return self.p_alone < SIGNIFICANCE

    @property
    def doubts(self) -> list[str]:
        """What else than the harness could have made the gap."""
        better, other = self.better, self.other
        lacking = f"{other.unanswered} missing or errored in {other.harness_version}"
        reasons = {
            "Settings differ too": better.settings != other.settings,
            "Submitters differ too": better.owner_id != other.owner_id,
            "This site ran only one of them": better.run_by_site != other.run_by_site,
            lacking: self.is_real_alone and other.unanswered,
        }
        return [reason for reason, holds in reasons.items() if holds]


@dataclass(frozen=True)
class Grid:
    harnesses: list[Harness]
    # A cell is empty where the model was not run in that harness.
    lines: list[tuple[LanguageModel, list[ShownCell]]]
    # The largest of each, and how many there are in all.
    effects: list[HarnessEffect]
    effect_count: int
    # Two models in two harnesses. Each pair has its leader first, and the leaders differ.
    flips: list[tuple[Pair, Pair]]
    flip_count: int


def find_grid(board: Board) -> Grid:
    return revisions.cached(board.benchmark, f"grid of {board.address}", lambda: _compute(board))


def _compute(board: Board) -> Grid:
    # Unfiltered, or hiding rows would weaken the correction for many pairs.
    by_version: dict[int, dict[int, Cell]] = defaultdict(lambda: defaultdict(list))
    for entry in board.by_completion():
        by_version[entry.model_id][entry.harness_version_id].append(entry)
    cells: dict[LanguageModel, dict[Harness, Cell]] = defaultdict(lambda: defaultdict(list))
    for rows in (rows for line in by_version.values() for rows in line.values()):
        cell = cells[rows[0].model][rows[0].harness_version.harness]
        cell[:] = sorted(cell + rows, key=lambda entry: -entry.full_pass) if cell else rows

    harnesses = sorted({each for line in cells.values() for each in line}, key=lambda h: h.slug)
    harnesses.sort(key=lambda harness: -sum(harness in line for line in cells.values()))
    # Models that can show an effect come first. The sort is stable, so then the best do.
    models = sorted(cells, key=lambda model: -len(cells[model]))
    lines = [(model, [cells[model].get(each, []) for each in harnesses]) for model in models]
    pairs = [pair for line in by_version.values() for pair in _pairs(list(line.values()))]
    if not board.has_task_results:
        pairs = []
    shown = [
        (model, [ShownCell(cell[:ROWS_PER_CELL], len(cell)) for cell in line])
        for model, line in lines
    ]
    return Grid(harnesses, shown, _effects(pairs), len(pairs), *_flips(lines))


def _pairs(by_version: list[Cell]) -> list[Pair]:
    """For each two of a model's harness versions, the rows most alike in all else, better first.

    They share their settings and submitter where two do, or else their settings. Of several such
    pairs the one with the best row is taken.
    """
    if len(by_version) < 2:
        return []
    indexes: list[tuple[dict[object, Entry], ...]] = []
    for rows in by_version:
        by_both: dict[object, Entry] = {}
        by_settings: dict[object, Entry] = {}
        for entry in rows:
            settings = repr(sorted(entry.settings.items())) if entry.settings else ""
            by_both.setdefault((settings, entry.owner_id, entry.run_by_site), entry)
            by_settings.setdefault(settings, entry)
        indexes.append((by_both, by_settings, {None: rows[0]}))
    pairs = []
    for here, there in combinations(indexes, 2):
        a, b = next(
            (entry, others[key])
            for own, others in zip(here, there, strict=True)
            for key, entry in own.items()
            if key in others
        )
        pairs.append((a, b) if a.full_pass >= b.full_pass else (b, a))
    return pairs


def _effects(pairs: list[Pair]) -> list[HarnessEffect]:
    """Largest first. Pairs that are not listed count in the correction as if p were 1."""
    listed = nlargest(LISTED_EFFECTS, pairs, key=lambda pair: pair[0].full_pass - pair[1].full_pass)
    found = _test(listed)
    adjusted = holm([test.p_value for test, _ in found] + [1.0] * (len(pairs) - len(listed)))
    return [
        HarnessEffect(*pair, judged_by(finished, p), met, finished.p_value)
        for pair, (finished, met), p in zip(listed, found, adjusted, strict=False)
    ]


def _test(pairs: list[Pair]) -> list[tuple[Difference, Difference | None]]:
    entries = {entry for pair in pairs for entry in pair}
    finished = task_shares(entries, "full_pass")
    met = task_shares([entry for entry in entries if entry.strict is not None], "strict")
    return [
        (
            difference(finished[a.id], finished[b.id], yes_or_no=a.runs == b.runs == 1),
            difference(met[a.id], met[b.id], yes_or_no=False)
            if a.id in met and b.id in met
            else None,
        )
        for a, b in pairs
    ]


def _flips(lines: list[tuple[LanguageModel, list[Cell]]]) -> tuple[list[tuple[Pair, Pair]], int]:
    """Between each cell's best row. Those with the widest margins first."""
    widest: list[tuple[float, tuple[Pair, Pair]]] = []
    count = 0
    for here, there in combinations(zip(*(cells for _, cells in lines), strict=True), 2):
        both = [(a[0], b[0]) for a, b in zip(here, there, strict=True) if a and b]
        if len(both) < 2:
            continue
        scores = np.array([[entry.full_pass for entry in pair] for pair in both])
        # For each two models: the smaller of the first's lead here and the second's lead there.
        leads = scores[:, None] - scores[None, :]
        margins = np.minimum(leads[..., 0], -leads[..., 1]).round(9)
        flipped = np.argwhere(margins > TIE)
        count += len(flipped)
        for a, b in flipped[np.argsort(-margins[margins > TIE], kind="stable")[:LISTED_FLIPS]]:
            widest.append((margins[a, b], ((both[a][0], both[b][0]), (both[b][1], both[a][1]))))
    return [flip for _, flip in nlargest(LISTED_FLIPS, widest, key=lambda each: each[0])], count


def finding(effect: HarnessEffect, pairs: int) -> tuple[str, str]:
    """Who is ahead, and then whether that is real."""
    model, gap = effect.better.model, effect.full_pass
    better, other = effect.better.harness_version, effect.other.harness_version
    if gap.difference < TIE:
        return f"{model} scores the same in {better} and in {other}", ""
    lead = f"{model} does {verdicts.points(gap)} better in {better} than in {other}"
    correction = f"after correcting for {pairs:,} pairs" if pairs > 1 else ""
    judgement = verdicts.judgement(gap, correction)
    if effect.is_real_alone and not gap.is_real:
        judgement += (
            " Its own comparison looks at this pair alone, and finds a real lead "
            f"({p_text(effect.p_alone)}). Among so many pairs, that can be chance."
        )
    return lead, judgement
