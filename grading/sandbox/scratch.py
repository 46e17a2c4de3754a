"""The temporary folder in which a task is staged, and who may enter it."""

import os
import stat
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

NOBODY = 65534


def drops_root() -> bool:
    return os.geteuid() == 0


def reachable(path: Path) -> bool:
    """Whether the sandbox's user can get to `path`, which bubblewrap needs in order to bind it."""
    if not drops_root():
        return True
    real = path.resolve()
    folders = [real, *real.parents] if real.is_dir() else real.parents
    return all(folder.stat().st_mode & stat.S_IXOTH for folder in folders)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    preferred = Path(tempfile.gettempdir())
    parent = preferred if reachable(preferred) else Path("/tmp")
    scratch = Path(tempfile.mkdtemp(prefix="fullpass-", dir=parent)).resolve()
    try:
        if drops_root():
            os.chown(scratch, 0, NOBODY)
            scratch.chmod(0o710)
        yield scratch
    finally:
        remove_tree(scratch)


def remove_tree(folder: Path) -> None:
    """Remove a folder that a build may have made unreadable, or too deep for `shutil.rmtree`."""
    if not folder.exists():
        return
    if not drops_root():
        subprocess.run(["chmod", "-R", "u+rwX", folder], capture_output=True, check=False)
    subprocess.run(["rm", "-rf", folder], capture_output=True, check=False)
