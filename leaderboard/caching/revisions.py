"""A benchmark's revision number: bumped with each change, so no cache is ever cleared by hand."""

import hashlib
import time
from collections.abc import Callable
from typing import TypeVar, cast

from django.core.cache import cache
from django.db.models import F

from leaderboard.models import Benchmark

T = TypeVar("T")

CACHE_SECONDS = 3600


def bump(benchmark_id: int) -> None:
    """Also locks the benchmark: call it before changing a board, and after locking any run."""
    Benchmark.objects.filter(id=benchmark_id).update(revision=F("revision") + 1)


def skip_ahead() -> None:
    """After a restore, when a cache may hold other boards under these ids and revisions.

    Revisions rise far more slowly than microseconds pass, so no site has used this one.
    """
    Benchmark.objects.update(revision=time.time_ns() // 1000)


def cached(benchmark: Benchmark, key: str, compute: Callable[[], T]) -> T:
    """The revision is kept beside the value, so that a new one replaces the old in the cache."""
    name = f"benchmark:{benchmark.id}:{hashlib.sha256(key.encode()).hexdigest()}"
    revision, value = cache.get(name, (None, None))
    if revision != benchmark.revision:
        value = compute()
        cache.set(name, (benchmark.revision, value), CACHE_SECONDS)
    return cast(T, value)
