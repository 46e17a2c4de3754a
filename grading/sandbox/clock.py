"""A clock for time limits that leaves out the time spent waiting for a core."""

import math
import operator
import os
import threading
import time
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path

from grading.sandbox.processes import ProcessTree, list_proc, read_proc, stat_fields

TICK_SECONDS = 0.2
# A longer gap between two samples means that the grader itself was frozen or starved.
LONGEST_GAP_SECONDS = 0.5
# The clock never runs slower than this, so a limit always ends, whatever a program does.
SLOWEST_RATE = 1 / 20

_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
_HAS_WAIT_TIMES = Path("/proc/self/schedstat").exists()
# Positions among the fields that `stat_fields` returns.
_STATE, _ALL_TIMES, _CHILDREN_TIMES, _NICE, _POLICY = 0, slice(11, 15), slice(13, 15), 16, 38


@dataclass(frozen=True)
class Span:
    """A stretch of time, as the wall and a fair clock measured it."""

    wall: float = 0.0
    # Spent waiting for a core, or frozen. No limit counts it.
    lost: float = 0.0
    # Counted only because of SLOWEST_RATE, so the processes did not really get it.
    forced: float = 0.0
    # Counted although a process was stopped by a signal, since it may have sent that itself.
    stopped: float = 0.0

    def __sub__(self, earlier: "Span") -> "Span":
        return Span(*map(operator.sub, astuple(self), astuple(earlier)))

    @property
    def counted(self) -> float:
        return self.wall - self.lost

    @property
    def slowed(self) -> bool:
        """Whether enough was lost to upset a program's own timers, which run by the wall."""
        return self.lost > max(1.0, self.wall / 4)

    @property
    def starved(self) -> bool:
        """Whether a limit may have ended before the processes had their time."""
        return self.forced > self.counted / 10 or not _HAS_WAIT_TIMES


class FairClock:
    """Counts the seconds that a process and its descendants would have taken on a calm machine.

    Time counts while they compute or sleep, and not while they wait for a core. Once they get a
    whole core between them, all of it counts, so threads that crowd each other win no time.
    The clock learns of waits only when it is read, so read it several times a second.
    """

    def __init__(self, pid: int) -> None:
        self._processes = ProcessTree(pid)
        # How many pieces of work share the processes. Each is charged its part of their time.
        self.sharers = 1
        self._lock = threading.Lock()
        self._nice = os.nice(0)
        self._started = self._sampled = time.monotonic()
        self._lost = self._forced = self._stopped = self._carried_wait = 0.0
        self._one_is_stopped = False
        self._threads: dict[str, tuple[int, int]] = {}
        # By process, the ticks of its children that have ended, and those with its own added.
        self._ended: dict[int, int] = {}
        self._spent: dict[int, int] = {}
        self._usage()

    def now(self) -> float:
        return self.elapsed().counted

    def elapsed(self) -> Span:
        with self._lock:
            now = time.monotonic()
            if now - self._sampled >= TICK_SECONDS:
                self._account(now - self._sampled)
                self._sampled = now
            return Span(now - self._started, self._lost, self._forced, self._stopped)

    def _account(self, interval: float) -> None:
        ran, waited = self._usage()
        # The kernel reports a wait when it ends, so part of it may belong to another interval.
        waited += self._carried_wait
        seen = min(interval, LONGEST_GAP_SECONDS)
        counted = min(interval, max(ran / self.sharers, seen - waited))
        self._carried_wait = min(TICK_SECONDS / 4, max(0.0, waited - (interval - counted)))
        forced = max(0.0, seen * SLOWEST_RATE - counted)
        self._forced += forced
        self._stopped += counted * self._one_is_stopped
        self._lost += interval - counted - forced

    def _usage(self) -> tuple[float, float]:
        """Seconds on a core and seconds waiting for one since the last call, over all threads."""
        threads, ended, spent = {}, {}, {}
        ran = waited = ended_ticks = 0
        newcomer_waits = self._one_is_stopped = False
        # Nothing that is being timed waits for the thread that reads the clock.
        sampler = str(threading.get_native_id())
        for pid in self._processes.members():
            # Any process or thread may end while it is being read.
            with suppress(OSError, ValueError, IndexError):
                process = stat_fields(pid)
                self._one_is_stopped |= process[_STATE] == b"T"
                ended[pid] = sum(map(int, process[_CHILDREN_TIMES]))
                spent[pid] = sum(map(int, process[_ALL_TIMES]))
                ended_ticks += ended[pid] - self._ended.get(pid, 0)
                for thread in list_proc(f"{pid}/task"):
                    path = f"{pid}/task/{thread}"
                    with suppress(OSError, ValueError, IndexError):
                        run_ns, wait_ns, _ = map(int, read_proc(f"{path}/schedstat").split())
                        threads[thread] = run_ns, wait_ns
                        run_before, wait_before = self._threads.get(thread, (0, 0))
                        ran += run_ns - run_before
                        is_new = thread not in self._threads
                        if (is_new or wait_ns > wait_before) and thread != sampler:
                            fields = stat_fields(path)
                            if not self._gave_way(fields):
                                waited += wait_ns - wait_before
                                newcomer_waits |= is_new and fields[_STATE] == b"R"
        # A parent is told of all its child's time, including what was counted while that ran.
        counted_ticks = sum(ticks for pid, ticks in self._spent.items() if pid not in spent)
        self._threads, self._ended, self._spent = threads, ended, spent
        # Short processes take their waits with them, but their parents learn their time on a core.
        unseen_waits = bool(ended_ticks) and newcomer_waits
        return (
            ran / 1e9 + max(0, ended_ticks - counted_ticks) / _TICKS_PER_SECOND,
            math.inf if unseen_waits else waited / 1e9,
        )

    def _gave_way(self, fields: list[bytes]) -> bool:
        """A thread that lowered its own priority chose to wait."""
        return int(fields[_NICE]) > self._nice or int(fields[_POLICY]) == os.SCHED_IDLE
