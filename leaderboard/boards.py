"""A board: the ranking of one benchmark version, task set, provenance and grader."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields

from django.db.models import Count, QuerySet

from grading.problems import InvalidInput
from leaderboard import revisions
from leaderboard.catalogue import find_version
from leaderboard.models import Benchmark, BenchmarkVersion, Entry, Grader, Provenance, TaskSet
from leaderboard.statistics.ranks import comparable, rank_ranges, ranks

METRICS = ("full_pass", "strict", "graded")


@dataclass(frozen=True)
class BoardQuery:
    """What a visitor asked for. Empty means the default."""

    version: str = ""
    track: str = ""
    provenance: str = ""
    grader: str = ""
    sort: str = ""

    @classmethod
    def from_parameters(cls, parameters: Mapping[str, object]) -> "BoardQuery":
        return cls(**{field.name: str(parameters.get(field.name, "")) for field in fields(cls)})


@dataclass(frozen=True)
class Row:
    entry: Entry
    rank: int | None
    rank_range: list[int] | None


@dataclass(frozen=True)
class Board:
    benchmark: Benchmark
    version: BenchmarkVersion
    task_set: TaskSet
    provenance: Provenance
    grader: Grader | None
    sort: str
    rows: list[Row]
    # The neighbouring boards.
    versions: list[BenchmarkVersion]
    task_sets: list[TaskSet]
    graders: list[Grader]
    rows_by_provenance: dict[Provenance, int]

    @property
    def floor(self) -> dict[str, float] | None:
        """What the untouched starting apps score with this grader, if that was measured."""
        return self.task_set.floors.get(self.grader.slug) if self.grader else None


def standing_entries() -> QuerySet[Entry]:
    """Entries now on a board, with all that a row shows."""
    return (
        Entry.objects.filter(retired_at=None)
        .select_related("model", "harness_version__harness", "owner", "task_set")
        .defer("task_shares", "owner__password", "owner__email")
    )


def find_board(benchmark: Benchmark, query: BoardQuery) -> Board:
    return revisions.cached(benchmark, repr(query), lambda: _compute(benchmark, query))


def _compute(benchmark: Benchmark, query: BoardQuery) -> Board:
    version = find_version(benchmark.slug, query.version)
    task_sets = {task_set.key: task_set for task_set in version.task_sets.all()}
    task_set = task_sets[_choose("track", query.track, task_sets)]
    sort = _choose("sort", query.sort.removeprefix("-"), METRICS)

    entries = standing_entries().filter(task_set=task_set)
    sizes = Counter(
        {
            (provenance, grader_id): size
            for provenance, grader_id, size in entries.values_list("provenance", "grader").annotate(
                Count("id")
            )
        }
    )
    graders = {
        grader.slug: grader
        for grader in sorted(
            Grader.objects.filter(id__in=[grader_id for _, grader_id in sizes if grader_id]),
            key=lambda grader: (grader.id != version.current_grader_id, -grader.id),
        )
    }
    grader = graders.get(_choose("grader", query.grader, graders))
    rows_by_provenance = {
        provenance: sizes[provenance, grader.id if grader and provenance == "graded" else None]
        for provenance in Provenance
    }
    fullest_first = sorted(Provenance, key=lambda provenance: not rows_by_provenance[provenance])
    provenance = Provenance(_choose("provenance", query.provenance, fullest_first))
    if provenance != Provenance.GRADED:
        grader = None

    return Board(
        benchmark=benchmark,
        version=version,
        task_set=task_set,
        provenance=provenance,
        grader=grader,
        sort=sort,
        rows=rank(entries.filter(provenance=provenance, grader=grader), sort),
        versions=list(benchmark.versions.all()),
        task_sets=list(task_sets.values()),
        graders=list(graders.values()),
        rows_by_provenance=rows_by_provenance,
    )


def _choose(parameter: str, asked: str, offered: Iterable[str]) -> str:
    """The value asked for, in any letter case; by default, the first on offer."""
    options = list(offered)
    if asked in options:
        return asked
    if not asked:
        return options[0] if options else ""
    for option in options:
        if option.casefold() == asked.casefold():
            return option
    message = f'This board has no {parameter} "{asked}". It has: {", ".join(options) or "none"}.'
    raise InvalidInput.because(f"unknown_{parameter}", message, parameter)


def rank(entries: Iterable[Entry], metric: str = "full_pass") -> list[Row]:
    """Best first by `metric`. The other metrics order a tie, but do not break its shared rank."""

    def order(entry: Entry) -> tuple[object, ...]:
        scores = [getattr(entry, name) for name in (metric, *METRICS)]
        descending = [1 if score is None else -comparable(score) for score in scores]
        return (*descending, entry.model.slug, entry.harness_version.harness.slug, entry.row_id)

    ordered = sorted(entries, key=order)
    places = ranks([getattr(entry, metric) for entry in ordered])
    ranges = rank_ranges([getattr(entry, f"{metric}_interval", None) for entry in ordered])
    return list(map(Row, ordered, places, ranges))
