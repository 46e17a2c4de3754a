"""How a task is graded: the sandbox, the time limits and the programs to use."""

import os
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import TypeAdapter

from fullpass_formats.problems import ProblemList
from grading.settings.cdn import CdnOptions
from grading.settings.containers import ContainerOptions
from grading.settings.judge import JudgeOptions, read_judge_options
from grading.variables import AtLeast, Flag, Seconds, Variables, WebAddress, cache_folder


class GradingVariables(Variables):
    """Each that is set replaces the default of the `GradingOptions` field of its name."""

    no_sandbox: Flag = False
    install_seconds: Seconds | None = None
    build_seconds: Seconds | None = None
    page_seconds: Seconds | None = None
    task_seconds: Seconds | None = None
    npm_registry: WebAddress | None = None
    chromium: str | None = None
    build_cache_mib: Annotated[int, AtLeast(0)] | None = None
    reuse_results: Flag = True


def node_search_path() -> str:
    """`scripts/setup` puts a current Node in the virtual environment if the system's is old."""
    return os.pathsep.join([str(Path(sys.prefix, "node/bin")), *os.get_exec_path()])


@cache
def _registry_of_npm() -> str:
    """The one that this machine's npm uses. Empty without npm, when nothing is installed anyway."""
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        # npm is asked in /, so that no project's .npmrc affects the answer.
        question = ["npm", "config", "get", "registry"]
        # The system's npm comes first, as its own configuration may name a mirror.
        path = os.pathsep.join([*os.get_exec_path(), node_search_path()])
        answer = subprocess.run(
            question,
            cwd="/",
            env=os.environ | {"PATH": path},
            capture_output=True,
            text=True,
            timeout=60,
        )
        return TypeAdapter[str](WebAddress).validate_python(answer.stdout.strip())
    return ""


@dataclass(frozen=True)
class GradingOptions:
    """Holds plain values only, so `dataclasses.asdict` gives JSON."""

    sandbox: bool = True
    install_seconds: float = 300
    build_seconds: float = 180
    # For each visit to the app: its first load, or one check.
    page_seconds: float = 30
    task_seconds: float = 2700
    npm_registry: str = field(default_factory=_registry_of_npm)
    # None looks on PATH, then for Playwright's download.
    chromium: str | None = None
    judging: JudgeOptions | None = None
    # False sends every criterion to the model judge, as calibration does.
    use_checks: bool = True
    cdn: CdnOptions = field(default_factory=CdnOptions)
    # Where environments, dependencies and starting apps are kept between tasks. Empty keeps none.
    build_cache: str = ""
    build_cache_mib: int = 10_240
    # Whether a site or `fullpass grade --out` may take the result of an equal app.
    reuse_results: bool = True
    # False while a task's author tries its own solution, which then cannot be the tests' control.
    suite_controls: bool = True
    containers: ContainerOptions = field(default_factory=ContainerOptions)

    @classmethod
    def from_environment(cls, environ: Mapping[str, str] = os.environ) -> Self:
        """Read the FULLPASS_* variables. An empty one counts as unset."""
        values: dict[str, Any] = {"build_cache": str(cache_folder(environ) / "environments")}
        problems = ProblemList()
        with problems.collecting():
            values |= GradingVariables.read(environ).model_dump(exclude_none=True)
            values["sandbox"] = not values.pop("no_sandbox")
        with problems.collecting():
            values["judging"] = read_judge_options(environ)
        with problems.collecting():
            values["cdn"] = CdnOptions.from_environment(environ)
        with problems.collecting():
            values["containers"] = ContainerOptions.from_environment(environ)
        problems.refuse_if_any()
        return cls(**values)

    @property
    def keeps_builds(self) -> bool:
        return bool(self.build_cache and self.build_cache_mib)
