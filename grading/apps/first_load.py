"""Build the submitted and starting apps of a task, and save what each shows on first load."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from playwright.sync_api import Error

from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.files.trees import digests_of
from fullpass_formats.grades.results import AFTER_SCREENSHOT, BEFORE_SCREENSHOT, BUILD_LOG, Finding
from fullpass_formats.grades.verdicts import Verdict
from grading.browser.chromium import Chromium
from grading.browser.session import Session
from grading.browser.visit import has_rendered
from grading.build.builder import Builder
from grading.build.manifest import has_build_script, read_manifest
from grading.cache import key_of
from grading.environments.store import Store
from grading.evidence import Evidence, printable
from grading.faults import BuildFailed, PlatformFault, SubmissionFault
from grading.judging.audit import Fact
from grading.options import GradingOptions
from grading.patches.changes import source_diff
from grading.sandbox.bubblewrap import Sandbox
from grading.sites.site import Site
from grading.sites.static import StaticSite

_IMAGE, _CONSOLE = "image.png", "console.txt"


@dataclass(frozen=True)
class FirstLoad:
    image: bytes
    console: str


class StartingApp:
    """A failure is never kept, since a busy machine may have caused it."""

    def __init__(
        self,
        task: Task,
        sandbox: Sandbox,
        builder: Builder,
        chromium: Chromium,
        options: GradingOptions,
    ) -> None:
        self._task, self._source = task, task.starting_app
        self._sandbox, self._options = sandbox, options
        self._builder, self._chromium = builder, chromium

    @cached_property
    def site(self) -> Site | None:
        """None if it does not build."""
        try:
            # A server's build is tied to the folder that it was made in.
            if self._task.server or not has_build_script(read_manifest(self._source)):
                return self._builder.site(self._source, log=lambda _: None)
            build = partial(self._builder.build, self._source, log=lambda _: None)
            with Store(self._sandbox, self._options) as store:
                return StaticSite(store.copy_of(self._key, build), self._task.entry)
        except SubmissionFault:
            return None

    def first_load(self) -> FirstLoad | None:
        """None if it does not build or load."""
        key = key_of("first load", self._key, self._chromium.version(), self._options.cdn.hosts)
        try:
            with Store(self._sandbox, self._options) as store:
                folder = store.copy_of(key, self._picture)
        except SubmissionFault:
            return None
        return FirstLoad((folder / _IMAGE).read_bytes(), (folder / _CONSOLE).read_text("utf-8"))

    def _picture(self) -> Path:
        if self.site is None:
            raise BuildFailed("The starting app does not build.")
        if self._options.keeps_builds:
            # Other runs will be shown this, so no submission may have been in its browser.
            self._chromium.kill()
        observed = self._chromium.observe(self.site, lambda session: session.load().screenshot())
        if observed.fault:
            raise observed.fault
        assert observed.seen is not None
        folder = self._sandbox.new_folder()
        (folder / _IMAGE).write_bytes(observed.seen)
        (folder / _CONSOLE).write_text(printable("\n".join(observed.events.console)), "utf-8")
        return folder

    @cached_property
    def _key(self) -> str:
        paths = filter(Path.is_file, self._source.rglob("*"))
        files = digests_of({str(path.relative_to(self._source)): path for path in paths})
        task, options = self._task, self._options
        settings = repr([task.environment, task.server, task.entry, task.output, task.viewport])
        return key_of("starting app", files, settings, options.npm_registry, options.sandbox)


_MAX_LOG_CHARACTERS = 200_000
_QUIET = "No errors, and no request was blocked."


@dataclass
class _FirstPage:
    image: bytes
    dom: str
    text: str
    console: list[str]
    # Only a judge needs these two.
    rendered: bool = False
    tree: str = "[could not be read]"


class Apps:
    """Each app is built at most once. `facts` is told what each observation can prove."""

    def __init__(
        self,
        task: Task,
        app: Path,
        starting: StartingApp,
        builder: Builder,
        chromium: Chromium,
        evidence: Evidence,
        facts: dict[str, Fact | None],
    ) -> None:
        self._task, self._app, self._starting = task, app, starting
        self._builder, self._chromium = builder, chromium
        self._evidence, self._facts = evidence, facts
        self._site: Site | None = None

    def observe_submission(self, on_stage: Callable[[str], None], for_judge: bool) -> None:
        """Raises a SubmissionFault if it does not build or load."""
        save = self._evidence.save
        diff = source_diff(self._task.starting_app, self._app)
        save("diff", "diff", "Changes from the starting app", diff)
        log: list[str] = []
        try:
            self._site = self._builder.site(self._app, log.append, on_stage)
            on_stage("browsing")
            page = self._first_page(self._site, log, for_judge)
        except SubmissionFault as fault:
            log.append(str(fault))
            raise
        finally:
            save(BUILD_LOG, "build_log", "Build log", _log_text(log), safe_for_submitter=True)
        caption = "The submitted app"
        save(AFTER_SCREENSHOT, "screenshot", caption, page.image, safe_for_submitter=True)
        save("dom", "dom", "The DOM on first load", page.dom)
        save("text", "text", "The page's text on first load", page.text)
        console = "\n".join(page.console) or _QUIET
        save("console", "console", "Errors and blocked requests on first load", console)
        if for_judge:
            save("tree", "text", "The accessibility tree on first load", page.tree)
            self._facts |= dict.fromkeys(
                ("dom", "text", "tree"), Fact("submitted", "page", page.rendered)
            )
            self._facts |= dict.fromkeys(("diff", "console"), Fact("submitted", "source"))
            self._facts[AFTER_SCREENSHOT] = Fact("submitted", "picture", page.rendered)

    def observe_starting_app(self) -> None:
        """Saves nothing if it does not build or load."""
        if seen := self._starting.first_load():
            save, console = self._evidence.save, seen.console or _QUIET
            caption = "The starting app"
            save(BEFORE_SCREENSHOT, "screenshot", caption, seen.image, safe_for_submitter=True)
            save("starting-console", "console", "The starting app's errors on first load", console)
            self._facts[BEFORE_SCREENSHOT] = Fact("starting", "picture")

    def site(self) -> Site:
        if self._site is None:
            try:
                self._site = self._builder.site(self._app, log=lambda _: None)
            except SubmissionFault as fault:
                message = "The app built before grading was interrupted, and now does not."
                raise PlatformFault(message, str(fault)) from fault
        return self._site

    def starting_site(self) -> Site | None:
        return self._starting.site

    def flipped_site(self) -> Site | Finding:
        """The app rebuilt with other data, or the finding that it cannot be."""
        log: list[str] = []
        name = "flipped-build-log"
        try:
            app = self._builder.with_overlay(self._app, self._task.flip)
            return self._builder.site(app, log.append)
        except SubmissionFault as fault:
            reason = printable(f"The app does not build with other data. {fault}", 1000)
            return Finding(verdict=Verdict.FAIL, source="rule", reason=reason, observations=[name])
        finally:
            self._evidence.save(name, "build_log", "Build log with other data", _log_text(log))

    def _first_page(self, site: Site, log: list[str], for_judge: bool) -> _FirstPage:
        def look(session: Session) -> _FirstPage:
            visit = session.load()
            page = _FirstPage(visit.screenshot(), visit.dom(), visit.text(), visit.console)
            if for_judge:
                with suppress(Error):
                    page.rendered = has_rendered(visit.page)
                    page.tree = visit.page.locator(":root").aria_snapshot()
            return page

        attempt = self._chromium.observe(site, look)
        # No check has run yet, so the submitter may see what this server printed.
        log += filter(None, [attempt.server_log])
        if attempt.fault:
            raise attempt.fault
        assert attempt.seen is not None
        return attempt.seen


def _log_text(log: list[str]) -> str:
    text = "\n".join(log) + "\n"
    if len(text) <= _MAX_LOG_CHARACTERS:
        return text
    return f"[earlier output left out]\n{text[-_MAX_LOG_CHARACTERS:]}"
