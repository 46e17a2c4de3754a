"""The folder of one run. Its run.json lists the finished tasks, so it can be resumed."""

import json
import os
import shutil
import tarfile
import threading
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import lock_descriptor

from authoring.solve.attempt import ERR, OUT, WORK
from authoring.solve.turns import KeptTurn, Terms, has_turns
from authoring.solve.workspace import layer_of
from fullpass_formats.problems import InvalidInput
from fullpass_formats.runs.run_folder import Manifest
from fullpass_formats.runs.run_layout import LOG_ENDINGS, LOGS, MANIFEST, TURNS
from fullpass_formats.runs.run_settings import RunSettings
from fullpass_formats.schemas import validated
from fullpass_formats.text_files import read_json
from grading.sandbox.bubblewrap import link_or_copy
from grading.sandbox.scratch import remove_tree

# Readers of a run skip a folder whose name starts with a dot.
NOTES = ".solve"
UNSTATED = "unstated"
_ASKED = "asked"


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


class _Turn:
    """One turn's tasks, in a folder that is laid out as a run."""

    def __init__(self, folder: Path) -> None:
        self.folder, file = folder, folder / MANIFEST
        self.earlier = earlier = (
            validated(Manifest, read_json(file, str(file)), str(file))
            if file.exists()
            else Manifest()
        )
        kept = earlier.model_dump(exclude_none=True)["effort"]
        # Deleting a task's folder or layer asks for it to be run again.
        self.effort = {task: spent for task, spent in kept.items() if self._has_work(task)}
        self._stopped = set(earlier.stopped) & self.effort.keys()
        # The tasks whose folders hold only changes, each with the files that it deletes.
        self._deleted = {
            task: earlier.deleted.get(task, [])
            for task in earlier.tasks or ()
            if task in self.effort
        }

    def _has_work(self, task_id: str) -> bool:
        return (self.folder / task_id).is_dir() or layer_of(self.folder, task_id).is_file()

    def remove(self, task_id: str) -> None:
        remove_tree(self.folder / task_id)
        layer_of(self.folder, task_id).unlink(missing_ok=True)
        for ending in LOG_ENDINGS:
            (self.folder / LOGS / f"{task_id}{ending}").unlink(missing_ok=True)
        self.effort.pop(task_id, None)
        self._deleted.pop(task_id, None)
        self._stopped.discard(task_id)

    def add(self, task_id: str, turn: KeptTurn) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        for work in (turn.folder / WORK).iterdir():
            if work.is_dir():
                shutil.copytree(work, self.folder / work.name, copy_function=link_or_copy)
            else:
                link_or_copy(str(work), str(self.folder / work.name))
        if turn.log:
            (self.folder / LOGS).mkdir(exist_ok=True)
            shutil.copyfile(turn.log, self.folder / LOGS / f"{task_id}{turn.log.suffix}")
        done = turn.attempt
        self.effort[task_id] = {"seconds": done.seconds, **done.spent}
        if done.stopped:
            self._stopped.add(task_id)
        if done.deleted is not None:
            self._deleted[task_id] = done.deleted

    def add_empty_layer(self, task_id: str) -> None:
        tarfile.open(layer_of(self.folder, task_id), "w:gz").close()
        self.effort[task_id] = {}

    @property
    def manifest(self) -> dict[str, object]:
        manifest: dict[str, object] = {"effort": dict(sorted(self.effort.items()))}
        if self._stopped:
            manifest["stopped"] = sorted(self._stopped)
        if self._deleted:
            deleted = {task: paths for task, paths in sorted(self._deleted.items()) if paths}
            manifest |= {"delta": True, "tasks": sorted(self._deleted), "deleted": deleted}
        return manifest


class Output:
    """A task joins the run with all of its turns at once, so no grade is of half a conversation."""

    def __init__(
        self,
        folder: Path,
        tags: Mapping[str, str],
        stated: RunSettings,
        setup: Mapping[str, str],
        benchmark_version: str = "",
        terms: Terms | None = None,
    ) -> None:
        """Changes nothing. `setup` is whatever else a resumed run must share with its start."""
        self.folder, self.terms = folder, terms or Terms()
        self._notes = folder / NOTES
        self._setup = {**tags, **{k: v or UNSTATED for k, v in vars(stated).items()}, **setup}
        self._lock = threading.Lock()
        if not self._notes.is_dir() and folder.exists() and any(folder.iterdir()):
            message = "This holds something other than a run of `fullpass solve`. Use a new folder."
            raise InvalidInput.because("other_run", message, str(folder))
        later = (folder / TURNS / str(number + 2) for number in range(self.terms.follow_ups))
        self._turns = [_Turn(each) for each in (folder, *later)]
        earlier = self._turns[0].earlier
        has_begun = bool(self._turns[0].effort) or has_turns(self._notes.glob(f"{TURNS}/*"))
        self._head = {"format": 1, "id": earlier.id or uuid.uuid4().hex, **tags}
        # A resumed run keeps the version that it began on, so the site can warn of a newer one.
        if begun_on := earlier.benchmark_version if has_begun else benchmark_version:
            self._head["benchmark_version"] = begun_on
        # The other settings are the user's, added by hand.
        ours = ["mode"]
        if self._earlier_setup().get("effort", UNSTATED) != UNSTATED:
            ours.append("effort")
        settings = {key: value for key, value in earlier.settings.items() if key not in ours}
        if settings := settings | stated.stated():
            self._head["settings"] = settings
        if follow_ups := self.terms.follow_ups:
            self._head |= {"follow_ups": follow_ups, "feedback": self.terms.feedback}
            self._setup |= {"follow_ups": str(follow_ups), "feedback": self.terms.feedback}
        if has_begun:
            self._require_same_setup()
        self._is_fresh = not has_begun

    def turns_of(self, task_id: str) -> Path:
        """Where its turns are kept until it is finished."""
        return self._notes / TURNS / task_id

    def is_finished(self, task_id: str) -> bool:
        return task_id in self._turns[0].effort and not self.turns_of(task_id).exists()

    def open(self) -> None:
        if self._is_fresh and self._earlier_setup().get("follow_ups"):
            # Every first turn has been deleted, and these may be of more follow-ups than now.
            remove_tree(self.folder / TURNS)
            self._turns[1:] = [_Turn(turn.folder) for turn in self._turns[1:]]
        self._notes.mkdir(parents=True, exist_ok=True)
        self._write(self._notes / "setup", self._setup)
        self._save()

    def is_redoing(self, task_ids: Collection[str]) -> bool:
        """Whether just these tasks were asked for last, and are not all finished yet."""
        file = self._notes / _ASKED
        is_same = file.exists() and read_json(file, str(file)) == {"tasks": sorted(task_ids)}
        return is_same and not all(map(self.is_finished, task_ids))

    def redo(self, task_ids: Collection[str]) -> None:
        """What the run has of each stays, until another attempt is there to take its place."""
        for task_id in task_ids:
            self.turns_of(task_id).mkdir(parents=True, exist_ok=True)
        self._write(self._notes / _ASKED, {"tasks": sorted(task_ids)})

    def finish(self, task_id: str, turns: Sequence[KeptTurn]) -> None:
        """If this is cut short, the kept turns are still there, and it is done again."""
        with self._lock:
            for place in self._turns:
                place.remove(task_id)
            for place, turn in reversed(list(zip(self._turns, turns, strict=False))):
                place.add(task_id, turn)
                name = task_id if turn.number == 1 else f"{task_id}.turn-{turn.number}"
                for printed in (OUT, ERR):
                    if (turn.folder / printed).exists():
                        shutil.copyfile(turn.folder / printed, self._notes / f"{name}.{printed}")
            self._save()
            # Half of a deleted folder must not be taken for kept turns.
            remove_tree(done := self._notes / "done")
            remove_tree(self.turns_of(task_id).replace(done))

    def leave_unattempted(self, task_id: str) -> None:
        """It gets an empty layer, unless the run has work on it.

        A grader learns that a task is left out by grading it, and would score a missing one zero.
        """
        with self._lock:
            if task_id not in self._turns[0].effort:
                self._turns[0].add_empty_layer(task_id)
                self._save()
            remove_tree(self.turns_of(task_id))

    def _earlier_setup(self) -> dict[str, str]:
        file = self._notes / "setup"
        return dict(read_json(file, str(file))) if file.exists() else {}

    def _require_same_setup(self) -> None:
        # A run with no follow-ups notes none.
        earlier, setup = (
            {"follow_ups": "0", **each} for each in (self._earlier_setup(), self._setup)
        )
        differences = [
            f'its {key.replace("_", " ")} is "{earlier.get(key)}", not "{value}"'
            for key, value in setup.items()
            if earlier.get(key) != value
        ]
        if differences:
            message = f"This holds another run: {'; '.join(differences)}. Use a new folder."
            raise InvalidInput.because("other_run", message, str(self.folder))

    def _save(self) -> None:
        first, *later = self._turns
        for turn in later:
            if turn.folder.exists():
                self._write(turn.folder / MANIFEST, turn.manifest)
        self._write(self.folder / MANIFEST, {**self._head, **first.manifest})

    def _write(self, file: Path, content: Mapping[str, object]) -> None:
        draft = self._notes / "draft"
        draft.write_text(json.dumps(content, indent=2) + "\n")
        draft.replace(file)
