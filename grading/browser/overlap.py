"""Run several visits at once in one browser, and fewer while they have to wait for a core.

Each runs in a greenlet, as Playwright's own event handlers do, so they take turns only inside
Playwright's calls. A visit that met any trouble beside another is discarded and made again.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from greenlet import greenlet  # type: ignore[import-untyped]
from playwright.sync_api import Error

from grading.browser.chromium import Chromium
from grading.faults import BrowserFailed
from grading.sandbox.clock import TICK_SECONDS

Result = TypeVar("Result")

MOST_AT_ONCE = 6
# One more visit starts after a tick in which the clock lost less than this share.
_CALM_LOSS = 0.2
# A download from a CDN holds up every visit, and only the one that asked for it allows for that.
_HARMLESS_FETCH_SECONDS = 0.5


class _Disturbed(Exception):
    pass


class _Slowed(_Disturbed):
    """The browser is sound, so the visit may have company once more, when others have ended."""


@dataclass(eq=False)
class _Turn:
    has_had_company: bool = False
    wants_to_be_alone: bool = False
    # It ran through a calm tick, as one does that waits for something that never comes.
    has_been_calm: bool = False


_turn: ContextVar[_Turn | None] = ContextVar("turn", default=None)


def require_alone(*, was_only_slowed: bool = False) -> None:
    """Call this at any sign of trouble. It abandons the visit if another may have caused that."""
    if turn := _turn.get():
        if turn.has_had_company:
            raise _Slowed if was_only_slowed else _Disturbed
        turn.wants_to_be_alone = True


def overlapping(chromium: Chromium, jobs: Sequence[Callable[[], Result]]) -> list[Result]:
    """Each job's result, in order. A job may be started again, so it must keep nothing."""
    results = _Overlap(chromium, jobs).run() if len(jobs) > 1 else {}
    return [results[number] if number in results else job() for number, job in enumerate(jobs)]


class _Overlap(Generic[Result]):
    def __init__(self, chromium: Chromium, jobs: Sequence[Callable[[], Result]]) -> None:
        self._chromium, self._timers = chromium, chromium.timers
        self._waiting = deque(enumerate(jobs))
        self._running: list[_Turn] = []
        self._may_repeat = set(range(len(jobs)))
        self._results: dict[int, Result] = {}
        self._error: Exception | None = None
        self._one_ended = asyncio.Event()

    def run(self) -> dict[int, Result]:
        """The undisturbed results. After any trouble but slowness, no further job is started."""
        try:
            self._chromium.playwright._sync(self._schedule())
        except Error as error:
            raise BrowserFailed("The grader's browser stopped working.", str(error)) from error
        finally:
            self._timers.share_between(1)
            self._timers.rest()
        if self._error:
            raise self._error
        return self._results

    async def _schedule(self) -> None:
        # A lone visit leaves even one core idle at times, while it waits for frames.
        width, last = 2, self._timers.tick()
        while self._waiting or self._running:
            if self._waiting and len(self._running) < width and self._admits_another():
                self._start(*self._waiting.popleft())
                continue
            with suppress(TimeoutError):
                await asyncio.wait_for(self._one_ended.wait(), TICK_SECONDS)
            self._one_ended.clear()
            now = self._timers.tick()
            if (span := now - last).wall >= TICK_SECONDS:
                last, is_calm = now, span.lost < _CALM_LOSS * span.wall
                width = min(width + 1, len(self._running) + 2) if is_calm else width - 1
                for turn in self._running:
                    turn.has_been_calm |= is_calm
                # Visits that only wait must leave a place for one that works.
                least = 1 + sum(turn.has_been_calm for turn in self._running)
                width = min(max(width, least), MOST_AT_ONCE)

    def _admits_another(self) -> bool:
        if not self._running:
            return True
        return self._chromium.is_up() and not any(t.wants_to_be_alone for t in self._running)

    def _start(self, number: int, job: Callable[[], Result]) -> None:
        self._running.append(turn := _Turn())
        for each in self._running:
            each.has_had_company |= len(self._running) > 1
        self._timers.share_between(len(self._running))
        work = partial(self._work, turn, number, job)
        asyncio.get_running_loop().call_soon(lambda: greenlet(work).switch())

    def _work(self, turn: _Turn, number: int, job: Callable[[], Result]) -> None:
        _turn.set(turn)
        fetching = self._chromium.cdn.seconds_fetching
        try:
            result = job()
            if self._chromium.cdn.seconds_fetching - fetching > _HARMLESS_FETCH_SECONDS:
                require_alone()
            self._results[number] = result
        except Exception as error:
            if isinstance(error, _Slowed) and number in self._may_repeat:
                self._may_repeat.remove(number)
                self._waiting.append((number, job))
                return
            self._waiting.clear()
            self._may_repeat.clear()
            if not turn.has_had_company:
                self._error = error
        finally:
            self._running.remove(turn)
            self._timers.share_between(len(self._running) or 1)
            self._one_ended.set()
