"""Rows' results task by task, as arrays, and the task at each position."""

from collections.abc import Iterable
from uuid import UUID

import numpy as np
from django.db.models import Q
from numpy.typing import NDArray

from fullpass_formats.control_characters import one_line
from leaderboard.caching import revisions
from leaderboard.models import BenchmarkVersion, Entry, TaskSet

Shares = NDArray[np.float64]

_WORDS_SEARCHED = 10


def task_shares(entries: Iterable[Entry], metric: str) -> dict[UUID, Shares]:
    """By entry, each task's share from 0 to 1. An entry that lacks the metric is left out."""
    stored = Entry.objects.filter(id__in=[entry.id for entry in entries])
    by_entry = stored.values_list("id", f"task_shares__{metric}")
    return {id_: np.array(shares, dtype=np.float64) for id_, shares in by_entry if shares}


def task_keys(task_set: TaskSet) -> list[str]:
    """In the order of an entry's `task_shares`."""

    def load() -> list[str]:
        tasks = task_set.version.tasks.values_list("key", "track")
        return [key for key, track in tasks if task_set.counts(key, track)]

    key = f"{task_set.size} tasks of {task_set.id}"
    return revisions.cached(task_set.version.benchmark, key, load)


def tasks_matching(version: BenchmarkVersion, search: str) -> set[str]:
    """The keys of the tasks whose id or request has each word."""
    tasks = version.tasks.all()
    for word in one_line(search).split()[:_WORDS_SEARCHED]:
        tasks = tasks.filter(Q(key__icontains=word) | Q(request__icontains=word))
    return set(tasks.values_list("key", flat=True))
