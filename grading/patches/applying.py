"""Apply a patch in the sandbox, to copies of the files that it names."""

import os
import posixpath
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from fullpass_formats.files.file_names import is_skipped
from fullpass_formats.files.trees import PLAIN, lay_over, list_folder
from fullpass_formats.problems import InvalidInput
from grading.faults import EnvironmentUnavailable, PatchFailed, SandboxUnavailable
from grading.patches.changes import Changes, is_executable, is_unchanged, lay_changes
from grading.sandbox.bubblewrap import SYSTEM_PATH, Command, Sandbox
from grading.sandbox.execution import Completed, run
from grading.sandbox.soundness import on_sound_machine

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


@dataclass
class Sections:
    text: list[bytes] = field(default_factory=list)
    # Only git can apply these.
    binary: list[bytes] = field(default_factory=list)
    # Binary files that are deleted, and files whose change cannot be made.
    deleted: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


def read_sections(patch: bytes, starting: Mapping[str, Path]) -> Sections:
    found = Sections()
    is_git = _GIT_SECTION.search(patch)
    for folder, file in () if is_git else _ONLY_IN.findall(patch):
        found.left_out.append(_path(folder.rstrip(b"/") + b"/" + file, b""))
    # A change that is given twice would undo itself, as the second looks written backwards.
    for section in dict.fromkeys((_GIT_SECTION if is_git else _PLAIN_SECTION).split(patch)):
        header = section.partition(b"\n@@ ")[0] + b"\n"
        names = named_files(header, [0]) - {"/dev/null", "dev/null"}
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
        elif submodule := _SUBMODULE.search(section):
            name = submodule[2 if submodule[1] == b"/dev/null" else 1]
            found.left_out.append(_path(name, header))
        elif b"\nGIT binary patch" in header:
            # Without a blank line after its data, git passes over the entry and reports success.
            found.binary.append(section + b"\n")
        else:
            found.text.append(section)
    found.deleted = [path for path in found.deleted if path in starting]
    found.left_out = [path for path in found.left_out if not any(map(is_skipped, path.split("/")))]
    return found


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


def _depths(patch: bytes, starting: Mapping[str, Path]) -> tuple[int, ...]:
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


def _has_uncounted_lines(sections: Iterable[bytes]) -> bool:
    """git and patch would end such a hunk early, and report no error."""
    return any(
        lines.count(b"\n ") + lines.count(sign) > int(count or 1)
        for section in sections
        for old, new, lines in _HUNK.findall(section)
        for sign, count in ((b"\n-", old), (b"\n+", new))
    )


def _path(written: bytes, header: bytes) -> str:
    name = next(unquoted(written), written).decode(errors="replace")
    return name if lacks_prefixes(header) else name.partition("/")[2] or name


# A command, and the patch that it is given.
_Step = tuple[tuple[str, ...], bytes]

_SECONDS = 120
_GIT = ("git", "apply", "--verbose", "--whitespace=nowarn")
_PATCH = ("patch", "--batch", "--no-backup-if-mismatch")
_DOES_NOT_APPLY = "The patch does not apply to the starting project."


def require_patch_programs() -> None:
    for program in ("git", "patch"):
        if not shutil.which(program, path=SYSTEM_PATH):
            raise EnvironmentUnavailable(f"Patches are applied with {program}, which is missing.")


def apply_patch(
    patch: Path,
    starting: Mapping[str, Path],
    sandbox: Sandbox,
    log: Callable[[str], None],
    dropped: list[str] | None = None,
) -> Changes:
    """Raises PatchFailed. The files whose change cannot be made are added to `dropped`."""
    if not (content := patch.read_bytes()).strip():
        log("The patch is empty.")
        return {}
    require_patch_programs()
    if not (named_files(content) or _NO_DATA.search(content)):
        raise PatchFailed(f"{_DOES_NOT_APPLY} It names no file.")
    changes, left_out = Changes(), list[str]()
    # Given a whole series, git would keep a file that one commit changes and a later one removes.
    is_git = _GIT_SECTION.search(content)
    for commit in _COMMIT_MESSAGE.split(content, _MOST_COMMITS) if is_git else [content]:
        files = {path: file for path, file in {**starting, **changes}.items() if file}
        changes |= _apply_commit(commit, files, sandbox, log, left_out)
    if dropped is not None:
        dropped += dict.fromkeys(left_out)
    return {path: new for path, new in changes.items() if _differs(starting.get(path), new)}


def _differs(old: Path | None, new: Path | None) -> bool:
    return not is_unchanged(old, new) if old and new else old != new


def _apply_commit(
    commit: bytes,
    starting: Mapping[str, Path],
    sandbox: Sandbox,
    log: Callable[[str], None],
    dropped: list[str],
) -> Changes:
    sections = read_sections(commit, starting)
    changes = Changes.fromkeys(sections.deleted)
    dropped += sections.left_out
    for path in sections.left_out:
        log(f"Left out {path}: the patch has no data for it. Use `git diff --binary` or `diff -N`.")
    if named := named_files(b"".join([*sections.text, *sections.binary])):
        before = {path: starting[path] for path in named if path in starting}
        ways = _ways(sections, before, _depths(commit, starting))
        made, links = _changes(before, _applied(ways, before, sandbox, log), log)
        changes |= made
        dropped += links
    return changes


def _ways(
    sections: Sections, starting: Mapping[str, Path], depths: Sequence[int]
) -> Iterator[list[_Step]]:
    """From the most exact to the most forgiving."""
    text, binary = b"".join(sections.text), b"".join(sections.binary)
    adapted = {
        depth: b"".join(with_line_ends_of_file(each, starting, depth) for each in sections.text)
        for depth in {0, *depths}
    }
    # git would put the lines of `diff -U0` at the end of their file.
    has_context = b"\n " in text.partition(b"\n@@ ")[2]
    git: tuple[str, ...] = _GIT if has_context else (*_GIT, "--unidiff-zero")
    for counting in (["--recount"], []) if _has_uncounted_lines(sections.text) else ([],):
        for depth in depths:
            for patch in dict.fromkeys((text, adapted[depth])):
                yield [((*git, *counting, f"-p{depth}"), patch + binary)]
    for depth in depths:
        strip, fitted = f"-p{depth}", adapted[depth]
        ways = [
            # For a file with both kinds of line end.
            ((*git, strip, "--ignore-whitespace"), fitted)
            if _has_carriage_returns(starting)
            else None,
            # Context lines may differ a little, as SWE-bench's harness allows.
            ((*_PATCH, "--forward", "--fuzz=5", strip, "-i"), text),
            ((*_PATCH, "--forward", "--fuzz=5", "--binary", strip, "-i"), fitted),
            # For `diff -u` run on two files.
            ((*_PATCH, "--forward", "--fuzz=0", "--binary", "-p0", "-i"), adapted[0]),
            # Models miscount the lines of a hunk, and JSON writers strip blank ones from the last.
            ((*git, strip, "--recount"), fitted),
            # That harness also takes a patch that was written backwards.
            ((*_PATCH, "--fuzz=5", strip, "-i"), text),
        ]
        for way in filter(None, ways):
            yield [way, *([((*git, strip), binary)] if binary else [])]


def _has_carriage_returns(files: Mapping[str, Path]) -> bool:
    return any(not file.is_symlink() and b"\r\n" in file.read_bytes() for file in files.values())


def _applied(
    ways: Iterable[Sequence[_Step]],
    before: Mapping[str, Path],
    sandbox: Sandbox,
    log: Callable[[str], None],
) -> Path:
    """A folder with the named files, after the first way that applies the whole patch."""
    failures: dict[str, str] = {}
    for steps in ways:
        attempt = partial(_attempt, steps, before, sandbox)
        result, folder = on_sound_machine(attempt, lambda made: bool(made[0].exceeded))
        command = steps[0][0]
        output = f"$ {' '.join(command)} submitted.patch\n{result.output}"
        if result.ok:
            log(output)
            return folder
        # The sandbox's own failure must not look like the patch's.
        if result.sandbox_failed:
            raise SandboxUnavailable("The sandbox for patches did not start.", result.output)
        failures.setdefault(command[0], output)
        if result.exceeded:
            break
    log("\n".join(failures.values()))
    raise PatchFailed(_DOES_NOT_APPLY)


def _attempt(
    steps: Sequence[_Step], before: Mapping[str, Path], sandbox: Sandbox
) -> tuple[Completed, Path]:
    folder = sandbox.new_folder()
    lay_changes(before, folder)
    # That made every script executable, and in an image one need not be.
    for path, file in before.items():
        if not (file.is_symlink() or is_executable(file)):
            (folder / path).chmod(PLAIN)
    sandbox.chown(folder)
    # Without a sandbox, git would otherwise look for a repository above the folder.
    variables = {"GIT_CEILING_DIRECTORIES": str(folder.parent)}
    for way, content in steps:
        holder = sandbox.new_folder()
        (patch := holder / "submitted.patch").write_bytes(content)
        sandbox.chown(holder)
        command = Command([*way, str(patch)], folder, readable=[holder], environment=variables)
        if not (result := run(sandbox, command, _SECONDS)).ok:
            break
    return replace(result, output=result.output.replace(f"{holder}/", "")), folder


def _changes(
    before: Mapping[str, Path], folder: Path, log: Callable[[str], None]
) -> tuple[Changes, list[str]]:
    """The changes, and the links that were left out since they could lead outside the project."""
    try:
        listing = list_folder(folder)
    except InvalidInput as refusal:
        raise PatchFailed(f"The patch makes files that cannot be used. {refusal}") from None
    links = listing.links_within()
    for warning in listing.warnings_keeping(links):
        log(f"Left out {warning}")
    after = lay_over(listing.files, links)
    changes: Changes = dict.fromkeys(before.keys() - after.keys())
    for path, file in after.items():
        if path not in before or not is_unchanged(before[path], file):
            changes[path] = file
    return changes, sorted(listing.links.targets.keys() - after.keys())
