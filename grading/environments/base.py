"""A place to run commands. A verifier or an agent is written against this, and nothing below it."""

import json
import os
import shutil
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from fullpass_formats.benchmarks.task_files import write_starting_files
from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.files.trees import digests_of, read_tree, sha256_of
from grading.faults import PlatformFault
from grading.patches.changes import Changes
from grading.sandbox.execution import KEPT_OUTPUT_BYTES, Completed

# Every command gets these, so that the same work gets the same verdict on any worker.
REPEATABLE = {"PYTHONHASHSEED": "0"}
# Among changes, the name of a layer that holds whatever the other changes do not.
LAYER = "/"


class Environment(ABC):
    """It has been started, and holds a task's starting state. Its maker stops it."""

    # Where commands start, and what relative paths are relative to.
    workdir: str
    # A folder outside the working directory that commands may write to, for reports and logs.
    logs: str

    @abstractmethod
    def exec(
        self,
        line: str,
        seconds: float,
        *,
        variables: Mapping[str, str] | None = None,
        user: str = "",
        kept_bytes: int = KEPT_OUTPUT_BYTES,
    ) -> Completed:
        """Run a shell line within the environment's limits."""

    @abstractmethod
    def put(self, changes: Changes) -> None:
        """Write and delete files, keeping modes and links."""

    @abstractmethod
    def get(self, path: str, most_bytes: int) -> dict[str, Path]:
        """The regular files at or below `path`, by their paths as `path` spells them.

        Links are not followed. Files are left out once `most_bytes` would be passed.
        """


# Python trusts bytecode whose source has the same size and second, so a starting file must never
# share its second with the submission's version of it.
_LONG_AGO = 1_000_000_000
_DIGESTS = "digests.json"


class Project(ABC):
    """It holds no hidden file and nothing of any submission."""

    # The task's own files, as a submitter has them, and the SHA-256 of each.
    starting: Mapping[str, Path]
    digests: Mapping[str, str]
    # Those that the setup command or the image has changed, as they are in an environment.
    after_setup: Mapping[str, Path]
    # The top-level modules that the environment provides, which a submission may not shadow.
    modules: frozenset[str] = frozenset()
    # The digest of the task's image, if it has one.
    image: str = ""

    @abstractmethod
    def start(self) -> AbstractContextManager[Environment]: ...

    def apply(self, changes: Changes, environment: Environment) -> None:
        """Put a submission's changes in an environment that was started from this project."""
        environment.put(changes)

    def changes_of_layer(self, layer: Path) -> Changes:
        raise PlatformFault("A layer was given for a task that has no container.")

    def with_setup(self, changes: Changes, folder: Path) -> Changes:
        """Keep what the setup did to a file too. Where both changed a line, the submission wins."""
        merged = dict(changes)
        for number, path in enumerate(sorted(changes.keys() & self.after_setup.keys())):
            if (new := changes[path]) and not new.is_symlink():
                merged[path] = file = Path(shutil.copy(new, folder / str(number)))
                versions = (file, self.starting[path], self.after_setup[path])
                # It leaves a binary file as it is.
                subprocess.run(["git", "merge-file", "--ours", *versions], capture_output=True)
        return merged


def identity_of_files(task: Task) -> object:
    """JSON that is equal for tasks with the same starting files."""
    known = ["commit", task.repository.commit] if task.repository else task.project_id
    return known or list(digests_of(read_tree(task.starting_app, links=True)).items())


def check_out(task: Task, entry: Path, name: str) -> dict[str, Path]:
    """Write the starting files into the folder `name` of a stored entry, and note their digests."""
    if not task.repository and not task.starting_app.is_dir():
        raise PlatformFault("The task's starting project left the cache just before it was needed.")
    files = write_starting_files(task, entry / name, links=True)
    for file in files.values():
        os.utime(file, (_LONG_AGO, _LONG_AGO), follow_symlinks=False)
    digests = {path: "" if file.is_symlink() else sha256_of(file) for path, file in files.items()}
    (entry / _DIGESTS).write_text(json.dumps(digests))
    return files


def digests_in(entry: Path) -> dict[str, str]:
    return dict(json.loads((entry / _DIGESTS).read_bytes()))
