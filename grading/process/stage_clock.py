"""Announce and time the stages of grading one task."""

import time
from collections.abc import Callable

from grading.process.protocol import Report

Send = Callable[[Report], None]


class StageClock:
    """Announces each stage, and adds its time to `seconds`."""

    def __init__(self, send: Send, seconds: dict[str, float]) -> None:
        self._send, self._seconds = send, seconds
        self._stage: str | None = None
        self._since = time.monotonic()

    def enter(self, stage: str) -> None:
        self.settle()
        self._stage = stage
        self._send(Report(stage=stage))

    def say(self, line: str) -> None:
        """Tell of slow work within the stage."""
        self._send(Report(progress=line))

    def settle(self) -> None:
        since, self._since = self._since, time.monotonic()
        if stage := self._stage:
            self._seconds[stage] = round(self._seconds.get(stage, 0) + self._since - since, 3)
