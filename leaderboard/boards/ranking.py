"""A board: the ranking of one benchmark version, task set, provenance and grader."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from urllib.parse import urlencode

from django.db.models import Count, Exists, OuterRef, QuerySet

from fullpass_formats.problems import InvalidInput
from fullpass_formats.runs.run_settings import MODES
from leaderboard.benchmarks.loading import find_version
from leaderboard.boards.filters import Filters
from leaderboard.caching import revisions
from leaderboard.models import (
    Benchmark,
    BenchmarkVersion,
    Entry,
    Grader,
    HarnessVersion,
    LanguageModel,
    Provenance,
    TaskSet,
    User,
)
from leaderboard.names import aliases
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
    q: str = ""
    model: str = ""
    harness: str = ""
    mode: str = ""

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
    # Every row, and those of them that pass the filters. Ranks are among all.
    ranking: list[Row]
    filters: Filters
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

    @property
    def address(self) -> str:
        """The query that names this board, unsorted and unfiltered, even after defaults change."""
        parameters = {
            "version": self.version.label,
            "track": self.task_set.key,
            "provenance": self.provenance.value,
        }
        return urlencode(parameters | ({"grader": self.grader.slug} if self.grader else {}))

    def entries(self) -> QuerySet[Entry]:
        """The unfiltered rows as a query, for what a `Row` leaves out."""
        return self.task_set.entries.filter(
            retired_at=None, provenance=self.provenance, grader=self.grader
        )


@dataclass(frozen=True)
class _Choices:
    """The boards of one benchmark version."""

    version: BenchmarkVersion
    versions: list[BenchmarkVersion]
    task_sets: dict[str, TaskSet]
    # The current one first.
    graders: list[Grader]
    # Rows by the task set's id, the provenance and the grader's id.
    sizes: Counter[tuple[int, str, int | None]]


def standing_entries() -> QuerySet[Entry]:
    """Entries now on a board, with all that a row shows."""
    return (
        Entry.objects.filter(retired_at=None)
        .select_related("model", "harness_version__harness", "owner", "task_set")
        .defer("task_shares", "owner__password", "owner__email")
    )


def newest_version_with_rows(benchmark: Benchmark) -> BenchmarkVersion | None:
    """The current version if it has any, or else the last one loaded that has."""
    standing = Entry.objects.filter(task_set__version=OuterRef("id"), retired_at=None)
    ranked = {version.id: version for version in benchmark.versions.filter(Exists(standing))}
    return ranked.get(benchmark.current_version_id or 0) or ranked.get(max(ranked, default=0))


def find_board(benchmark: Benchmark, query: BoardQuery) -> Board:
    """Only what exists gets a cache key, so no visitor's query can fill the cache."""
    choices = revisions.cached(
        benchmark, f"choices {query.version}", lambda: _find_choices(benchmark, query.version)
    )
    task_set = choices.task_sets[_choose("track", query.track, choices.task_sets)]
    sort = _choose("sort", query.sort.removeprefix("-"), METRICS)

    def size(provenance: Provenance, grader: Grader | None) -> int:
        grader_id = grader.id if grader and provenance == Provenance.GRADED else None
        return choices.sizes[task_set.id, provenance, grader_id]

    graders = {each.slug: each for each in choices.graders}
    grader = graders.get(_choose("grader", query.grader, graders))
    rows_by_provenance = {provenance: size(provenance, grader) for provenance in Provenance}
    fullest_first = sorted(Provenance, key=lambda provenance: not rows_by_provenance[provenance])
    provenance = Provenance(_choose("provenance", query.provenance, fullest_first))
    if provenance != Provenance.GRADED:
        grader = None

    key = f"ranking {task_set.id} {provenance} {grader and grader.id} {sort}"
    ranking = revisions.remembered(
        benchmark,
        key,
        lambda: rank(_load_entries(task_set, provenance, grader), sort),
        rows=rows_by_provenance[provenance],
    )
    filters = _filters(query)
    return Board(
        benchmark=benchmark,
        version=choices.version,
        task_set=task_set,
        provenance=provenance,
        grader=grader,
        sort=sort,
        ranking=ranking,
        filters=filters,
        rows=[row for row in ranking if filters.admit(row.entry)] if filters else ranking,
        versions=choices.versions,
        task_sets=list(choices.task_sets.values()),
        graders=list(graders.values()),
        rows_by_provenance=rows_by_provenance,
    )


def _find_choices(benchmark: Benchmark, label: str) -> _Choices:
    version = find_version(benchmark.slug, label)
    entries = Entry.objects.filter(task_set__version=version, retired_at=None)
    counts = entries.values_list("task_set", "provenance", "grader").annotate(Count("id"))
    sizes = Counter({(tasks, source, grader): size for tasks, source, grader, size in counts})
    # Also those whose rows are all withdrawn, so that links to their boards keep working.
    graders = Grader.objects.filter(
        id__in=Entry.objects.filter(task_set__version=version).values("grader")
    )
    return _Choices(
        version=version,
        versions=list(benchmark.versions.all()),
        task_sets={task_set.key: task_set for task_set in version.task_sets.all()},
        graders=sorted(graders, key=lambda each: (each.id != version.current_grader_id, -each.id)),
        sizes=sizes,
    )


def _load_entries(task_set: TaskSet, provenance: Provenance, grader: Grader | None) -> list[Entry]:
    """Rows share one object for each name. Joins would build five more objects for every row."""
    standing = task_set.entries.filter(retired_at=None, provenance=provenance, grader=grader)
    entries = list(standing.defer("task_shares"))
    models = LanguageModel.objects.filter(id__in={entry.model_id for entry in entries})
    versions = HarnessVersion.objects.filter(id__in={entry.harness_version_id for entry in entries})
    owners = User.objects.filter(id__in={entry.owner_id for entry in entries})
    for field, records in (
        ("model", models),
        ("harness_version", versions.select_related("harness")),
        ("owner", owners.defer("password", "email")),
    ):
        by_id = {record.pk: record for record in records}
        for entry in entries:
            setattr(entry, field, by_id.get(getattr(entry, f"{field}_id")))
    return entries


def _filters(query: BoardQuery) -> Filters:
    return Filters(
        q=query.q.strip(),
        model=query.model and _slug(aliases.public_models(), query.model),
        harness=query.harness and _slug(aliases.public_harnesses(), query.harness),
        mode=query.mode and _choose("mode", query.mode, MODES),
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
