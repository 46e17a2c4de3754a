"""A board as models by harnesses: what the harness does to each model's score."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from heapq import nlargest
from itertools import combinations
from statistics import fmean

import numpy as np
from numpy.typing import ArrayLike

from leaderboard.boards.ranking import Board
from leaderboard.caching import revisions
from leaderboard.models import Entry, Harness, LanguageModel
from leaderboard.statistics.paired import SIGNIFICANCE, TIE, Difference, Pairing, differences, holm

LISTED_EFFECTS = 50
LISTED_FLIPS = 20


@dataclass(frozen=True, eq=False)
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

    @property
    def doubts(self) -> list[str]:
        """What else than the harness could have made the gap."""
        cells = self.better.entries, self.other.entries
        rows = self.better.entries + self.other.entries
        lacking = sum(row.unanswered for row in self.other.entries)
        reasons = {
            "Settings differ too": any(row.settings != rows[0].settings for row in rows),
            "Submitters differ too": len({frozenset(r.owner_id for r in c) for c in cells}) > 1,
            "Harness versions are pooled": len({row.harness_version_id for row in rows}) > 2,
            f"{lacking} missing or errored under {self.other.harness}": self.is_real and lacking,
        }
        return [reason for reason, holds in reasons.items() if holds]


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
    # The largest of each, and how many there are in all.
    effects: list[HarnessEffect]
    effect_count: int
    flips: list[Flip]
    flip_count: int


def find_grid(board: Board) -> Grid:
    key = f"grid {board.task_set.id} {board.provenance} {board.grader and board.grader.id}"
    return revisions.remembered(
        board.benchmark, key, lambda: _compute(board), rows=len(board.ranking)
    )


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
    flips, flip_count = _flips(cells, harnesses)
    effects, effect_count = _effects(
        [list(line.values()) for line in cells.values() if len(line) > 1]
    )
    return Grid(
        harnesses=harnesses,
        lines=[(model, [cells[model].get(harness) for harness in harnesses]) for model in models],
        effects=effects,
        effect_count=effect_count,
        flips=flips,
        flip_count=flip_count,
    )


def _effects(lines: list[list[Cell]]) -> tuple[list[HarnessEffect], int]:
    """Largest first. Empty for cited figures, which have no task results to pair."""
    ids = [entry.id for line in lines for cell in line for entry in cell.entries]
    stored = Entry.objects.filter(id__in=ids).values_list("id", "task_shares")
    shares = {
        entry_id: {metric: np.array(values) for metric, values in by_metric.items()}
        for entry_id, by_metric in stored.iterator()
        if by_metric
    }
    if not shares:
        return [], 0

    @cache
    def task_means(cell: Cell, metric: str) -> ArrayLike:
        means: ArrayLike = np.mean([shares[entry.id][metric] for entry in cell.entries], axis=0)
        return means

    def pairing(a: Cell, b: Cell, metric: str) -> Pairing:
        yes_or_no = metric == "full_pass" and sum(e.runs for e in a.entries + b.entries) == 2
        return Pairing(task_means(a, metric), task_means(b, metric), yes_or_no)

    pairs = [
        pair
        for line in lines
        for pair in combinations(sorted(line, key=lambda cell: -cell.full_pass), 2)
    ]
    gaps = differences([pairing(a, b, "full_pass") for a, b in pairs])
    tested = zip(pairs, gaps, holm([gap.p_value for gap in gaps]), strict=True)
    listed = nlargest(LISTED_EFFECTS, tested, key=lambda each: each[1].difference)
    covered = [(a, b) for (a, b), *_ in listed if None not in (a.strict, b.strict)]
    coverage = differences([pairing(a, b, "strict") for a, b in covered])
    strict = dict(zip(covered, coverage, strict=True))
    effects = [HarnessEffect(*pair, gap, strict.get(pair), p) for pair, gap, p in listed]
    return effects, len(pairs)


def _flips(
    cells: dict[LanguageModel, dict[Harness, Cell]], harnesses: list[Harness]
) -> tuple[list[Flip], int]:
    """Those with the widest margins first."""
    widest: list[tuple[float, Flip]] = []
    count = 0
    for here, there in combinations(harnesses, 2):
        both = [
            (line[here], line[there]) for line in cells.values() if here in line and there in line
        ]
        both.sort(key=lambda pair: -pair[0].full_pass)
        scores = np.array([[cell.full_pass for cell in pair] for pair in both]).reshape(-1, 2)
        # For each two models: the smaller of the first's lead here and the second's lead there.
        leads = scores[:, None] - scores[None, :]
        margins = np.minimum(leads[..., 0], -leads[..., 1]).round(9)
        flipped = np.argwhere(margins > TIE)
        count += len(flipped)
        for a, b in flipped[np.argsort(-margins[margins > TIE], kind="stable")[:LISTED_FLIPS]]:
            widest.append((margins[a, b], Flip((both[a][0], both[b][0]), (both[b][1], both[a][1]))))
    return [flip for _, flip in nlargest(LISTED_FLIPS, widest, key=lambda each: each[0])], count
