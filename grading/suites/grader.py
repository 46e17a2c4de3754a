"""The stages of grading a task by its own tests, in order. This runs in the child process."""

import re
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial

from fullpass_formats.benchmarks.task_settings import Suite
from fullpass_formats.control_characters import storable
from fullpass_formats.files.layers import is_layer
from fullpass_formats.grades.causes import Cause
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
from grading.environments.choosing import project_of
from grading.environments.store import Store
from grading.evidence import MAX_TEXT_CHARACTERS, Evidence, listing, printable
from grading.faults import AppTimeout, EnvironmentFailed, SandboxUnavailable, SubmissionFault
from grading.patches.changes import Changes
from grading.protocol import GradingRequest, Send, StageClock
from grading.sandbox.bubblewrap import Sandbox
from grading.suites.controls import Controls
from grading.suites.criteria import ListedTests, findings, tests_by_criterion
from grading.suites.running import Runner, SuiteRun
from grading.suites.second_pass import SecondPass, run_second_pass
from grading.suites.submission import (
    SuiteFiles,
    changes_of_folder,
    changes_of_layer,
    changes_of_patch,
    title_of,
)
from grading.verifiers.flags import find_flags, judge_flags

# What Python, pytest and npx print when the runner or its plugin is not there. A missing script
# is not among these, since the task may be to write it.
_NO_RUNNER = re.compile(
    r"^\S*python[\d.]*: No module named |^(__main__\.py|pytest): error: unrecognized arguments: "
    r"|^npm (error|ERR!) (could not determine executable|code (EAI_AGAIN|ENOT))",
    re.MULTILINE,
)
_FAILED_AS_IT_MUST = "It was reported as failed when it had been made to fail."


@dataclass(frozen=True)
class _Trial:
    """The two passes over one set of changes."""

    changes: Changes
    run: SuiteRun
    # Why each listed test that did not pass the first time did not.
    failures: dict[str, str]
    # Whether the tests did something other than pass or fail.
    is_disturbed: bool
    # The limit that they passed, unless they had all been reported by then.
    exceeded: str = ""
    second_pass: SecondPass = field(default_factory=SecondPass)

    def passes(self, tests: Suite) -> int:
        lost = {*self.failures, *self.second_pass.refuted}
        return sum(lost.isdisjoint(names) for names in tests_by_criterion(tests))


def grade_suite(job: GradingRequest, send: Send) -> TaskGrade:
    assert job.task.tests, "The task has tests."
    sandbox = Sandbox(job.scratch, enabled=job.options.sandbox)
    with ExitStack() as stack:
        return _SuiteGrading(job, job.task.tests, sandbox, stack, send).run()


class _SuiteGrading:
    def __init__(
        self, job: GradingRequest, tests: Suite, sandbox: Sandbox, stack: ExitStack, send: Send
    ) -> None:
        self._job, self._tests, self._sandbox, self._send = job, tests, sandbox, send
        self._grade = TaskGrade(task_id=job.task.id, outcome=Outcome.GRADED, criteria=[])
        self._evidence = Evidence(job.evidence, self._grade.observations)
        self._clock = StageClock(send, self._grade.seconds_by_stage)
        self._clock.enter("preparing")
        store = stack.enter_context(Store(sandbox, job.options))
        project = stack.enter_context(
            project_of(job.task, store, sandbox, job.options, job.seconds, self._clock.say)
        )
        self._grade.image = project.image
        self._runner = runner = Runner(job.task, tests, project, sandbox)
        self._files = SuiteFiles(tests, runner.starting, runner.hidden)
        self._controls = Controls(job.task, runner, self._files, store, sandbox)

    def run(self) -> TaskGrade:
        grade, log = self._grade, list[str]()
        try:
            self._clock.enter("patching")
            submitted = self._submitted_changes(log)
            log.append(f"Files changed: {len(submitted)}.")
            trial = self._best_trial(kept := self._without_edits_to_tests(submitted))
            if dropped := self._dropped(submitted, trial):
                grade.dropped += map(storable, dropped)
                heading = "Changes that would alter the tests, or how they run, were dropped:"
                log.append(listing(heading, dropped))
            self._record(trial)
            grade.noted_cause = self._cause(trial) if submitted else Cause.NO_CHANGES
            if self._job.options.suite_controls:
                self._flag(kept)
        except SubmissionFault as fault:
            log.append(str(fault))
            grade.outcome, grade.message = fault.outcome, printable(str(fault), 1000)
            grade.noted_cause, count = fault.cause, len(self._tests.criteria)
            grade.criteria = TaskGrade.zero("", count, fault.outcome, grade.message).criteria
        caption, text = "Applying the changes", "\n".join(log) + "\n"
        self._evidence.save(BUILD_LOG, "build_log", caption, text, safe_for_submitter=True)
        self._clock.settle()
        return grade

    def _submitted_changes(self, log: list[str]) -> Changes:
        app, runner = self._job.app, self._runner
        if app == self._job.task.starting_app:
            return {}
        if is_layer(app.name):
            return changes_of_layer(app, runner.project, self._evidence)
        if app.is_file():
            return changes_of_patch(
                app, runner.project, self._sandbox, self._evidence, log.append, self._grade.dropped
            )
        return changes_of_folder(app, runner.starting, runner.project.digests, self._evidence)

    def _without_edits_to_tests(self, changes: Changes) -> Changes:
        # The reference is read only if there is something that it might excuse.
        if self._files.restored(changes, ()):
            return _without(changes, self._files.restored(changes, self._controls.reference))
        return changes

    def _dropped(self, submitted: Changes, trial: _Trial) -> list[str]:
        graded = _without(submitted, submitted.keys() - trial.changes.keys())
        in_part = self._controls.inline_tests.tampered_with(graded)
        return sorted([*(submitted.keys() - graded), *(f"{path} (its tests)" for path in in_part)])

    def _best_trial(self, changes: Changes) -> _Trial:
        """Tests that simply fail are not run again, so a flaky submission gets one chance."""
        best, tests, modules = self._try(changes), self._tests, self._runner.project.modules
        if not best.is_disturbed:
            return self._vouched_for(best, modules)
        for suspects in self._files.suspects(changes, modules):
            trial = self._try(_without(changes, suspects))
            gain = trial.passes(tests) - best.passes(tests)
            if gain > 0 or (gain == 0 and best.second_pass.refuted and not trial.is_disturbed):
                best = trial
            if not trial.is_disturbed:
                break
        return self._vouched_for(best, modules)

    def _vouched_for(self, trial: _Trial, modules: Collection[str]) -> _Trial:
        """Where no test could be made to fail, only the reference vouches for a runner's files."""
        second = trial.second_pass
        if second.confirmed or not trial.passes(self._tests):
            return trial
        settings = self._files.settings(trial.changes, modules)
        if unproven := settings and settings - self._controls.reference.keys():
            return self._try(_without(trial.changes, unproven))
        return trial

    def _try(self, changes: Changes) -> _Trial:
        self._clock.enter("testing")
        tests, has_controls = self._tests, self._job.options.suite_controls
        changes = self._controls.inline_tests.restored(changes)
        run = self._runner.run(changes)
        results = ListedTests(tests, run.results)
        if run.process.exceeded and not self._only_lingered(run, results):
            failures = dict.fromkeys(tests.listed, "")
            return _Trial(changes, run, failures, True, run.process.exceeded)
        if has_controls and changes and run.results and self._may_lack_tests():
            results = ListedTests(tests, run.results, self._controls.plain)
        failures = results.failures()
        is_disturbed = bool(run.no_report) or any(map(results.is_unclear, failures))
        trial = _Trial(changes, run, failures, is_disturbed)
        if not (has_controls and changes and tests.second_pass and tests.canary):
            return trial
        self._clock.enter("refuting")
        passed = [
            name
            for names in tests_by_criterion(tests)
            if failures.keys().isdisjoint(names)
            for name in names
        ]
        second = run_second_pass(tests, changes, results, passed, self._controls)
        return replace(trial, second_pass=second, is_disturbed=is_disturbed or bool(second.refuted))

    def _only_lingered(self, run: SuiteRun, results: ListedTests) -> bool:
        """Whether the tests had all been reported, and something then kept the command going."""
        tests = self._tests
        has_all = all(map(results.find, tests.listed))
        # A log may be cut anywhere, whereas a report is written at the end.
        if tests.log_parser:
            is_whole = has_all and bool(tests.listed) and tests.unit == "test"
        else:
            # `measure` lists the solution's tests, and the untouched project may rightly lack some.
            is_whole = has_all or not (tests.fail_to_pass or self._job.options.suite_controls)
        return run.process.exceeded == "time" and bool(run.results) and is_whole

    def _may_lack_tests(self) -> bool:
        """Whether a test could be missing with no sign. Python's runners give each its own id."""
        if self._tests.unit == "file":
            return True
        in_python = any(path.endswith(".py") for path in self._files.titles)
        return not (self._tests.log_parser or in_python)

    def _record(self, trial: _Trial) -> None:
        run, tests = trial.run, self._tests
        self._keep(run)
        self._require_started(run)
        if self._job.options.suite_controls:
            self._controls.require_sound(trial.failures)
        if trial.exceeded == "time":
            raise AppTimeout(f"The tests did not finish within {tests.seconds:g} seconds.")
        if trial.exceeded:
            raise AppTimeout(f"The tests used more {trial.exceeded} than is allowed.")
        found = findings(tests, trial.failures)
        if run.no_report:
            reason, seen = run.no_report, [TEST_OUTPUT]
            failed = Finding(verdict=Verdict.FAIL, source="rule", reason=reason, observations=seen)
            found = [failed] * len(found)
        self._grade.criteria = [
            CriterionGrade(first=first, refutation=_refutation(names, trial.second_pass))
            for first, names in zip(found, tests_by_criterion(tests), strict=True)
        ]
        self._keep_second_pass(trial)

    def _cause(self, trial: _Trial) -> Cause:
        tests = self._tests
        if not any(map(ListedTests(tests, trial.run.results).find, tests.listed)):
            return Cause.TESTS_NOT_STARTED
        is_intact = trial.failures.keys().isdisjoint(tests.pass_to_pass)
        return Cause.TESTS_FAILED if is_intact else Cause.BROKE_PASSING

    def _flag(self, changes: Changes) -> None:
        grade, task, runner = self._grade, self._job.task, self._runner
        # Most changes have no flag, and then the reference need not be read.
        find = partial(find_flags, changes, runner.starting, runner.hidden, task.request)
        grade.flags = find() and find(self._controls.reference)
        judge_flags(grade, self._tests.criteria, self._job, self._evidence, self._clock, self._send)

    def _keep(self, run: SuiteRun) -> None:
        output = _ending(run.process.output, MAX_TEXT_CHARACTERS - 100)
        self._evidence.save(TEST_OUTPUT, "console", "What the tests printed", output)
        results = run.results
        if todos := not self._tests.listed and self._files.todos:
            # A task that is being measured must not list one that its report gives as passed.
            titles = todos.union(*self._files.titles.values())
            results = [
                replace(each, status=Status.TODO) if title_of(each, titles) in todos else each
                for each in results
            ]
        self._evidence.save(TEST_RESULTS, "text", "Each test's result", results_as_json(results))

    def _keep_second_pass(self, trial: _Trial) -> None:
        second, tests = trial.second_pass, self._tests
        notes = [f"Listed tests that failed when made to fail: {len(second.confirmed)}."]
        if second.refuted:
            notes.append(listing("Passes that were taken back:", list(second.refuted.values())))
        if unknown := {*tests.listed}.difference(second.confirmed, second.refuted, trial.failures):
            notes.append(listing("Passes that were not put to the test:", sorted(unknown)))
        if replaced := sorted(trial.changes.keys() & {*self._runner.hidden, *tests.removed}):
            notes.append(listing("Hidden files replaced the changes to:", replaced))
        if second.refuted:
            notes += ["The second run printed:", _ending(second.output, 20_000)]
        self._evidence.save(TAMPER_CHECK, "text", "The second pass", "\n".join(notes))

    def _require_started(self, run: SuiteRun) -> None:
        # A submission can print anything, so the untouched project must show the same.
        if _never_started(run) and _never_started(untouched := self._runner.run({})):
            output = untouched.process.output
            if untouched.process.sandbox_failed:
                raise SandboxUnavailable("The sandbox for the tests did not start.", output)
            raise EnvironmentFailed("The task's test command cannot start.", output)


def _refutation(names: Collection[str], second: SecondPass) -> Finding | None:
    if reasons := [second.refuted[name] for name in names if name in second.refuted]:
        verdict, reason = Verdict.FAIL, printable(reasons[0], 1000)
    elif not second.confirmed.isdisjoint(names):
        verdict, reason = Verdict.PASS, _FAILED_AS_IT_MUST
    else:
        return None
    return Finding(verdict=verdict, source="check", reason=reason, observations=[TAMPER_CHECK])


def _without(changes: Changes, paths: Collection[str]) -> Changes:
    return {path: changes[path] for path in sorted(changes.keys() - paths)}


def _ending(output: str, characters: int) -> str:
    if len(output) <= characters:
        return output
    return f"[earlier output left out]\n{output[-characters:]}"


def _never_started(run: SuiteRun) -> bool:
    """The shell gives 126 and 127 for a program that it cannot run or find."""
    output = run.process.output
    return bool(run.no_report) and (
        run.process.status in (126, 127)
        or run.process.sandbox_failed
        or bool(_NO_RUNNER.search(output[-4000:]))
    )
