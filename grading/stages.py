"""The stages of grading one task, in order. This runs in the child process."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from grading.browser.chromium import Chromium, open_chromium
from grading.build.builder import Builder
from grading.check_runner import Checks, run_check
from grading.evidence import Evidence, printable
from grading.faults import NodeUnavailable, RegistryOutage, SubmissionFault
from grading.job import Job
from grading.results import (
    AFTER_SCREENSHOT,
    BEFORE_SCREENSHOT,
    BUILD_LOG,
    CriterionGrade,
    Finding,
    TaskGrade,
)
from grading.sandbox.bubblewrap import Sandbox
from grading.source_diff import source_diff
from grading.verdicts import Outcome, Verdict

_MAX_LOG_CHARACTERS = 200_000


def run_stages(job: Job, on_stage: Callable[[str], None]) -> TaskGrade:
    sandbox = Sandbox(job.scratch, enabled=job.options.sandbox)
    with open_chromium(sandbox, job.options) as chromium:
        return _Grading(job, Builder(sandbox, job.options), chromium, _Clock(on_stage)).run()


class _Clock:
    """Announces each stage and times it."""

    def __init__(self, on_stage: Callable[[str], None]) -> None:
        self._on_stage = on_stage
        self._starts: list[tuple[str, float]] = []

    def enter(self, stage: str) -> None:
        self._starts.append((stage, time.monotonic()))
        self._on_stage(stage)

    def seconds_by_stage(self) -> dict[str, float]:
        ends = [start for _, start in self._starts[1:]] + [time.monotonic()]
        spans = zip(self._starts, ends, strict=False)
        return {stage: round(end - start, 3) for (stage, start), end in spans}


class _Grading:
    def __init__(self, job: Job, builder: Builder, chromium: Chromium, clock: _Clock) -> None:
        self._task = job.task
        self._app = job.app
        self._builder = builder
        self._chromium = chromium
        self._clock = clock
        self._checks = Checks(job.task)
        self._evidence = Evidence(job.evidence)

    def run(self) -> TaskGrade:
        task = self._task
        diff = source_diff(task.starting_app, self._app)
        self._evidence.save("diff", "diff", "Changes from the starting app", diff)
        try:
            site = self._build_submission()
            self._clock.enter("browsing")
            self._observe_first_load(site)
        except SubmissionFault as fault:
            message = printable(str(fault), 1000)
            grade = TaskGrade.zero(task.id, len(task.criteria), fault.outcome, message)
        else:
            self._observe_starting_app()
            criteria = self._check(site)
            self._refute(criteria, site)
            grade = TaskGrade(task_id=task.id, outcome=Outcome.GRADED, criteria=criteria)
        grade.observations = self._evidence.observations
        grade.seconds_by_stage = self._clock.seconds_by_stage()
        return grade

    def _build_submission(self) -> Path:
        log: list[str] = []
        try:
            return self._builder.build(self._app, log.append, self._clock.enter)
        except SubmissionFault as fault:
            log.append(str(fault))
            raise
        finally:
            self._evidence.save(
                BUILD_LOG, "build_log", "Build log", _log_text(log), safe_for_submitter=True
            )

    def _observe_first_load(self, site: Path) -> None:
        with self._chromium.visit(site) as visit:
            image, dom, text = visit.screenshot(), visit.dom(), visit.text()
        save = self._evidence.save
        save(AFTER_SCREENSHOT, "screenshot", "The submitted app", image, safe_for_submitter=True)
        save("dom", "dom", "The DOM on first load", dom)
        save("text", "text", "The page's text on first load", text)
        console = "\n".join(visit.console) or "No errors, and no request was blocked."
        save("console", "console", "Errors and blocked requests on first load", console)

    def _observe_starting_app(self) -> None:
        # No verdict rests on this picture, so nothing waits for it.
        with suppress(SubmissionFault, RegistryOutage, NodeUnavailable):
            site = self._builder.build(self._task.starting_app, log=lambda _: None)
            with self._chromium.visit(site) as visit:
                image = visit.screenshot()
            self._evidence.save(
                BEFORE_SCREENSHOT, "screenshot", "The starting app", image, safe_for_submitter=True
            )

    def _check(self, site: Path) -> list[CriterionGrade]:
        self._clock.enter("checking")
        checks = [self._checks.criterion(k) for k in range(1, len(self._task.criteria) + 1)]
        return [
            CriterionGrade(first=run_check(check, site, self._chromium, self._evidence))
            for check in checks
        ]

    def _refute(self, criteria: list[CriterionGrade], site: Path) -> None:
        challenged = [
            (criterion, check)
            for number, criterion in enumerate(criteria, start=1)
            if criterion.first.verdict != Verdict.FAIL
            and (check := self._checks.refutation(number))
        ]
        if not challenged:
            return
        self._clock.enter("refuting")
        flipped = self._build_flipped() if self._task.flip.is_dir() else site
        for criterion, check in challenged:
            criterion.refutation = (
                flipped
                if isinstance(flipped, Finding)
                else run_check(check, flipped, self._chromium, self._evidence)
            )

    def _build_flipped(self) -> Path | Finding:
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


def _log_text(log: list[str]) -> str:
    text = "\n".join(log) + "\n"
    if len(text) <= _MAX_LOG_CHARACTERS:
        return text
    return f"[earlier output left out]\n{text[-_MAX_LOG_CHARACTERS:]}"
