"""A task's progress, kept in its evidence folder so that no finished stage is paid for twice."""

import hashlib
import json
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.files.trees import digests_of
from fullpass_formats.grades.results import TaskGrade
from grading.identity import GraderIdentity
from grading.judging.audit import Fact
from grading.patches.changes import source_files

CHECKPOINT_FILE = "checkpoint.json"


class Checkpoint(BaseModel):
    format: Literal[1] = 1
    key: str
    finished: list[str] = []
    # The grade so far. It holds the findings, so this file is as hidden as the criteria.
    grade: TaskGrade
    facts: dict[str, Fact | None] = {}

    @classmethod
    def resume(cls, folder: Path, key: str) -> Self | None:
        """The folder's checkpoint, if it is whole and for `key`. Other observations are removed."""
        if not (file := folder / CHECKPOINT_FILE).is_file():
            return None
        try:
            found = cls.model_validate_json(file.read_bytes())
        except ValidationError:
            found = None
        present = {path.name for path in folder.iterdir() if path.suffix in (".png", ".txt")}
        kept = {observation.file for observation in found.grade.observations} if found else set()
        if found is None or found.key != key or not kept <= present:
            found, kept = None, set()
            file.unlink()
        for name in present - kept:
            (folder / name).unlink()
        return found

    def write(self, folder: Path) -> None:
        draft = folder / f"{CHECKPOINT_FILE}.part"
        draft.write_text(self.model_dump_json(), encoding="utf-8")
        draft.replace(folder / CHECKPOINT_FILE)


def checkpoint_key(task: Task, app: Path, grader: GraderIdentity, decided: frozenset[int]) -> str:
    """Covers what can change a verdict. A key, an address or a budget may change in between."""
    wording = [task.id, task.request, task.criteria, sorted(decided)]
    described = json.dumps([grader.digest, wording, _digests(task.folder), _digests(app)])
    return hashlib.sha256(described.encode()).hexdigest()


def _digests(folder: Path) -> list[tuple[str, str]]:
    return list(digests_of(source_files(folder)).items())
