"""Decide whether a failure is the submission's, when this machine may have caused it.

A verdict that rests on a timeout or a dead process counts only on a machine shown to be sound, or
when it recurs on one. Time limits run on a `FairClock`, so most timeouts need no second attempt.
"""

import shutil
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path
from typing import TypeVar

from grading.faults import DiskFull, MachineUnsound
from grading.sandbox.clock import SLOWEST_RATE, Span
from grading.sandbox.processes import read_proc

Result = TypeVar("Result")

LEAST_FREE_BYTES = 16 * 2**20
_PROBE_SECONDS = 1.0


class Doubt(Enum):
    """Why a failure may not be the submission's."""

    # The machine may have ended a helper process that left no sign.
    UNSURE = auto()
    # The machine was busy, and a test runner's or a page's own timers run by the wall clock.
    SLOWED = auto()
    # A process was ended or stopped by a signal that we did not send. It may have sent that itself.
    KILLED = auto()
    # A limit ended before the processes had their time. They may have arranged that themselves.
    STARVED = auto()


_TIMES_TO_STAND = {Doubt.UNSURE: 2, Doubt.SLOWED: 2, Doubt.KILLED: 3, Doubt.STARVED: 2}
# A failure that recurs is still not counted while a free thread gets less of a core than this.
_LEAST_SHARE = {Doubt.SLOWED: 0.2, Doubt.STARVED: 2 * SLOWEST_RATE}


def confirmed(attempt: Callable[[], Result], doubt_of: Callable[[Result], Doubt | None]) -> Result:
    """The first result that is beyond doubt, or whose doubt has recurred on a sound machine.

    Each attempt must start afresh. There are six at most. Raises MachineUnsound if a failure
    recurs while the machine is out of memory, or has no time for anybody.
    """
    seen: Counter[Doubt] = Counter()
    while True:
        memory_kills = out_of_memory_kills()
        result = attempt()
        if (doubt := doubt_of(result)) is None:
            return result
        seen[doubt] += 1
        if seen[doubt] == _TIMES_TO_STAND[doubt]:
            _require_sound(doubt, memory_kills)
            return result


def doubt_of_timeout(span: Span) -> Doubt | None:
    if span.stopped:
        return Doubt.KILLED
    return Doubt.STARVED if span.starved else None


def require_room(folder: Path) -> None:
    """A build, a server or a page fails in its own words when the disk is full."""
    if shutil.disk_usage(folder).free < LEAST_FREE_BYTES:
        raise DiskFull("The grader's disk is full.", f"No room in {folder}.")


def _require_sound(doubt: Doubt, memory_kills_before: int) -> None:
    if out_of_memory_kills() > memory_kills_before:
        raise MachineUnsound("The grader's machine ran out of memory.")
    if doubt in _LEAST_SHARE and share_of_a_core() < _LEAST_SHARE[doubt]:
        raise MachineUnsound("The grader's machine is too busy to time an app fairly.")


def out_of_memory_kills() -> int:
    """How many processes the kernel has ended for lack of memory, in any container."""
    with suppress(OSError, IndexError):
        return int(read_proc("vmstat").split(b"\noom_kill ")[1].split()[0])
    return 0


def share_of_a_core() -> float:
    """What a thread gets that wants a whole core. Ask once the submission's processes are gone."""
    wall, processor = time.monotonic(), time.thread_time()
    while (elapsed := time.monotonic() - wall) < _PROBE_SECONDS:
        pass
    return (time.thread_time() - processor) / elapsed
