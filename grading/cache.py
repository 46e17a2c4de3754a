"""The disk cache: folders that are built once and shared, within a bound on their total size."""

import fcntl
import hashlib
import json
import math
import os
import subprocess
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from grading.sandbox.scratch import remove_tree

# Raise it when what is kept, or how it is made, changes.
_FORMAT = 1


def key_of(*ingredients: object) -> str:
    """A name for what is made from these JSON values and nothing else."""
    return hashlib.sha256(json.dumps([_FORMAT, *ingredients]).encode()).hexdigest()


class DiskCache:
    """A hold on the folders that are used, until the `with` block ends.

    Beside each folder are its locks, and a file with its size that is written last, so that a build
    that was cut short is never used. That file's time is the folder's last use. The least recently
    used are evicted first, and never while they are held.
    """

    def __init__(self, folder: Path, max_bytes: float = math.inf) -> None:
        self._folder, self._max_bytes = folder, max_bytes
        self._locks = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._locks.close()

    def has(self, key: str) -> bool:
        """Whether `key` is built now. Asking counts as a use, so that it is the last to go."""
        try:
            os.utime(_size_file(self._entry(key)))
        except OSError:
            return False
        return True

    def use(
        self,
        key: str,
        build: Callable[[Path], None],
        is_sound: Callable[[Path], bool] = Path.is_dir,
    ) -> Path:
        """The folder for `key`. `build` fills it in place, if nobody has done so yet."""
        self._folder.mkdir(parents=True, exist_ok=True)
        entry = self._entry(key)
        in_use = self._locks.enter_context(entry.with_suffix(".lock").open("a+b"))
        fcntl.flock(in_use, fcntl.LOCK_SH)
        with entry.with_suffix(".build").open("ab") as building:
            fcntl.flock(building, fcntl.LOCK_EX)
            if self.has(key) and is_sound(entry):
                return entry
            _build(entry, build)
        if self._max_bytes < math.inf:
            self._evict()
        return entry

    def _entry(self, key: str) -> Path:
        # Short, because the path ends up in the first line of scripts, which has a length limit.
        return self._folder / key[:32]

    def _evict(self) -> None:
        entries = []
        for file in self._folder.glob("*.size"):
            with suppress(OSError, ValueError):
                entries.append((file.stat().st_mtime_ns, int(file.read_text()), file))
        total = 0
        for _, size, file in sorted(entries, reverse=True):
            # What could never fit displaces nothing.
            total += size * (size <= self._max_bytes)
            if max(total, size) > self._max_bytes:
                _remove_unless_in_use(file.with_suffix(""))
        # What a killed build left has no size, and would otherwise stay for ever.
        for entry in self._folder.iterdir():
            if entry.is_dir() and not _size_file(entry).exists():
                _remove_unless_in_use(entry)


def _size_file(entry: Path) -> Path:
    return entry.with_suffix(".size")


def _build(entry: Path, build: Callable[[Path], None]) -> None:
    _size_file(entry).unlink(missing_ok=True)
    remove_tree(entry)
    entry.mkdir()
    try:
        build(entry)
    except BaseException:
        remove_tree(entry)
        raise
    subprocess.run(["chmod", "-R", "a+rX", entry], capture_output=True, check=False)
    measured = subprocess.run(["du", "-sk", entry], capture_output=True, check=False)
    _size_file(entry).write_text(str(1024 * int(measured.stdout.split()[0])))


def _remove_unless_in_use(entry: Path) -> None:
    with suppress(OSError), entry.with_suffix(".lock").open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        _size_file(entry).unlink(missing_ok=True)
        remove_tree(entry)
