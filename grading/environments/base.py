"""A place to run commands. A verifier or an agent is written against this, and nothing below it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path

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
