"""End the browser when a page passes a limit, since some calls never return from a hung page."""

import math
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto

from grading.browser.process import BrowserProcess
from grading.browser.timers import Timers
from grading.sandbox.clock import TICK_SECONDS, Span

# How long Playwright is given to end its calls to a dead browser by itself.
_CALLS_END_SECONDS = 2


class Ended(Enum):
    """Why the watchdog ended the browser."""

    PAGE_TIME = auto()
    # The time ran out while the grader, and not the page, was at work.
    OWN_TIME = auto()
    MEMORY = auto()
    LOST_SERVICE = auto()
    LOST_BROWSER = auto()


class Watchdog:
    def __init__(self, timers: Timers, process: BrowserProcess | None, seconds: float) -> None:
        self._timers, self._process, self._seconds = timers, process, seconds
        self._watched_thread = threading.get_ident()
        self._finished = threading.Event()
        self._start = timers.tick()
        self.span = Span()
        self.ended: Ended | None = None

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Playwright's timeouts are fair only within this block."""
        thread = threading.Thread(target=self._watch, daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._finished.set()
            thread.join()
            self.span = self._timers.tick() - self._start
            self._timers.rest()

    def _watch(self) -> None:
        ended_at = math.inf
        while not self._finished.wait(TICK_SECONDS):
            span = self._timers.tick() - self._start
            if self._process and not self.ended:
                self.ended = self._reason_to_end(self._process, span)
                if self.ended:
                    self._process.kill()
                    ended_at = span.counted
            elif self._process and span.counted > ended_at + _CALLS_END_SECONDS:
                self._process.fail_waiting_calls()
                ended_at = span.counted

    def _reason_to_end(self, process: BrowserProcess, span: Span) -> Ended | None:
        if process.lost_a_service():
            return Ended.LOST_SERVICE if process.is_running() else Ended.LOST_BROWSER
        if process.holds_too_much():
            return Ended.MEMORY
        if span.counted < self._seconds:
            return None
        stack = traceback.walk_stack(sys._current_frames()[self._watched_thread])
        modules = (frame.f_globals.get("__name__", "") for frame, _ in stack)
        waits_for_page = any(name.startswith("playwright.") for name in modules)
        return Ended.PAGE_TIME if waits_for_page else Ended.OWN_TIME
