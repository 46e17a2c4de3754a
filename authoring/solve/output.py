"""The folder of one run. Its run.json lists the finished tasks, so it can be resumed."""

import json
import os
import threading
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import lock_descriptor

from fullpass_formats.logs.timeline import both_ends
from fullpass_formats.problems import InvalidInput
from fullpass_formats.runs.run_folder import Manifest
from fullpass_formats.runs.run_layout import LOGS, MANIFEST
from fullpass_formats.runs.run_settings import RunSettings
from fullpass_formats.schemas import validated
from fullpass_formats.text_files import read_json
from grading.sandbox.scratch import remove_tree

# Readers of a run skip a folder whose name starts with a dot.
NOTES = ".solve"
UNSTATED = "unstated"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        message = f"The output cannot go here: {error.strerror}."
        raise InvalidInput.because("unwritable", message, str(folder)) from None
    try:
        if not lock_descriptor(descriptor, blocking=False):
            message = "Another `fullpass solve` is writing here. Wait for it to end."
            raise InvalidInput.because("other_run", message, str(folder))
        yield
    finally:
        os.close(descriptor)


def layer_of(run: Path, task_id: str) -> Path:
    return run / f"{task_id}.layer.tar.gz"


def keep_as_text(output: Path, errors: Path, log: Path) -> None:
    """What a command printed in no known format is still worth reading."""
    with output.open("rb") as first, errors.open("rb") as second:
        printed, complaints = both_ends(first), both_ends(second)
    if printed.strip() or complaints.strip():
        log.parent.mkdir(exist_ok=True)
        log.write_bytes(printed + (complaints and b"\n[standard error]\n" + complaints))


class Output:
    def __init__(
        self,
        folder: Path,
        tags: Mapping[str, str],
        stated: RunSettings,
        setup: Mapping[str, str],
        benchmark_version: str = "",
    ) -> None:
        """Changes nothing. `setup` is whatever else a resumed run must share with its start."""
        self.folder = folder
        self._notes = folder / NOTES
        self._setup = {**tags, **{k: v or UNSTATED for k, v in vars(stated).items()}, **setup}
        self._lock = threading.Lock()
        earlier = self._earlier()
        kept = earlier.model_dump(exclude_none=True)["effort"]
        # Deleting a task's folder or layer asks for it to be run again.
        self._effort = {task: spent for task, spent in kept.items() if self._has_work(task)}
        self._stopped = set(earlier.stopped) & self._effort.keys()
        # The tasks whose folders hold only changes, each with the files that it deletes.
        self._deleted = {
            task: earlier.deleted.get(task, [])
            for task in earlier.tasks or ()
            if task in self._effort
        }
        self._head = {"format": 1, "id": earlier.id or uuid.uuid4().hex, **tags}
        # A resumed run keeps the version that it began on, so the site can warn of a newer one.
        if begun_on := earlier.benchmark_version if self._effort else benchmark_version:
            self._head["benchmark_version"] = begun_on
        # The other settings are the user's, added by hand.
        ours = ["mode"]
        if self._earlier_setup().get("effort", UNSTATED) != UNSTATED:
            ours.append("effort")
        settings = {key: value for key, value in earlier.settings.items() if key not in ours}
        if settings := settings | stated.stated():
            self._head["settings"] = settings
        if self._effort:
            self._require_same_setup()

    def is_finished(self, task_id: str) -> bool:
        return task_id in self._effort

    def open(self) -> None:
        self._notes.mkdir(parents=True, exist_ok=True)
        self._write(self._notes / "setup", self._setup)
        self._save()

    def begin(self, task_id: str) -> tuple[Path, Path]:
        """Delete an unfinished attempt. Returns where its log and its other output go."""
        remove_tree(self.folder / task_id)
        layer_of(self.folder, task_id).unlink(missing_ok=True)
        self._log(task_id).unlink(missing_ok=True)
        self._log(task_id).with_suffix(".txt").unlink(missing_ok=True)
        return self._notes / f"{task_id}.out", self._notes / f"{task_id}.err"

    def finish(
        self,
        task_id: str,
        seconds: float,
        stopped: bool,
        is_log: bool,
        deleted: list[str] | None = None,
        spent: Mapping[str, float] | None = None,
    ) -> None:
        """`deleted` is None where the task's folder holds the whole app."""
        if is_log:
            self._log(task_id).parent.mkdir(exist_ok=True)
            (self._notes / f"{task_id}.out").replace(self._log(task_id))
        else:
            keep_as_text(
                self._notes / f"{task_id}.out",
                self._notes / f"{task_id}.err",
                self._log(task_id).with_suffix(".txt"),
            )
        with self._lock:
            self._effort[task_id] = {"seconds": seconds, **(spent or {})}
            if stopped:
                self._stopped.add(task_id)
            if deleted is not None:
                self._deleted[task_id] = deleted
            self._save()

    def _has_work(self, task_id: str) -> bool:
        return (self.folder / task_id).is_dir() or layer_of(self.folder, task_id).is_file()

    def _log(self, task_id: str) -> Path:
        return self.folder / LOGS / f"{task_id}.jsonl"

    def _earlier(self) -> Manifest:
        if not self._notes.is_dir() and self.folder.exists() and any(self.folder.iterdir()):
            message = "This holds something other than a run of `fullpass solve`. Use a new folder."
            raise InvalidInput.because("other_run", message, str(self.folder))
        if not (file := self.folder / MANIFEST).exists():
            return Manifest()
        return validated(Manifest, read_json(file, str(file)), str(file))

    def _earlier_setup(self) -> dict[str, str]:
        file = self._notes / "setup"
        return dict(read_json(file, str(file))) if file.exists() else {}

    def _require_same_setup(self) -> None:
        earlier = self._earlier_setup()
        differences = [
            f'its {key.replace("_", " ")} is "{earlier.get(key)}", not "{value}"'
            for key, value in self._setup.items()
            if earlier.get(key) != value
        ]
        if differences:
            message = f"This holds another run: {'; '.join(differences)}. Use a new folder."
            raise InvalidInput.because("other_run", message, str(self.folder))

    def _save(self) -> None:
        manifest = {**self._head, "effort": dict(sorted(self._effort.items()))}
        if self._stopped:
            manifest["stopped"] = sorted(self._stopped)
        if self._deleted:
            deleted = {task: paths for task, paths in sorted(self._deleted.items()) if paths}
            manifest |= {"delta": True, "tasks": sorted(self._deleted), "deleted": deleted}
        self._write(self.folder / MANIFEST, manifest)

    def _write(self, file: Path, content: Mapping[str, object]) -> None:
        draft = self._notes / "draft"
        draft.write_text(json.dumps(content, indent=2) + "\n")
        draft.replace(file)
