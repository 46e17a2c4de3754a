"""The benchmark folder that a conversion writes, in a form that a later run can resume."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import tomli_w
from filelock import FileLock, Timeout

from authoring.convert.converter import Converter, LeftOut, write_json
from fullpass_formats.problems import InvalidInput
from fullpass_formats.schemas import Document, validated
from fullpass_formats.text_files import read_json
from grading.sandbox.scratch import remove_tree

RECORD_FILE = "conversion.json"
LOGS_FOLDER = "left-out"


class _Record(Document):
    source: str
    source_tasks: int
    # Why each task was left out, by its id.
    left_out: dict[str, str] = {}


class BenchmarkOutput:
    """A task appears in the benchmark by one rename, once it is admitted."""

    def __init__(self, folder: Path, converter: Converter) -> None:
        self._folder, self._drafts = folder, folder / ".converting"
        self._tasks = folder / converter.tasks_folder
        self._converter, self._lock = converter, threading.Lock()
        source = f"{converter.settings['name']} {converter.variant}".strip()
        self._record = _Record(source=source, source_tasks=len(converter.task_ids))
        self.left_out: dict[str, str] = {}

    @contextmanager
    def opened(self) -> Iterator[None]:
        self._require_own_folder()
        self._tasks.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self._folder / ".lock", blocking=False).acquire()
        except Timeout:
            message = "Another conversion is writing here. Wait for it to end."
            raise InvalidInput.because("folder_in_use", message, str(self._folder)) from None
        with lock:
            self._write_record()
            # A maintainer may have edited it since the first run.
            if not (file := self._folder / "benchmark.toml").exists():
                settings = {"subset_of": self._record.source_tasks, **self._converter.settings}
                file.write_text(tomli_w.dumps(settings), encoding="utf-8")
            remove_tree(self._drafts)
            try:
                yield
            finally:
                remove_tree(self._drafts)

    def has(self, task_id: str) -> bool:
        return (self._tasks / task_id).is_dir()

    def new_draft(self, task_id: str) -> Path:
        (draft := self._drafts / task_id).mkdir(parents=True)
        return draft

    def admit(self, task_id: str) -> None:
        (self._drafts / task_id).rename(self._tasks / task_id)
        self._log_of(task_id).unlink(missing_ok=True)
        with self._lock:
            self.left_out.pop(task_id, None)
            self._write_record()

    def leave_out(self, task_id: str, why: LeftOut) -> None:
        remove_tree(self._drafts / task_id)
        self._log_of(task_id).parent.mkdir(exist_ok=True)
        self._log_of(task_id).write_text(f"{why}\n\n{why.log}", encoding="utf-8", errors="replace")
        with self._lock:
            self.left_out[task_id] = str(why)
            self._write_record()

    def _log_of(self, task_id: str) -> Path:
        return self._folder / LOGS_FOLDER / f"{task_id}.txt"

    def _write_record(self) -> None:
        record = self._record.model_dump() | {"left_out": dict(sorted(self.left_out.items()))}
        write_json(self._folder / RECORD_FILE, record)

    def _require_own_folder(self) -> None:
        folder, ours = self._folder, self._record
        if (file := folder / RECORD_FILE).exists():
            found = validated(_Record, read_json(file), RECORD_FILE)
            if (found.source, found.source_tasks) == (ours.source, ours.source_tasks):
                self.left_out = {k: why for k, why in found.left_out.items() if not self.has(k)}
                return
            message = f"This holds a conversion of {found.source} ({found.source_tasks} tasks)."
        elif not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
            return
        else:
            message = "This is not an empty folder."
        raise InvalidInput.because("other_benchmark", f"{message} Give a new --out.", str(folder))
