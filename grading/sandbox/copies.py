"""Give a command a folder that it may change, while the original stays as it is."""

import subprocess
from pathlib import Path

from grading.sandbox.bubblewrap import Command, Mount, Sandbox
from grading.sandbox.execution import run


def has_overlays(sandbox: Sandbox) -> bool:
    """They need bubblewrap 0.11, Linux 5.11, and a scratch folder that is not on an overlay."""
    if not sandbox.enabled:
        return False
    trial = overlay(sandbox, sandbox.new_folder(), Path("/trial"))
    return run(sandbox, Command(["true"], trial.source, mounts=[trial]), 60).ok


def overlay(sandbox: Sandbox, original: Path, target: Path) -> Mount:
    return Mount(sandbox.new_folder(), target, below=original, work=sandbox.new_folder())


def copy_folder(original: Path, copy: Path) -> None:
    """Links are copied as links, and never followed."""
    command = ["cp", "-aT", "--reflink=auto", str(original), str(copy)]
    subprocess.run(command, capture_output=True, check=True)
