"""Grade the same apps with a benchmark's checks and with a model judge, to compare the two."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.files.trees import read_tree
from fullpass_formats.grades.results import TaskGrade
from fullpass_formats.grades.usage import Usage
from fullpass_formats.runs.run_folder import RunFolder
from grading.faults import JudgeNotConfigured, UnreadableReply
from grading.local.batch import Batch
from grading.options import GradingOptions


@dataclass(frozen=True)
class CalibratedApp:
    """One app, as the checks graded it and as the judge did each time."""

    by_checks: TaskGrade
    # None where the judge's replies stayed unreadable.
    by_judge: Sequence[TaskGrade | None]


@dataclass(frozen=True)
class Calibration:
    judge: str
    comparisons: Sequence[CalibratedApp]
    # Counted call by call, so it includes gradings that ended with no verdict.
    tokens_by_stage: dict[str, Usage]


def calibrate(
    tasks: Sequence[Task],
    runs: Mapping[str, RunFolder],
    options: GradingOptions,
    *,
    repeats: int,
    jobs: int,
    say: Callable[[str], None],
) -> Calibration:
    """The judge's budget covers the whole calibration. Our own faults are raised."""
    if options.judging is None:
        raise JudgeNotConfigured("There is no judge to calibrate. Set FULLPASS_JUDGE_MODEL.")
    batch = Batch(options, jobs, say, budget_advice="Raise that budget, or choose fewer tasks.")
    checks_alone = replace(options, judging=None, use_checks=True)
    judge_alone = replace(options, use_checks=False)

    def compare(item: tuple[str, Task]) -> CalibratedApp:
        name, task = item
        app = runs[name].apps[task.id]
        files = app.over(read_tree(task.starting_app), app.files)
        by_checks = batch.grade(task, files, options=checks_alone)
        by_judge: list[TaskGrade | None] = []
        for _ in range(repeats):
            try:
                # Unreadable replies are being measured, so a retry would flatter the judge.
                grade = batch.grade(task, files, options=judge_alone, no_retry=(UnreadableReply,))
                by_judge.append(grade)
                say(f"{name}/{task.id}: judged")
            except UnreadableReply as fault:
                by_judge.append(None)
                say(f"{name}/{task.id}: {fault} {fault.detail}".strip())
        return CalibratedApp(by_checks, by_judge)

    comparisons = batch.map(compare, [(name, task) for name in runs for task in tasks])
    return Calibration(str(options.judging.judge), comparisons, batch.tokens_by_stage)
