"""Grade a whole run on this machine, with no site."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.files.trees import digests_of, read_exact, read_tree
from fullpass_formats.grades.results import TaskGrade
from fullpass_formats.grades.verdict_files import cases_json, journal_line
from fullpass_formats.grades.verdicts import Outcome, Verdict
from fullpass_formats.logs.run_effort import read_turns
from fullpass_formats.problems import InvalidInput
from fullpass_formats.runs.effort import Effort, caps_checked, over_cap
from fullpass_formats.runs.run_folder import RunFolder, laid_out
from fullpass_formats.runs.run_layout import MANIFEST, TURNS
from fullpass_formats.runs.turns import Curve, TurnScore, after_turn, broke
from fullpass_formats.text_files import read_json
from grading.cache import key_of
from grading.doctor import require_sandbox
from grading.environments.choosing import current_image
from grading.faults import NeedsRunningProcess, PlatformFault
from grading.identity import reuse_key
from grading.local.batch import Batch
from grading.options import GradingOptions
from grading.sandbox.scratch import remove_tree

_FILE = "result.json"
_TAGS = {"id", "model", "harness", "harness_version"}


class _Kept(BaseModel):
    key: str
    grade: TaskGrade


class KeptResult:
    def __init__(self, task: Task, app: Path, evidence: Path, options: GradingOptions) -> None:
        self._task, self._evidence, self._options = task, evidence, options
        judged = len(task.checked) < len(task.criteria)
        files = _digests(app, task)
        self._key = reuse_key([task.id, _digests(task.folder, task)], files, options, judged=judged)
        # Equal for equal apps, even where a model judges them.
        self.app = key_of(files)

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


@dataclass(frozen=True)
class GradedRun:
    # By task id: the grade of each turn, up to the one that completed the task.
    turns: dict[str, list[TaskGrade]]
    # None for a run with no follow-ups.
    curve: Curve | None

    def after_turn(self, number: int) -> list[TaskGrade]:
        return [after_turn(number, grades) for grades in self.turns.values()]


def grade_run(
    tasks: Sequence[Task],
    run: RunFolder,
    out: Path,
    options: GradingOptions,
    jobs: int,
    say: Callable[[str], None],
) -> GradedRun:
    """Grade every task, writing journal.jsonl, cases.json, run.json and evidence/ into `out`.

    A fault of ours that outlasts its retries is raised and stops the other tasks, as Ctrl-C does.
    The journal then holds the tasks that finished, and a second call with the same `out` does not
    pay again for any stage that a model finished, nor grade an unchanged app again.
    The token budget covers one call. A task that needs a process left running gets no grade.
    """
    efforts = _read_efforts(tasks, run, say) if run.by_harness else [{}]
    require_sandbox(options)
    journal = _Journal(tasks, run, out, say)
    batch = Batch(options, jobs, say, budget_advice="With --out, the same command resumes.")

    def grade(task: Task) -> list[TaskGrade]:
        try:
            grades = _grade_turns(batch, task, run, efforts, out / "evidence", options)
        except NeedsRunningProcess as fault:
            say(f"{task.id}: {fault} It is left out of the figures.")
            return []
        except PlatformFault as fault:
            fault.args = (f"No score, as task {task.id} could not be graded. {fault}",)
            raise
        journal.record(task, grades)
        return grades

    turns = {grades[0].task_id: grades for grades in batch.map(grade, tasks) if grades}
    if not turns:
        raise NeedsRunningProcess("No score, as every task needs a process left running.")
    journal.list_cases([task for task in tasks if task.id in turns])
    if options.judging:
        say(f"Spent {batch.tokens:,} tokens, retries included.")
    scores = [_scores(grades, [each.get(id) for each in efforts]) for id, grades in turns.items()]
    curve = Curve.of(len(run.later), run.manifest.feedback, scores) if run.later else None
    return GradedRun(turns, curve)


def _grade_turns(
    batch: Batch,
    task: Task,
    run: RunFolder,
    efforts: Sequence[Mapping[str, Effort]],
    top: Path,
    options: GradingOptions,
) -> list[TaskGrade]:
    if task.id not in run.apps:
        remove_tree(top / task.id)
        message = "The run does not have this task."
        return [TaskGrade.zero(task.id, len(task.criteria), Outcome.MISSING, message)]
    grades, by_app = list[TaskGrade](), dict[str, TaskGrade]()
    for number, (turn, spent) in enumerate(zip(run.turns, efforts, strict=True), 1):
        if task.id not in turn.apps or (grades and grades[-1].tally.full_pass):
            break
        evidence = (top / TURNS / str(number) if grades else top) / task.id
        if excess := over_cap(spent.get(task.id), task.caps):
            remove_tree(evidence)
            grades.append(TaskGrade.zero(task.id, len(task.criteria), Outcome.OVER_CAP, excess))
            continue
        with laid_out(task, turn.apps[task.id]) as finished:
            kept = KeptResult(task, finished, evidence, options)
            grade = by_app.get(kept.app) or (kept.read() if options.reuse_results else None)
            if grade is None:
                kept.write(grade := batch.grade(task, finished, evidence))
        grades.append(by_app.setdefault(kept.app, grade))
    return grades


def _scores(grades: Sequence[TaskGrade], efforts: Sequence[Effort | None]) -> list[TurnScore]:
    return [
        TurnScore(grade.tally, (effort and effort.cost_usd) or None, broke=broke(before, grade))
        for before, grade, effort in zip([grades[0], *grades], grades, efforts, strict=False)
    ]


def _read_efforts(
    tasks: Sequence[Task], run: RunFolder, say: Callable[[str], None]
) -> list[dict[str, Effort]]:
    """For each turn."""
    found = read_turns(run, require_logs=any(task.requires_log for task in tasks))
    for warning in (warning for turn in found for warning in turn.warnings):
        say(f"Warning: {warning}")
    handed_in, first = [task for task in tasks if task.id in run.apps], found[0].efforts
    if unchecked := sum(not caps_checked(first.get(t.id), t.caps) for t in handed_in):
        say(f"Warning: Caps unchecked for {unchecked} of {len(handed_in)} tasks. Add their logs.")
    return [turn.efforts for turn in found]


class _Journal:
    """It has the first turns. Beside it is who made the run, for `compare` and `import`."""

    def __init__(
        self, tasks: Sequence[Task], run: RunFolder, out: Path, say: Callable[[str], None]
    ) -> None:
        self._path, self._say = out / "journal.jsonl", say
        self._done, self._total = 0, len(tasks)
        self._lock = threading.Lock()
        try:
            (out / "evidence").mkdir(parents=True, exist_ok=True)
            self.list_cases(tasks)
            self._path.write_bytes(b"")
            if not (file := out / MANIFEST).exists() or _is_ours(file):
                file.write_text(run.manifest.model_dump_json(include=_TAGS), encoding="utf-8")
        except OSError as error:
            message = f"Results cannot be written here ({error.strerror}). Choose another folder."
            raise InvalidInput.because("unwritable", message, str(out)) from error

    def list_cases(self, tasks: Sequence[Task]) -> None:
        self._path.with_name("cases.json").write_text(cases_json(tasks), encoding="utf-8")

    def record(self, task: Task, grades: Sequence[TaskGrade]) -> None:
        with self._lock:
            with self._path.open("a", encoding="utf-8") as journal:
                journal.write(journal_line(grades[0], task.criteria))
            self._done += 1
            passed = ", then ".join(
                f"{grade.verdicts.count(Verdict.PASS)} of {len(grade.criteria)}" for grade in grades
            )
            self._say(f"[{self._done}/{self._total}] {task.id}: {passed} criteria pass")


def _is_ours(manifest: Path) -> bool:
    """A run's own run.json, which has more than its tags, is never written over."""
    with suppress(InvalidInput):
        return isinstance(stated := read_json(manifest), dict) and stated.keys() == _TAGS
    return False
