"""Find the programs that build environments, and install from conda-forge."""

import shutil
import subprocess
from pathlib import Path

from grading.faults import EnvironmentFailed, EnvironmentUnavailable

# A package with no wheel is compiled, and a first download of Python is large.
INSTALL_SECONDS = 1800


def install_from_conda_forge(language: str, package: str, version: str, prefix: Path) -> None:
    """A benchmark names only the version, so this needs no sandbox."""
    if not (conda := find_conda()):
        raise EnvironmentUnavailable(
            f"This machine has no {language} {version}, and no micromamba or conda to install it "
            "with."
        )
    # With --quiet, micromamba would not even say why it failed.
    flags = ["--yes", "--override-channels", "--channel", "conda-forge"]
    command = [conda, "create", *flags, "-p", str(prefix), f"{package}={version}"]
    try:
        # It runs in /, so that no project's configuration file affects it.
        subprocess.run(
            command,
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=INSTALL_SECONDS,
            check=True,
        )
    except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
        output = (error.output or b"").decode(errors="replace")
        failure = f"{language} {version} could not be installed from conda-forge."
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
