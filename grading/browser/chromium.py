"""One sandboxed Chromium for a task: its visits to apps, and whose fault a failed one is."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

from playwright.sync_api import Error, Playwright, sync_playwright

from fullpass_formats.benchmarks.task_settings import Viewport
from grading.browser.process import BrowserProcess, Ended, Watchdog
from grading.browser.session import Session
from grading.browser.visit import PageEvents, Visit
from grading.cdn import Gateway
from grading.environments.installers.chromium import find_chromium
from grading.faults import AppTimeout, BrowserFailed
from grading.options import GradingOptions
from grading.sandbox.bubblewrap import Sandbox
from grading.sandbox.soundness import on_sound_machine, spoil_attempt
from grading.sites.server import ServerDidNotListen
from grading.sites.site import Site
from grading.sites.static import StaticSite

Seen = TypeVar("Seen")

DEFAULT_VIEWPORT = Viewport(width=1280, height=800)
# How long a blank page is given to draw something, if that is under half of its time.
BLANK_SECONDS = 15
_CONTROL_PAGE = "<h1>A page of the grader's own</h1><input>"
# A page can bring down a service too. One that does so this often is not the victim of a kill.
_MOST_SERVICES_LOST = 2
_STOPPED = "The grader's browser stopped working."


@dataclass
class Observed(Generic[Seen]):
    # None if the app did not start.
    session: Session | None = None
    seen: Seen | None = None
    fault: AppTimeout | None = None

    @property
    def events(self) -> PageEvents:
        return self.session.events if self.session else PageEvents()

    @property
    def server_log(self) -> str:
        if isinstance(self.fault, ServerDidNotListen):
            return self.fault.log
        return self.session.running.log() if self.session else ""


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
        self.downloads = sandbox.new_folder()
        self._cdn = Gateway(options.cdn)
        self._page_seconds = options.page_seconds
        self._viewport = viewport or DEFAULT_VIEWPORT
        self._process: BrowserProcess | None = None
        self._sessions: list[Session] = []
        # A site that stayed blank once is not waited for again in each of its checks.
        self._blank_sites: set[Site] = set()
        self._services_lost: Counter[Site] = Counter()

    def observe(
        self,
        site: Site,
        look: Callable[[Session], Seen],
        is_failure: Callable[[Seen], bool] = lambda _: False,
        prepare: Callable[[], object] = lambda: None,
    ) -> Observed[Seen]:
        """What `look` saw in a fresh session, or the AppTimeout that it met on a sound machine.

        `prepare` is called before each attempt, and its time is not the page's.
        """

        def attempt() -> Observed[Seen]:
            made: Observed[Seen] = Observed()
            try:
                prepare()
                made.session = self.open(site)
                with self.deadline(made.session, then_close=True):
                    made.seen = look(made.session)
            except AppTimeout as fault:
                made.fault = fault
            except BrowserFailed as fault:
                spoil_attempt(fault)
            return made

        def failed(made: Observed[Seen]) -> bool:
            if made.fault or made.events.stayed_blank:
                return True
            return made.seen is not None and is_failure(made.seen)

        final = on_sound_machine(attempt, failed)
        if final.events.stayed_blank:
            self._blank_sites.add(site)
        return final

    @contextmanager
    def visit(self, site: Site) -> Iterator[Visit]:
        """The app, started afresh and loaded in a new context. This is a single attempt.

        Raises AppTimeout if the app hangs, crashes or cannot be loaded, and BrowserFailed if the
        browser dies of anything else.
        """
        session = self.open(site)
        with self.deadline(session, then_close=True):
            yield session.load()

    def open(self, site: Site) -> Session:
        process = self._start()
        blank = 0 if site in self._blank_sites else min(BLANK_SECONDS, self._page_seconds / 2)
        with ExitStack() as on_error:
            running = site.start()
            on_error.callback(running.stop)
            try:
                session = Session(process, site, running, self._cdn, self._viewport, blank)
            except OSError as error:
                self.kill()
                raise BrowserFailed(_STOPPED, str(error)) from error
            on_error.pop_all()
        self._sessions.append(session)
        return session

    def version(self) -> str:
        return (self._process or self._start()).browser.version

    def holds(self, session: Session) -> bool:
        """False once any page has hung, as that ends every visit."""
        return session in self._sessions and not session.process.is_killed

    def close(self, session: Session) -> None:
        if self.holds(session):
            with suppress(AppTimeout, BrowserFailed), self.deadline(session, then_close=True):
                pass

    def kill(self) -> None:
        if self._process:
            self._process.kill()
        for session in self._sessions:
            session.stop_site()
        self._sessions.clear()

    @contextmanager
    def deadline(self, session: Session, *, then_close: bool = False) -> Iterator[None]:
        """Allow the block the time for one page. Raises as `visit` does."""
        watchdog = Watchdog(session.process, self._page_seconds)
        failure: Exception | None = None
        with watchdog.watching():
            try:
                yield
            except Exception as error:
                failure = error
            crashed = session.events.crashed
            if then_close:
                session.close_pages()
            answers = session.process.answers()
        ended = watchdog.ended or _damage(session.process, answers)
        try:
            self._assign_blame(session, ended, crashed, failure)
        finally:
            # Whatever ended one of its processes may have damaged the browser in other ways.
            if ended or crashed:
                self.kill()
            elif then_close and session in self._sessions:
                self._sessions.remove(session)
                session.stop_site()

    def _start(self) -> BrowserProcess:
        if self._process is None or self._process.is_killed or self._process.lost_a_service():
            self.kill()
            self._process = BrowserProcess(
                self._playwright, self._program, self._sandbox, self.downloads
            )
        return self._process

    def _assign_blame(
        self, session: Session, ended: Ended | None, crashed: bool, failure: Exception | None
    ) -> None:
        # The messages quote nothing from the page, so they are safe for its submitter.
        session.cdn.rule_out(timed_out=ended is Ended.TIME)
        # This spoils the attempt if the app's server was killed from outside.
        session.running.has_ended()
        self._services_lost[session.site] += ended is Ended.LOST_SERVICE
        if isinstance(failure, BrowserFailed) and not ended:
            raise failure
        # Whatever broke before the browser asked the app for anything is not the app's doing.
        broke_early = (ended or crashed or isinstance(failure, Error)) and not session.reached_app
        if (
            broke_early
            or ended is Ended.KILLED
            or (
                ended is Ended.LOST_SERVICE
                and self._services_lost[session.site] <= _MOST_SERVICES_LOST
            )
        ):
            raise BrowserFailed(_STOPPED, str(failure or ""))
        if crashed or ended is Ended.LOST_SERVICE:
            self._require_working(session.site)
            raise AppTimeout("The page crashed its browser tab.")
        if ended is Ended.TIME:
            raise AppTimeout(f"The page did not respond within {self._page_seconds:g} seconds.")
        if ended is Ended.MEMORY:
            mebibytes = self._sandbox.limits.memory_bytes // 2**20
            raise AppTimeout(f"The page used more than {mebibytes} MiB of memory.")
        if isinstance(failure, Error):
            self._require_working(session.site)
            raise AppTimeout("The page closed itself or did not stay loaded.") from failure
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
