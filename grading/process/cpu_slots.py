"""Let no more of this process's tasks compute at once than it has cores.

An app's own timers run by the wall clock, so tasks that crowd each other have to repeat their
failures. A task that waits for a model needs no core, and any number may do so.
"""

import threading
from collections.abc import Callable
from typing import Self

from grading.faults import Stopped
from grading.sandbox.monitor import core_count

_POLL_SECONDS = 0.5


class Cores:
    """First come, first served: the first `count` in the line have a core each."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._line: list[object] = []
        self._changed = threading.Condition()

    def wait(self, claimant: object, seconds: float) -> bool:
        """Join the line, or keep one's place in it. True once `claimant` has a core."""
        with self._changed:
            if claimant not in self._line:
                self._line.append(claimant)
            return self._changed.wait_for(lambda: claimant in self._line[: self._count], seconds)

    def leave(self, claimant: object) -> None:
        with self._changed:
            if claimant in self._line:
                self._line.remove(claimant)
                self._changed.notify_all()


class CpuSlot:
    """One task's hold on a core, from entering the block until leaving it."""

    def __init__(self, cores: Cores, should_stop: Callable[[], bool] | None) -> None:
        self._cores, self._should_stop = cores, should_stop

    def __enter__(self) -> Self:
        self.take()
        return self

    def __exit__(self, *exception: object) -> None:
        self.give_back()

    def take(self) -> None:
        try:
            while not self._cores.wait(self, _POLL_SECONDS):
                if self._should_stop and self._should_stop():
                    raise Stopped
        except BaseException:
            self.give_back()
            raise

    def give_back(self) -> None:
        self._cores.leave(self)


CORES = Cores(core_count())
