"""Find a container engine, Docker or Podman, and connect to it."""

import os
import shutil


def has_engine() -> bool:
    """Whether this machine is set up to run container tasks."""
    return bool(os.environ.get("DOCKER_HOST") or shutil.which("podman"))
