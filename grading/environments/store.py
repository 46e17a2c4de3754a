"""One task's use of the disk cache, for environments, projects, dependencies and starting apps.

A sandbox gets a folder of the cache to read, or a copy of its own. A cache that cannot be used
costs time, and never a result.
"""

import math
import os
import shutil
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from grading.cache import DiskCache
from grading.options import GradingOptions
from grading.sandbox.bubblewrap import Sandbox

_ARCHIVE = "files.tar"


def is_stored(key: str, options: GradingOptions) -> bool:
    return options.keeps_builds and DiskCache(Path(options.build_cache)).has(key)


class _NotKept(Exception):
    """Ends a build of the cache, so that its folder is removed."""


class Store(DiskCache):
    def __init__(self, sandbox: Sandbox, options: GradingOptions) -> None:
        folder = _writable(Path(options.build_cache).resolve()) if options.keeps_builds else None
        super().__init__(folder or sandbox.new_folder(), options.build_cache_mib * 2**20)
        self._sandbox, self._outlasts_the_task = sandbox, folder is not None

    def share(self, folder: Path, at: Path | None = None) -> Path:
        """Let sandboxes read a stored folder, at its own path or `at`. Pass on as `readable`."""
        self._sandbox.show_as(at or folder, self.within_reach(folder))
        return at or folder

    def within_reach(self, folder: Path) -> Path:
        return self._sandbox.within_reach(folder)

    def use_success(self, key: str, run: Callable[[Path], bool]) -> Path:
        """The folder for `key`, or else one that `run` fills now, saying whether it succeeded.

        Only a success is stored, since a failure may be this machine's for now.
        """
        fresh = self._sandbox.new_folder()

        def keep(entry: Path) -> None:
            if not run(fresh):
                raise _NotKept
            shutil.copytree(fresh, entry, dirs_exist_ok=True)

        with suppress(_NotKept):
            return self.use(key, keep)
        return fresh

    def newest_with(self, name: str) -> Path | None:
        """Of the stored folders that have a file of this name, the one that was made last."""

        def refuse(entry: Path) -> None:
            raise _NotKept

        # A folder may be evicted at any moment until it is held.
        with suppress(OSError, _NotKept):
            if marks := sorted(self._folder.glob(f"*/{name}"), key=os.path.getmtime):
                return self.use(marks[-1].parent.name, refuse)
        return None

    def copy_of(self, key: str, make: Callable[[], Path], max_age: float = math.inf) -> Path:
        """The folder that `make` returns, or a copy of one that it returned for `key` before."""
        made: list[Path] = []

        def keep(entry: Path) -> None:
            made.append(make())
            _pack(made[0], entry / _ARCHIVE)

        def unpack(entry: Path) -> bool:
            made.extend(filter(None, [_unpack(entry / _ARCHIVE, self._sandbox, max_age)]))
            return bool(made)

        if self._outlasts_the_task:
            with suppress(OSError):
                self.use(key, keep, is_sound=unpack)
        return made[0] if made else make()


def _writable(folder: Path) -> Path | None:
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        return folder if os.access(folder, os.W_OK) else None
    return None


def _pack(folder: Path, archive: Path) -> None:
    """Links are kept as links, and never followed."""
    with archive.open("xb") as file:
        if subprocess.run(["tar", "-cf", "-", "-C", folder, "."], stdout=file).returncode:
            raise OSError(f"{folder} could not be packed.")
        os.fsync(file.fileno())


def _unpack(archive: Path, sandbox: Sandbox, max_age: float) -> Path | None:
    if not archive.exists() or time.time() - archive.stat().st_mtime > max_age:
        return None
    copy, flags = sandbox.new_folder(), ["--no-same-owner", "--no-same-permissions"]
    unpacked = subprocess.run(["tar", "-xf", archive, *flags, "-C", copy], capture_output=True)
    return copy if archive.stat().st_size and not unpacked.returncode else None
