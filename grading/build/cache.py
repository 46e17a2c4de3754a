"""Folders kept between tasks as tar files, within a bound on their total size.

A task gets a copy, and no sandbox ever sees the cache, so nothing that a build does can reach the
next one. A cache that cannot be read or written costs time, and never a result.
"""

import hashlib
import json
import math
import os
import subprocess
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from grading.sandbox.scratch import remove_tree

# Raise it when what is kept, or how it is made, changes.
_FORMAT = 1
_ABANDONED_SECONDS = 3600


def key_of(*ingredients: object) -> str:
    """A name for what is made from these JSON values and nothing else."""
    return hashlib.sha256(json.dumps([_FORMAT, *ingredients]).encode()).hexdigest()


class BuildCache:
    """A file's modification time says when it was made, and its access time when it was used."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self._folder, self._max_bytes = folder, max_bytes

    def take(self, key: str, target: Path, max_age: float = math.inf) -> bool:
        """Fill the empty folder `target` with a copy. If false, it is still empty."""
        try:
            with (self._folder / f"{key}.tar").open("rb") as archive:
                found = os.fstat(archive.fileno())
                if not found.st_size or time.time() - found.st_mtime > max_age:
                    return False
                flags = ["--no-same-owner", "--no-same-permissions"]
                command = ["tar", "-xf", "-", *flags, "-C", str(target)]
                subprocess.run(command, stdin=archive, capture_output=True, check=True)
                with suppress(OSError):
                    os.utime(archive.fileno(), ns=(time.time_ns(), found.st_mtime_ns))
        except OSError:
            return False
        except subprocess.CalledProcessError:
            remove_tree(target)
            target.mkdir()
            return False
        return True

    def put(self, key: str, source: Path) -> None:
        """Keep what is in `source`. Links are kept as links, and never followed."""
        draft = self._folder / f"{uuid.uuid4().hex}.draft"
        with suppress(OSError, subprocess.CalledProcessError), ExitStack() as stack:
            self._create()
            stack.callback(draft.unlink, missing_ok=True)
            archive = stack.enter_context(draft.open("xb"))
            command = ["tar", "-cf", "-", "-C", str(source), "."]
            subprocess.run(command, stdout=archive, stderr=subprocess.DEVNULL, check=True)
            if draft.stat().st_size <= self._max_bytes:
                os.fsync(archive.fileno())
                draft.touch()
                draft.replace(self._folder / f"{key}.tar")
        self._evict()

    @contextmanager
    def turn(self, key: str, patience: float) -> Iterator[None]:
        """Wait for any other task that is making `key`, but for `patience` seconds at most."""
        with ExitStack() as stack:
            # filelock's Timeout is an OSError too.
            with suppress(OSError):
                self._create()
                # Keys share 256 locks, so that none ever has to be removed.
                stack.enter_context(FileLock(self._folder / f"{key[:2]}.lock", timeout=patience))
            yield

    def _create(self) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def _evict(self) -> None:
        """A task that is reading a file loses nothing when its name is removed."""
        kept = []
        for path in (*self._folder.glob("*.tar"), *self._folder.glob("*.draft")):
            with suppress(OSError):
                found = path.stat()
                if path.suffix == ".tar":
                    kept.append((found.st_atime_ns, found.st_size, path))
                elif time.time() - found.st_mtime > _ABANDONED_SECONDS:
                    path.unlink()
        total = 0
        for _, size, path in sorted(kept, reverse=True):
            total += size
            if total > self._max_bytes:
                with suppress(OSError):
                    path.unlink()
