"""Measure, by the kernel's counters, whether a task had the core and the memory that it is owed.

A task was starved if it waited for a core while others were using them all. The others' time is
measured directly, and not as what remains after the task's, since a task can hide its own.
"""

import math
import os
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from grading.sandbox.processes import list_proc, read_proc, stat_fields

TICK_SECONDS = 0.25
# Waiting for this much of any one second can run down a test's own timeout.
MOST_WAIT_SECONDS = 0.4
# The machine is busy when others leave less than this much of one core.
_LEAST_FREE_CORE = 0.8
_STANDSTILL_SECONDS = 3
_LEAST_FREE_MEMORY = 0.1
_CALM_PATIENCE_SECONDS = 15
# The first of these outweighs nine ordinary programs.
_PRIORITIES = (-10, -15, -20)

_CGROUP = Path("/sys/fs/cgroup")
_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK") if hasattr(os, "sysconf") else 100
# Positions among the fields that `stat_fields` returns.
_PARENT, _SESSION, _FLAGS, _TIMES, _START = 1, 3, 6, slice(11, 15), 19
_KERNEL_THREAD = 0x0020_0000


def core_count(quota_file: Path = _CGROUP / "cpu.max") -> int:
    """The cores that this process may run on, or its container's quota if that is less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with suppress(OSError, ValueError):
        quota, period = map(int, quota_file.read_text().split())
        return min(cores or 1, math.ceil(quota / period))
    return cores or 1


@dataclass
class _Sample:
    """Each figure is a running total of seconds."""

    at: float
    own: float = 0.0
    others: float = 0.0
    # Used beyond the container that we are in, or by the host of a virtual machine.
    unseen: float = 0.0
    # For each of the task's threads, its time on a core and its time waiting for one.
    threads: dict[int, tuple[float, float]] = field(default_factory=dict)
    # Those that have the task's priority.
    sessions: set[int] = field(default_factory=set)


class TaskProcesses:
    """The processes that work for the task that this process grades."""

    def __init__(self) -> None:
        self._root: int | None = None
        self._containers: set[bytes] = set()
        self.has_containers = False
        # Reading a process's cgroup waits for a lock that the engine often holds.
        self._outside: set[int] = set()
        self._priority: int | None = None
        self._kernel_threads: set[int] = set()

    def start_here(self) -> None:
        """This process exists for one task, so it and all below it may be given priority."""
        self._root = os.getpid()

    def include_container(self, container_id: str) -> None:
        """Count a container's processes as the task's, if its engine is on this machine."""
        self._containers |= {container_id.encode()}

    @property
    def has_priority(self) -> bool:
        return self._priority is not None

    def get_a_core(self) -> None:
        """Go before other programs from now on, or else wait a little for them to finish."""
        if self._root is not None:
            with suppress(PermissionError):
                priority = next((p for p in _PRIORITIES if p < (self._priority or 0)), -20)
                os.setpriority(os.PRIO_PROCESS, 0, priority)
                self._priority = priority
                self.sample()
                return
        last = self.sample()
        give_up = last.at + _CALM_PATIENCE_SECONDS
        while last.at < give_up:
            time.sleep(4 * TICK_SECONDS)
            if not _is_busy(last, last := self.sample()):
                return

    def sample(self) -> _Sample:
        """This also passes the task's priority on to its new processes."""
        sample, processes = _Sample(time.monotonic(), unseen=_unseen_seconds()), self._processes()
        owned: dict[int, bool] = {self._root or os.getpid(): True, 0: False}

        def is_own(pid: int) -> bool:
            line = []
            while pid not in owned:
                line.append(pid)
                # One whose parent ended as we looked may be the task's, so it never counts against.
                if pid not in processes or self._is_in_container(pid, processes[pid]):
                    owned[pid] = True
                else:
                    pid = int(processes[pid][_PARENT])
            owned.update(dict.fromkeys(line, owned[pid]))
            return owned[pid]

        for pid, fields in processes.items():
            seconds = sum(map(int, fields[_TIMES])) / _TICKS_PER_SECOND
            if not is_own(pid):
                sample.others += seconds
                continue
            sample.own += seconds
            # Any process or thread may end while it is being read.
            with suppress(OSError, ValueError):
                self._read_threads(pid, sample)
                if self._priority and int(fields[_SESSION]) == pid:
                    # Linux shares the cores between sessions first, each by a priority of its own.
                    Path(f"/proc/{pid}/autogroup").write_text(str(self._priority))
                    sample.sessions.add(pid)
        return sample

    def _processes(self) -> dict[int, list[bytes]]:
        found = {}
        listed = set(map(int, filter(str.isdigit, list_proc(""))))
        self._kernel_threads &= listed
        self._outside &= listed
        for pid in listed - self._kernel_threads:
            with suppress(OSError, IndexError):
                fields = stat_fields(pid)
                if int(fields[_FLAGS]) & _KERNEL_THREAD:
                    self._kernel_threads.add(pid)
                else:
                    found[pid] = fields
        return found

    def _is_in_container(self, pid: int, fields: list[bytes]) -> bool:
        if not self._containers or pid in self._outside:
            return False
        with suppress(OSError):
            cgroups = read_proc(f"{pid}/cgroup")
            if any(name in cgroups for name in self._containers):
                return True
        # A new process may yet be moved into a container.
        if time.clock_gettime(time.CLOCK_BOOTTIME) - int(fields[_START]) / _TICKS_PER_SECOND > 10:
            self._outside.add(pid)
        return False

    def _read_threads(self, pid: int, sample: _Sample) -> None:
        usual = os.getpriority(os.PRIO_PROCESS, os.getpid())
        for thread in map(int, list_proc(f"{pid}/task")):
            with suppress(OSError, ValueError):
                if self._priority:
                    os.setpriority(os.PRIO_PROCESS, thread, self._priority)
                # A thread that lowered its own priority chose to wait.
                if (
                    os.getpriority(os.PRIO_PROCESS, thread) <= max(usual, 0)
                    and os.sched_getscheduler(thread) != os.SCHED_IDLE
                ):
                    ran, waited, _ = map(int, read_proc(f"{pid}/task/{thread}/schedstat").split())
                    sample.threads[thread] = ran / 1e9, waited / 1e9


TASK = TaskProcesses()


class Monitor:
    """Watches the machine for the length of a `with` block."""

    def __init__(self) -> None:
        self.was_starved = False
        # What was wrong with the machine, as a sentence. Empty if it was sound.
        self.trouble = ""
        self._finished = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._waits: deque[float] = deque(maxlen=round(1 / TICK_SECONDS))
        self._last = TASK.sample()
        self._memory_kills, self._memory_was_short = _out_of_memory_kills(), False

    def __enter__(self) -> Self:
        self._watcher.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._finished.set()
        self._watcher.join()
        self._look()
        # The counter also rises when a container passes its own limit, which is no fault of ours.
        is_ours = self._memory_was_short or not TASK.has_containers
        if _out_of_memory_kills() > self._memory_kills and is_ours:
            self.trouble = "The grader's machine ran out of memory."

    def _watch(self) -> None:
        while not self._finished.wait(TICK_SECONDS):
            self._look()

    def _look(self) -> None:
        before, now = self._last, TASK.sample()
        self._last = now
        self._memory_was_short |= _free_memory() < _LEAST_FREE_MEMORY
        wall, (ran, waited) = now.at - before.at, _ran_and_waited(before, now)
        if wall > _STANDSTILL_SECONDS and ran + waited < wall / 2:
            self.trouble = "The grader's machine stood still."
        # A new session has had no priority until now, so it always waits on a busy machine.
        counts = _is_busy(before, now) and now.sessions <= before.sessions
        # The threads of a container that has its core also wait when they reach its own limit.
        counts &= not (TASK.has_containers and ran > _LEAST_FREE_CORE * wall)
        self._waits.append(min(waited, wall) if counts else 0.0)
        if sum(self._waits) > MOST_WAIT_SECONDS:
            self.was_starved = True
            self.trouble = "The grader's machine is too busy to give a task a core."


def _ran_and_waited(before: _Sample, now: _Sample) -> tuple[float, float]:
    """The task's time on cores between two samples, and the longest that one thread waited."""
    runs, waits = [0.0], [0.0]
    for thread, (ran, waited) in now.threads.items():
        ran_before, waited_before = before.threads.get(thread, (0.0, 0.0))
        runs.append(ran - ran_before)
        waits.append(waited - waited_before)
    # A process that has ended leaves only its time on a core. It will have waited like the rest.
    ended = max(0.0, now.own - before.own - sum(runs))
    return sum(runs) + ended, max(waits) + ended * sum(waits) / max(sum(runs), 0.01)


def _is_busy(before: _Sample, now: _Sample) -> bool:
    wall, cores = now.at - before.at, core_count()
    # Cores beyond our quota are there for others.
    unseen = now.unseen - before.unseen - ((os.cpu_count() or cores) - cores) * wall
    return now.others - before.others + max(0.0, unseen) > (cores - _LEAST_FREE_CORE) * wall


def _unseen_seconds() -> float:
    user, nice, system, _, _, irq, softirq, stolen = map(int, read_proc("stat").split()[1:9])
    with suppress(OSError, KeyError):
        inside = _counters((_CGROUP / "cpu.stat").read_bytes())[b"usage_usec"] / 1e6
        return (user + nice + system + irq + softirq + stolen) / _TICKS_PER_SECOND - inside
    return stolen / _TICKS_PER_SECOND


def _out_of_memory_kills() -> int:
    return _counters(read_proc("vmstat")).get(b"oom_kill", 0)


def _free_memory() -> float:
    memory = _counters(read_proc("meminfo"))
    return memory[b"MemAvailable:"] / memory[b"MemTotal:"]


def _counters(text: bytes) -> dict[bytes, int]:
    return {name: int(value) for name, value, *_ in map(bytes.split, text.splitlines())}
