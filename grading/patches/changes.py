"""What a submission changes in the starting project, and how that is laid into a folder."""

import os
import shutil
import stat
from collections.abc import Iterable, Mapping
from pathlib import Path

from fullpass_formats.files.file_names import parents
from fullpass_formats.files.trees import copy_file

# Each path, and the file with its new content. None means that it is deleted.
Changes = dict[str, Path | None]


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
