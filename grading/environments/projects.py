"""A task's starting project, set up once, from which fresh environments are started."""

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
from fullpass_formats.files.digests import digests_of, sha256_of
from fullpass_formats.files.trees import read_tree
from grading.environments.base import Environment
from grading.faults import PlatformFault
from grading.patches.changes import Changes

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
    known = task.repository.commit if task.repository else task.project_id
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
