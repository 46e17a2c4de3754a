"""Rows' results task by task, as arrays, and the task at each position."""

from collections.abc import Iterable
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from leaderboard.caching import revisions
from leaderboard.models import Entry, TaskSet

Shares = NDArray[np.float64]

# The figures of about this many tasks take as much memory as one row.
TASKS_PER_ROW = 200


def task_shares(entries: Iterable[Entry], metric: str) -> dict[UUID, Shares]:
    """By entry, each task's share from 0 to 1. An entry that lacks the metric is left out."""
    stored = Entry.objects.filter(id__in=[entry.id for entry in entries])
    by_entry = stored.values_list("id", f"task_shares__{metric}")
    return {id_: np.array(shares, dtype=np.float64) for id_, shares in by_entry if shares}


def task_keys(task_set: TaskSet) -> list[str]:
    """In the order of an entry's `task_shares`."""

    def load(earlier: list[str] | None) -> list[str]:
        # A version's tasks never change.
        if earlier is not None:
            return earlier
        tasks = task_set.version.tasks.values_list("key", "track")
        return [key for key, track in tasks if task_set.counts(key, track)]

    key = f"{task_set.size} tasks {task_set.key} of {task_set.version.digest}"
    rows = task_set.size // TASKS_PER_ROW
    return revisions.updated(task_set.version.benchmark, key, load, rows=rows)
