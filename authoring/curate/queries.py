"""A user's turn in a conversation, and why one may be dropped."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

DROPPED_FILE = "dropped.jsonl"


@dataclass(frozen=True)
class Commit:
    id: str
    # Where the harness ran, which may have been on another machine.
    working_folder: str
    # Whether an earlier turn had changed the app since.
    outdated: bool = False


@dataclass(slots=True, eq=False)
class Query:
    conversation: str
    text: str
    log: Path
    # Where it is in the log, such as "line 3" or "turn 2".
    place: str
    time: datetime | None = None
    # The app before the edit: a path as the log spells it, or a commit.
    app: str | Commit | None = None
    # None is unknown.
    edited: bool | None = None
    rollback: bool = False
    blocked: bool = False


class Unusable(Exception):
    """A selected query cannot become a task. That is listed, and is no error."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


@dataclass(frozen=True, slots=True)
class DroppedQuery:
    query: Query
    reason: str
    detail: str = ""
