"""Turn a frozen conda environment into a Python version and pinned packages from PyPI."""

import re
import subprocess
import tomllib
from collections.abc import Iterable
from functools import cache
from tempfile import NamedTemporaryFile
from typing import Any

from authoring.convert.converter import LeftOut
from grading.environments.installers.tools import find_uv

# conda's build string starts so for Python packages, and not for C libraries.
_PYTHON_BUILD = re.compile(r"py\d|pyh|py_")


def python_and_pins(dependencies: list[Any], project: str) -> tuple[str, list[str]]:
    """Only the minor version of Python is kept, so that the machine's own can serve."""
    python, pins = "", dict[str, str]()
    for dependency in dependencies:
        if isinstance(dependency, dict):
            pins |= {name_of(pin): pin for pin in dependency.get("pip", ())}
            continue
        name, version, build, *_ = [*str(dependency).split("="), "", ""]
        if name == "python":
            python = ".".join(version.split(".")[:2])
        elif _PYTHON_BUILD.match(build):
            pins.setdefault(name_of(name), f"{name}=={version}")
    if not python:
        raise LeftOut("Its frozen environment names no Python.")
    # A released copy of the project would be imported in place of the submission.
    pins.pop(name_of(project), None)
    return python, sorted(pins.values())


def name_of(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement.strip())[0]).lower()


def build_requirements(pyproject: bytes) -> list[str]:
    try:
        return list(tomllib.loads(pyproject.decode()).get("build-system", {}).get("requires", []))
    except ValueError:
        return []


def with_missing(pins: list[str], requirements: Iterable[str], python: str) -> list[str]:
    """Add what the official image downloaded while it installed the project, which we cannot."""
    known = set(map(name_of, pins))
    missing = tuple(sorted({each for each in requirements if name_of(each) not in known}))
    found = _resolve(missing, tuple(pins), python) if missing else []
    return sorted([*pins, *(pin for pin in found if name_of(pin) not in known)])


@cache
def _resolve(requirements: tuple[str, ...], pins: tuple[str, ...], python: str) -> list[str]:
    with NamedTemporaryFile("w", suffix=".txt") as constraints:
        constraints.write("\n".join(pins))
        constraints.flush()
        flags = ["--quiet", "--no-header", "--no-annotate", "--python-version", python]
        result = subprocess.run(
            [find_uv(), "pip", "compile", "-", *flags, "--constraint", constraints.name],
            input="\n".join(requirements),
            cwd="/",
            capture_output=True,
            text=True,
            check=False,
        )
    if result.returncode:
        raise LeftOut(f"No versions of {', '.join(requirements)} fit its pins.", result.stderr)
    return result.stdout.split()
