"""Split a unified diff into files, for display. It may be cut short, or not be a diff at all."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_GIT_HEADER = re.compile(r"diff --git .* \"?b/(.*?)\"?")
_NO_FILE = "/dev/null"


class DiffLine(NamedTuple):
    # "added", "removed", "hunk", or empty for a line that stays.
    kind: str
    # In the new file, or in the old one for a removed line.
    number: int | None
    text: str


@dataclass
class FileDiff:
    name: str
    lines: list[DiffLine] = field(default_factory=list)

    @property
    def added(self) -> int:
        return sum(line.kind == "added" for line in self.lines)

    @property
    def removed(self) -> int:
        return sum(line.kind == "removed" for line in self.lines)


@dataclass
class Diff:
    files: list[FileDiff] = field(default_factory=list)
    # Lines that belong to no file, such as "Binary files differ".
    notes: list[str] = field(default_factory=list)


def read_diff(text: str) -> Diff:
    diff = Diff()
    old_name, in_git_header = "", False
    # The numbers of the lines that are still due in this hunk. Counting them is the only way to
    # tell a removed "-- comment" from a file's header.
    old = new = range(0)
    for line in text.replace("\r\n", "\n").removesuffix("\n").split("\n"):
        if old and line.startswith("-"):
            diff.files[-1].lines.append(DiffLine("removed", old[0], line))
            old = old[1:]
        elif new and line.startswith("+"):
            diff.files[-1].lines.append(DiffLine("added", new[0], line))
            new = new[1:]
        elif old and new and line[:1] in ("", " "):
            diff.files[-1].lines.append(DiffLine("", new[0], line))
            old, new = old[1:], new[1:]
        elif diff.files and (hunk := _HUNK.match(line)):
            old, new = _numbers(hunk[1], hunk[2]), _numbers(hunk[3], hunk[4])
            diff.files[-1].lines.append(DiffLine("hunk", None, line))
            in_git_header = False
        elif header := _GIT_HEADER.fullmatch(line):
            diff.files.append(FileDiff(header[1]))
            old = new = range(0)
            in_git_header = True
        elif line.startswith("--- "):
            old_name = _path(line)
        elif line.startswith("+++ "):
            if not in_git_header:
                diff.files.append(FileDiff(old_name if _path(line) == _NO_FILE else _path(line)))
        elif in_git_header or (diff.files and line.startswith("\\")):
            if not line.startswith("index "):
                diff.files[-1].lines.append(DiffLine("hunk", None, line))
        elif line:
            diff.notes.append(line)
    return diff


def _numbers(first: str, count: str | None) -> range:
    return range(int(first), int(first) + int(count or 1))


def _path(header: str) -> str:
    return re.sub(r"^[ab]/", "", header[4:].partition("\t")[0])
