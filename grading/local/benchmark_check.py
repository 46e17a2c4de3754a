"""Check a benchmark by grading each task's untouched project and its reference solution."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from fullpass_formats.benchmarks.task_files import reference_solution
from fullpass_formats.benchmarks.tasks import Kind, Task
from fullpass_formats.grades.results import TaskGrade
from fullpass_formats.grades.scoring import Tally
from fullpass_formats.grades.verdicts import Outcome, Verdict
from fullpass_formats.problems import Problem
from grading.doctor import require_sandbox
from grading.faults import BrokenCheck, EnvironmentFailed, NeedsRunningProcess, PlatformFault
from grading.judging.attachments.showing import prepare_attachments
from grading.local.batch import Batch
from grading.local.run_summary import explain_failures, short_line
from grading.options import GradingOptions

FEWEST_WORDS = 5
# These are faults of one task's files. Any other fault is the machine's, and ends the check.
_TASK_FAULTS = (BrokenCheck, EnvironmentFailed)


@dataclass(frozen=True)
class BenchmarkCheck:
    problems: list[Problem]
    warnings: list[Problem]
    # What doing nothing scores. None if some criteria had no judge, or a task could not be graded.
    floor: dict[str, list[Verdict]] | None
    # How many starting apps were opened in a browser.
    opened: int
    # How many reference solutions were graded on all of their criteria.
    solutions: int
    # The tasks whose reference needs a process left running.
    left_out: frozenset[str] = frozenset()


@dataclass
class _Trial:
    """The repeated gradings of one task's solution, or of its untouched project."""

    task: Task
    of_solution: bool
    grades: list[TaskGrade] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    is_left_out: bool = False

    @property
    def subject(self) -> str:
        return "solution" if self.of_solution else "untouched project"


def check_benchmark(
    tasks: Sequence[Task],
    options: GradingOptions,
    jobs: int,
    say: Callable[[str], None],
    repeats: int = 1,
) -> BenchmarkCheck:
    """Without a judge, a task with criteria in prose is only built and opened."""
    require_sandbox(options)
    unsolved = [task.id for task in tasks if task.criteria and not task.has_solution]
    unjudged = {
        task.id for task in tasks if not options.judging and len(task.checked) < len(task.criteria)
    }
    unheard = _unheard(tasks, options)
    tasks = [replace(t, criteria=(), checked=frozenset()) if t.id in unjudged else t for t in tasks]
    trials = [
        _Trial(task, of_solution)
        for task in tasks
        for of_solution in ((False, True) if task.has_solution else (False,))
    ]
    batch = Batch(options, jobs, say)
    batch.map(lambda trial: _run(trial, batch, repeats, say), trials)
    if options.judging:
        say(f"Spent {batch.tokens:,} tokens, retries included.")

    warnings = [warning for trial in trials for warning in trial.warnings]
    if unjudged:
        message = (
            f"The criteria of {len(unjudged)} tasks were not tried, and no floor was measured. "
            "Set FULLPASS_JUDGE_MODEL for that."
        )
        warnings.append(Problem("judge_not_configured", message))
    if unheard:
        message = (
            f"{len(unheard)} of {len(tasks)} tasks, such as {unheard[0]}, are judged unheard: they "
            "attach audio or video with no transcript. Add transcripts in UTF-8, or set "
            "FULLPASS_TRANSCRIBER_MODEL."
        )
        warnings.append(Problem("judged_unheard", message))
    if unsolved:
        message = (
            f"{len(unsolved)} of {len(tasks)} tasks, such as {unsolved[0]}, have no solution/, "
            "so nothing shows that their criteria can be met."
        )
        warnings.append(Problem("no_solution", message))
    left_out = {trial.task.id for trial in trials if trial.is_left_out}
    tasks = [task for task in tasks if task.id not in left_out]
    floor = {t.task.id: t.grades[0].verdicts for t in trials if t.grades and not t.of_solution}
    return BenchmarkCheck(
        # A broken check usually breaks alike on the solution and on the untouched project.
        problems=list(dict.fromkeys(problem for trial in trials for problem in trial.problems)),
        warnings=warnings,
        floor=None if unjudged or len(floor) < len(tasks) else floor,
        opened=sum(task.kind == Kind.BROWSER for task in tasks),
        solutions=sum(task.has_solution and bool(task.criteria) for task in tasks),
        left_out=frozenset(left_out),
    )


def _unheard(tasks: Sequence[Task], options: GradingOptions) -> list[str]:
    # Only whether there will be a transcript matters here, and not its words.
    transcribe = (lambda _: "") if options.judging and options.judging.transcriber else None
    judged = (task for task in tasks if len(task.checked) < len(task.criteria))
    return [task.id for task in judged if prepare_attachments(task, False, transcribe).unheard]


def _run(trial: _Trial, batch: Batch, repeats: int, say: Callable[[str], None]) -> None:
    task = trial.task
    with reference_solution(task) if trial.of_solution else nullcontext(task.starting_app) as app:
        assert app is not None
        try:
            for _ in range(repeats):
                grade = _grade_once(trial, batch, app)
                passed = f"{grade.verdicts.count(Verdict.PASS)} of {len(grade.criteria)}"
                say(f"{task.id}, {trial.subject}: {passed} criteria pass")
        except NeedsRunningProcess as fault:
            trial.is_left_out = True
            if trial.of_solution:
                message = f"{fault} It is left out of the figures of uploads."
                trial.warnings.append(Problem(fault.code, message, task.id))
        except _TASK_FAULTS as fault:
            summary = "" if isinstance(fault, BrokenCheck) and fault.detail else str(fault)
            message = f"{summary}\n{fault.detail}".strip()
            trial.problems.append(Problem(fault.code, message, task.id))
        except PlatformFault as fault:
            fault.args = (f"The check stopped, as task {task.id} could not be graded. {fault}",)
            raise
    trial.problems += _varying_verdicts(trial)


def _grade_once(trial: _Trial, batch: Batch, app: Path) -> TaskGrade:
    with TemporaryDirectory(prefix="fullpass-check-") as folder:
        evidence = Path(folder)
        grade = batch.try_own(trial.task, app, evidence)
        defect = _solution_defect if trial.of_solution else _untouched_defect
        if not trial.problems and (problem := defect(trial.task, grade, evidence)):
            trial.problems.append(problem)
        if grade.dropped and not trial.grades:
            message = (
                f"The solution's changes to {short_line(', '.join(grade.dropped))} were dropped, "
                'as a submission\'s would be. List them under "editable" if the fix needs them.'
            )
            trial.warnings.append(Problem("changes_dropped", message, trial.task.id))
        if not (trial.of_solution or trial.grades) and _is_sparse(grade, evidence):
            message = f"The starting app shows under {FEWEST_WORDS} words. Look whether it renders."
            trial.warnings.append(Problem("suspected_empty", message, trial.task.id))
    trial.grades.append(grade)
    return grade


def _solution_defect(task: Task, grade: TaskGrade, evidence: Path) -> Problem | None:
    if reasons := list(explain_failures(task, grade, evidence)):
        message = "\n  ".join(["The solution does not pass. Fix it or the criterion.", *reasons])
        return Problem("solution_fails", message, task.id)
    return None


def _untouched_defect(task: Task, grade: TaskGrade, evidence: Path) -> Problem | None:
    # Hidden tests may import what the request asks for, and then leave no report.
    if grade.outcome != Outcome.GRADED and task.kind == Kind.BROWSER:
        return Problem(grade.outcome, f"The starting app fails. {grade.message}", task.id)
    if grade.criteria and Tally.of(grade.verdicts).full_pass:
        message = "The untouched app passes every criterion. Add one that asks for the change."
        return Problem("already_solved", message, task.id)
    return None


def _varying_verdicts(trial: _Trial) -> Iterator[Problem]:
    if len({len(grade.criteria) for grade in trial.grades}) > 1:
        yield Problem("verdict_varies", f"The tests vary on the {trial.subject}.", trial.task.id)
        return
    by_criterion = zip(*(grade.verdicts for grade in trial.grades), strict=True)
    for number, verdicts in enumerate(by_criterion, 1):
        if len(set(verdicts)) > 1:
            text = trial.grades[0].criteria[number - 1].text or trial.task.criteria[number - 1]
            message = (
                f"Criterion {number} varies on the {trial.subject} ({', '.join(verdicts)}): "
                f"{short_line(text)}"
            )
            yield Problem("verdict_varies", message, trial.task.id)


def _is_sparse(grade: TaskGrade, evidence: Path) -> bool:
    return any(
        len((evidence / seen.file).read_text(encoding="utf-8").split()) < FEWEST_WORDS
        for seen in grade.observations
        if seen.id == "text"
    )
