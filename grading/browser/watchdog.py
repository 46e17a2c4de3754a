"""End the browser when a page passes a limit, since some calls never return from a hung page."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import Enum, auto

from grading.browser.process import BrowserProcess

TICK_SECONDS = 0.2
# How long Playwright is given to end its calls to a dead browser.
CALLS_END_SECONDS = 20


class Ended(Enum):
    """Why the browser had to be ended."""

    TIME = auto()
    MEMORY = auto()
    LOST_SERVICE = auto()
    # It died, or one of its processes got a signal that we did not send.
    KILLED = auto()


class Watchdog:
    def __init__(self, process: BrowserProcess, seconds: float) -> None:
        self._process, self._deadline = process, time.monotonic() + seconds
        self._finished = threading.Event()
        self.ended: Ended | None = None

    @contextmanager
    def watching(self) -> Iterator[None]:
        thread = threading.Thread(target=self._watch, daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._finished.set()
            thread.join()

    def _watch(self) -> None:
        while not self.ended:
            if self._finished.wait(TICK_SECONDS):
                return
            self.ended = self._reason_to_end()
        self._process.kill()
        if not self._finished.wait(CALLS_END_SECONDS):
            # Playwright waits for ever for a page that opens as the browser dies. Without its
            # driver it gives up, and the task is graded again.
            with suppress(ProcessLookupError):
                os.kill(self._process.driver, signal.SIGKILL)

    def _reason_to_end(self) -> Ended | None:
        process = self._process
        if process.lost_a_service():
            return Ended.LOST_SERVICE if process.is_running() else Ended.KILLED
        if process.holds_too_much():
            return Ended.MEMORY
        if time.monotonic() > self._deadline:
            return Ended.KILLED if process.was_signalled() else Ended.TIME
        return None
