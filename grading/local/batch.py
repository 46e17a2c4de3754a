"""Grade many apps on this machine, several at once. Every local command grades through this."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from fullpass_formats.benchmarks.task_ids import TaskIds
from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.files.trees import write_tree
from fullpass_formats.grades.results import TaskGrade, Usage
from fullpass_formats.problems import ProblemList
from grading.apps.checkpoint import CHECKPOINT_FILE
from grading.faults import BrokenCheck, BudgetSpent, PlatformFault, Stopped
from grading.options import GradingOptions
from grading.pipeline import grade_task
from grading.sandbox.scratch import remove_tree

Item = TypeVar("Item")
Result = TypeVar("Result")

_ATTEMPTS = 3


class Batch:
    """Gradings that share one token budget, and that all stop at the first error or at Ctrl-C."""

    def __init__(
        self,
        options: GradingOptions,
        jobs: int,
        say: Callable[[str], None],
        *,
        budget_advice: str = "",
    ) -> None:
        self.tokens_by_stage: dict[str, Usage] = {}
        self._options, self._jobs, self._say = options, jobs, say
        self._budget_advice = budget_advice
        self.stopping = threading.Event()
        self._lock = threading.Lock()

    @property
    def tokens(self) -> int:
        return sum(usage.total for usage in self.tokens_by_stage.values())

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Call `work`, which calls `grade`, on each item. Results are in the order of the items."""

        def start(item: Item) -> Result:
            if self.stopping.is_set():
                raise Stopped
            try:
                return work(item)
            except BaseException:
                self.stopping.set()
                raise

        with ThreadPoolExecutor(self._jobs) as pool:
            try:
                futures = [pool.submit(start, item) for item in items]
                for future in as_completed(futures):
                    # The error to raise is the one that stopped the others.
                    with suppress(Stopped):
                        future.result()
            except BaseException:
                self.stopping.set()
                raise
        return [future.result() for future in futures]

    def grade(
        self,
        task: Task,
        app: Path | Mapping[str, Path],
        evidence: Path | None = None,
        *,
        options: GradingOptions | None = None,
        no_retry: tuple[type[PlatformFault], ...] = (),
    ) -> TaskGrade:
        """Grade an app, given as `grade_task` takes it or as a tree of files.

        A transient fault of ours is retried, and then raised. A broken check is never retried,
        since it would only break again. A stage that a model has finished in `evidence` is not
        paid for again.
        """
        with TemporaryDirectory(prefix="fullpass-") as scratch:
            evidence = evidence or Path(scratch, "evidence")
            if not isinstance(app, Path):
                write_tree(app, Path(scratch, "app"))
                app = Path(scratch, "app")
            attempt = 1
            while True:
                try:
                    return self._attempt(task, app, evidence, options or self._options)
                except PlatformFault as fault:
                    final = isinstance(fault, (BrokenCheck, *no_retry)) or not fault.transient
                    if final or attempt == _ATTEMPTS:
                        raise
                    self._say(f"{task.id}: {fault} Trying again.")
                    attempt += 1

    def try_own(
        self, task: Task, app: Path, evidence: Path, no_retry: tuple[type[PlatformFault], ...] = ()
    ) -> TaskGrade:
        """Grade a task's own solution or untouched project, for its author."""
        options = replace(self._options, suite_controls=False)
        return self.grade(task, app, evidence, options=options, no_retry=no_retry)

    def _attempt(self, task: Task, app: Path, evidence: Path, options: GradingOptions) -> TaskGrade:
        if self.stopping.is_set():
            raise Stopped
        if not (evidence / CHECKPOINT_FILE).is_file():
            remove_tree(evidence)
        evidence.mkdir(parents=True, exist_ok=True)
        return grade_task(
            task,
            app,
            evidence,
            options,
            should_stop=self.stopping.is_set,
            on_usage=self._spend,
            on_progress=lambda line: self._say(f"{task.id}: {line}"),
        )

    def _spend(self, stage: str, usage: Usage) -> None:
        with self._lock:
            self.tokens_by_stage[stage] = self.tokens_by_stage.get(stage, Usage()) + usage
            spent = self.tokens
        if (judging := self._options.judging) and spent > judging.budget_tokens:
            raise BudgetSpent(
                f"The judges have used {spent:,} tokens, and FULLPASS_JUDGE_BUDGET_TOKENS "
                f"allows {judging.budget_tokens:,}. {self._budget_advice}".strip()
            )


def select_tasks(tasks: Sequence[Task], names: Sequence[str]) -> list[Task]:
    """Every task if there are no names. A name that no task has is refused, with the nearest."""
    ids, problems = TaskIds([task.id for task in tasks]), ProblemList()
    wanted = {ids.require(name, "--task", problems) for name in names}
    problems.refuse_if_any()
    return [task for task in tasks if task.id in wanted or not names]
