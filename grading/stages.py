"""The stages of grading one task, in order. This runs in the child process."""

from contextlib import ExitStack, closing, suppress
from functools import cached_property
from typing import TYPE_CHECKING

from fullpass_formats.grades.causes import Cause
from fullpass_formats.grades.results import (
    BEFORE_SCREENSHOT,
    PATCH,
    CriterionGrade,
    Finding,
    TaskGrade,
    Usage,
)
from fullpass_formats.grades.verdicts import Outcome, Verdict, lower_of
from grading.apps.checkpoint import Checkpoint, checkpoint_key
from grading.apps.first_load import Apps, StartingApp
from grading.browser.chromium import Chromium, open_chromium
from grading.build.builder import Builder
from grading.checks.runner import Checks
from grading.environments.installers.languages import runtime_of
from grading.environments.installers.runtime import Runtime
from grading.environments.store import Store
from grading.evidence import Evidence, printable
from grading.faults import (
    CdnOutage,
    MachineUnsound,
    NodeTooOld,
    NodeUnavailable,
    RegistryOutage,
    SubmissionFault,
)
from grading.identity import GraderIdentity
from grading.judging.attribution import attribute_by_rule, is_low
from grading.judging.case import Case
from grading.patches.browser_apps import with_folders
from grading.patches.changes import NO_DIFFERENCE
from grading.protocol import GradingRequest, Report, Send, StageClock
from grading.sandbox.bubblewrap import Sandbox

if TYPE_CHECKING:
    from grading.judging.judge import Judges

_STARTING_APP_FAULTS = (RegistryOutage, CdnOutage, NodeUnavailable, NodeTooOld, MachineUnsound)


def grade_web_app(job: GradingRequest, send: Send) -> TaskGrade:
    ready = with_folders(job, dropped := list[str]())
    grade = ready if isinstance(ready, TaskGrade) else _run_stages(ready, send)
    grade.dropped = dropped
    return grade


def _run_stages(job: GradingRequest, send: Send) -> TaskGrade:
    task, options = job.task, job.options
    sandbox = Sandbox(job.scratch, enabled=options.sandbox)
    with ExitStack() as stack:

        def runtime() -> Runtime:
            if not task.environment:
                return Runtime()
            return runtime_of(task, stack.enter_context(Store(sandbox, options)), sandbox, options)

        builder = Builder(sandbox, options, task, runtime)
        chromium = stack.enter_context(open_chromium(sandbox, options, task.viewport))
        checks = stack.enter_context(closing(Checks(task, sandbox, chromium)))
        return _Grading(job, sandbox, builder, chromium, checks, send).run()


class _Grading:
    def __init__(
        self,
        job: GradingRequest,
        sandbox: Sandbox,
        builder: Builder,
        chromium: Chromium,
        checks: Checks,
        send: Send,
    ) -> None:
        self._job, self._task = job, job.task
        self._builder, self._chromium, self._send = builder, chromium, send
        task, options = job.task, job.options
        self._numbers = range(1, len(task.criteria) + 1)
        self._checked = frozenset(self._numbers) & (task.checked if options.use_checks else set())
        self._judging = options.judging if len(self._checked) < len(task.criteria) else None
        self._checks = checks if options.use_checks and task.checks_file.exists() else None
        self._grader = GraderIdentity.of(options, judged=bool(self._judging))
        key = checkpoint_key(task, job.app, self._grader, self._checked) if self._judging else ""
        self._progress = Checkpoint.resume(job.evidence, key) or Checkpoint(
            key=key, grade=TaskGrade(task_id=task.id, outcome=Outcome.GRADED, criteria=[])
        )
        self._grade = self._progress.grade
        self._evidence = Evidence(job.evidence, self._grade.observations)
        self._clock = StageClock(send, self._grade.seconds_by_stage)
        starting = StartingApp(task, sandbox, builder, chromium, options)
        self._apps = Apps(
            task, job.app, starting, builder, chromium, self._evidence, self._progress.facts
        )

    def run(self) -> TaskGrade:
        finished = self._progress.finished
        if "judging" not in finished:
            self._first_pass()
        if "refuting" not in finished and self._grade.outcome == Outcome.GRADED:
            self._refute()
        if "attributing" not in finished and is_low(self._grade):
            self._attribute()
        self._clock.settle()
        return self._grade

    def _first_pass(self) -> None:
        try:
            self._apps.observe_submission(self._clock.enter, for_judge=bool(self._judging))
        except SubmissionFault as fault:
            message = printable(str(fault), 1000)
            zero = TaskGrade.zero(self._task.id, len(self._numbers), fault.outcome, message)
            self._grade.outcome, self._grade.message = zero.outcome, zero.message
            self._grade.criteria = zero.criteria
            return
        if self._evidence.text(PATCH) == NO_DIFFERENCE:
            self._grade.noted_cause = Cause.NO_CHANGES
        # A judge compares the two apps, so it waits for both. No check rests on the starting app.
        with suppress(*(() if self._judging else _STARTING_APP_FAULTS)):
            self._apps.observe_starting_app()
        checked, judged = self._check(), {}
        if self._judging:
            self._raise_if_broken()
            self._clock.enter("judging")
            self._grade.grader = str(self._grader)
            judged = self._judges.judge(self._checked)
        self._grade.criteria = [
            CriterionGrade(first=checked[number], second_opinion=judged.get(number))
            if number in checked
            else CriterionGrade(first=judged[number])
            for number in self._numbers
        ]
        if self._judging:
            self._finish("judging")

    def _check(self) -> dict[int, Finding]:
        if self._checks is None or not self._checked:
            return {}
        self._clock.enter("checking")
        checks = {number: f"criterion_{number}" for number in sorted(self._checked)}
        return self._checks.run(checks, self._apps.site(), self._evidence)

    def _refute(self) -> None:
        criteria = dict(enumerate(self._grade.criteria, 1))
        credited = [k for k, criterion in criteria.items() if criterion.verdict != Verdict.FAIL]
        for_model = {k: criteria[k].first for k in credited if k not in self._checked}
        names = {k: f"refute_{k}" for k in credited}
        checks = {
            k: name for k, name in names.items() if self._checks and self._checks.defines(name)
        }
        if checks or for_model:
            self._clock.enter("refuting")
        if self._checks and checks:
            site = self._apps.flipped_site() if self._task.flip.is_dir() else self._apps.site()
            findings = (
                dict.fromkeys(checks, site)
                if isinstance(site, Finding)
                else self._checks.run(checks, site, self._evidence)
            )
            for number, finding in findings.items():
                criteria[number].refutation = finding
        self._raise_if_broken()
        if for_model:
            for number, finding in self._judges.refute(for_model).items():
                # Where a check has refuted this criterion too, the lower verdict is kept.
                if finding.verdict == lower_of(finding.verdict, criteria[number].verdict):
                    criteria[number].refutation = finding
            self._finish("refuting")

    def _raise_if_broken(self) -> None:
        if self._checks:
            self._checks.raise_if_broken()

    def _attribute(self) -> None:
        grade, evidence = self._grade, self._evidence
        self._clock.settle()
        # Whatever goes wrong from here on, the caller has the score.
        self._send(Report(scored=grade))
        if grade.outcome != Outcome.GRADED:
            self._apps.observe_starting_app()
        if BEFORE_SCREENSHOT not in self._progress.facts:
            return
        if self._judging and grade.outcome == Outcome.GRADED:
            self._clock.enter("attributing")
            grade.attribution = self._judges.attribute()
            self._finish("attributing")
            return
        consoles = {o.id: evidence.text(o.id) for o in grade.observations if o.kind == "console"}
        starting = consoles.pop("starting-console").splitlines()
        grade.attribution = attribute_by_rule("\n".join(consoles.values()).splitlines(), starting)

    def _finish(self, stage: str) -> None:
        self._clock.settle()
        self._progress.finished.append(stage)
        self._progress.write(self._job.evidence)
        self._send(Report(checkpoint=True))

    def _record_usage(self, stage: str, usage: Usage) -> None:
        self._grade.add_usage(stage, usage)
        self._send(Report(usage=(stage, usage)))

    def _record_answer(self, accepted: bool) -> None:
        self._grade.add_answer(accepted)
        self._send(Report(accepted=accepted))

    @cached_property
    def _judges(self) -> "Judges":
        # Its libraries are slow to import, and a task that is all checks has no use for them.
        from grading.judging.judge import Judges

        assert self._judging is not None
        case = Case(
            task=self._task,
            app=self._job.app,
            grade=self._grade,
            evidence=self._evidence,
            facts=self._progress.facts,
            builder=self._builder,
            chromium=self._chromium,
            site=self._apps.site,
            starting_site=self._apps.starting_site,
        )
        return Judges(
            case,
            self._judging,
            lambda: self._send(Report(asking=True)),
            self._record_usage,
            self._record_answer,
        )
