"""Find the tasks that one board's runs did not all meet in the same container image."""

from collections import defaultdict
from dataclasses import dataclass

from django.db.models import Count

from leaderboard.models import Benchmark, TaskResult, Visibility


@dataclass(frozen=True)
class MixedTask:
    version_id: int
    version: str
    key: str
    # Each image's digest, and how many public runs were graded in it.
    images: list[tuple[str, int]]


def mixed_images(benchmark: Benchmark) -> list[MixedTask]:
    results = TaskResult.objects.filter(
        task__version__benchmark=benchmark,
        task__needs_engine=True,
        assessment__is_live=True,
        assessment__run__visibility=Visibility.PUBLISHED,
    ).exclude(image="")
    # Each grader has a board of its own.
    columns = ("assessment__grader", "task__version", "task__version__label", "task__key", "image")
    found = defaultdict(list)
    for *task, image, runs in (
        results.values_list(*columns).annotate(Count("id")).order_by(*columns)
    ):
        found[tuple(task)].append((image, runs))
    return [
        MixedTask(version_id, label, key, images)
        for (_, version_id, label, key), images in found.items()
        if len(images) > 1
    ]
