"""One page of a log, as a person reads it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from fullpass_formats.logs.events import (
    Failure,
    LogEvent,
    LoggedToolCall,
    LoggedToolResult,
    Message,
    Turn,
)

STEPS_PER_PAGE = 200
LONGEST_TEXT = 4000


@dataclass(frozen=True)
class Step:
    # "user", "assistant", "result", "error", or a tool's kind.
    kind: str
    title: str
    text: str
    characters_cut: int
    # The main agent's turn, or 0 before the first.
    turn: int
    time: datetime | None
    delegated: bool


def timeline_page(events: Iterable[LogEvent], number: int) -> tuple[list[Step], bool]:
    """The steps on a page, counted from 1, and whether more follow."""
    start = (number - 1) * STEPS_PER_PAGE
    steps = list(islice(_steps(events), start, start + STEPS_PER_PAGE + 1))
    return steps[:STEPS_PER_PAGE], len(steps) > STEPS_PER_PAGE


def _steps(events: Iterable[LogEvent]) -> Iterator[Step]:
    turn = 0
    for event in events:
        match event:
            case Message():
                kind, title, text = str(event.role), event.role.capitalize(), event.text
            case LoggedToolCall():
                kind, title = event.kind, event.name or "Tool"
                text = "\n".join(f"{key}: {value}" for key, value in event.input.items())
            case LoggedToolResult(failed=True):
                kind, title, text = "error", "The tool failed", event.text
            case LoggedToolResult():
                kind, title, text = "result", "Result", event.text
            case Failure():
                kind, title, text = "error", "Error", event.text
            case _:
                turn += event.calls if isinstance(event, Turn) and not event.delegated else 0
                continue
        cut = max(0, len(text) - LONGEST_TEXT)
        yield Step(kind, title, text[:LONGEST_TEXT], cut, turn, event.time, event.delegated)
