"""Notice trouble on this machine that grading would take for the app's own failure."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from grading.faults import DiskFull, PlatformFault
from grading.sandbox.soundness import require_room

# This is less than an app's shortest time limit: the five seconds that a check waits for an
# element.
PAUSE_SECONDS = 3
_TICK_SECONDS = 0.2


class WorkerPaused(PlatformFault):
    code = "worker_paused"
    is_outage = True


class HostMonitor:
    """Detects a frozen worker and a full disk, either of which can make a sound app fail."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._looked_at = time.monotonic()
        self._fault: PlatformFault | None = None

    def look(self) -> None:
        now = time.monotonic()
        if (gap := now - self._looked_at) > PAUSE_SECONDS:
            message = "The grader's machine stood still, so the task will be graded again."
            self._fault = WorkerPaused(message, f"It stood still for {gap:.0f} seconds.")
        self._looked_at = now
        try:
            require_room(self._scratch)
        except DiskFull as fault:
            self._fault = fault

    def require_calm(self) -> None:
        """Call before keeping anything that was observed since the watch began."""
        self.look()
        if self._fault:
            raise self._fault


@contextmanager
def watching(scratch: Path) -> Iterator[HostMonitor]:
    watch, finished = HostMonitor(scratch), threading.Event()
    watch.require_calm()

    def keep_looking() -> None:
        while not finished.wait(_TICK_SECONDS):
            watch.look()

    watcher = threading.Thread(target=keep_looking, daemon=True)
    watcher.start()
    try:
        yield watch
    finally:
        finished.set()
        watcher.join()
    watch.require_calm()
