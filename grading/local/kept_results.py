"""Keep a task's grade in its evidence folder, for a later grading of the same app to take."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.files.digests import digests_of
from fullpass_formats.files.trees import read_tree
from fullpass_formats.grades.results import TaskGrade
from grading.options import GradingOptions
from grading.reuse import reuse_key

_FILE = "result.json"


class _Kept(BaseModel):
    key: str
    grade: TaskGrade


class KeptResult:
    def __init__(self, task: Task, app: Path, evidence: Path, options: GradingOptions) -> None:
        self._evidence = evidence
        judged = len(task.checked) < len(task.criteria)
        self._key = reuse_key(
            [task.id, _digests(task.folder)], _digests(app), options, judged=judged
        )

    def read(self) -> TaskGrade | None:
        """None unless the folder has a grade of this very app, with all of its evidence."""
        try:
            kept = _Kept.model_validate_json((self._evidence / _FILE).read_bytes())
        except (OSError, ValidationError):
            return None
        is_whole = all((self._evidence / o.file).is_file() for o in kept.grade.observations)
        return kept.grade if kept.key == self._key and is_whole else None

    def write(self, grade: TaskGrade) -> None:
        if self._key:
            kept = _Kept(key=self._key, grade=grade)
            (self._evidence / _FILE).write_text(kept.model_dump_json(), encoding="utf-8")


def _digests(path: Path) -> dict[str, str]:
    return digests_of(read_tree(path) if path.is_dir() else {"": path})
