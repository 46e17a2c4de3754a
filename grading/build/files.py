"""Copy folders that someone else made: regular files only, and only so many."""

import os
import shutil
import stat
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from grading.faults import BuildFailed

MAX_BYTES = 2 * 2**30
MAX_ENTRIES = 100_000
MAX_PATH_BYTES = 1024
MAX_DEPTH = 64

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def copy_files(source: Path, target: Path, ignored: Collection[str] = ()) -> list[Path]:
    """Lay `source` over `target`. Returns the links and special files, which are left out.

    Works through descriptors, so swapping a link in during the copy gains nothing.
    """
    copy = _Copy(target, ignored)
    descriptor = os.open(source, _FOLDER)
    try:
        copy.folder(descriptor, Path())
    finally:
        os.close(descriptor)
    return copy.left_out


@dataclass
class _Copy:
    target: Path
    ignored: Collection[str]
    left_out: list[Path] = field(default_factory=list)
    size: int = 0
    entries: int = 0

    def folder(self, descriptor: int, relative: Path) -> None:
        destination = self.target / relative
        if destination.is_file():
            destination.unlink()
        destination.mkdir(exist_ok=True)
        with os.scandir(descriptor) as entries:
            for entry in entries:
                if entry.name not in self.ignored:
                    self._entry(descriptor, entry, relative / entry.name)

    def _entry(self, parent: int, entry: os.DirEntry[str], relative: Path) -> None:
        self.entries += 1
        if self.entries > MAX_ENTRIES:
            raise BuildFailed(f"The app has more than {MAX_ENTRIES:,} files.")
        if len(relative.parts) > MAX_DEPTH or len(bytes(relative)) > MAX_PATH_BYTES:
            raise BuildFailed("The app has a path that is too long or too deeply nested.")
        if entry.is_dir(follow_symlinks=False):
            flags, copy = _FOLDER, self.folder
        elif entry.is_file(follow_symlinks=False):
            flags, copy = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, self._file
        else:
            self.left_out.append(relative)
            return
        descriptor = os.open(entry.name, flags, dir_fd=parent)
        try:
            copy(descriptor, relative)
        finally:
            os.close(descriptor)

    def _file(self, descriptor: int, relative: Path) -> None:
        status = os.fstat(descriptor)
        self.size += status.st_size
        if self.size > MAX_BYTES:
            raise BuildFailed(f"The app is larger than {MAX_BYTES // 2**30} GiB.")
        destination = self.target / relative
        if destination.is_dir():
            shutil.rmtree(destination)
        with destination.open("wb") as written:
            remaining = status.st_size
            while remaining and (
                sent := os.sendfile(written.fileno(), descriptor, None, remaining)
            ):
                remaining -= sent
        destination.chmod(0o755 if status.st_mode & stat.S_IXUSR else 0o644)
