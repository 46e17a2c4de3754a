"""Find, measure and end the processes below one of ours."""

import os
import signal
import threading
from collections import defaultdict
from contextlib import suppress


def read_proc(name: str) -> bytes:
    """A small file under /proc. A monitor reads hundreds a second, so this avoids a file object."""
    descriptor = os.open(f"/proc/{name}", os.O_RDONLY)
    try:
        return os.read(descriptor, 16384)
    finally:
        os.close(descriptor)


def list_proc(name: str) -> list[str]:
    return os.listdir(f"/proc/{name}")  # noqa: PTH208 (paths would triple a monitor's cost)


def stat_fields(process: int | str) -> list[bytes]:
    """The fields of /proc/<process>/stat from the third on: the state, the parent, and so on."""
    # The program's name comes before them, in parentheses, and may hold anything.
    return read_proc(f"{process}/stat").rpartition(b")")[2].split()


class ProcessTree:
    """A process and its descendants. It remembers parents, so looking again costs little."""

    def __init__(self, root: int) -> None:
        self._root = root
        self._lock = threading.Lock()
        self._parents: dict[int, int] = {}
        self._members: list[int] = [root]

    def members(self) -> list[int]:
        """Parents come before their children. One whose parent has ended stays a member."""
        with self._lock:
            return self._look()

    def _look(self) -> list[int]:
        parents = {}
        children = defaultdict(list)
        for pid in map(int, filter(str.isdigit, list_proc(""))):
            with suppress(OSError, IndexError):
                parents[pid] = self._parents.get(pid) or int(stat_fields(pid)[1])
                if pid not in self._parents and pid != self._root:
                    children[parents[pid]].append(pid)
        found = [pid for pid in self._members if pid in parents]
        for pid in found:
            found.extend(children.pop(pid, []))
        self._parents, self._members = parents, found
        return found


def descendants(ancestor: int) -> list[int]:
    return [pid for pid in ProcessTree(ancestor).members() if pid != ancestor]


def resident_bytes(ancestor: int) -> int:
    return held_bytes(descendants(ancestor))


def held_bytes(processes: list[int]) -> int:
    """The memory that they hold, not counting the program files that they share."""
    pages = 0
    for pid in processes:
        with suppress(OSError, ValueError):
            _, resident, shared, *_ = read_proc(f"{pid}/statm").split()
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
