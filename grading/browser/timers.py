"""Start Playwright with its timeouts on a fair clock, so that a busy machine shortens none."""

import json
import math
import os
import struct
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from playwright.sync_api import Playwright, sync_playwright

from grading.sandbox.clock import LONGEST_GAP_SECONDS, FairClock, Span

_PRELOAD = Path(__file__).with_name("fair_timers.cjs")


class Timers:
    """One clock for the grader, the driver, the browser and any server, as each waits for all."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._file.touch()
        self._clock = FairClock(os.getpid())
        self._lost, self._until = 0.0, math.inf
        self.rest()

    def tick(self) -> Span:
        """Bring Playwright's time up to date. It pauses if the next tick is late."""
        span = self._clock.elapsed()
        self._publish(span.lost, time.monotonic() + LONGEST_GAP_SECONDS)
        return span

    def share_between(self, visits: int) -> None:
        """So that visits that run at once take no time from each other."""
        self._clock.sharers = visits

    def rest(self) -> None:
        """Let Playwright's time run by the wall until the next tick."""
        self._publish(self._lost, math.inf)

    @contextmanager
    def playwright(self) -> Iterator[Playwright]:
        variables = {
            "NODE_OPTIONS": f"--require {json.dumps(str(_PRELOAD), ensure_ascii=False)}",
            "FULLPASS_CLOCK_FILE": str(self._file),
        }
        with ExitStack() as stack:
            # Playwright has no other way to give its driver an environment.
            before = {name: os.environ[name] for name in variables if name in os.environ}
            os.environ.update(variables)
            try:
                playwright = stack.enter_context(sync_playwright())
            finally:
                for name in variables:
                    del os.environ[name]
                os.environ.update(before)
            # Waits for events, such as `expect_download`, are timed in this process.
            playwright._loop.time = self.now  # type: ignore[method-assign]
            yield playwright

    def now(self) -> float:
        return min(time.monotonic(), self._until) - self._lost

    def _publish(self, lost: float, until: float) -> None:
        self._lost, self._until = lost, until
        with self._file.open("r+b", buffering=0) as file:
            file.write(struct.pack("dd", lost, until))
