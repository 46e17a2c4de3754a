"""One sandboxed Chromium for a task: its visits to apps, and whose fault a failed one is."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path

from playwright.sync_api import Error, Playwright, sync_playwright

from fullpass_formats.benchmarks.task_settings import Viewport
from grading.browser.locate import find_chromium
from grading.browser.process import BrowserProcess
from grading.browser.visit import Visit
from grading.browser.watchdog import Ended, Watchdog
from grading.cdn.gateway import Gateway
from grading.faults import AppTimeout, BrokenCheck, BrowserFailed
from grading.options import GradingOptions
from grading.sandbox.bubblewrap import Sandbox
from grading.sites.site import Site
from grading.sites.static import StaticSite

DEFAULT_VIEWPORT = Viewport(width=1280, height=800)
# How long a blank page is given to draw something, if that is under half of its time.
BLANK_SECONDS = 15
_OPENING_SECONDS = 20
_CONTROL_PAGE = "<h1>A page of the grader's own</h1><input>"
# A page can bring down a service too. One that does so this often is not the victim of a kill.
_MOST_SERVICES_LOST = 2
_STOPPED = "The grader's browser stopped working."


@contextmanager
def open_chromium(
    sandbox: Sandbox, options: GradingOptions, viewport: Viewport | None = None
) -> Iterator["Chromium"]:
    program = find_chromium(options)
    with sync_playwright() as playwright:
        chromium = Chromium(playwright, program, sandbox, options, viewport)
        try:
            yield chromium
        finally:
            chromium.kill()


class Chromium:
    """Starts when first needed, and again after a hung page or a kill has ended it."""

    def __init__(
        self,
        playwright: Playwright,
        program: Path,
        sandbox: Sandbox,
        options: GradingOptions,
        viewport: Viewport | None,
    ) -> None:
        self._playwright = playwright
        self._program, self._sandbox = program, sandbox
        self.cdn = Gateway(options.cdn)
        self._page_seconds = options.page_seconds
        self._viewport = viewport or DEFAULT_VIEWPORT
        self._process: BrowserProcess | None = None
        self._visits: list[Visit] = []
        # A site that stayed blank once is not waited for again in each of its checks.
        self.blank_sites: set[Site] = set()
        self._services_lost: Counter[Site] = Counter()

    @contextmanager
    def visit(self, site: Site) -> Iterator[Visit]:
        """The app, started afresh and loaded in a new context. `attempts.observe` repeats this.

        Raises AppTimeout if the app hangs, crashes or cannot be loaded, and BrowserFailed if the
        browser dies of anything else.
        """
        visit = self.open(site)
        with self.deadline(visit, then_close=True):
            self.load(visit)
            yield visit

    def open(self, site: Site) -> Visit:
        """A visit that is not yet loaded. Use its page only within `deadline`."""
        process = self._start()
        with ExitStack() as on_error:
            running = site.start()
            on_error.callback(running.stop)
            try:
                with Watchdog(process, _OPENING_SECONDS).watching():
                    visit = Visit(process, site, running, self.cdn, self._viewport)
            except (Error, OSError) as error:
                self.kill()
                raise BrowserFailed(_STOPPED, str(error)) from error
            on_error.pop_all()
        self._visits.append(visit)
        return visit

    def load(self, visit: Visit) -> None:
        waits = visit.site not in self.blank_sites
        # A page can load and meet a kill before the watchdog first looks.
        visit.process.note_services()
        visit.load(blank_seconds=min(BLANK_SECONDS, self._page_seconds / 2) if waits else 0)
        visit.process.note_services()

    def version(self) -> str:
        return (self._process or self._start()).browser.version

    def holds(self, visit: Visit) -> bool:
        """False once any page has hung, as that ends every visit."""
        return visit in self._visits and not visit.process.is_killed

    def close(self, visit: Visit) -> None:
        if self.holds(visit):
            with suppress(AppTimeout, BrowserFailed), self.deadline(visit, then_close=True):
                pass

    def kill(self) -> None:
        if self._process:
            self._process.kill()
        for visit in self._visits:
            visit.stop_site()
        self._visits.clear()

    @contextmanager
    def deadline(self, visit: Visit, *, then_close: bool = False) -> Iterator[None]:
        """Allow the block the time for one page. Raises as `visit` does."""
        watchdog = Watchdog(visit.process, self._page_seconds)
        failure: Exception | None = None
        with watchdog.watching():
            try:
                yield
            except Exception as error:
                failure = error
            crashed = visit.crashed
            if then_close:
                visit.close_pages()
            answers = visit.process.answers()
        ended = watchdog.ended or _damage(visit.process, answers)
        try:
            self._assign_blame(visit, ended, crashed, failure)
        finally:
            # Whatever ended one of its processes may have damaged the browser in other ways.
            if ended or crashed:
                self.kill()
            elif then_close and visit in self._visits:
                self._visits.remove(visit)
                visit.stop_site()

    def _start(self) -> BrowserProcess:
        if self._process is None or self._process.is_killed or self._process.lost_a_service():
            self.kill()
            self._process = BrowserProcess(self._playwright, self._program, self._sandbox)
        return self._process

    def _assign_blame(
        self, visit: Visit, ended: Ended | None, crashed: bool, failure: Exception | None
    ) -> None:
        # The messages quote nothing from the page, so they are safe for its submitter.
        visit.cdn.rule_out(timed_out=ended is Ended.TIME)
        server_has_ended = visit.running.has_ended()
        self._services_lost[visit.site] += ended is Ended.LOST_SERVICE
        if ended is Ended.KILLED or (
            ended is Ended.LOST_SERVICE and self._services_lost[visit.site] <= _MOST_SERVICES_LOST
        ):
            raise BrowserFailed(_STOPPED, str(failure or ""))
        if crashed or ended is Ended.LOST_SERVICE:
            self._require_working(visit.site)
            raise AppTimeout("The page crashed its browser tab.")
        if (
            isinstance(failure, BrokenCheck)
            and not server_has_ended
            and ended in (None, Ended.TIME)
        ):
            raise failure
        if ended is Ended.TIME:
            raise AppTimeout(f"The page did not respond within {self._page_seconds:g} seconds.")
        if ended is Ended.MEMORY:
            mebibytes = self._sandbox.limits.memory_bytes // 2**20
            raise AppTimeout(f"The page used more than {mebibytes} MiB of memory.")
        if isinstance(failure, Error):
            self._require_working(visit.site)
            raise AppTimeout("The page closed itself or did not stay loaded.") from failure
        if isinstance(failure, BrokenCheck):
            # A check need not cope with whatever a dying server leaves it.
            raise AppTimeout("The server ended during the check.") from failure
        if failure:
            raise failure

    def _require_working(self, blamed: Site) -> None:
        """A browser that crashes on a page of our own is no app's fault."""
        if blamed is self._control_site:
            raise BrowserFailed(_STOPPED, "It crashes even on a page of our own.")
        self.kill()
        try:
            with self.visit(self._control_site) as visit:
                visit.screenshot()
        except AppTimeout as fault:
            raise BrowserFailed(_STOPPED, f"Even with a page of our own: {fault}") from fault

    @cached_property
    def _control_site(self) -> Site:
        folder = self._sandbox.new_folder()
        (folder / "index.html").write_text(_CONTROL_PAGE)
        return StaticSite(folder)


def _damage(process: BrowserProcess, answers: bool) -> Ended | None:
    if not answers or process.was_signalled():
        return Ended.KILLED
    return Ended.LOST_SERVICE if process.lost_a_service() else None
