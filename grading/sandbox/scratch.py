"""The temporary folder in which a task is staged, and who may enter it."""

import os
import stat
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import lock_descriptor

NOBODY = 65534
_PREFIX = "fullpass-job-"
# A new folder is unlocked for an instant.
_YOUNG_SECONDS = 60


def drops_root() -> bool:
    return os.geteuid() == 0


def reachable(path: Path) -> bool:
    """Whether the sandbox's user can get to `path`, which bubblewrap needs in order to bind it."""
    if not drops_root():
        return True
    real = path.resolve()
    folders = [real, *real.parents] if real.is_dir() else real.parents
    return all(folder.stat().st_mode & stat.S_IXOTH for folder in folders)


def _sandbox_parent() -> Path:
    preferred = Path(tempfile.gettempdir())
    return preferred if reachable(preferred) else Path("/tmp")


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        if not lock_descriptor(descriptor, blocking=False):
            raise BlockingIOError(f"{folder} is in use.")
        yield
    finally:
        os.close(descriptor)


@contextmanager
def private_folder(parent: Path | None = None) -> Iterator[Path]:
    """Locked while in use. The kernel unlocks it however its process ends."""
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent)).resolve()
    with _locked(folder):
        try:
            yield folder
        finally:
            remove_tree(folder)


@contextmanager
def private_folder_again(folder: Path) -> Iterator[Path]:
    """One that an earlier process had, empty, at the same path."""
    if not folder.name.startswith(_PREFIX):
        raise ValueError(f"{folder} is none of our folders.")
    remove_tree(folder)
    # This fails if someone else has taken the name.
    folder.mkdir(0o700)
    with _locked(folder):
        try:
            yield folder
        finally:
            remove_tree(folder)


def remove_orphans() -> None:
    """Remove the folders of this user's processes that were killed outright."""
    for parent in {Path(tempfile.gettempdir()), _sandbox_parent()}:
        for folder in parent.glob(f"{_PREFIX}*"):
            # Skip a folder that is in use, or already gone.
            with suppress(OSError):
                found = folder.lstat()
                if found.st_uid == os.geteuid() and time.time() - found.st_mtime > _YOUNG_SECONDS:
                    with _locked(folder):
                        remove_tree(folder)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with private_folder(_sandbox_parent()) as scratch:
        if drops_root():
            os.chown(scratch, 0, NOBODY)
            scratch.chmod(0o710)
        yield scratch


def remove_tree(folder: Path) -> None:
    """Remove a folder that a build may have made unreadable, or too deep for `shutil.rmtree`."""
    if not folder.exists():
        return
    if not drops_root():
        subprocess.run(["chmod", "-R", "u+rwX", folder], capture_output=True, check=False)
    subprocess.run(["rm", "-rf", folder], capture_output=True, check=False)
