"""How a task is graded: the sandbox, the time limits and the programs to use."""

import math
import os
import subprocess
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from fullpass_formats.problems import InvalidInput, Problem
from grading.build.cache import Shelf
from grading.cdn.options import CdnOptions, cache_folder
from grading.judging.environment import read_judge_options
from grading.judging.options import JudgeOptions


@cache
def _registry_of_npm() -> str:
    """The one that this machine's npm uses. Empty without npm, when nothing is installed anyway."""
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        # Asked at the root, where no project's .npmrc has a say.
        question = ["npm", "config", "get", "registry"]
        answer = subprocess.run(question, cwd="/", capture_output=True, text=True, timeout=60)
        return _registry(answer.stdout.strip())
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
    # Where dependencies and starting apps are kept between tasks. Empty keeps none.
    build_cache: str = ""
    build_cache_mib: int = 10_240

    @classmethod
    def from_environment(cls, environ: Mapping[str, str] = os.environ) -> Self:
        """Read the FULLPASS_* variables. An empty one counts as unset."""
        values: dict[str, Any] = {"build_cache": str(cache_folder(environ) / "builds")}
        problems = []
        for variable, (name, parse) in _VARIABLES.items():
            if text := environ.get(variable, "").strip():
                try:
                    values[name] = parse(text)
                except ValueError as error:
                    problems.append(Problem("bad_setting", str(error), variable))
        values["judging"] = read_judge_options(environ, problems)
        try:
            values["cdn"] = CdnOptions.from_environment(environ)
        except InvalidInput as error:
            problems += error.problems
        if problems:
            raise InvalidInput(problems)
        return cls(**values)

    def shelf(self) -> Shelf | None:
        if self.build_cache and self.build_cache_mib:
            return Shelf(Path(self.build_cache), self.build_cache_mib * 2**20)
        return None


def _mebibytes(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise ValueError(f"Give a whole number of MiB, or 0 for no cache, not {text!r}.")
    return int(text)


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= 86_400:
        raise ValueError(f"Give a number of seconds above 0 and up to 86400, not {text!r}.")
    return seconds


def _registry(text: str) -> str:
    # The value is not quoted back, as it may hold a password.
    refusal = ValueError("Give an http or https address with no user name or password in it.")
    try:
        url = urlsplit(text)
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        raise refusal from None
    if not usable or "@" in url.netloc:
        raise refusal
    return text


def _sandbox_stays_on(text: str) -> bool:
    if text not in ("0", "1"):
        raise ValueError(f"Give 1 to turn the sandbox off or 0 to keep it, not {text!r}.")
    return text == "0"


_VARIABLES: dict[str, tuple[str, Callable[[str], object]]] = {
    "FULLPASS_NO_SANDBOX": ("sandbox", _sandbox_stays_on),
    "FULLPASS_INSTALL_SECONDS": ("install_seconds", _seconds),
    "FULLPASS_BUILD_SECONDS": ("build_seconds", _seconds),
    "FULLPASS_PAGE_SECONDS": ("page_seconds", _seconds),
    "FULLPASS_TASK_SECONDS": ("task_seconds", _seconds),
    "FULLPASS_NPM_REGISTRY": ("npm_registry", _registry),
    "FULLPASS_BUILD_CACHE_MIB": ("build_cache_mib", _mebibytes),
    "FULLPASS_CHROMIUM": ("chromium", str),
}
