"""Convert a benchmark task by task, into a folder that a later run can resume."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import tomli_w
from filelock import FileLock, Timeout

from authoring.convert.aider.exercises import open_aider
from authoring.convert.converter import Converter, LeftOut, Request, write_json
from authoring.convert.reference_check import admit
from authoring.convert.swe_bench.tasks import open_swe_bench
from authoring.convert.terminal_bench import open_terminal_bench
from authoring.convert.web_bench.checkout import open_web_bench
from authoring.progress import Progress
from fullpass_formats.benchmarks.task_ids import TaskIds
from fullpass_formats.problems import InvalidInput, ProblemList
from fullpass_formats.schemas import Document, validated
from fullpass_formats.text_files import read_json
from grading.local.batch import Batch
from grading.sandbox.scratch import remove_tree

# What each reads, in words, and a function that returns None for any other source.
_CONVERTERS: dict[str, Callable[[Request], Converter | None]] = {
    "a file of SWE-bench instances (parquet or JSON Lines)": open_swe_bench,
    "a checkout of Web-Bench": open_web_bench,
    "a checkout of Aider's polyglot benchmark": open_aider,
    "a folder of Terminal-Bench 1 tasks": open_terminal_bench,
}


def converter_for(request: Request) -> Converter:
    if not request.source.exists():
        message = "There is no such file or folder. Check the path."
        raise InvalidInput.because("not_found", message, str(request.source))
    for open_source in _CONVERTERS.values():
        if converter := open_source(request):
            return converter
    message = f"This is not a benchmark that can be converted. Give {' or '.join(_CONVERTERS)}."
    raise InvalidInput.because("unknown_format", message, str(request.source))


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


@dataclass(frozen=True)
class Conversion:
    admitted: int
    source_tasks: int
    # Why each task was left out, by its id.
    left_out: dict[str, str]
    # Whether each task's reference was run before it was admitted.
    checked: bool

    @property
    def not_tried(self) -> int:
        return self.source_tasks - self.admitted - len(self.left_out)


def convert(request: Request, progress: Progress) -> Conversion:
    converter = converter_for(request)
    wanted, output = _wanted(request, converter), BenchmarkOutput(request.out, converter)
    batch = Batch(request.options, request.jobs, progress.say)

    def convert_one(task_id: str) -> None:
        try:
            converter.write_case(task_id, case := output.new_draft(task_id))
            admit(case, converter, batch)
        except LeftOut as why:
            output.leave_out(task_id, why)
            progress.advance(f"{task_id} is left out. {why}")
        else:
            output.admit(task_id)
            state = "admitted" if converter.runs_references else "written"
            progress.advance(f"{task_id} is {state}.")

    with output.opened():
        skipped = set() if request.retry else set(output.left_out)
        waiting = [each for each in wanted if each not in skipped and not output.has(each)]
        with progress.counting(len(wanted) - len(waiting), len(wanted)):
            batch.map(convert_one, waiting)
    admitted = sum(map(output.has, converter.task_ids))
    left_out = dict(sorted(output.left_out.items()))
    return Conversion(admitted, len(converter.task_ids), left_out, converter.runs_references)


def _wanted(request: Request, converter: Converter) -> list[str]:
    """In the order in which they were asked for."""
    known, problems = TaskIds(converter.task_ids), ProblemList()
    found = [known.require(name, "--task", problems) for name in request.task_ids]
    problems.refuse_if_any()
    return list(dict.fromkeys(filter(None, found))) or list(converter.task_ids)
