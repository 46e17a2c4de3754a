"""Grade the same apps with a benchmark's checks and with a model judge, to compare the two."""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.files.trees import read_tree, write_tree
from fullpass_formats.grades.results import TaskGrade
from fullpass_formats.grades.usage import Usage
from fullpass_formats.runs.run_folder import RunFolder
from grading.faults import BudgetSpent, JudgeNotConfigured, PlatformFault, Stopped, UnreadableReply
from grading.options import GradingOptions
from grading.pipeline import grade_task

_ATTEMPTS = 3


@dataclass(frozen=True)
class Comparison:
    """One app, as the checks graded it and as the judge did each time."""

    by_checks: TaskGrade
    # None where the judge's replies stayed unreadable.
    by_judge: Sequence[TaskGrade | None]


@dataclass(frozen=True)
class Calibration:
    judge: str
    comparisons: Sequence[Comparison]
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
    calibrator = _Calibrator(options, options.judging.budget_tokens, repeats, say)
    with ThreadPoolExecutor(jobs) as pool:
        try:
            futures = [
                pool.submit(calibrator.compare, task, name, run)
                for name, run in runs.items()
                for task in tasks
            ]
            for future in as_completed(futures):
                future.result()
        finally:
            calibrator.stopping.set()
    comparisons = [future.result() for future in futures]
    return Calibration(str(options.judging.judge), comparisons, calibrator.tokens)


class _Calibrator:
    def __init__(
        self, options: GradingOptions, budget: int, repeats: int, say: Callable[[str], None]
    ) -> None:
        self.stopping = threading.Event()
        self.tokens: dict[str, Usage] = {}
        self._checks = replace(options, judging=None, use_checks=True)
        self._judge = replace(options, use_checks=False)
        self._budget, self._repeats, self._say = budget, repeats, say
        self._lock = threading.Lock()

    def compare(self, task: Task, name: str, run: RunFolder) -> Comparison:
        if self.stopping.is_set():
            raise Stopped
        with TemporaryDirectory(prefix="fullpass-") as scratch:
            app, submitted = Path(scratch), run.apps[task.id]
            write_tree(submitted.over(read_tree(task.starting_app), submitted.files), app)
            by_checks = self._grade(task, app, self._checks)
            by_judge: list[TaskGrade | None] = []
            for _ in range(self._repeats):
                try:
                    by_judge.append(self._grade(task, app, self._judge))
                    self._say(f"{name}/{task.id}: judged")
                except UnreadableReply as fault:
                    by_judge.append(None)
                    self._say(f"{name}/{task.id}: {fault} {fault.detail}".strip())
        return Comparison(by_checks, by_judge)

    def _grade(self, task: Task, app: Path, options: GradingOptions) -> TaskGrade:
        # The folder outlasts an attempt, so that a stage that finished is not paid for again.
        with TemporaryDirectory(prefix="fullpass-") as evidence:
            attempt = 1
            while True:
                try:
                    return grade_task(
                        task,
                        app,
                        Path(evidence),
                        options,
                        should_stop=self.stopping.is_set,
                        on_usage=self._spend,
                    )
                except PlatformFault as fault:
                    # Unreadable replies are being measured, so another attempt would flatter.
                    final = isinstance(fault, UnreadableReply) or not fault.transient
                    if final or attempt == _ATTEMPTS:
                        raise
                    self._say(f"{task.id}: {fault} Trying again.")
                    attempt += 1

    def _spend(self, stage: str, usage: Usage) -> None:
        with self._lock:
            self.tokens[stage] = self.tokens.get(stage, Usage()) + usage
            if sum(spent.total for spent in self.tokens.values()) > self._budget:
                raise BudgetSpent(
                    f"Calibration used up its budget of {self._budget:,} tokens. "
                    "Raise FULLPASS_JUDGE_BUDGET_TOKENS, or choose fewer tasks."
                )
