"""Values kept as they are in one process, for all its threads."""

from collections.abc import Callable, Hashable
from threading import Lock
from typing import Generic, NamedTuple, TypeVar
from weakref import WeakValueDictionary

from cachetools import LRUCache

T = TypeVar("T")


class _Kept(NamedTuple, Generic[T]):
    stamp: object
    value: T
    weight: int


class Memory(Generic[T]):
    """A value counts only with the stamp it was kept under. Past `capacity`, the least used go."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._kept: LRUCache[Hashable, _Kept[T]] = LRUCache(capacity, lambda kept: kept.weight)
        self._turns: WeakValueDictionary[Hashable, Lock] = WeakValueDictionary()
        self._lock = Lock()

    def find(
        self, key: Hashable, stamp: object, compute: Callable[[], T], weigh: Callable[[T], int]
    ) -> T:
        """One thread computes a missing value while the others wait. If it raises, none is kept."""
        if kept := self._recall(key, stamp):
            return kept.value
        with self._lock:
            turn = self._turns.setdefault(key, Lock())
        with turn:
            if kept := self._recall(key, stamp):
                return kept.value
            value = compute()
            # A value over the capacity is kept too, alone: it is the slowest to compute again.
            weight = min(weigh(value), self._capacity)
            with self._lock:
                self._kept[key] = _Kept(stamp, value, weight)
            return value

    def clear(self) -> None:
        with self._lock:
            self._kept.clear()

    def _recall(self, key: Hashable, stamp: object) -> _Kept[T] | None:
        with self._lock:
            kept = self._kept.get(key)
        return kept if kept and kept.stamp == stamp else None
