"""Read a patch file by file: what can be applied as it is, and what cannot."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from fullpass_formats.files.file_names import is_skipped
from grading.patches.named_files import named_files, unquoted

_GIT_SECTION = re.compile(rb"^(?=diff --git )", re.MULTILINE)
_PLAIN_SECTION = re.compile(rb"^(?=--- .*\n\+\+\+ .*\n@@ )", re.MULTILINE)
_NO_DATA = re.compile(rb"^Binary files (.+) and (.+) differ\r?\n", re.MULTILINE)
_INDEX = re.compile(rb"^index .*\n", re.MULTILINE)
_MOVED = re.compile(rb"^(rename from|copy from|old mode) ", re.MULTILINE)
# A line of a hunk, unless the next one says that it has no line end.
_HUNK_LINE = re.compile(rb"^([ +-].*?|)\r?\n(?!\\)", re.MULTILINE)


@dataclass
class Sections:
    text: list[bytes] = field(default_factory=list)
    # Only git can apply these.
    binary: list[bytes] = field(default_factory=list)
    # Binary files that are deleted, and files whose change cannot be made.
    deleted: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    # False for text that names no file.
    is_patch: bool = False


def read_sections(patch: bytes, starting: Mapping[str, Path]) -> Sections:
    found = Sections(is_patch=bool(named_files(patch) or _NO_DATA.search(patch)))
    for section in (_GIT_SECTION if _GIT_SECTION.search(patch) else _PLAIN_SECTION).split(patch):
        header = section.partition(b"\n@@ ")[0] + b"\n"
        names = named_files(header) - {"/dev/null", "dev/null"}
        if names and any(map(is_skipped, max(sorted(names), key=len).strip('"').split("/"))):
            continue
        if no_data := _NO_DATA.search(header):
            # `git diff` writes this without --binary, often for a cache that the agent left.
            is_deleted = no_data[2] == b"/dev/null"
            path = _path(no_data[1 if is_deleted else 2], header)
            (found.deleted if is_deleted else found.left_out).append(path)
            if _MOVED.search(header):
                found.text.append(_INDEX.sub(b"", header[: no_data.start()]))
            elif not section.startswith(b"diff --git "):
                found.text.append(_NO_DATA.sub(b"", section))
        elif b"\nGIT binary patch" in header:
            # Without a blank line after its data, git passes over the entry and reports success.
            found.binary.append(section + b"\n")
        else:
            found.text.append(section)
    found.deleted = [path for path in found.deleted if path in starting]
    return found


def with_line_ends_of_file(section: bytes, starting: Mapping[str, Path]) -> bytes:
    """Saving a patch may change its line ends, so that they are no longer its file's."""
    header, marker, hunks = section.partition(b"\n@@ ")
    header = header.replace(b"\r\n", b"\n").removesuffix(b"\r")
    files = (starting[name] for name in sorted(named_files(header), key=len) if name in starting)
    if not (file := next(files, None)) or file.is_symlink():
        return header + marker + hunks
    content = file.read_bytes()
    ending = b"\r\n" if 2 * content.count(b"\r\n") > content.count(b"\n") else b"\n"
    adapted = _HUNK_LINE.sub(lambda line: (line[1] or b" ") + ending, marker[1:] + hunks)
    return header + marker[:1] + adapted


def lacks_prefixes(patch: bytes) -> bool:
    """Whether a header gives the same name twice, as after `git diff --no-prefix`."""
    lines = re.findall(rb"^diff --git ([^\r\n]+)", patch, re.MULTILINE)
    return any(names == b" ".join([names[: len(names) // 2]] * 2) for names in lines)


def _path(written: bytes, header: bytes) -> str:
    name = next(unquoted(written), written).decode(errors="replace")
    return name if lacks_prefixes(header) else name.partition("/")[2] or name
