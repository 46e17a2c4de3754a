"""Find a container engine, Docker or Podman. Both answer Docker's API."""

import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from filelock import FileLock

from grading.faults import EngineUnavailable, EnvironmentUnavailable

REMEDY = "Install Podman, or set DOCKER_HOST to the address of a Docker or Podman engine."
_DOCKER_SOCKET = "/var/run/docker.sock"
_IDLE_SECONDS = 120
_START_SECONDS = 60
# Podman's service gets these variables, and none of the site's keys.
_FOR_PODMAN = ("PATH", "HOME", "USER", "XDG_", "DBUS_", "CONTAINERS_", "SSL_", "REGISTRY_AUTH_FILE")


def has_engine() -> bool:
    """Whether this machine is set up to run container tasks."""
    return bool(os.environ.get("DOCKER_HOST") or _answers(_DOCKER_SOCKET) or shutil.which("podman"))


def engine_variables() -> dict[str, str]:
    """What a Docker client needs to reach the engine.

    Call this before starting a grader's process. That ends all that it started, and other tasks
    share Podman's service.
    """
    variables = {name: value for name, value in os.environ.items() if name.startswith("DOCKER_")}
    if variables.get("DOCKER_HOST"):
        return variables
    address = _DOCKER_SOCKET if _answers(_DOCKER_SOCKET) else _podman_service()
    return variables | {"DOCKER_HOST": f"unix://{address}"}


def _answers(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(path) == 0


def _podman_service() -> str:
    """Podman has no daemon, so its API is started when needed. It ends by itself when idle."""
    if not (podman := shutil.which("podman")):
        raise EnvironmentUnavailable(f"This task runs in a container. {REMEDY}")
    folder = _private_folder()
    path, log = str(folder / "podman.sock"), folder / "podman.log"
    with FileLock(folder / "podman.lock"):
        if _answers(path):
            return path
        with log.open("wb") as output:
            service = subprocess.Popen(
                [podman, "system", "service", f"--time={_IDLE_SECONDS}", f"unix://{path}"],
                cwd="/",
                env={
                    name: value
                    for name, value in os.environ.items()
                    if name.startswith(_FOR_PODMAN) or name.upper().endswith("_PROXY")
                },
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        threading.Thread(target=service.wait, daemon=True).start()
        deadline = time.monotonic() + _START_SECONDS
        while not _answers(path):
            if service.returncode is not None or time.monotonic() > deadline:
                raise EngineUnavailable("Podman does not start.", log.read_text(errors="replace"))
            time.sleep(0.02)
    return path


def _private_folder() -> Path:
    """Whoever can open the socket can do all that this user can."""
    top = os.environ.get("XDG_RUNTIME_DIR") or tempfile.gettempdir()
    folder = Path(top, f"fullpass-engine-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if (found := folder.lstat()).st_uid != os.getuid() or found.st_mode & 0o077:
        raise EnvironmentUnavailable(f"{folder} is open to another user. Remove it.")
    return folder
