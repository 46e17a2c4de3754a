"""Folders that are built once and shared between tasks, within a bound on their total size.

A sandbox only ever gets them to read. The least recently used are evicted first, and never while
a task uses them.
"""

import fcntl
import os
import subprocess
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from grading.options import GradingOptions
from grading.sandbox.bubblewrap import Sandbox
from grading.sandbox.scratch import remove_tree


def store_folder(options: GradingOptions) -> Path | None:
    """None where the cache is turned off."""
    if options.build_cache and options.build_cache_mib:
        return Path(options.build_cache).resolve().with_name("environments")
    return None


def is_stored(key: str, options: GradingOptions) -> bool:
    """Whether `key` is built now. Asking counts as a use, so that it is the last to be evicted."""
    try:
        if folder := store_folder(options):
            os.utime(_size_file(folder / key[:32]))
    except OSError:
        return False
    return folder is not None


class Store:
    """One task's hold on the folders that it uses, until the `with` block ends.

    Beside each folder are its lock, and a file with its size that is written last, so that a build
    that was cut short is never used. That file's time is the folder's last use.
    """

    def __init__(self, sandbox: Sandbox, options: GradingOptions) -> None:
        self._sandbox, self._max_bytes = sandbox, options.build_cache_mib * 2**20
        self._locks = ExitStack()
        self._folder = _writable(store_folder(options)) or sandbox.new_folder()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._locks.close()

    def use(
        self,
        key: str,
        build: Callable[[Path], None],
        is_sound: Callable[[Path], bool] = Path.is_dir,
    ) -> Path:
        """The folder for `key`. `build` fills it in place, if no task has done so yet."""
        # Short, because the path ends up in the first line of scripts, which has a length limit.
        entry = self._folder / key[:32]
        in_use = self._locks.enter_context(entry.with_suffix(".lock").open("ab"))
        fcntl.flock(in_use, fcntl.LOCK_SH)
        with entry.with_suffix(".build").open("ab") as building:
            fcntl.flock(building, fcntl.LOCK_EX)
            if _size_file(entry).exists() and is_sound(entry):
                _size_file(entry).touch()
                return entry
            _build(entry, build)
        self._evict()
        return entry

    def share(self, folder: Path, at: Path | None = None) -> Path:
        """Let sandboxes read a stored folder, at its own path or `at`. Pass on as `readable`."""
        self._sandbox.show_as(at or folder, self.within_reach(folder))
        return at or folder

    def within_reach(self, folder: Path) -> Path:
        """`folder`, or a copy made of hard links if it lies where only root may go."""
        return self._sandbox.within_reach(folder)

    def _evict(self) -> None:
        entries = []
        for file in self._folder.glob("*.size"):
            with suppress(OSError, ValueError):
                entries.append((file.stat().st_mtime_ns, int(file.read_text()), file))
        total = 0
        for _, size, file in sorted(entries, reverse=True):
            total += size
            if total > self._max_bytes:
                _remove_unless_in_use(file.with_suffix(""))
        # What a killed build left has no size, and would otherwise stay for ever.
        for entry in self._folder.iterdir():
            if entry.is_dir() and not _size_file(entry).exists():
                _remove_unless_in_use(entry)


def _writable(folder: Path | None) -> Path | None:
    """A cache that cannot be written costs time, and never a result."""
    with suppress(OSError):
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
            return folder if os.access(folder, os.W_OK) else None
    return None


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
