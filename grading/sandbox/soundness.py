"""Whose fault: a failure counts only if the machine was sound while it happened.

Soundness is measured. Nothing that a submission prints or exits with has a say, so it cannot ask
for another attempt.
"""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from grading.faults import DiskFull, MachineUnsound, PlatformFault
from grading.sandbox.monitor import TASK, Monitor

Result = TypeVar("Result")

MOST_REPEATS = 3
LEAST_FREE_BYTES = 16 * 2**20


@dataclass
class _Attempt:
    faults: list[PlatformFault] = field(default_factory=list)
    monitors: list[Monitor] = field(default_factory=list)


_attempt: ContextVar[_Attempt] = ContextVar("attempt")


def on_sound_machine(attempt: Callable[[], Result], failed: Callable[[Result], bool]) -> Result:
    """The result of the first attempt that the machine did not spoil. Each must start afresh.

    A success that follows a spoiled failure has to be shown twice, or a busy machine would give a
    flaky submission a second chance. Raises a PlatformFault if the repeats are spoiled too.
    """
    repeats, successes_needed = 0, 1
    while True:
        token = _attempt.set(seen := _Attempt())
        try:
            # An engine's own work is no task's, so a container has only its commands watched.
            with nullcontext() if TASK.has_containers else watched():
                result = attempt()
        finally:
            _attempt.reset(token)
        reported = seen.faults
        if has_failed := failed(result):
            successes_needed = 2
            reported += [MachineUnsound(each.trouble) for each in seen.monitors if each.trouble]
        if not reported:
            successes_needed -= 1
            if has_failed or not successes_needed:
                return result
        elif (repeats := repeats + 1) > MOST_REPEATS:
            raise reported[0]
        elif any(monitor.was_starved for monitor in seen.monitors):
            TASK.get_a_core()


@contextmanager
def watched() -> Iterator[None]:
    """Measure the machine meanwhile, if this thread is making an attempt."""
    if (attempt := _attempt.get(None)) is None:
        yield
        return
    with Monitor() as monitor:
        attempt.monitors.append(monitor)
        yield


def spoil_attempt(fault: PlatformFault | None = None) -> None:
    """Discard the attempt that this thread is making, whatever its result.

    This is for what no submission can bring about, such as the death of a process outside its
    sandbox. `fault` is raised if that keeps happening.
    """
    _attempt.get(_Attempt()).faults.append(
        fault or MachineUnsound("One of the grader's processes was killed.")
    )


def require_room(folder: Path) -> None:
    """A build, a server or a page fails in its own words when the disk is full."""
    if shutil.disk_usage(folder).free < LEAST_FREE_BYTES:
        raise DiskFull("The grader's disk is full.", f"No room in {folder}.")
