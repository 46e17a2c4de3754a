"""A benchmark's revision number: bumped with each change, so no cache is ever cleared by hand."""

import hashlib
import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

from django.core.cache import cache
from django.db.models import F

from leaderboard.caching.memory import Memory
from leaderboard.models import Benchmark

T = TypeVar("T")

CACHE_SECONDS = 3600
ROWS_IN_MEMORY = 25_000

memory = Memory[Any](ROWS_IN_MEMORY)


def bump(benchmark_id: int) -> None:
    """Also locks the benchmark: call it before changing a board, and after locking any run."""
    Benchmark.objects.filter(id=benchmark_id).update(revision=F("revision") + 1)


def leap() -> None:
    """After a restore, when a cache may hold other boards under these ids and revisions.

    Revisions rise far more slowly than microseconds pass, so no site has used this one.
    """
    Benchmark.objects.update(revision=time.time_ns() // 1000)


def cached(benchmark: Benchmark, key: str, compute: Callable[[], T]) -> T:
    digest = hashlib.sha256(key.encode()).hexdigest()
    name = f"benchmark:{benchmark.id}:{benchmark.revision}:{digest}"
    return cast(T, cache.get_or_set(name, compute, CACHE_SECONDS))


def remembered(benchmark: Benchmark, key: str, compute: Callable[[], T], *, rows: int) -> T:
    """For what holds so many rows that it is slow to unpickle. Threads share it: change nothing."""
    found = memory.find((benchmark.id, key), benchmark.revision, compute, lambda _: 1 + rows)
    return cast(T, found)


def updated(benchmark: Benchmark, key: str, compute: Callable[[T | None], T], *, rows: int) -> T:
    """Like `remembered`, but `compute` gets the value of an earlier revision, to reuse parts."""
    return remembered(benchmark, key, lambda: compute(memory.last((benchmark.id, key))), rows=rows)
