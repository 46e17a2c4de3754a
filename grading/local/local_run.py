"""Grade a whole run on this machine, with no site."""

import shutil
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from tempfile import TemporaryDirectory

from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.files.trees import read_tree, write_tree
from fullpass_formats.grades.results import TaskGrade
from fullpass_formats.grades.usage import Usage
from fullpass_formats.grades.verdict_files import cases_json, journal_line
from fullpass_formats.grades.verdicts import Outcome, Verdict
from fullpass_formats.logs.run_effort import read_effort
from fullpass_formats.problems import InvalidInput
from fullpass_formats.runs.effort import Effort, caps_checked, over_cap
from fullpass_formats.runs.run_folder import RunFolder, SubmittedApp
from grading.doctor import require_sandbox
from grading.faults import BudgetSpent, PlatformFault, Stopped
from grading.judging.checkpoint import CHECKPOINT_FILE
from grading.options import GradingOptions
from grading.pipeline import grade_task

_ATTEMPTS = 3


def grade_run(
    tasks: Sequence[Task],
    run: RunFolder,
    out: Path,
    options: GradingOptions,
    jobs: int,
    say: Callable[[str], None],
) -> list[TaskGrade]:
    """Grade every task, writing journal.jsonl, cases.json and evidence/<id>/ into `out`.

    A fault of ours that outlasts its retries is raised and stops the other tasks, as Ctrl-C does.
    The journal then holds the tasks that finished, and a second call with the same `out` does not
    pay again for any stage that a model finished. The token budget covers one call.
    """
    efforts = _read_efforts(tasks, run, say) if run.by_harness else {}
    require_sandbox(options)
    grader = _Grader(tasks, efforts, out, options, say)
    with ThreadPoolExecutor(jobs) as pool:
        try:
            futures = [pool.submit(grader.grade, task, run.apps.get(task.id)) for task in tasks]
            for future in as_completed(futures):
                future.result()
        finally:
            grader.stopping.set()
    if options.judging:
        say(f"Spent {grader.tokens:,} tokens, retries included.")
    return [grader.grades[task.id] for task in tasks]


def _read_efforts(
    tasks: Sequence[Task], run: RunFolder, say: Callable[[str], None]
) -> dict[str, Effort]:
    found = read_effort(run, require_logs=any(task.requires_log for task in tasks))
    for warning in found.warnings:
        say(f"Warning: {warning}")
    handed_in = [task for task in tasks if task.id in run.apps]
    if unchecked := sum(not caps_checked(found.efforts.get(t.id), t.caps) for t in handed_in):
        say(f"Warning: Caps unchecked for {unchecked} of {len(handed_in)} tasks. Add their logs.")
    return found.efforts


class _Grader:
    def __init__(
        self,
        tasks: Sequence[Task],
        efforts: Mapping[str, Effort],
        out: Path,
        options: GradingOptions,
        say: Callable[[str], None],
    ) -> None:
        self.grades: dict[str, TaskGrade] = {}
        self.stopping = threading.Event()
        self._total, self._options, self._say = len(tasks), options, say
        self._journal, self._evidence = out / "journal.jsonl", out / "evidence"
        self._efforts = efforts
        self._lock = threading.Lock()
        self.tokens = 0
        try:
            self._evidence.mkdir(parents=True, exist_ok=True)
            (out / "cases.json").write_text(cases_json(tasks), encoding="utf-8")
            self._journal.write_bytes(b"")
        except OSError as error:
            message = f"Results cannot be written here ({error.strerror}). Choose another folder."
            raise InvalidInput.because("unwritable", message, str(out)) from error

    def grade(self, task: Task, app: SubmittedApp | None) -> None:
        for attempt in range(1, _ATTEMPTS + 1):
            if self.stopping.is_set():
                return
            try:
                self._record(task, self._attempt(task, app))
            except Stopped:
                pass
            except PlatformFault as fault:
                if fault.transient and attempt < _ATTEMPTS:
                    self._say(f"{task.id}: {fault} Trying again.")
                    continue
                self.stopping.set()
                fault.args = (f"No score, as task {task.id} could not be graded. {fault}",)
                raise
            return

    def _attempt(self, task: Task, app: SubmittedApp | None) -> TaskGrade:
        evidence = self._evidence / task.id
        excess = over_cap(self._efforts.get(task.id), task.caps)
        resumes = app is not None and not excess and (evidence / CHECKPOINT_FILE).is_file()
        if evidence.exists() and not resumes:
            shutil.rmtree(evidence)
        if app is None:
            message = "The run does not have this task."
            return TaskGrade.zero(task.id, len(task.criteria), Outcome.MISSING, message)
        if excess:
            return TaskGrade.zero(task.id, len(task.criteria), Outcome.OVER_CAP, excess)
        evidence.mkdir(exist_ok=True)
        with TemporaryDirectory(prefix="fullpass-") as scratch:
            folder = Path(scratch)
            write_tree(app.over(read_tree(task.starting_app), app.files), folder)
            return grade_task(
                task,
                folder,
                evidence,
                self._options,
                should_stop=self.stopping.is_set,
                on_usage=self._spend,
            )

    def _spend(self, stage: str, usage: Usage) -> None:
        with self._lock:
            self.tokens += usage.total
        if (judging := self._options.judging) and self.tokens > judging.budget_tokens:
            raise BudgetSpent(
                f"The judges have used {self.tokens:,} tokens, and FULLPASS_JUDGE_BUDGET_TOKENS "
                f"allows {judging.budget_tokens:,}. With --out, the same command resumes."
            )

    def _record(self, task: Task, grade: TaskGrade) -> None:
        with self._lock:
            with self._journal.open("a", encoding="utf-8") as journal:
                journal.write(journal_line(grade, task.criteria))
            self.grades[task.id] = grade
            passed = f"{grade.verdicts.count(Verdict.PASS)} of {len(task.criteria)} criteria pass"
            self._say(f"[{len(self.grades)}/{self._total}] {task.id}: {passed}")
