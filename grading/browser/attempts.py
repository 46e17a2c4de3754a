"""Look at an app, again if the machine may have spoiled the first look."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from grading.browser.chromium import Chromium
from grading.browser.overlap import require_alone
from grading.browser.visit import Visit
from grading.faults import AppTimeout, BrowserFailed
from grading.sandbox.soundness import Doubt, confirmed, doubt_of_timeout
from grading.sites.server import ServerDidNotListen
from grading.sites.site import Site

Seen = TypeVar("Seen")


@dataclass
class VisitAttempt(Generic[Seen]):
    # None if the app or the browser did not start.
    visit: Visit | None = None
    seen: Seen | None = None
    fault: AppTimeout | BrowserFailed | None = None

    @property
    def doubt(self) -> Doubt | None:
        if isinstance(self.fault, BrowserFailed):
            return Doubt.KILLED
        return self.visit.doubt if self.visit else None

    @property
    def server_log(self) -> str:
        if isinstance(self.fault, ServerDidNotListen):
            return self.fault.log
        return self.visit.running.log() if self.visit else ""


def observe(
    chromium: Chromium,
    site: Site,
    look: Callable[[Visit], Seen],
    is_failure: Callable[[Seen], bool] = lambda _: False,
) -> VisitAttempt[Seen]:
    """What `look` saw on a fresh visit, or the confirmed AppTimeout.

    A failure on a busy machine is tried once more, since a page's own timers run by the wall.
    Raises BrowserFailed if the browser keeps dying.
    """

    def attempt() -> VisitAttempt[Seen]:
        made: VisitAttempt[Seen] = VisitAttempt()
        try:
            made.visit = visit = chromium.open(site)
            with chromium.deadline(visit, then_close=True):
                chromium.load(visit)
                made.seen = look(visit)
        except (AppTimeout, BrowserFailed) as fault:
            made.fault = fault
        return made

    def doubt_of(made: VisitAttempt[Seen]) -> Doubt | None:
        doubt = made.doubt
        if made.visit and made.seen and not (doubt or made.fault) and is_failure(made.seen):
            span = made.visit.span
            doubt = doubt_of_timeout(span) or (Doubt.SLOWED if span.slowed else None)
        if made.visit and made.fault and not doubt:
            # A browser that has lost a helper process unnoticed can hang just as a page does.
            doubt = Doubt.UNSURE
        if doubt or made.fault:
            require_alone(was_only_slowed=doubt is Doubt.SLOWED)
        return doubt

    final = confirmed(attempt, doubt_of)
    if isinstance(final.fault, BrowserFailed):
        raise final.fault
    if final.fault and final.doubt is Doubt.KILLED:
        chromium.require_working()
    return final
