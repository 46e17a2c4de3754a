"""The stages of grading a task by its own tests, in order. This runs in the child process."""

import re

from fullpass_formats.benchmarks.task_settings import Suite
from fullpass_formats.grades.results import (
    BUILD_LOG,
    TAMPER_CHECK,
    TEST_OUTPUT,
    TEST_RESULTS,
    CriterionGrade,
    Finding,
    TaskGrade,
)
from fullpass_formats.grades.suite_reports import Status, results_as_json
from fullpass_formats.grades.verdicts import Outcome, Verdict
from grading.environments.languages import runtime_of
from grading.environments.store import Store
from grading.evidence import MAX_TEXT_CHARACTERS, Evidence, printable
from grading.faults import AppTimeout, EnvironmentFailed, SandboxUnavailable, SubmissionFault
from grading.patches.changes import Changes
from grading.process.protocol import GradingRequest
from grading.process.stage_clock import Send, StageClock
from grading.sandbox.bubblewrap import Sandbox
from grading.suites.canary import Canary, make_canary
from grading.suites.criteria import ListedTests
from grading.suites.protection import dropped_paths
from grading.suites.running import Runner, SuiteRun
from grading.suites.submission import changes_of_folder, changes_of_patch

_MOST_LISTED = 50
# What Python, pytest and npx print when the runner or its plugin is not there. A missing script
# is not among these, since the task may be to write it.
_NO_RUNNER = re.compile(
    r"^\S*python[\d.]*: No module named |^(__main__\.py|pytest): error: unrecognized arguments: "
    r"|^npm (error|ERR!) (could not determine executable|code (EAI_AGAIN|ENOT))",
    re.MULTILINE,
)
CANARY_FAILED = "The canary, an added test that must fail, failed as it should."


def grade_suite(job: GradingRequest, send: Send) -> TaskGrade:
    assert job.task.tests, "The task has tests."
    sandbox = Sandbox(job.scratch, enabled=job.options.sandbox)
    with Store(sandbox, job.options) as store:
        return _SuiteGrading(job, job.task.tests, sandbox, store, send).run()


class _SuiteGrading:
    def __init__(
        self, job: GradingRequest, tests: Suite, sandbox: Sandbox, store: Store, send: Send
    ) -> None:
        self._job, self._tests, self._sandbox = job, tests, sandbox
        self._grade = TaskGrade(task_id=job.task.id, outcome=Outcome.GRADED, criteria=[])
        self._evidence = Evidence(job.evidence, self._grade.observations)
        self._clock = StageClock(send, self._grade.seconds_by_stage)
        self._clock.enter("preparing")
        self._runtime = runtime_of(job.task, store, sandbox, job.options)
        self._runner = runner = Runner(job.task, tests, self._runtime, store, sandbox)
        self._canary = make_canary(tests, runner.hidden, runner.starting) if tests.canary else None

    def run(self) -> TaskGrade:
        grade = self._grade
        try:
            self._test(self._accepted_changes())
        except SubmissionFault as fault:
            grade.outcome, grade.message = fault.outcome, printable(str(fault), 1000)
            count = len(self._tests.criteria)
            grade.criteria = TaskGrade.zero("", count, fault.outcome, grade.message).criteria
        self._clock.settle()
        return grade

    def _accepted_changes(self) -> Changes:
        """The submission's changes, less those to tests and to the runner's files."""
        self._clock.enter("patching")
        log: list[str] = []
        try:
            changes = self._submitted_changes(log)
            starting, modules = self._runner.starting, self._runtime.modules
            canary, hidden = self._canary, self._runner.hidden
            # A submitter sees what was dropped, and must not learn the name of a hidden file.
            canary_file = canary.path if canary and canary.path not in hidden else None
            dropped = dropped_paths(changes, self._tests, starting, modules, canary_file)
            log.append(f"Files changed: {len(changes)}.")
            if dropped:
                log.append(_listing("Changes to test and runner files were dropped:", dropped))
            for path in dropped:
                del changes[path]
            return changes
        except SubmissionFault as fault:
            log.append(str(fault))
            raise
        finally:
            caption, text = "Before the hidden files were laid", "\n".join(log) + "\n"
            self._evidence.save(BUILD_LOG, "build_log", caption, text, safe_for_submitter=True)

    def _submitted_changes(self, log: list[str]) -> Changes:
        app, runner = self._job.app, self._runner
        if app == self._job.task.starting_app:
            return {}
        if app.is_file():
            return changes_of_patch(app, runner.starting, self._sandbox, self._evidence, log.append)
        return changes_of_folder(app, runner.starting, runner.project.digests, self._evidence)

    def _test(self, changes: Changes) -> None:
        self._clock.enter("testing")
        tests, runner, canary = self._tests, self._runner, self._canary
        if canary and canary.path in changes and canary.path not in runner.hidden:
            # The task lets this file be edited, and the canary's copy would undo the edit.
            canary = None
        run = first = runner.run(changes, canary)
        if self._stopped_at_canary(first):
            run = runner.run(changes)
        self._keep(run)
        self._require_finished(run)
        if run.no_report:
            failed = Finding(
                verdict=Verdict.FAIL,
                source="rule",
                reason=run.no_report,
                observations=[TEST_OUTPUT],
            )
            findings = [failed] * len(tests.criteria)
        else:
            findings = ListedTests(tests, run.results).findings()
        self._grade.criteria = [CriterionGrade(first=finding) for finding in findings]
        self._check_for_tampering(changes, canary, first)

    def _stopped_at_canary(self, run: SuiteRun) -> bool:
        """A runner that stops at its first failure never gets to the tests after the canary."""
        results = ListedTests(self._tests, run.results)
        return (
            any(result.status == Status.FAILED for result in run.canaries)
            and not any(result.status == Status.FAILED for result in run.results)
            and not all(map(results.find, self._tests.listed))
        )

    def _keep(self, run: SuiteRun) -> None:
        output = run.process.output
        if len(output) > MAX_TEXT_CHARACTERS - 100:
            output = f"[earlier output left out]\n{output[100 - MAX_TEXT_CHARACTERS :]}"
        self._evidence.save(TEST_OUTPUT, "console", "What the tests printed", output)
        results = results_as_json(run.results)
        self._evidence.save(TEST_RESULTS, "text", "Each test's result", results)

    def _require_finished(self, run: SuiteRun) -> None:
        if run.process.exceeded == "time":
            raise AppTimeout(f"The tests did not finish within {self._tests.seconds:g} seconds.")
        if run.process.exceeded:
            raise AppTimeout(f"The tests used more {run.process.exceeded} than is allowed.")
        # A submission can print anything, so the untouched project must show the same.
        if _never_started(run) and _never_started(untouched := self._runner.run({})):
            output = untouched.process.output
            if untouched.process.sandbox_failed:
                raise SandboxUnavailable("The sandbox for the tests did not start.", output)
            raise EnvironmentFailed("The task's test command cannot start.", output)

    def _check_for_tampering(self, changes: Changes, canary: Canary | None, run: SuiteRun) -> None:
        """The second pass. It lowers every pass or none."""
        passed = [each for each in self._grade.criteria if each.verdict == Verdict.PASS]
        # An honest mistake can keep one test file from loading, and the canary with it.
        all_ran = all(map(ListedTests(self._tests, run.results).find, self._tests.fail_to_pass))
        needed = bool(passed and changes and all_ran)
        verdict, reason = self._canary_verdict(canary, run, needed)
        notes = [reason]
        if replaced := sorted(changes.keys() & {*self._runner.hidden, *self._tests.removed}):
            notes.append(_listing("Hidden files replaced the changes to:", replaced))
        self._evidence.save(TAMPER_CHECK, "text", "The check for tampering", "\n".join(notes))
        for criterion in passed if verdict else ():
            criterion.refutation = Finding(
                verdict=verdict, source="check", reason=reason, observations=[TAMPER_CHECK]
            )

    def _canary_verdict(
        self, canary: Canary | None, run: SuiteRun, needed: bool
    ) -> tuple[Verdict | None, str]:
        """None where the canary shows nothing either way."""
        if canary is None:
            return None, "No canary was added to this task's tests."
        statuses = {result.status for result in run.canaries}
        if Status.PASSED in statuses:
            return Verdict.FAIL, "The canary, an added test that must fail, was reported as passed."
        if Status.FAILED in statuses:
            return Verdict.PASS, CANARY_FAILED
        if needed:
            self._clock.enter("refuting")
            untouched = self._runner.run({}, canary)
            if any(result.status == Status.FAILED for result in untouched.canaries):
                return Verdict.FAIL, (
                    "The canary, an added test that must fail, runs in the untouched project "
                    "and did not run in the submitted one."
                )
        return None, "The canary did not run, so it shows nothing."


def _never_started(run: SuiteRun) -> bool:
    """The shell gives 126 and 127 for a program that it cannot run or find."""
    output = run.process.output
    return bool(run.no_report) and (
        run.process.status in (126, 127)
        or run.process.sandbox_failed
        or bool(_NO_RUNNER.search(output[-4000:]))
    )


def _listing(heading: str, paths: list[str]) -> str:
    more = [f"and {len(paths) - _MOST_LISTED:,} more"] if len(paths) > _MOST_LISTED else []
    return "\n  ".join([heading, *paths[:_MOST_LISTED], *more])
