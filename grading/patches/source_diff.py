"""What a submission changed in the starting app, as a unified diff."""

import difflib
import filecmp
import os
import time
from pathlib import Path

from grading.evidence import MAX_TEXT_CHARACTERS

_IGNORED_FOLDERS = {"node_modules", ".git"}
# Comparing takes quadratic time at worst, and the submitter chooses the input.
_MAX_FILE_BYTES = 400_000
_MAX_LINES = 8000
_MAX_PROCESSOR_SECONDS = 10


def source_diff(before: Path, after: Path) -> str:
    old, new = source_files(before), source_files(after)
    deadline = time.thread_time() + _MAX_PROCESSOR_SECONDS
    diff = ""
    for name in sorted(old.keys() | new.keys()):
        if len(diff) > MAX_TEXT_CHARACTERS or time.thread_time() > deadline:
            return f"{diff}[further files were not compared]\n"
        diff += file_diff(name, old.get(name), new.get(name))
    return diff or "No file differs from the starting app.\n"


def source_files(root: Path) -> dict[str, Path]:
    found = {}
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = set(subfolders) - _IGNORED_FOLDERS
        for path in (Path(folder, name) for name in names):
            if path.is_file() and not path.is_symlink():
                found[path.relative_to(root).as_posix()] = path
    return found


def file_diff(name: str, old: Path | None, new: Path | None) -> str:
    if old and new and filecmp.cmp(old, new, shallow=False):
        return ""
    old_name = f"a/{name}" if old else "/dev/null"
    new_name = f"b/{name}" if new else "/dev/null"
    old_lines, new_lines = _lines(old), _lines(new)
    if old_lines is None or new_lines is None:
        return f"Binary or large files {old_name} and {new_name} differ\n"
    lines = difflib.unified_diff(old_lines, new_lines, old_name, new_name, lineterm="")
    return "".join(f"{line}\n" for line in lines) or f"Files {old_name} and {new_name} differ\n"


def _lines(path: Path | None) -> list[str] | None:
    if path is None:
        return []
    if path.stat().st_size > _MAX_FILE_BYTES or b"\0" in (content := path.read_bytes()):
        return None
    lines = content.decode(errors="replace").splitlines()
    return lines if len(lines) <= _MAX_LINES else None
