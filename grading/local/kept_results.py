"""Keep a task's grade in its evidence folder, for a later grading of the same app to take."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.files.digests import digests_of
from fullpass_formats.files.trees import read_exact, read_tree
from fullpass_formats.grades.results import TaskGrade
from grading.environments.choosing import current_image
from grading.options import GradingOptions
from grading.reuse import reuse_key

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
