"""Find, measure and end the processes below one of ours."""

import os
import signal
from collections import defaultdict
from contextlib import suppress
from pathlib import Path


def descendants(ancestor: int) -> list[int]:
    children = defaultdict(list)
    for entry in Path("/proc").iterdir():
        if entry.name.isdigit():
            with suppress(OSError, IndexError):
                # The program's name comes first, in parentheses, and may hold anything.
                fields = (entry / "stat").read_bytes().rpartition(b")")[2].split()
                children[int(fields[1])].append(int(entry.name))
    found = children.pop(ancestor, [])
    for pid in found:
        found.extend(children.pop(pid, []))
    return found


def resident_bytes(ancestor: int) -> int:
    """The memory that the descendants hold, not counting the program files that they share."""
    pages = 0
    for pid in descendants(ancestor):
        with suppress(OSError, ValueError):
            _, resident, shared, *_ = Path(f"/proc/{pid}/statm").read_text().split()
            pages += int(resident) - int(shared)
    return pages * os.sysconf("SC_PAGE_SIZE")


def kill_group(leader: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)


def kill_descendants() -> None:
    """Kill and reap everything below this process, which must be a subreaper to see it all."""
    while remaining := descendants(os.getpid()):
        for pid in remaining:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        for pid in remaining:
            with suppress(ChildProcessError):
                os.waitpid(pid, 0)
