"""A shell command that runs in a task's project, with its environment."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from grading.environments.python import INSTALLED, INSTALLED_VARIABLE
from grading.environments.runtime import Runtime
from grading.sandbox.bubblewrap import SYSTEM_PATH, Command, Mount, Sandbox

# Every sandbox sees the project here, so what a setup command wrote holds for later tasks.
PROJECT = Path("/project")


def shell_command(
    line: str,
    mounts: Sequence[Mount],
    runtime: Runtime,
    sandbox: Sandbox,
    installed: Path,
    *,
    variables: Mapping[str, str],
    writable: Sequence[Path] = (),
) -> Command:
    """The first mount is the project. `installed` is where its setup installs it, on the host."""
    prefix = INSTALLED if sandbox.enabled else installed
    path = ":".join(map(str, (prefix / "bin", *runtime.programs, SYSTEM_PATH)))
    shell = shutil.which("bash", path=SYSTEM_PATH) or "sh"
    return Command(
        [shell, "-c", line],
        mounts[0].source,
        readable=runtime.readable,
        writable=writable,
        environment={
            "PATH": path,
            INSTALLED_VARIABLE: str(prefix),
            **runtime.variables,
            **variables,
        },
        mounts=mounts,
    )
