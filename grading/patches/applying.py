"""Apply a patch in the sandbox, to copies of the files that it names."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from fullpass_formats.files.file_names import parents
from fullpass_formats.files.trees import PLAIN, Tree, lay_over, list_folder, read_exact
from fullpass_formats.problems import InvalidInput
from grading.faults import EnvironmentUnavailable, PatchFailed, SandboxUnavailable
from grading.patches.changes import Changes, is_executable, is_unchanged, lay_changes
from grading.patches.reading import (
    Sections,
    commits_of,
    has_uncounted_lines,
    likely_depths,
    named_files,
    names_a_file,
    read_sections,
    with_hunks_ended,
    with_line_ends_of_file,
)
from grading.sandbox.bubblewrap import SYSTEM_PATH, Command, Sandbox
from grading.sandbox.execution import Completed, run
from grading.sandbox.soundness import on_sound_machine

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
    *,
    exact: bool = False,
) -> Changes:
    """Raises PatchFailed. The files whose change cannot be made are added to `dropped`.

    `exact` is for a container's files, where node_modules and links to anywhere are kept.
    """
    if not (content := patch.read_bytes()).strip():
        log("The patch is empty.")
        return {}
    require_patch_programs()
    if not names_a_file(content):
        raise PatchFailed(f"{_DOES_NOT_APPLY} It names no file.")
    changes, left_out = Changes(), list[str]()
    # Given a whole series, git would keep a file that one commit changes and a later one removes.
    for commit in commits_of(content):
        files = {path: file for path, file in {**starting, **changes}.items() if file}
        changes |= _apply_commit(commit, files, sandbox, log, left_out, exact)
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
    exact: bool,
) -> Changes:
    sections = read_sections(commit, starting, exact)
    changes = Changes.fromkeys(sections.deleted)
    dropped += sections.left_out
    for path in (path for path in sections.left_out if not path.endswith("/")):
        log(f"Left out {path}: the patch has no data for it. Use `git diff --binary` or `diff -N`.")
    if named := named_files(b"".join([*sections.text, *sections.binary])):
        found = {path: starting[path] for path in named if path in starting}
        # An earlier commit may have put a link in a folder's place, and it must not be followed.
        before = {path: file for path, file in found.items() if not found.keys() & parents(path)}
        ways = _ways(sections, before, likely_depths(commit, starting))
        made, links = _changes(before, _applied(ways, before, sandbox, log), log, exact)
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
    for counting in (["--recount"], []) if has_uncounted_lines(sections.text) else ([],):
        for depth in depths:
            for patch in dict.fromkeys((text, adapted[depth])):
                given = with_hunks_ended(patch) if counting else patch
                yield [((*git, *counting, f"-p{depth}"), given + binary)]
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
            ((*git, strip, "--recount"), with_hunks_ended(fitted)),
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
    before: Mapping[str, Path], folder: Path, log: Callable[[str], None], exact: bool
) -> tuple[Changes, list[str]]:
    """The changes, and the links that were left out since they could lead outside the project."""
    try:
        after, left_out = (_exact_files(folder), []) if exact else _project_files(folder, log)
    except InvalidInput as refusal:
        raise PatchFailed(f"The patch makes files that cannot be used. {refusal}") from None
    changes: Changes = dict.fromkeys(before.keys() - after.keys())
    for path, file in after.items():
        if path not in before or not is_unchanged(before[path], file):
            changes[path] = file
    return changes, left_out


def _exact_files(folder: Path) -> Tree:
    tree = read_exact(folder)
    return {path: file for path, file in tree.items() if file.is_symlink() or file.is_file()}


def _project_files(folder: Path, log: Callable[[str], None]) -> tuple[Tree, list[str]]:
    listing = list_folder(folder)
    links = listing.links_within()
    for warning in listing.warnings_keeping(links):
        log(f"Left out {warning}")
    files = lay_over(listing.files, links)
    return files, sorted(listing.links.targets.keys() - files.keys())
