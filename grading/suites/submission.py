"""Find what a submission changes. All of this happens before any hidden file is laid."""

from collections.abc import Callable, Mapping
from pathlib import Path

from fullpass_formats.files.digests import sha256_of
from fullpass_formats.files.trees import read_tree
from fullpass_formats.grades.results import PATCH
from fullpass_formats.problems import InvalidInput
from grading.apps.source_diff import file_diff
from grading.evidence import MAX_TEXT_CHARACTERS, Evidence
from grading.faults import BuildFailed
from grading.patches.applying import apply_patch
from grading.patches.changes import Changes
from grading.sandbox.bubblewrap import Sandbox

_MOST_COMPARED = 200


def changes_of_patch(
    patch: Path,
    starting: Mapping[str, Path],
    sandbox: Sandbox,
    evidence: Evidence,
    log: Callable[[str], None],
) -> Changes:
    text = patch.read_bytes().decode(errors="replace")
    evidence.save(PATCH, "diff", "The submitted patch", text, safe_for_submitter=True)
    changes = apply_patch(patch, starting, sandbox, log)
    log("The patch applied.")
    return changes


def changes_of_folder(
    app: Path, starting: Mapping[str, Path], digests: Mapping[str, str], evidence: Evidence
) -> Changes:
    try:
        files = read_tree(app)
    except InvalidInput as refusal:
        raise BuildFailed(f"The project's files cannot be used. {refusal}") from None
    changes: Changes = dict.fromkeys(digests.keys() - files.keys())
    changes |= {path: file for path, file in files.items() if digests.get(path) != sha256_of(file)}
    diff = _diff(changes, starting) or "No file differs from the starting project.\n"
    evidence.save(PATCH, "diff", "Changes from the starting project", diff, safe_for_submitter=True)
    return changes


def _diff(changes: Changes, starting: Mapping[str, Path]) -> str:
    diff = ""
    for number, (path, file) in enumerate(sorted(changes.items())):
        if number == _MOST_COMPARED or len(diff) > MAX_TEXT_CHARACTERS:
            return f"{diff}[further files were not compared]\n"
        old = starting.get(path)
        diff += file_diff(path, old if old and old.is_file() else None, file)
    return diff
