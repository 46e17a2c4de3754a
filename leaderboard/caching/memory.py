"""Values kept as they are in one process, for all its threads."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from threading import Lock
from typing import Generic, NamedTuple, TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")


class _Kept(NamedTuple, Generic[T]):
    stamp: object
    value: T
    weight: int


class Memory(Generic[T]):
    """A value counts only with the stamp it was kept under. Past `capacity`, the least used go."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._weight = 0
        self._kept: OrderedDict[Hashable, _Kept[T]] = OrderedDict()
        self._turns: WeakValueDictionary[Hashable, Lock] = WeakValueDictionary()
        self._lock = Lock()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._kept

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
            self._keep(key, _Kept(stamp, value, weigh(value)))
            return value

    def clear(self) -> None:
        with self._lock:
            self._kept.clear()
            self._weight = 0

    def _recall(self, key: Hashable, stamp: object) -> _Kept[T] | None:
        with self._lock:
            kept = self._kept.get(key)
            if kept is None or kept.stamp != stamp:
                return None
            self._kept.move_to_end(key)
            return kept

    def _keep(self, key: Hashable, kept: _Kept[T]) -> None:
        with self._lock:
            if replaced := self._kept.pop(key, None):
                self._weight -= replaced.weight
            self._kept[key] = kept
            self._weight += kept.weight
            # The newest stays whatever it weighs: the heaviest are the dearest to compute again.
            while self._weight > self._capacity and len(self._kept) > 1:
                self._weight -= self._kept.popitem(last=False)[1].weight
