"""The stages of grading a Harbor task, in order. This runs in the child process."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from fullpass_formats.benchmarks.harbor_tasks import FULL_REWARD
from fullpass_formats.files.layers import is_layer
from fullpass_formats.grades.results import (
    BUILD_LOG,
    PATCH,
    TAMPER_CHECK,
    TEST_OUTPUT,
    TEST_RESULTS,
    CriterionGrade,
    Finding,
    TaskGrade,
)
from fullpass_formats.grades.suite_reports import CaseResult, Status, results_as_json
from fullpass_formats.grades.verdicts import Outcome, Verdict
from grading.environments.containers.container import Container
from grading.environments.containers.harbor import HarborEnvironments, harbor_environments
from grading.environments.store import Store
from grading.evidence import Evidence, printable
from grading.faults import AppTimeout, ReferenceFailed, RegistryOutage, SubmissionFault
from grading.process.protocol import GradingRequest
from grading.process.stage_clock import Send, StageClock
from grading.sandbox.bubblewrap import Sandbox
from grading.sandbox.soundness import on_sound_machine
from grading.verifiers.script.reference import Reference
from grading.verifiers.script.refutation import SOUND, STILL_PASSES, Refutation, refute
from grading.verifiers.script.submissions import Submission, read_submission
from grading.verifiers.script.trials import Trial, Variant, run_trial

# Read only in the output of the untouched task, where no submitted code has run.
_NO_RUNNER = re.compile(r"\b(uvx?|pytest): (command )?not found|No module named '?pytest")


def grade_script(job: GradingRequest, send: Send) -> TaskGrade:
    grade = TaskGrade(task_id=job.task.id, outcome=Outcome.GRADED, criteria=[])
    clock = StageClock(send, grade.seconds_by_stage)
    clock.enter("preparing")
    sandbox = Sandbox(job.scratch, enabled=job.options.sandbox)
    with (
        Store(sandbox, job.options) as store,
        harbor_environments(
            job.task,
            sandbox,
            job.options.containers,
            job.seconds,
            clock.say,
        ) as task,
    ):
        grade.image = task.image
        _ScriptGrading(job, task, sandbox, store, grade, clock).run()
    clock.settle()
    return grade


class _ScriptGrading:
    def __init__(
        self,
        job: GradingRequest,
        task: HarborEnvironments,
        sandbox: Sandbox,
        store: Store,
        grade: TaskGrade,
        clock: StageClock,
    ) -> None:
        self._job, self._task, self._sandbox, self._grade, self._clock = (
            job,
            task,
            sandbox,
            grade,
            clock,
        )
        self._evidence = Evidence(job.evidence, grade.observations)
        self._submission, self._log = Submission({}), list[str]()
        self._is_read = False
        self._reference = cache(
            lambda: Reference.of(task, store, sandbox.new_folder) if job.task.has_solution else None
        )

    def run(self) -> None:
        grade = self._grade
        try:
            self._test()
        except SubmissionFault as fault:
            grade.outcome, grade.message = fault.outcome, printable(str(fault), 1000)
            failed = Finding(verdict=Verdict.FAIL, source="rule", reason=grade.message)
            grade.criteria = [CriterionGrade(text=FULL_REWARD, first=failed)]
            self._log.append(grade.message)
        caption, log = "Applying the submission", "\n".join(self._log) + "\n"
        self._evidence.save(BUILD_LOG, "build_log", caption, log, safe_for_submitter=True)

    def _test(self) -> None:
        self._clock.enter("testing")
        job = self._job
        if job.app == job.task.solution_folder and (reference := self._reference()):
            self._submission = reference.submission
            self._log.append(reference.log)
            trial = reference.trial if reference.is_fresh else self._verify()
        else:
            set_up = not is_layer(job.app.name)
            trial = on_sound_machine(
                lambda: run_trial(self._task, self._read_and_apply, set_up=set_up),
                lambda made: made.reward < 1 and bool(self._submission),
            )
            if trial.reward < 1:
                self._require_fair(trial)
        self._evidence.save(TEST_OUTPUT, "console", "What the verifier printed", trial.output)
        self._evidence.save(
            TEST_RESULTS, "text", "Each test's result", results_as_json(trial.tests)
        )
        if trial.exceeded and not trial.reward:
            raise AppTimeout(f"The verifier passed the task's limit on {trial.exceeded}.")
        self._score(trial)
        if self._submission and (trial.reward or Verdict.PASS in self._grade.verdicts):
            self._clock.enter("refuting")
            self._take_back(
                refute(self._task, trial, self._verify, self._reference, self._verify_untouched)
            )

    def _read_and_apply(self, main: Container) -> None:
        if not self._is_read:
            self._read(main)
        self._submission.apply(main)

    def _read(self, untouched: Container) -> None:
        """A patch and a diff need the image's own files, so this waits for the first container."""
        app, log = self._job.app, self._log.append
        if app != self._job.task.starting_app:
            self._submission = read_submission(app, untouched, self._sandbox, log)
        self._is_read, submission = True, self._submission
        log(f"Files changed: {len(submission.changes) + len(submission.others)}.")
        caption, diff = (
            "Changes from the task's image",
            submission.diff(untouched, self._job.scratch),
        )
        self._evidence.save(PATCH, "diff", caption, diff, safe_for_submitter=True)

    def _verify(self, variant: Variant | None = None) -> Trial:
        submission = self._submission
        return run_trial(self._task, submission.apply, variant, set_up=not submission.layer)

    def _verify_untouched(self, variant: Variant | None = None) -> Trial:
        return run_trial(self._task, variant=variant)

    def _require_fair(self, trial: Trial) -> None:
        """Raise a fault of ours unless this machine would have rewarded right work just now."""
        reference, traffic = self._reference(), trial.traffic
        known = (
            reference.trial.traffic.failed if reference and reference.trial.reward else frozenset()
        )
        if failed := traffic.failed - known:
            raise RegistryOutage("The verifier could not download its tools.", _listed(failed))
        if trial.tests or trial.reward:
            return
        if reference:
            is_in_doubt = not reference.is_fresh and (traffic.asked or not trial.rewards)
            control = reference.verify(self._task) if is_in_doubt else reference.trial
            could_judge = bool(control.reward or control.tests)
        else:
            is_in_doubt = bool(
                traffic.refused or not trial.rewards or _NO_RUNNER.search(trial.output)
            )
            control = self._verify_untouched() if is_in_doubt and self._submission else trial
            lacked_tools = control.traffic.refused or _NO_RUNNER.search(control.output)
            could_judge = bool(control.tests or (control.rewards and not lacked_tools))
        if not could_judge:
            hint = ""
            if refused := control.traffic.refused:
                hint = f"It was refused {_listed(refused)}. See FULLPASS_CONTAINER_HOSTS.\n"
            subject = "reference solution" if reference else "untouched task"
            raise ReferenceFailed(
                f"The task's verifier does not work here, even on the {subject}.",
                hint + control.output[-4000:],
            )

    def _score(self, trial: Trial) -> None:
        grade, tests = self._grade, trial.tests
        grade.rewards = trial.rewards
        if trial.reward == 1:
            grade.criteria = [_criterion(test.id, "") for test in tests] or [
                _criterion(FULL_REWARD, "")
            ]
            return
        reference = self._reference()
        grade.criteria = _criteria_of(tests, reference.trial.tests if reference else ())
        if not tests and trial.reward:
            grade.criteria, grade.partial_reward = [], trial.reward
        if Verdict.FAIL not in grade.verdicts:
            given = f"a reward of {trial.reward:g}" if trial.rewards else "no reward"
            grade.criteria.append(_criterion(FULL_REWARD, f"The verifier gave {given}."))

    def _take_back(self, refutation: Refutation) -> None:
        grade, whole = self._grade, " ".join(sorted(refutation.reasons))
        summary = whole or (f"{len(refutation.tests)} tests cannot fail." if refutation else SOUND)
        self._evidence.save(
            TAMPER_CHECK, "text", "The second pass", f"{summary}\n\n{refutation.output}"
        )
        if refutation:
            grade.rewards, grade.partial_reward = dict.fromkeys(grade.rewards, 0), None
        for criterion in grade.criteria:
            if criterion.verdict == Verdict.PASS:
                failure = whole or (STILL_PASSES if criterion.text in refutation.tests else "")
                criterion.refutation = Finding(
                    verdict=Verdict.FAIL if failure else Verdict.PASS,
                    source="check",
                    reason=failure or SOUND,
                    observations=[TAMPER_CHECK],
                )


def _criteria_of(
    tests: Sequence[CaseResult], of_reference: Sequence[CaseResult]
) -> list[CriterionGrade]:
    """The reference shows which tests there are, so a submission can neither add nor hide one."""
    by_id, by_name = defaultdict(list), defaultdict(list)
    for test in tests:
        by_id[test.id].append(test)
        by_name[test.name].append(test)
    expected = [test for test in of_reference if test.status == Status.PASSED] or tests
    # A submission's settings can change the ids of tests, but not their names.
    keeps_ids = any(test.id in by_id for test in expected)
    criteria = []
    for test in {test.id: test for test in expected}.values():
        found = by_id[test.id] if keeps_ids else by_name[test.name]
        failures = [
            f"The test's result is: {each.status}.\n{printable(each.output, 1500)}"
            for each in found
            if each.status != Status.PASSED
        ]
        failure = next(iter(failures), "") if found else "The test did not run."
        criteria.append(_criterion((found or [test])[0].id, failure))
    return criteria


def _criterion(text: str, failure: str) -> CriterionGrade:
    finding = Finding(
        verdict=Verdict.FAIL if failure else Verdict.PASS,
        source="check",
        reason=failure.strip() or "The verifier passed it.",
        observations=[TEST_RESULTS, TEST_OUTPUT],
    )
    return CriterionGrade(text=printable(text, 2000), first=finding)


def _listed(hosts: frozenset[str]) -> str:
    return ", ".join(sorted(hosts)[:10])
