"""Grade a whole run on this machine, with no site."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.grades.results import TaskGrade
from fullpass_formats.grades.verdict_files import cases_json, journal_line
from fullpass_formats.grades.verdicts import Outcome, Verdict
from fullpass_formats.logs.run_effort import read_effort
from fullpass_formats.problems import InvalidInput
from fullpass_formats.runs.effort import Effort, caps_checked, over_cap
from fullpass_formats.runs.local_apps import laid_out
from fullpass_formats.runs.run_folder import RunFolder
from fullpass_formats.runs.submitted_apps import SubmittedApp
from grading.doctor import require_sandbox
from grading.faults import NeedsRunningProcess, PlatformFault
from grading.local.batch import Batch
from grading.local.kept_results import KeptResult
from grading.options import GradingOptions
from grading.sandbox.scratch import remove_tree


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
    pay again for any stage that a model finished, nor grade an unchanged app again.
    The token budget covers one call. A task that needs a process left running gets no grade.
    """
    efforts = _read_efforts(tasks, run, say) if run.by_harness else {}
    require_sandbox(options)
    journal = _Journal(tasks, out, say)
    batch = Batch(options, jobs, say, budget_advice="With --out, the same command resumes.")

    def grade(task: Task) -> TaskGrade | None:
        evidence = out / "evidence" / task.id
        try:
            app, effort = run.apps.get(task.id), efforts.get(task.id)
            found = _grade(batch, task, app, effort, evidence, options)
        except NeedsRunningProcess as fault:
            say(f"{task.id}: {fault} It is left out of the figures.")
            return None
        except PlatformFault as fault:
            fault.args = (f"No score, as task {task.id} could not be graded. {fault}",)
            raise
        journal.record(task, found)
        return found

    grades = list(filter(None, batch.map(grade, tasks)))
    if not grades:
        raise NeedsRunningProcess("No score, as every task needs a process left running.")
    counted = {each.task_id for each in grades}
    journal.list_cases([task for task in tasks if task.id in counted])
    if options.judging:
        say(f"Spent {batch.tokens:,} tokens, retries included.")
    return grades


def _grade(
    batch: Batch,
    task: Task,
    app: SubmittedApp | None,
    effort: Effort | None,
    evidence: Path,
    options: GradingOptions,
) -> TaskGrade:
    excess = over_cap(effort, task.caps)
    if app is not None and not excess:
        with laid_out(task, app) as finished:
            kept = KeptResult(task, finished, evidence, options)
            if not (grade := options.reuse_results and kept.read()):
                kept.write(grade := batch.grade(task, finished, evidence))
            return grade
    remove_tree(evidence)
    if app is None:
        message = "The run does not have this task."
        return TaskGrade.zero(task.id, len(task.criteria), Outcome.MISSING, message)
    return TaskGrade.zero(task.id, len(task.criteria), Outcome.OVER_CAP, excess or "")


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


class _Journal:
    def __init__(self, tasks: Sequence[Task], out: Path, say: Callable[[str], None]) -> None:
        self._path, self._say = out / "journal.jsonl", say
        self._done, self._total = 0, len(tasks)
        self._lock = threading.Lock()
        try:
            (out / "evidence").mkdir(parents=True, exist_ok=True)
            self.list_cases(tasks)
            self._path.write_bytes(b"")
        except OSError as error:
            message = f"Results cannot be written here ({error.strerror}). Choose another folder."
            raise InvalidInput.because("unwritable", message, str(out)) from error

    def list_cases(self, tasks: Sequence[Task]) -> None:
        self._path.with_name("cases.json").write_text(cases_json(tasks), encoding="utf-8")

    def record(self, task: Task, grade: TaskGrade) -> None:
        with self._lock:
            with self._path.open("a", encoding="utf-8") as journal:
                journal.write(journal_line(grade, task.criteria))
            self._done += 1
            passed = f"{grade.verdicts.count(Verdict.PASS)} of {len(grade.criteria)} criteria pass"
            self._say(f"[{self._done}/{self._total}] {task.id}: {passed}")
