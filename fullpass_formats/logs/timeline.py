"""A log as steps that a person reads, and where two logs part."""

import io
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain, islice, zip_longest
from typing import IO

from fullpass_formats.control_characters import without_controls
from fullpass_formats.limits import MIB
from fullpass_formats.logs.events import (
    Failure,
    LogEvent,
    LoggedToolCall,
    LoggedToolResult,
    Message,
    Session,
    Turn,
)
from fullpass_formats.secret_patterns import Mask
from fullpass_formats.text_files import open_text

STEPS_PER_PAGE = 200
LONGEST_TEXT = 4000
# A secret that the cut would split must be seen whole to be masked.
_LONGEST_MASKED = 3 * LONGEST_TEXT
_MOST_PLAIN_BYTES = MIB
_MOST_COMPARED = 2000
_SHOWN_BEFORE = 3
_SHOWN_AFTER = 40
# What differs between any two runs: scratch folders, ids, addresses, times and durations.
_BY_CHANCE = re.compile(
    r"/(?:var/)?tmp/[^\s/]+|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|0x[0-9a-f]{6,16}"
    r"|(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d{1,9})?"
    r"|\b\d{1,9}(?:\.\d{1,9} ?(?:m?s|seconds)| ?ms)\b"
)


@dataclass(frozen=True)
class Step:
    # "user", "assistant", "result", "error", a tool's kind, or "line" for one of plain text.
    kind: str
    title: str
    text: str
    # Its place in the log, from 1.
    number: int
    # The main agent's turn, or 0 before the first.
    turn: int = 0
    time: datetime | None = None
    delegated: bool = False
    characters_cut: int = 0
    # Where the agent worked, if the log says.
    folder: str = ""

    @property
    def page(self) -> int:
        return 1 + (self.number - 1) // STEPS_PER_PAGE

    def shown(self, mask: Mask) -> "Step":
        """Masked, and then cut to length."""
        start = self.text[:_LONGEST_MASKED]
        text = mask(start)
        cut = max(0, len(text) - LONGEST_TEXT) + len(self.text) - len(start)
        return replace(self, title=mask(self.title), text=text[:LONGEST_TEXT], characters_cut=cut)


@dataclass(frozen=True)
class Parting:
    """Two logs around the first step at which they differ. Each list of two has one for each."""

    # How many steps are alike, and the last of those.
    alike: int
    before: list[Step]
    # The first step that differs comes first. Empty for a log that has ended.
    after: list[list[Step]]
    # False where the logs are alike to their ends, or as far as they were compared.
    is_found: bool


def parting(a: Iterator[Step], b: Iterator[Step], masks: tuple[Mask, Mask]) -> Parting:
    before, alike = deque[Step](maxlen=_SHOWN_BEFORE), 0
    firsts: tuple[Step | None, Step | None] = None, None
    for one, other in islice(zip_longest(a, b), _MOST_COMPARED):
        if not (one and other and _gist(one, masks[0]) == _gist(other, masks[1])):
            firsts = one, other
            break
        before.append(one)
        alike += 1
    after = [
        opening(chain([first] if first else [], rest), mask)
        for first, rest, mask in zip(firsts, (a, b), masks, strict=True)
    ]
    return Parting(alike, [step.shown(masks[0]) for step in before], after, any(firsts))


def opening(steps: Iterable[Step], mask: Mask) -> list[Step]:
    return [step.shown(mask) for step in islice(steps, _SHOWN_AFTER)]


def _gist(step: Step, mask: Mask) -> tuple[str, str, str]:
    """Masked first, or a log of one's own could be used to test a guess at another's secret."""
    text = mask(step.text[:_LONGEST_MASKED])
    text = text.replace(step.folder, "") if step.folder else text
    return step.kind, step.title, _BY_CHANCE.sub("", text)


def timeline_page(steps: Iterable[Step], number: int, mask: Mask) -> tuple[list[Step], bool]:
    """The steps on a page, counted from 1, and whether more follow."""
    start = (number - 1) * STEPS_PER_PAGE
    page = list(islice(steps, start, start + STEPS_PER_PAGE + 1))
    return [step.shown(mask) for step in page[:STEPS_PER_PAGE]], len(page) > STEPS_PER_PAGE


def both_ends(log: IO[bytes]) -> bytes:
    """All of a short plain-text log. Of a long one, how it began and how it ended."""
    size, half = log.seek(0, io.SEEK_END), _MOST_PLAIN_BYTES // 2 - 100
    log.seek(0)
    if size <= _MOST_PLAIN_BYTES:
        return log.read()
    start = log.read(half).rpartition(b"\n")[0]
    log.seek(size - half)
    end = log.read().partition(b"\n")[2]
    return b"\n".join([start, f"[{size - len(start) - len(end):,} bytes left out]".encode(), end])


def plain_steps(log: IO[bytes], mask: Mask) -> Iterator[Step]:
    """A step for each line. It is masked whole, since a private key spans many."""
    text = open_text(io.BytesIO(both_ends(log)), errors="replace").read()
    lines = filter(str.strip, mask(without_controls(text)).splitlines())
    return (Step("line", "", line, number) for number, line in enumerate(lines, 1))


def steps_of(events: Iterable[LogEvent]) -> Iterator[Step]:
    turn, number, folder = 0, 0, ""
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
            case Session():
                folder = folder or event.working_folder
                continue
            case _:
                turn += event.calls if isinstance(event, Turn) and not event.delegated else 0
                continue
        number += 1
        yield Step(kind, title, text, number, turn, event.time, event.delegated, folder=folder)
