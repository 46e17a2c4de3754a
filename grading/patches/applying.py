"""Apply a patch in the sandbox, to copies of the files that it names."""

import filecmp
import re
import shutil
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from fullpass_formats.files.trees import list_folder
from fullpass_formats.problems import InvalidInput
from grading.faults import EmptyPatch, EnvironmentUnavailable, PatchFailed, SandboxUnavailable
from grading.patches.changes import Changes, lay_changes
from grading.patches.named_files import named_files
from grading.sandbox.bubblewrap import SYSTEM_PATH, Command, Sandbox
from grading.sandbox.execution import Completed, run
from grading.sandbox.soundness import on_sound_machine

_SECONDS = 120
# The second forgives context lines that differ a little, as SWE-bench's harness does.
_WAYS = (
    ("git", "apply", "--verbose", "--whitespace=nowarn"),
    ("patch", "--batch", "--forward", "--fuzz=5", "-p1", "--no-backup-if-mismatch", "-i"),
    # For `diff -u` run on two files.
    ("patch", "--batch", "--forward", "--fuzz=0", "-p0", "--no-backup-if-mismatch", "-i"),
)
_WITHOUT_PREFIX = (*_WAYS[0], "-p0")
_GIT_HEADER = re.compile(rb"^diff --git ([^\r\n]+)", re.MULTILINE)


def require_patch_programs() -> None:
    for program in ("git", "patch"):
        if not shutil.which(program, path=SYSTEM_PATH):
            raise EnvironmentUnavailable(f"Patches are applied with {program}, which is missing.")


def apply_patch(
    patch: Path, starting: Mapping[str, Path], sandbox: Sandbox, log: Callable[[str], None]
) -> Changes:
    """Raises a SubmissionFault if the patch is empty or does not apply."""
    if not (content := patch.read_bytes()).strip():
        raise EmptyPatch("The patch is empty.")
    require_patch_programs()
    before = {path: starting[path] for path in named_files(content) if path in starting}
    holder = sandbox.new_folder()
    (copy := holder / "submitted.patch").write_bytes(content)
    sandbox.hand_over(holder)
    failures = []
    # git would take the first folder off a new file's path, and report no error.
    for way in (_WITHOUT_PREFIX, *_WAYS) if _lacks_prefixes(content) else _WAYS:
        attempt = partial(_attempt, way, copy, before, sandbox)
        result, folder = on_sound_machine(attempt, lambda made: bool(made[0].exceeded))
        output = f"$ {' '.join(way)} {copy.name}\n{result.output.replace(f'{holder}/', '')}"
        if result.ok:
            log(output)
            return _changes(before, folder, log)
        # The sandbox's own failure must not look like the patch's.
        if result.sandbox_failed:
            raise SandboxUnavailable("The sandbox for patches did not start.", result.output)
        failures.append(output)
    log("\n".join(failures[:2]))
    raise PatchFailed("The patch does not apply to the starting project.")


def _lacks_prefixes(patch: bytes) -> bool:
    """Whether a header gives the same name twice, as after `git diff --no-prefix`."""
    halves = ((names, names[: len(names) // 2]) for names in _GIT_HEADER.findall(patch))
    return any(names == half + b" " + half for names, half in halves)


def _attempt(
    way: tuple[str, ...], patch: Path, before: Mapping[str, Path], sandbox: Sandbox
) -> tuple[Completed, Path]:
    folder = sandbox.new_folder()
    lay_changes(before, folder)
    sandbox.hand_over(folder)
    # Without a sandbox, git would otherwise look for a repository above the folder.
    variables = {"GIT_CEILING_DIRECTORIES": str(folder.parent)}
    command = Command([*way, str(patch)], folder, readable=[patch.parent], environment=variables)
    return run(sandbox, command, _SECONDS), folder


def _changes(before: Mapping[str, Path], folder: Path, log: Callable[[str], None]) -> Changes:
    try:
        after = list_folder(folder)
    except InvalidInput as refusal:
        raise PatchFailed(f"The patch makes files that cannot be used. {refusal}") from None
    for warning in after.warnings:
        log(f"Left out {warning}")
    changes: Changes = dict.fromkeys(before.keys() - after.files.keys())
    for path, file in after.files.items():
        if path not in before or not _same(before[path], file):
            changes[path] = file
    return changes


def _same(old: Path, new: Path) -> bool:
    same_mode = not (old.stat().st_mode ^ new.stat().st_mode) & 0o100
    return same_mode and filecmp.cmp(old, new, shallow=False)
