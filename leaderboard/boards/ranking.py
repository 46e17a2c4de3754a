"""A board: the ranking of one benchmark version, task set, provenance and grader."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property
from urllib.parse import urlencode

from django.db.models import QuerySet

from fullpass_formats.problems import InvalidInput
from fullpass_formats.runs.run_settings import MODES
from leaderboard.benchmarks.loading import find_version
from leaderboard.boards.rows import (
    RUN_BY,
    EntryLoader,
    Filters,
    Place,
    RankedRow,
    Rows,
    names_of,
    with_names,
)
from leaderboard.boards.versions import VersionBoards, boards_by_version
from leaderboard.caching import revisions
from leaderboard.models import Benchmark, BenchmarkVersion, Entry, Grader, Provenance, TaskSet
from leaderboard.names import aliases
from leaderboard.results import spending
from leaderboard.statistics.ranks import comparable_scores, rank_ranges, ranks

METRICS = ("full_pass", "strict", "graded")
SORTS = (*METRICS, *spending.MEASURES)


@dataclass(frozen=True)
class BoardQuery:
    """What a visitor asked for. Empty means the default."""

    version: str = ""
    track: str = ""
    provenance: str = ""
    grader: str = ""
    sort: str = ""
    q: str = ""
    model: str = ""
    harness: str = ""
    mode: str = ""
    run_by: str = ""

    @classmethod
    def from_parameters(cls, parameters: Mapping[str, object]) -> "BoardQuery":
        return cls(**{name: str(parameters.get(name, "")) for name in PARAMETERS})


PARAMETERS = tuple(field.name for field in fields(BoardQuery))


@dataclass(frozen=True)
class Contents:
    """A board's rows in one order, and what pages need to know about them as a whole."""

    places: list[Place]
    # The keys of `spending.MEASURES` for which some row has a figure.
    measures: list[str]
    # Names by slug.
    harnesses: dict[str, str]
    modes: set[str | None]
    run_by: set[str]
    citations: list[tuple[str, str]]
    has_coverage: bool

    @classmethod
    def of(cls, entries: list[Entry], sort: str) -> "Contents":
        rows = _sorted(entries, sort)
        names = names_of([row.entry for row in rows])
        harnesses = {entry.harness_version.harness for entry in entries}
        return cls(
            places=[
                Place(row.entry.id.hex, row.rank, row.rank_range, its_names)
                for row, its_names in zip(rows, names, strict=True)
            ],
            measures=spending.known_measures(entries),
            harnesses=dict(sorted((harness.slug, harness.name) for harness in harnesses)),
            modes={each.mode for each in names},
            run_by={each.run_by for each in names},
            citations=sorted({(e.citation, e.citation_url) for e in entries if e.citation}),
            has_coverage=any(entry.strict is not None for entry in entries),
        )

    @property
    def sorts(self) -> list[str]:
        """Those by a figure that some row has."""
        return [*(METRICS if self.has_coverage else METRICS[:1]), *self.measures]


@dataclass(frozen=True, eq=False)
class Board:
    benchmark: Benchmark
    version: BenchmarkVersion
    task_set: TaskSet
    provenance: Provenance
    grader: Grader | None
    sort: str
    contents: Contents
    # Every row in the order asked for, and those that pass the filters. Ranks are among all.
    ranking: Rows
    filters: Filters
    rows: Rows
    # The neighbouring boards.
    versions: list[BenchmarkVersion]
    task_sets: list[TaskSet]
    graders: list[Grader]
    rows_by_provenance: dict[Provenance, int]
    # The sort that a reader asked for, if no row has that figure.
    lacking_sort: str = ""

    @property
    def floor(self) -> dict[str, float] | None:
        """What the untouched starting apps score with this grader, if that was measured."""
        return self.task_set.floors.get(self.grader.slug) if self.grader else None

    @property
    def has_task_results(self) -> bool:
        return bool(self.ranking) and self.provenance != Provenance.PUBLISHED

    @property
    def identity(self) -> dict[str, str]:
        """The parameters that name this board, even after the defaults change."""
        parameters = {
            "version": self.version.label,
            "track": self.task_set.key,
            "provenance": self.provenance.value,
        }
        return parameters | ({"grader": self.grader.slug} if self.grader else {})

    @cached_property
    def address(self) -> str:
        """The query of this board, unsorted and unfiltered."""
        return urlencode(self.identity)

    def query(self, **changes: object) -> str:
        """The query of this board as sorted and filtered. An empty change drops a parameter."""
        sort = "" if self.sort == SORTS[0] else self.sort
        parameters = self.identity | {"sort": sort} | vars(self.filters) | changes
        return urlencode({name: value for name, value in parameters.items() if value})

    def entries(self) -> QuerySet[Entry]:
        """The unfiltered rows as a query, for the per-task results that a row leaves out."""
        current = self.task_set.entries.filter(retired_at=None)
        return current.filter(provenance=self.provenance, grader=self.grader)

    def by_completion(self) -> list[Entry]:
        """Every row, whatever the sort and the filters. This loads them all."""
        entries = [row.entry for row in self.ranking]
        return entries if self.sort == METRICS[0] else [row.entry for row in rank(entries)]


def current_entries() -> QuerySet[Entry]:
    """Entries now on a board, with all that a row shows."""
    return with_names(Entry.objects.filter(retired_at=None)).select_related("task_set")


def find_board_for_reader(benchmark: Benchmark, query: BoardQuery) -> Board:
    """A sort by a figure that no row has gives way to completion, and leaves no rank blank."""
    board = _newest_with_rows(benchmark, query)
    if not board.ranking or board.sort in board.contents.sorts:
        return board
    by_completion = find_board(benchmark, replace(query, version=board.version.label, sort=""))
    return replace(by_completion, lacking_sort=board.sort)


def _newest_with_rows(benchmark: Benchmark, query: BoardQuery) -> Board:
    """With no version named, the newest that has the board asked for, with rows on it.

    So loading a new version neither blanks a page nor breaks a link to a track that it lacks.
    """
    if query.version:
        return find_board(benchmark, query)
    versions = [each.version for each in boards_by_version(benchmark).values()]
    versions.sort(key=lambda version: (version.id != benchmark.current_version_id, -version.id))
    empty = None
    for version in versions:
        with suppress(InvalidInput):
            board = find_board(benchmark, replace(query, version=version.label))
            if board.ranking:
                return board
            empty = empty or board
    return empty or find_board(benchmark, query)


def find_board(benchmark: Benchmark, query: BoardQuery) -> Board:
    """Only what exists gets a cache key, so no visitor's query can fill the cache."""
    by_version = boards_by_version(benchmark)
    boards = _choose_version(benchmark, query.version, by_version)
    task_set = boards.task_sets[_choose("track", query.track, boards.task_sets)]
    sort = _choose("sort", query.sort.removeprefix("-"), SORTS)
    grader = boards.graders.get(_choose("grader", query.grader, boards.graders))
    sizes = {provenance: boards.rows(task_set, provenance, grader) for provenance in Provenance}
    with_rows_first = sorted(Provenance, key=lambda provenance: not sizes[provenance])
    provenance = Provenance(_choose("provenance", query.provenance, with_rows_first))
    if provenance != Provenance.GRADED:
        grader = None

    loader = EntryLoader(task_set.entries.filter(provenance=provenance, grader=grader))
    key = f"ranking {task_set.id} {provenance} {grader and grader.id} {sort}"
    contents = revisions.cached(benchmark, key, lambda: Contents.of(loader.current(), sort))
    ranking = Rows(contents.places, loader)
    filters = _filters(query)
    return Board(
        benchmark=benchmark,
        version=boards.version,
        task_set=task_set.for_uploads() if provenance == Provenance.GRADED else task_set,
        provenance=provenance,
        grader=grader,
        sort=sort,
        contents=contents,
        ranking=ranking,
        filters=filters,
        rows=ranking.passing(filters) if filters else ranking,
        versions=[each.version for each in by_version.values()],
        task_sets=list(boards.task_sets.values()),
        graders=list(boards.graders.values()),
        rows_by_provenance=sizes,
    )


def _choose_version(
    benchmark: Benchmark, label: str, by_version: dict[str, VersionBoards]
) -> VersionBoards:
    for name, boards in by_version.items():
        if name == label or (not label and boards.version.id == benchmark.current_version_id):
            return boards
    # This refuses the label, and names the versions that there are.
    return by_version[find_version(benchmark.slug, label).label]


def _filters(query: BoardQuery) -> Filters:
    return Filters(
        q=query.q.strip(),
        model=query.model and _slug(aliases.public_models(), query.model),
        harness=query.harness and _slug(aliases.public_harnesses(), query.harness),
        mode=query.mode and _choose("mode", query.mode, MODES),
        run_by=query.run_by and _choose("run_by", query.run_by, RUN_BY),
    )


def _slug(public: QuerySet[aliases.Named], spelling: str) -> str:
    """An unknown name is no error: like one that is only on another board, it matches no row."""
    named = aliases.find_named(public, spelling)
    return named.slug if named else spelling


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


def _sorted(entries: list[Entry], sort: str) -> list[RankedRow]:
    """Spending least is no rank, so by cost, time or tokens the rows keep that of completion."""
    if sort in METRICS:
        return rank(entries, sort)

    def amount(row: RankedRow) -> float:
        found = spending.comparable_amount(row.entry, sort)
        return float("inf") if found is None else found

    return sorted(rank(entries), key=amount)


def rank(entries: Iterable[Entry], metric: str = "full_pass") -> list[RankedRow]:
    """Best first by `metric`. The other metrics order a tie, but do not break its shared rank."""
    listed = list(entries)
    descending = [
        (-comparable_scores([getattr(entry, name) for entry in listed], unknown=-1)).tolist()
        for name in dict.fromkeys((metric, *METRICS))
    ]
    names = [(e.model.slug, e.harness_version.harness.slug, e.row_id.int) for e in listed]
    ordered = [key[-1] for key in sorted(zip(*descending, names, listed, strict=True))]
    places = ranks([getattr(entry, metric) for entry in ordered])
    bounds = f"{metric}_interval"
    ranges = rank_ranges([getattr(entry, bounds, None) for entry in ordered])
    return list(map(RankedRow, ordered, places, ranges))
