"""Whose fault: a failure counts only if the machine was sound while it happened.

Soundness is measured. Nothing that a submission prints or exits with has a say, so it cannot ask
for another attempt.
"""

import shutil
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar

from grading.faults import DiskFull, MachineUnsound, PlatformFault
from grading.sandbox.monitor import TASK, Monitor

Result = TypeVar("Result")

MOST_REPEATS = 3
LEAST_FREE_BYTES = 16 * 2**20

_reported: ContextVar[list[PlatformFault]] = ContextVar("reported")


def on_sound_machine(attempt: Callable[[], Result], failed: Callable[[Result], bool]) -> Result:
    """The result of the first attempt that the machine did not spoil. Each must start afresh.

    A success that follows a spoiled failure has to be shown twice, or a busy machine would give a
    flaky submission a second chance. Raises a PlatformFault if the repeats are spoiled too.
    """
    repeats, successes_needed = 0, 1
    while True:
        reported: list[PlatformFault] = []
        token = _reported.set(reported)
        try:
            with Monitor() as monitor:
                result = attempt()
        finally:
            _reported.reset(token)
        if has_failed := failed(result):
            successes_needed = 2
            if monitor.trouble:
                reported.append(MachineUnsound(monitor.trouble))
        if not reported:
            successes_needed -= 1
            if has_failed or not successes_needed:
                return result
        elif (repeats := repeats + 1) > MOST_REPEATS:
            raise reported[0]
        elif monitor.was_starved:
            TASK.get_a_core()


def spoil_attempt(fault: PlatformFault | None = None) -> None:
    """Discard the attempt that this thread is making, whatever its result.

    This is for what no submission can bring about, such as the death of a process outside its
    sandbox. `fault` is raised if that keeps happening.
    """
    _reported.get([]).append(fault or MachineUnsound("One of the grader's processes was killed."))


def require_room(folder: Path) -> None:
    """A build, a server or a page fails in its own words when the disk is full."""
    if shutil.disk_usage(folder).free < LEAST_FREE_BYTES:
        raise DiskFull("The grader's disk is full.", f"No room in {folder}.")
