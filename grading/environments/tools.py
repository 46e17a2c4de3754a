"""Run the programs that build environments. They use the network, and no submitted code."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from grading.faults import EnvironmentFailed, EnvironmentUnavailable

# A package with no wheel is compiled, and a first download of Python is large.
_SECONDS = 1800


def run_tool(command: Sequence[str | Path], failure: str) -> None:
    """`failure` is the message of the fault, which a submitter may read."""
    try:
        # It runs in /, so that no project's configuration file affects it.
        subprocess.run(
            command,
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=_SECONDS,
            check=True,
        )
    except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
        output = (error.output or b"").decode(errors="replace")
        raise EnvironmentFailed(failure, output[-4000:] or str(error)) from None


def find_uv() -> str:
    try:
        from uv import find_uv_bin

        return str(find_uv_bin())
    except (ImportError, FileNotFoundError):
        if found := shutil.which("uv"):
            return found
    raise EnvironmentUnavailable("Python environments are built with uv, which is not installed.")


def find_conda() -> str | None:
    return next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
