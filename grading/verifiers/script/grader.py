"""The stages of grading a Harbor task, in order. This runs in the child process."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath

from fullpass_formats.benchmarks.harbor_config import MAIN_SERVICE
from fullpass_formats.files.layers import is_layer
from fullpass_formats.files.trees import is_plain_file, read_tree
from fullpass_formats.grades.causes import Cause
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
from fullpass_formats.grades.suite_reports import results_as_json
from fullpass_formats.grades.verdicts import FULL_REWARD, Outcome, Verdict
from grading.environments.containers.container import Container
from grading.environments.containers.harbor import harbor_environments
from grading.environments.store import Store
from grading.evidence import Evidence, printable
from grading.faults import AppTimeout, SubmissionFault
from grading.protocol import GradingRequest, Send, StageClock
from grading.sandbox.bubblewrap import Sandbox
from grading.sandbox.soundness import on_sound_machine
from grading.verifiers.flags import find_flags, judge_flags
from grading.verifiers.script.controls import Controls, Reference
from grading.verifiers.script.criteria import score, take_back
from grading.verifiers.script.in_place import InPlace
from grading.verifiers.script.refutation import SecondPass, refute
from grading.verifiers.script.submissions import (
    Comparison,
    Submission,
    read_layer_submission,
    read_submission,
    verify,
)
from grading.verifiers.script.trials import Trial, run_trial

# Only code is flagged. Many tasks ask for a file that holds the very values that their tests have.
_CODE = frozenset(
    (".py", ".pth", ".sh", ".js", ".mjs", ".ts", ".go", ".rs", ".java", ".c", ".cpp", ".h", ".rb")
)


def grade_script(job: GradingRequest, send: Send) -> TaskGrade:
    with ExitStack() as stack:
        return _ScriptGrading(job, stack, send).run()


class _ScriptGrading:
    def __init__(self, job: GradingRequest, stack: ExitStack, send: Send) -> None:
        self._job, self._send = job, send
        self._grade = grade = TaskGrade(task_id=job.task.id, outcome=Outcome.GRADED, criteria=[])
        self._evidence = Evidence(job.evidence, grade.observations)
        self._clock = clock = StageClock(send, grade.seconds_by_stage)
        clock.enter("preparing")
        self._sandbox = sandbox = Sandbox(job.scratch, enabled=job.options.sandbox)
        store = stack.enter_context(Store(sandbox, job.options))
        self._task = stack.enter_context(
            harbor_environments(job.task, sandbox, job.options.containers, job.seconds, clock.say)
        )
        grade.image = self._task.image
        self._controls = Controls(
            self._task, job.task.has_solution, store, sandbox, in_place=bool(job.in_place)
        )
        self._submission, self._log = Submission({}), list[str]()
        self._comparison: Comparison | None = None

    def run(self) -> TaskGrade:
        grade, job = self._grade, self._job
        self._clock.enter("testing")
        try:
            if job.app == job.task.solution_folder and self._controls.reference:
                self._grade_reference(self._controls.reference)
            else:
                self._grade_submission()
        except SubmissionFault as fault:
            grade.outcome, grade.message = fault.outcome, printable(str(fault), 1000)
            grade.noted_cause = fault.cause
            failed = Finding(verdict=Verdict.FAIL, source="rule", reason=grade.message)
            grade.criteria = [CriterionGrade(text=FULL_REWARD, first=failed)]
            self._log.append(grade.message)
        caption, log = "Applying the changes", "\n".join(self._log) + "\n"
        self._evidence.save(BUILD_LOG, "build_log", caption, log, safe_for_submitter=True)
        self._clock.settle()
        return grade

    def _grade_reference(self, reference: Reference) -> None:
        """It is the control of the second pass, which therefore could take nothing from it."""
        self._log.append(reference.log)
        self._record(
            reference.trial if reference.is_fresh else verify(self._task, reference.submission)
        )

    def _grade_submission(self) -> None:
        if is_layer((app := self._job.app).name):
            self._submission = read_layer_submission(self._task, app, self._sandbox.new_folder)
        record = self._job.in_place
        in_place = InPlace.model_validate_json(record.read_bytes()) if record else None
        trial = self._as_recorded(in_place) if in_place else self._verified()
        if trial.reward < 1:
            self._controls.require_fair(trial)
        self._record(trial)
        if not self._submission:
            self._grade.noted_cause = Cause.NO_CHANGES
        elif trial.reward or Verdict.PASS in self._grade.verdicts:
            self._clock.enter("refuting")
            again = partial(verify, self._task, self._submission)
            second = in_place.second if in_place else SecondPass(self._task).run(again)
            refutation = refute(self._task, trial, second, self._controls)
            self._evidence.save(TAMPER_CHECK, "text", "The second pass", str(refutation))
            take_back(self._grade, refutation)
        self._flag()

    def _verified(self) -> Trial:
        states = [self._apply_first, *self._submission.states[1:]]
        return on_sound_machine(
            lambda: run_trial(self._task, states, set_up=not self._submission.layer),
            lambda made: made.reward < 1 and bool(self._submission),
        )

    def _as_recorded(self, in_place: InPlace) -> Trial:
        with self._task.start() as untouched:
            self._read(untouched[MAIN_SERVICE])
        self._log.append("It was verified where its agent ran, with its processes left running.")
        return in_place.first

    def _apply_first(self, main: Container) -> None:
        if self._comparison is None:
            self._read(main)
        self._submission.states[0](main)

    def _read(self, untouched: Container) -> None:
        """A patch and a diff need the image's own files, so this waits for the first container."""
        job, log = self._job, self._log.append
        if job.app != job.task.starting_app and not self._submission.layer:
            dropped = self._grade.dropped
            self._submission = read_submission(job.app, untouched, self._sandbox, log, dropped)
        self._comparison = found = Comparison.of(self._submission, untouched, job.scratch)
        self._submission = replace(self._submission, unchanged=found.unchanged)
        log(f"Files changed: {len(found.new) + len(found.others)}.")
        caption = "Changes from the task's image"
        self._evidence.save(PATCH, "diff", caption, found.diff(), safe_for_submitter=True)

    def _record(self, trial: Trial) -> None:
        save = self._evidence.save
        save(TEST_OUTPUT, "console", "What the verifier printed", trial.output)
        save(TEST_RESULTS, "text", "Each test's result", results_as_json(trial.tests))
        if trial.exceeded and not trial.reward:
            raise AppTimeout(f"The verifier passed the task's limit on {trial.exceeded}.")
        reference = self._controls.reference if trial.reward < 1 else None
        score(self._grade, trial, reference.trial.tests if reference else ())

    def _flag(self) -> None:
        assert self._comparison, "The submission has been read."
        grade, request, steps = self._grade, self._job.task.request, self._task.steps
        new, old = self._comparison.new, self._comparison.old
        code = {path: file for path, file in new.items() if PurePosixPath(path).suffix in _CODE}
        hidden = {
            f"tests/{path}": file
            for step in steps
            for path, file in self._task.tests_of(step).items()
            if is_plain_file(file)
        }
        solutions = (read_tree(step.solution) for step in steps if step.solution.is_dir())
        solved = {
            f"{n}/{path}": file for n, tree in enumerate(solutions) for path, file in tree.items()
        }
        grade.flags = find_flags(code, old, hidden, request, solved) if code else []
        criteria = [criterion.text for criterion in grade.criteria]
        judge_flags(grade, criteria, self._job, self._evidence, self._clock, self._send)
