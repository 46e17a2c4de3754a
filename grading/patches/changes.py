"""What a submission changes in the starting project: as files to lay down, and as a diff."""

import difflib
import filecmp
import os
import shutil
import stat
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from fullpass_formats.files.file_names import parents
from fullpass_formats.files.trees import copy_file, entry_of, is_plain_file
from grading.evidence import MAX_TEXT_CHARACTERS

# Each path, and the file with its new content. None means that it is deleted.
Changes = dict[str, Path | None]
# The content of a link or a file that only a layer has, since it was not copied out of it.
UNREAD = Path(os.devnull)

NO_DIFFERENCE = "No file differs from the starting app.\n"


def is_executable(file: Path) -> bool:
    return bool(file.stat().st_mode & stat.S_IXUSR)


def is_unchanged(old: Path, new: Path) -> bool:
    """As git would see it."""
    if old.is_symlink() or new.is_symlink():
        return entry_of(old) == entry_of(new)
    return is_executable(old) == is_executable(new) and filecmp.cmp(old, new, shallow=False)


def lay_changes(changes: Mapping[str, Path | None], folder: Path, *, overlay: bool = False) -> None:
    """No link in `folder` is followed. In an `overlay`'s upper folder, deletions are recorded."""
    # Deletions go first, because a file may take the place of a folder, or the other way round.
    for path, source in sorted(changes.items(), key=lambda change: change[1] is not None):
        for parent in reversed([folder / name for name in parents(path)]):
            if parent.is_symlink() or not parent.is_dir():
                parent.unlink(missing_ok=True)
                parent.mkdir()
        target = folder / path
        if target.is_dir() and not target.is_symlink():
            shutil.rmtree(target)
        target.unlink(missing_ok=True)
        if source:
            copy_file(source, target)
        elif overlay:
            # This is how the kernel's overlay file system marks a deleted file.
            os.mknod(target, stat.S_IFCHR, 0)


def with_emptied_folders(
    changes: Changes, starting: Iterable[str], added: Iterable[str]
) -> Changes:
    """Delete each folder that is left with no file, as git does. Python would still import it."""
    deleted = {path for path, file in changes.items() if file is None}
    if not deleted:
        return changes
    remaining = {*starting, *changes} - deleted | {*added}
    in_use = {folder for path in remaining for folder in (path, *parents(path))}
    highest = (
        [path, *(folder for folder in parents(path) if folder not in in_use)][-1]
        for path in deleted
    )
    return {**dict.fromkeys(highest), **{path: file for path, file in changes.items() if file}}


_IGNORED_FOLDERS = {"node_modules", ".git"}
# Comparing takes quadratic time at worst, and the submitter chooses the input.
_MAX_FILE_BYTES = 400_000
_MAX_LINES = 8000
_MAX_PROCESSOR_SECONDS = 10


def diff_of(changes: Mapping[str, Path | None], starting: Mapping[str, Path]) -> str:
    """In the order of `changes`, for as far as there is room and time."""
    deadline = time.thread_time() + _MAX_PROCESSOR_SECONDS
    diff = ""
    for path, new in changes.items():
        if len(diff) > MAX_TEXT_CHARACTERS or time.thread_time() > deadline:
            return f"{diff}[further files were not compared]\n"
        old = starting.get(path)
        if new and new.is_symlink():
            diff += f"b/{path} is a link to {new.readlink()}\n"
        else:
            diff += file_diff(path, old if old and old.is_file() else None, new)
    return diff


def source_diff(before: Path, after: Path) -> str:
    old, new = source_files(before), source_files(after)
    changes = {name: new.get(name) for name in sorted(old.keys() | new.keys())}
    return diff_of(changes, old) or NO_DIFFERENCE


def source_files(root: Path) -> dict[str, Path]:
    found = {}
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = set(subfolders) - _IGNORED_FOLDERS
        for path in (Path(folder, name) for name in names):
            if is_plain_file(path):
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
