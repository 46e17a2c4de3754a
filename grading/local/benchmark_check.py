"""Check a benchmark by grading its starting apps, untouched."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.grades.results import TaskGrade
from fullpass_formats.grades.scoring import Tally
from fullpass_formats.grades.verdicts import Outcome, Verdict
from fullpass_formats.problems import Problem
from fullpass_formats.runs.run_folder import Manifest, RunFolder
from fullpass_formats.runs.submitted_apps import SubmittedApp
from grading.local.local_run import grade_run
from grading.options import GradingOptions

FEWEST_WORDS = 5


@dataclass(frozen=True)
class BenchmarkCheck:
    problems: list[Problem]
    warnings: list[Problem]
    # What doing nothing scores. None if some criteria had no judge.
    floor: dict[str, list[Verdict]] | None


def check_benchmark(
    tasks: Sequence[Task], options: GradingOptions, jobs: int, say: Callable[[str], None]
) -> BenchmarkCheck:
    """Without a judge, a task with criteria in prose is only built and opened."""
    unjudged = {
        task.id for task in tasks if not options.judging and len(task.checked) < len(task.criteria)
    }
    tasks = [replace(t, criteria=(), checked=frozenset()) if t.id in unjudged else t for t in tasks]
    apps = {task.id: SubmittedApp({}, delta=True) for task in tasks}
    with TemporaryDirectory(prefix="fullpass-check-") as out:
        grades = grade_run(
            tasks, RunFolder(Manifest(), apps, [], {}, []), Path(out), options, jobs, say
        )
        sparse = [grade.task_id for grade in grades if _is_sparse(grade, Path(out, "evidence"))]

    message = f"The starting app shows under {FEWEST_WORDS} words. Look whether it renders."
    warnings = [Problem("suspected_empty", message, task_id) for task_id in sparse]
    if unjudged:
        message = (
            f"The criteria of {len(unjudged)} tasks were not tried, and no floor was measured. "
            "Set FULLPASS_JUDGE_MODEL for that."
        )
        warnings.append(Problem("judge_not_configured", message))
    return BenchmarkCheck(
        problems=[problem for grade in grades if (problem := _defect(grade))],
        warnings=warnings,
        floor=None if unjudged else {grade.task_id: grade.verdicts for grade in grades},
    )


def _defect(grade: TaskGrade) -> Problem | None:
    if grade.outcome != Outcome.GRADED:
        return Problem(grade.outcome, f"The starting app fails. {grade.message}", grade.task_id)
    if grade.criteria and Tally.of(grade.verdicts).full_pass:
        message = "The untouched app passes every criterion. Add one that asks for the change."
        return Problem("already_solved", message, grade.task_id)
    return None


def _is_sparse(grade: TaskGrade, evidence: Path) -> bool:
    return any(
        len((evidence / grade.task_id / seen.file).read_text().split()) < FEWEST_WORDS
        for seen in grade.observations
        if seen.id == "text"
    )
