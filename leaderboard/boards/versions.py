"""Which boards a benchmark has, and how many rows each holds."""

from collections import Counter
from dataclasses import dataclass

from django.db.models import Count, Q

from leaderboard.caching import revisions
from leaderboard.models import Benchmark, BenchmarkVersion, Entry, Grader, Provenance, TaskSet


@dataclass(frozen=True)
class VersionBoards:
    version: BenchmarkVersion
    task_sets: dict[str, TaskSet]
    # By slug, the current one first. Also those whose rows are all withdrawn, so that links to
    # their boards keep working.
    graders: dict[str, Grader]
    # By the task set's id, the provenance and the grader's id.
    sizes: Counter[tuple[int, str, int | None]]

    def rows(self, task_set: TaskSet, provenance: Provenance, grader: Grader | None) -> int:
        grader_id = grader.id if grader and provenance == Provenance.GRADED else None
        return self.sizes[task_set.id, provenance, grader_id]


def boards_by_version(benchmark: Benchmark) -> dict[str, VersionBoards]:
    """By label, in the order of loading."""
    return revisions.cached(benchmark, "boards", lambda: _find(benchmark))


def _find(benchmark: Benchmark) -> dict[str, VersionBoards]:
    task_sets = list(TaskSet.objects.filter(version__benchmark=benchmark).select_related("version"))
    versions = {task_set.version_id: task_set.version for task_set in task_sets}
    counts = (
        Entry.objects.filter(task_set__in=task_sets)
        .values_list("task_set", "provenance", "grader")
        .annotate(rows=Count("task_set", filter=Q(retired_at=None)))
    )
    sizes = Counter({(tasks, source, grader): rows for tasks, source, grader, rows in counts})
    graders = Grader.objects.in_bulk({id_ for _, _, id_ in sizes if id_})

    def of(version: BenchmarkVersion) -> VersionBoards:
        version.benchmark = benchmark
        own = {each.id: each for each in task_sets if each.version_id == version.id}
        for task_set in own.values():
            task_set.version = version
        used = {grader for tasks, _, grader in sizes if grader and tasks in own}
        order = sorted(used, key=lambda id_: (id_ != version.current_grader_id, -id_))
        return VersionBoards(
            version,
            {task_set.key: task_set for task_set in own.values()},
            {graders[id_].slug: graders[id_] for id_ in order},
            sizes,
        )

    return {version.label: of(version) for _, version in sorted(versions.items())}
