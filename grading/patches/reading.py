"""Read a patch as people really write and save it: its commits, files, names and hunks."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from fullpass_formats.files.file_names import is_skipped

_HEADER = re.compile(
    rb"^[ \t]*(diff --git|---|\+\+\+|\*\*\*|Index:|(?:rename|copy) (?:from|to)) (.+)$", re.MULTILINE
)
_QUOTED = re.compile(rb'"((?:[^"\\]|\\.)*)"')


def named_files(patch: bytes, depths: Sequence[int] = (0, 1, 2)) -> set[str]:
    """Each name without so many of its first folders, such as "a/". Extra names do no harm."""
    names = set[str]()
    for header in _HEADER.finditer(patch):
        for name in map(os.fsdecode, _names(header[1], header[2].rstrip(b"\r"))):
            parts = re.split("/+", name)
            names.update(posixpath.normpath("/".join(parts[depth:])) for depth in depths)
    return names - {"."}


def unquoted(text: bytes) -> Iterator[bytes]:
    for quoted in _QUOTED.findall(text):
        # git writes unusual bytes as C does.
        with suppress(UnicodeError):
            yield quoted.decode("unicode_escape").encode("latin-1")


def _names(keyword: bytes, text: bytes) -> Iterator[bytes]:
    yield from unquoted(text)
    if keyword == b"diff --git":
        # Names may hold spaces. The two are equally long, unless other lines give them.
        yield text[: len(text) // 2]
    else:
        yield text.partition(b"\t")[0]
        yield text.partition(b" ")[0]


_COMMIT_MESSAGE = re.compile(
    rb"^(?:From|commit) [0-9a-f]{40}.*?(?=^diff --git |\Z)", re.MULTILINE | re.DOTALL
)
# Each takes a sandbox of its own. Any further ones are applied together.
_MOST_COMMITS = 100
_GIT_SECTION = re.compile(rb"^(?=diff --git )", re.MULTILINE)
_PLAIN_SECTION = re.compile(rb"^(?=--- .*\n\+\+\+ .*\n@@ |Binary files )", re.MULTILINE)
# The line that names a hunk's old file, or else its new one.
_NAME_LINE = re.compile(
    rb"^--- /dev/null.*\n(\+\+\+ .*\n)@@ |^(--- .*\n)\+\+\+ .*\n@@ ", re.MULTILINE
)
_HUNK = re.compile(
    rb"^@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@.*((?:\n[ +\\-].*)*+)", re.MULTILINE
)
_HUNK_BEFORE_PROSE = re.compile(
    rb"^@@ -.*(?:\n++[ +\\-].*)*+\n(?=\n*+(?!@@ |diff ).)", re.MULTILINE
)
# `diff -r` writes this without -N.
_ONLY_IN = re.compile(rb"^Only in ([^:\r\n]+): ([^\r\n]+)", re.MULTILINE)
_NO_DATA = re.compile(rb"^Binary files (.+) and (.+) differ\r?\n", re.MULTILINE)
_SUBMODULE = re.compile(
    rb"\n--- ([^\t\r\n]+)\t?\r?\n\+\+\+ ([^\t\r\n]+)\t?\r?\n@@ .*\n[-+]Subproject commit \w{40}"
)
_INDEX = re.compile(rb"^index .*\n", re.MULTILINE)
_MOVED = re.compile(rb"^(rename from|copy from|old mode) ", re.MULTILINE)
# A line of a hunk, unless the next one says that it has no line end.
_HUNK_LINE = re.compile(rb"^([ +-].*?|)\r?\n(?!\\)", re.MULTILINE)
_PACKAGES = "node_modules"


@dataclass
class Sections:
    text: list[bytes] = field(default_factory=list)
    # Only git can apply these.
    binary: list[bytes] = field(default_factory=list)
    # Binary files that are deleted, and files whose change cannot be made.
    deleted: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


def names_a_file(patch: bytes) -> bool:
    return bool(named_files(patch) or _NO_DATA.search(patch))


def commits_of(patch: bytes) -> list[bytes]:
    return _COMMIT_MESSAGE.split(patch, _MOST_COMMITS) if _GIT_SECTION.search(patch) else [patch]


def read_sections(patch: bytes, starting: Mapping[str, Path], exact: bool) -> Sections:
    found = Sections()
    is_git = _GIT_SECTION.search(patch)
    for folder, file in () if is_git else _ONLY_IN.findall(patch):
        found.left_out.append(_path(folder.rstrip(b"/") + b"/" + file, b""))
    # A change that is given twice would undo itself, as the second looks written backwards.
    for section in dict.fromkeys((_GIT_SECTION if is_git else _PLAIN_SECTION).split(patch)):
        header = section.partition(b"\n@@ ")[0] + b"\n"
        names = named_files(header, [0]) - {"/dev/null", "dev/null"}
        if _skipped_part(longest := max(sorted(names), key=len, default="").strip('"'), exact):
            found.left_out.append(longest)
        elif no_data := _NO_DATA.search(header):
            # `git diff` writes this without --binary, often for a cache that the agent left.
            is_deleted = no_data[2] == b"/dev/null"
            path = _path(no_data[1 if is_deleted else 2], header)
            (found.deleted if is_deleted else found.left_out).append(path)
            if _MOVED.search(header):
                found.text.append(_INDEX.sub(b"", header[: no_data.start()]))
            elif not section.startswith(b"diff --git "):
                found.text.append(_NO_DATA.sub(b"", section))
        elif submodule := _SUBMODULE.search(section):
            name = submodule[2 if submodule[1] == b"/dev/null" else 1]
            found.left_out.append(_path(name, header))
        elif b"\nGIT binary patch" in header:
            # Without a blank line after its data, git passes over the entry and reports success.
            found.binary.append(section + b"\n")
        else:
            found.text.append(section)
    found.deleted = [path for path in found.deleted if path in starting]
    # Of what is skipped, only packages could have been meant as part of the work.
    parts = ((path, _skipped_part(path, exact)) for path in found.left_out)
    found.left_out = [f"{part}/" if part else p for p, part in parts if part in ("", _PACKAGES)]
    return found


def _skipped_part(path: str, exact: bool) -> str:
    skipped = (part for part in path.split("/") if is_skipped(part))
    return next((part for part in skipped if not (exact and part == _PACKAGES)), "")


def with_line_ends_of_file(section: bytes, starting: Mapping[str, Path], depth: int) -> bytes:
    """Saving a patch may change its line ends, so that they are no longer its file's."""
    header, marker, hunks = section.partition(b"\n@@ ")
    header = header.replace(b"\r\n", b"\n").removesuffix(b"\r")
    names = sorted(named_files(header, [depth]), key=len, reverse=True)
    files = (starting[name] for name in names if name in starting)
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


def likely_depths(patch: bytes, starting: Mapping[str, Path]) -> tuple[int, ...]:
    """How many folders to take off its names, the likeliest first.

    With one too many, git would make or change a file in another folder, and report no error.
    """
    headers = b"".join(new or old for new, old in _NAME_LINE.findall(patch))
    written = {name for name in named_files(headers, [0]) if not name.startswith(("a/", "b/"))}
    folders = {posixpath.dirname(name) for name in written} - {""}
    if lacks_prefixes(patch) or (folders and folders & set(map(posixpath.dirname, starting))):
        return (0, 1)
    # `git diff --no-index old new` writes a/old/ and b/new/.
    found = [not named_files(headers, [depth]).isdisjoint(starting) for depth in (1, 2)]
    return (1, 2) if found == [False, True] else (1,)


def has_uncounted_lines(sections: Iterable[bytes]) -> bool:
    """git and patch would end such a hunk early, and report no error."""
    return any(
        lines.count(b"\n ") + lines.count(sign) > int(count or 1)
        for section in sections
        for old, new, lines in _HUNK.findall(section)
        for sign, count in ((b"\n-", old), (b"\n+", new))
    )


def with_hunks_ended(patch: bytes) -> bytes:
    """git counts a hunk anew only up to a line like this. Prose, or another header, misleads it."""
    apart = patch if _GIT_SECTION.search(patch) else _PLAIN_SECTION.sub(b"diff -u\n", patch)
    return _HUNK_BEFORE_PROSE.sub(rb"\g<0>diff -u\n", apart)


def _path(written: bytes, header: bytes) -> str:
    name = next(unquoted(written), written).decode(errors="replace")
    return name if lacks_prefixes(header) else name.partition("/")[2] or name
