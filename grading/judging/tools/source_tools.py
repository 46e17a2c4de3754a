"""List, search and read an app's source, without ever leaving its folder."""

import time
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from grading.patches.changes import file_diff, source_files

_MAX_FILE_BYTES = 4 * 2**20
_MAX_MATCHES = 100
_SEARCH_SECONDS = 5
# A longer line is shown as several, so that minified code can be paged through.
_LINE_WIDTH = 400


class ToolError(Exception):
    """A tool could not do as it was asked. The message is for the model."""


class AppSource:
    """A path is looked up among the files that we listed, and never joined to a folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @cached_property
    def files(self) -> dict[str, Path]:
        return dict(sorted(source_files(self._folder).items()))

    def listing(self, path: str) -> str:
        return "\n".join(f"{name} ({f.stat().st_size} bytes)" for name, f in self._below(path))

    def search(self, text: str, path: str) -> str:
        deadline, wanted = time.monotonic() + _SEARCH_SECONDS, text.lower()
        matches: list[str] = []
        for name, file in self._below(path):
            for number, line in enumerate((_text_of(file) or "").splitlines(), 1):
                if len(matches) >= _MAX_MATCHES or time.monotonic() > deadline:
                    return "\n".join([*matches, "[The search stopped here. Narrow it.]"])
                if (at := line.lower().find(wanted)) >= 0:
                    matches.append(f"{name}:{number}: {line[max(0, at - 100) : at + 200].strip()}")
        return "\n".join(matches) or "No line holds that text."

    def file(self, path: str) -> Path:
        if (file := self.files.get(_normal(path))) is None:
            raise ToolError("There is no such file. `list_files` names them.")
        return file

    def text(self, path: str) -> str:
        if (text := _text_of(self.file(path))) is None:
            raise ToolError("That file is binary, or too large to read.")
        return text

    def diff_from(self, before: "AppSource", path: str) -> str:
        name = _normal(path)
        old, new = before.files.get(name), self.files.get(name)
        if not (old or new):
            raise ToolError("Neither app has such a file.")
        return file_diff(name, old, new) or "The file is unchanged."

    def _below(self, path: str) -> list[tuple[str, Path]]:
        prefix = f"{_normal(path)}/".lstrip("/")
        found = [(name, file) for name, file in self.files.items() if f"{name}/".startswith(prefix)]
        if not found:
            raise ToolError("There is no such file or folder.")
        return found


def page_of(text: str, first: int, characters: int) -> str:
    """Numbered lines from `first`, as many as fit, and then where to go on from."""
    shown: list[str] = []
    room = characters - 50
    for number, line in enumerate(_wrapped(text.splitlines()), 1):
        if number >= first:
            room -= len(line) + 10
            if room < 0 and shown:
                return "\n".join([*shown, f"[Continues at line {number}.]"])
            shown.append(f"{number}: {line}")
    return "\n".join(shown) or "There are no lines here."


def _wrapped(lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        for start in range(0, len(line) or 1, _LINE_WIDTH):
            yield line[start : start + _LINE_WIDTH]


def _normal(path: str) -> str:
    return "/".join(part for part in path.split("/") if part not in ("", "."))


def _text_of(file: Path) -> str | None:
    if file.stat().st_size > _MAX_FILE_BYTES or b"\0" in (content := file.read_bytes()):
        return None
    return content.decode(errors="replace")
