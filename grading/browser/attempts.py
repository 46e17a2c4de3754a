"""Look at an app, again if the machine may have spoiled the first look."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from grading.browser.chromium import Chromium
from grading.browser.visit import Visit
from grading.faults import AppTimeout, BrowserFailed
from grading.sandbox.soundness import on_sound_machine, spoil_attempt
from grading.sites.server import ServerDidNotListen
from grading.sites.site import Site

Seen = TypeVar("Seen")


@dataclass
class VisitAttempt(Generic[Seen]):
    # None if the app or the browser did not start.
    visit: Visit | None = None
    seen: Seen | None = None
    fault: AppTimeout | None = None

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
    """What `look` saw on a fresh visit, or the AppTimeout that it met on a sound machine."""

    def attempt() -> VisitAttempt[Seen]:
        made: VisitAttempt[Seen] = VisitAttempt()
        try:
            made.visit = visit = chromium.open(site)
            with chromium.deadline(visit, then_close=True):
                chromium.load(visit)
                made.seen = look(visit)
        except AppTimeout as fault:
            made.fault = fault
        except BrowserFailed as fault:
            spoil_attempt(fault)
        return made

    def stayed_blank(made: VisitAttempt[Seen]) -> bool:
        return made.visit is not None and made.visit.stayed_blank

    def failed(made: VisitAttempt[Seen]) -> bool:
        return bool(made.fault or stayed_blank(made) or (made.seen and is_failure(made.seen)))

    final = on_sound_machine(attempt, failed)
    if stayed_blank(final):
        chromium.blank_sites.add(site)
    return final
