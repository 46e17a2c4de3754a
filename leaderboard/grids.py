"""A board as models by harnesses: what the harness does to each model's score."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean

import numpy as np

from leaderboard import revisions
from leaderboard.boards import Board
from leaderboard.models import Entry, Harness, LanguageModel
from leaderboard.statistics.paired import SIGNIFICANCE, Difference, difference, holm
from leaderboard.statistics.ranks import comparable

LISTED_FLIPS = 20


@dataclass(frozen=True)
class Cell:
    """The mean of a model's rows in a harness, over its versions, settings and submitters."""

    model: LanguageModel
    harness: Harness
    entries: list[Entry]
    full_pass: float
    strict: float | None


@dataclass(frozen=True)
class HarnessEffect:
    """One model in two harnesses. The gaps are `better` minus `other`."""

    better: Cell
    other: Cell
    full_pass: Difference
    strict: Difference | None
    # Of completion, corrected for all the pairs in the grid.
    adjusted_p: float

    @property
    def is_real(self) -> bool:
        return self.adjusted_p < SIGNIFICANCE


@dataclass(frozen=True)
class Flip:
    """Two models in two harnesses. Each pair has its leader first, and the leaders differ."""

    here: tuple[Cell, Cell]
    there: tuple[Cell, Cell]

    @property
    def pairs(self) -> list[tuple[Cell, Cell]]:
        return [self.here, self.there]


@dataclass(frozen=True)
class Grid:
    harnesses: list[Harness]
    # A cell is None where the model was not run in that harness.
    lines: list[tuple[LanguageModel, list[Cell | None]]]
    effects: list[HarnessEffect]
    flips: list[Flip]
    flip_count: int


def find_grid(board: Board) -> Grid:
    key = f"grid {board.task_set.id} {board.provenance} {board.grader and board.grader.id}"
    return revisions.cached(board.benchmark, key, lambda: _compute(board))


def _compute(board: Board) -> Grid:
    entries = defaultdict(list)
    # Unfiltered, or hiding rows would weaken the correction for many pairs.
    for row in board.ranking:
        entries[row.entry.model, row.entry.harness_version.harness].append(row.entry)
    cells: dict[LanguageModel, dict[Harness, Cell]] = defaultdict(dict)
    for (model, harness), rows in entries.items():
        coverage = [row.strict for row in rows if row.strict is not None]
        strict = fmean(coverage) if len(coverage) == len(rows) else None
        cells[model][harness] = Cell(model, harness, rows, fmean(r.full_pass for r in rows), strict)

    harnesses = sorted({harness for _, harness in entries}, key=lambda harness: harness.slug)
    harnesses.sort(key=lambda harness: -sum(harness in line for line in cells.values()))
    # Models that can show an effect come first. No order by score: cells are not alike.
    models = sorted(cells, key=lambda model: (-len(cells[model]), model.slug))
    flips = _flips(cells, harnesses)
    return Grid(
        harnesses=harnesses,
        lines=[(model, [cells[model].get(harness) for harness in harnesses]) for model in models],
        effects=_effects([list(line.values()) for line in cells.values() if len(line) > 1]),
        flips=flips[:LISTED_FLIPS],
        flip_count=len(flips),
    )


def _effects(lines: list[list[Cell]]) -> list[HarnessEffect]:
    """Largest first. Empty for cited figures, which have no task results to pair."""
    ids = [entry.id for line in lines for cell in line for entry in cell.entries]
    stored = Entry.objects.filter(id__in=ids).values_list("id", "task_shares")
    shares = {entry_id: by_metric for entry_id, by_metric in stored if by_metric}
    if not shares:
        return []

    def gap(a: Cell, b: Cell, metric: str) -> Difference:
        means = [np.mean([shares[e.id][metric] for e in cell.entries], axis=0) for cell in (a, b)]
        runs = sum(entry.runs for entry in a.entries + b.entries)
        return difference(*means, yes_or_no=metric == "full_pass" and runs == 2)

    pairs = [
        pair
        for line in lines
        for pair in combinations(sorted(line, key=lambda cell: -cell.full_pass), 2)
    ]
    gaps = [gap(a, b, "full_pass") for a, b in pairs]
    effects = [
        HarnessEffect(a, b, found, None if None in (a.strict, b.strict) else gap(a, b, "strict"), p)
        for (a, b), found, p in zip(pairs, gaps, holm([g.p_value for g in gaps]), strict=True)
    ]
    return sorted(effects, key=lambda effect: -effect.full_pass.difference)


def _flips(cells: dict[LanguageModel, dict[Harness, Cell]], harnesses: list[Harness]) -> list[Flip]:
    """Those with the widest margins first."""

    def lead(pair: tuple[Cell, Cell]) -> float:
        return comparable(pair[0].full_pass - pair[1].full_pass)

    flips = []
    for here, there in combinations(harnesses, 2):
        in_both = [line for line in cells.values() if here in line and there in line]
        in_both.sort(key=lambda line: -line[here].full_pass)
        for first, second in combinations(in_both, 2):
            flip = Flip((first[here], second[here]), (second[there], first[there]))
            if lead(flip.here) > 0 and lead(flip.there) > 0:
                flips.append(flip)
    return sorted(flips, key=lambda flip: -min(lead(flip.here), lead(flip.there)))
