"""Find what a submission changes. All of this happens before any hidden file is laid."""

from collections.abc import Callable, Mapping
from pathlib import Path

from fullpass_formats.files.digests import sha256_of
from fullpass_formats.files.trees import entry_of, mode_of, read_tree
from fullpass_formats.grades.results import PATCH
from fullpass_formats.problems import InvalidInput
from grading.environments.base import LAYER
from grading.environments.projects import Project
from grading.evidence import MAX_TEXT_CHARACTERS, Evidence
from grading.faults import BuildFailed, PatchFailed
from grading.patches.applying import apply_patch
from grading.patches.changes import Changes
from grading.patches.source_diff import file_diff
from grading.sandbox.bubblewrap import Sandbox

_MOST_COMPARED = 200


def changes_of_patch(
    patch: Path,
    project: Project,
    sandbox: Sandbox,
    evidence: Evidence,
    log: Callable[[str], None],
    dropped: list[str] | None = None,
) -> Changes:
    text = patch.read_bytes().decode(errors="replace")
    evidence.save(PATCH, "diff", "The submitted patch", text, safe_for_submitter=True)
    try:
        changes = apply_patch(patch, project.starting, sandbox, log, dropped)
    except PatchFailed:
        if not project.after_setup:
            raise
        log("Trying the files as the task's setup leaves them.")
        as_set_up = {**project.starting, **project.after_setup}
        changes = apply_patch(patch, as_set_up, sandbox, log, dropped)
    log("The patch applied.")
    return changes


def changes_of_folder(
    app: Path, starting: Mapping[str, Path], digests: Mapping[str, str], evidence: Evidence
) -> Changes:
    try:
        files = read_tree(app, links=True)
    except InvalidInput as refusal:
        raise BuildFailed(f"The project's files cannot be used. {refusal}") from None
    changes: Changes = dict.fromkeys(digests.keys() - files.keys())
    changes |= changed_files(files, starting, digests)
    diff = _diff(changes, starting) or "No file differs from the starting project.\n"
    evidence.save(PATCH, "diff", "Changes from the starting project", diff, safe_for_submitter=True)
    return changes


def changed_files(
    files: Mapping[str, Path], starting: Mapping[str, Path], digests: Mapping[str, str]
) -> Changes:
    return {p: new for p, new in files.items() if _differs(starting.get(p), digests.get(p), new)}


def _differs(old: Path | None, digest: str | None, new: Path) -> bool:
    if old and (old.is_symlink() or new.is_symlink()):
        return not (old.is_symlink() and new.is_symlink() and entry_of(old) == entry_of(new))
    # Many ways of copying a folder lose modes, so only a mode that is gained is a change.
    gains_mode = old and old.is_file() and mode_of(new) > mode_of(old)
    return not old or bool(gains_mode) or digest != sha256_of(new)


def changes_of_layer(layer: Path, project: Project, evidence: Evidence) -> Changes:
    try:
        changes = project.changes_of_layer(layer)
    except InvalidInput as refusal:
        raise BuildFailed(f"The layer cannot be used. {refusal}") from None
    diff = _diff({path: new for path, new in changes.items() if path != LAYER}, project.starting)
    evidence.save(PATCH, "diff", "Changes from the starting project", diff, safe_for_submitter=True)
    return changes


def _diff(changes: Changes, starting: Mapping[str, Path]) -> str:
    diff = ""
    for number, (path, file) in enumerate(sorted(changes.items())):
        if number == _MOST_COMPARED or len(diff) > MAX_TEXT_CHARACTERS:
            return f"{diff}[further files were not compared]\n"
        old = starting.get(path)
        if file and file.is_symlink():
            diff += f"b/{path} is a link to {file.readlink()}\n"
        else:
            diff += file_diff(path, old if old and old.is_file() else None, file)
    return diff
