"""Build the submitted and starting apps of a task, and save what each shows on first load."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from playwright.sync_api import Error

from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.grades.results import AFTER_SCREENSHOT, BEFORE_SCREENSHOT, BUILD_LOG, Finding
from fullpass_formats.grades.verdicts import Verdict
from grading.apps.source_diff import source_diff
from grading.apps.starting_app import StartingApp
from grading.browser.chromium import Chromium
from grading.browser.rendering import has_rendered
from grading.build.builder import Builder
from grading.evidence import Evidence, printable
from grading.faults import PlatformFault, SubmissionFault
from grading.judging.audit import Fact

_MAX_LOG_CHARACTERS = 200_000
_QUIET = "No errors, and no request was blocked."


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
        self._site: Path | None = None

    def observe_submission(self, on_stage: Callable[[str], None], for_judge: bool) -> None:
        """Raises a SubmissionFault if it does not build or load."""
        save = self._evidence.save
        diff = source_diff(self._task.starting_app, self._app)
        save("diff", "diff", "Changes from the starting app", diff)
        self._site = self._build_submission(on_stage)
        on_stage("browsing")
        rendered, tree = False, "[could not be read]"
        with self._chromium.visit(self._site) as visit:
            image, dom, text = visit.screenshot(), visit.dom(), visit.text()
            if for_judge:
                with suppress(Error):
                    rendered = has_rendered(visit)
                    tree = visit.page.locator(":root").aria_snapshot()
        save(AFTER_SCREENSHOT, "screenshot", "The submitted app", image, safe_for_submitter=True)
        save("dom", "dom", "The DOM on first load", dom)
        save("text", "text", "The page's text on first load", text)
        console = "\n".join(visit.console) or _QUIET
        save("console", "console", "Errors and blocked requests on first load", console)
        if for_judge:
            save("tree", "text", "The accessibility tree on first load", tree)
            self._facts |= dict.fromkeys(
                ("dom", "text", "tree"), Fact("submitted", "page", rendered)
            )
            self._facts |= dict.fromkeys(("diff", "console"), Fact("submitted", "source"))
            self._facts[AFTER_SCREENSHOT] = Fact("submitted", "picture", rendered)

    def observe_starting_app(self) -> None:
        """Saves nothing if it does not build or load."""
        if seen := self._starting.first_load():
            save, console = self._evidence.save, seen.console or _QUIET
            caption = "The starting app"
            save(BEFORE_SCREENSHOT, "screenshot", caption, seen.image, safe_for_submitter=True)
            save("starting-console", "console", "The starting app's errors on first load", console)
            self._facts[BEFORE_SCREENSHOT] = Fact("starting", "picture")

    def site(self) -> Path:
        if self._site is None:
            try:
                self._site = self._builder.build(self._app, log=lambda _: None)
            except SubmissionFault as fault:
                message = "The app built before grading was interrupted, and now does not."
                raise PlatformFault(message, str(fault)) from fault
        return self._site

    def starting_site(self) -> Path | None:
        return self._starting.site

    def flipped_site(self) -> Path | Finding:
        """The app rebuilt with other data, or the finding that it cannot be."""
        log: list[str] = []
        name = "flipped-build-log"
        try:
            app = self._builder.with_overlay(self._app, self._task.flip)
            return self._builder.build(app, log.append)
        except SubmissionFault as fault:
            reason = printable(f"The app does not build with other data. {fault}", 1000)
            return Finding(verdict=Verdict.FAIL, source="rule", reason=reason, observations=[name])
        finally:
            self._evidence.save(name, "build_log", "Build log with other data", _log_text(log))

    def _build_submission(self, on_stage: Callable[[str], None]) -> Path:
        log: list[str] = []
        try:
            return self._builder.build(self._app, log.append, on_stage)
        except SubmissionFault as fault:
            log.append(str(fault))
            raise
        finally:
            self._evidence.save(
                BUILD_LOG, "build_log", "Build log", _log_text(log), safe_for_submitter=True
            )


def _log_text(log: list[str]) -> str:
    text = "\n".join(log) + "\n"
    if len(text) <= _MAX_LOG_CHARACTERS:
        return text
    return f"[earlier output left out]\n{text[-_MAX_LOG_CHARACTERS:]}"
