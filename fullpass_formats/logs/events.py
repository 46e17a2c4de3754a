"""What a log says, in terms that are the same for every harness."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from fullpass_formats.runs.effort import ToolKind

# Figures under the names that Effort gives them. One that is not known is absent.
Spent = Mapping[str, float]


@dataclass(frozen=True, kw_only=True)
class LogEvent:
    time: datetime | None = None
    # Whether it belongs to a sub-agent.
    delegated: bool = False


@dataclass(frozen=True)
class Session(LogEvent):
    """Facts about the whole log. They may come in several parts; what is not said is empty."""

    harness: str = ""
    harness_version: str = ""
    model: str = ""
    session_id: str = ""
    working_folder: str = ""
    git_commit: str = ""
    # Whether the rest of the conversation is in another file.
    partial: bool = False


@dataclass(frozen=True)
class Turn(LogEvent):
    """One call to a model, or several that the log does not tell apart."""

    model: str = ""
    calls: int = 1


@dataclass(frozen=True)
class Message(LogEvent):
    role: Literal["user", "assistant"]
    text: str


@dataclass(frozen=True)
class LoggedToolCall(LogEvent):
    id: str
    name: str
    kind: ToolKind
    # Each argument as text; one that was not text is written as JSON.
    input: Mapping[str, str]


@dataclass(frozen=True)
class LoggedToolResult(LogEvent):
    call_id: str
    text: str
    failed: bool = False


@dataclass(frozen=True)
class Failure(LogEvent):
    """An error of the harness or the model's API."""

    text: str
    # Whether the log's own fields say that a call to the model failed.
    api: bool = False
    # The log's names for the error, such as "prompt_too_long".
    code: str = ""


@dataclass(frozen=True)
class LoggedUsage(LogEvent):
    """Spending to add to what came before."""

    spent: Spent = field(default_factory=dict)
    # Whether the next Totals will count it too.
    in_totals: bool = True


@dataclass(frozen=True)
class Totals(LogEvent):
    """The harness's own sums since its last Totals. They replace ours for that stretch."""

    spent: Spent = field(default_factory=dict)
    # Whether they count what sub-agents spent, even in a Usage that is not `in_totals`.
    with_sub_agents: bool = False
