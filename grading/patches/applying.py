"""Apply a patch in the sandbox, to copies of the files that it names."""

import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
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


def named_files(patch: bytes) -> set[str]:
    """Each name as written, and without its first folder, such as "a/". Extra names do no harm."""
    names = set()
    for header in _HEADER.finditer(patch):
        for name in map(os.fsdecode, _names(header[1], header[2].rstrip(b"\r"))):
            name = name.removeprefix("./")
            names |= {name, name.partition("/")[2]}
    return names - {""}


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


_GIT_SECTION = re.compile(rb"^(?=diff --git )", re.MULTILINE)
_PLAIN_SECTION = re.compile(rb"^(?=--- .*\n\+\+\+ .*\n@@ )", re.MULTILINE)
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
        elif submodule := _SUBMODULE.search(section):
            name = submodule[2 if submodule[1] == b"/dev/null" else 1]
            found.left_out.append(_path(name, header))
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
    sections = read_sections(content, starting)
    named = named_files(b"".join([*sections.text, *sections.binary]))
    before = {path: starting[path] for path in named if path in starting}
    changes, left_out = Changes.fromkeys(sections.deleted), list(sections.left_out)
    for path in left_out:
        log(f"Left out {path}: the patch has no data for it. A file needs `git diff --binary`.")
    if named:
        made, links = _changes(before, _applied(sections, before, sandbox, log), log)
        changes, left_out = changes | made, left_out + links
    elif not sections.is_patch:
        raise PatchFailed(f"{_DOES_NOT_APPLY} It names no file.")
    if dropped is not None:
        dropped += left_out
    return changes


def _ways(sections: Sections, starting: Mapping[str, Path]) -> Iterator[list[_Step]]:
    """From the most exact to the most forgiving."""
    text, binary = b"".join(sections.text), b"".join(sections.binary)
    adapted = b"".join(with_line_ends_of_file(section, starting) for section in sections.text)
    # git would take the first folder off a new file's path, and report no error.
    strips = ("-p0", "-p1") if lacks_prefixes(text + binary) else ("-p1",)
    # It would also put the lines of `diff -U0` at the end of their file.
    has_context = b"\n " in text.partition(b"\n@@ ")[2]
    git: tuple[str, ...] = _GIT if has_context else (*_GIT, "--unidiff-zero")
    for patch in dict.fromkeys((text, adapted)):
        for strip in strips:
            yield [((*git, strip), patch + binary)]
    git = (*git, strips[0])
    ways = [
        # For a file with both kinds of line end.
        ((*git, "--ignore-whitespace"), adapted) if _has_carriage_returns(starting) else None,
        # Context lines may differ a little, as SWE-bench's harness allows.
        ((*_PATCH, "--forward", "--fuzz=5", "-p1", "-i"), text),
        ((*_PATCH, "--forward", "--fuzz=5", "--binary", "-p1", "-i"), adapted),
        # For `diff -u` run on two files.
        ((*_PATCH, "--forward", "--fuzz=0", "--binary", "-p0", "-i"), adapted),
        # Models miscount the lines of a hunk, and JSON writers strip blank ones from the last.
        ((*git, "--recount"), adapted),
        # That harness also takes a patch that was written backwards.
        ((*_PATCH, "--fuzz=5", "-p1", "-i"), text),
    ]
    for way in filter(None, ways):
        yield [way, *([(git, binary)] if binary else [])]


def _has_carriage_returns(files: Mapping[str, Path]) -> bool:
    return any(not file.is_symlink() and b"\r\n" in file.read_bytes() for file in files.values())


def _applied(
    sections: Sections, before: Mapping[str, Path], sandbox: Sandbox, log: Callable[[str], None]
) -> Path:
    """A folder with the named files, after the first way that applies the whole patch."""
    failures: dict[str, str] = {}
    for steps in _ways(sections, before):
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
