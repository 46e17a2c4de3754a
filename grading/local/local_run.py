"""Grade a whole run on this machine, with no site."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.files.trees import digests_of, read_exact, read_tree
from fullpass_formats.grades.results import TaskGrade
from fullpass_formats.grades.verdict_files import cases_json, journal_line
from fullpass_formats.grades.verdicts import Outcome, Verdict
from fullpass_formats.logs.run_effort import read_effort
from fullpass_formats.problems import InvalidInput
from fullpass_formats.runs.effort import Effort, caps_checked, over_cap
from fullpass_formats.runs.run_folder import RunFolder, laid_out
from fullpass_formats.runs.submitted_apps import SubmittedApp
from grading.doctor import require_sandbox
from grading.environments.choosing import current_image
from grading.faults import NeedsRunningProcess, PlatformFault
from grading.identity import reuse_key
from grading.local.batch import Batch
from grading.options import GradingOptions
from grading.sandbox.scratch import remove_tree

_FILE = "result.json"


class _Kept(BaseModel):
    key: str
    grade: TaskGrade


class KeptResult:
    def __init__(self, task: Task, app: Path, evidence: Path, options: GradingOptions) -> None:
        self._task, self._evidence, self._options = task, evidence, options
        judged = len(task.checked) < len(task.criteria)
        self._key = reuse_key(
            [task.id, _digests(task.folder, task)], _digests(app, task), options, judged=judged
        )

    def read(self) -> TaskGrade | None:
        """None unless the folder has a grade of this very app, with all of its evidence."""
        try:
            kept = _Kept.model_validate_json((self._evidence / _FILE).read_bytes())
        except (OSError, ValidationError):
            return None
        is_whole = all((self._evidence / o.file).is_file() for o in kept.grade.observations)
        is_same = kept.key == self._key and kept.grade.image == current_image(
            self._task, self._options
        )
        return kept.grade if is_same and is_whole else None

    def write(self, grade: TaskGrade) -> None:
        if self._key:
            kept = _Kept(key=self._key, grade=grade)
            (self._evidence / _FILE).write_text(kept.model_dump_json(), encoding="utf-8")


def _digests(path: Path, task: Task) -> dict[str, str]:
    if not path.is_dir():
        return digests_of({"": path})
    return digests_of(read_exact(path) if task.harbor else read_tree(path, links=True))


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
