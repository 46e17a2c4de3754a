"""What `benchmark convert` asks of each benchmark that it can read."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

from fullpass_formats.benchmarks.harbor_config import CONFIG_FILE
from grading.options import GradingOptions


class LeftOut(Exception):
    """A task does not enter the benchmark. The message is the cause, and `log` explains it."""

    def __init__(self, cause: str, log: str = "") -> None:
        super().__init__(cause)
        self.log = log


@dataclass(frozen=True)
class Request:
    """What the user asked for."""

    source: Path
    out: Path
    options: GradingOptions
    # Empty for all of the source's tasks.
    task_ids: Sequence[str] = ()
    # Whether to try again the tasks that an earlier run left out.
    retry: bool = False
    jobs: int = 1
    # For SWE-bench: its harness, and a folder of clones to use in place of GitHub.
    swebench: Path | None = None
    repositories: Path | None = None
    # For SWE-bench: the registry and namespace of its images, if tasks are to run in those.
    images: str = ""


class Converter(ABC):
    """Its methods are called from several threads at once."""

    # The keys of benchmark.toml, such as name, criteria and caveats.
    settings: dict[str, Any]
    # Every task of the source, whether or not it can be converted.
    task_ids: Sequence[str]
    # Whether a listed test that the reference skips may be skipped by submissions too.
    excuses_skips = False
    # Where in the benchmark's folder the tasks go.
    tasks_folder = "cases"
    # False where that would need a container engine. `benchmark check` runs them then.
    runs_references = True
    # Tells one way of converting a source from another, so that a folder never holds both.
    variant = ""

    @abstractmethod
    def write_case(self, task_id: str, case: Path) -> None:
        """Fill the empty folder `case` with a task and its solution, or raise LeftOut.

        The folder is two levels below the benchmark's, as a task in cases/ is.
        """

    def first_failure_command(self, task_id: str, command: str) -> str:
        """The test command, made to stop at its first failure. It is for the untouched project."""
        return command


class HarborConverter(Converter):
    """Writes Harbor tasks at DIR/<id>/. It runs none, so it needs no container engine."""

    tasks_folder = "."
    runs_references = False


def write_harbor_task(
    folder: Path, instruction: str, config: Mapping[str, Any], scripts: Mapping[str, str]
) -> None:
    """`config` is task.toml's tables. `scripts` are by path, such as "tests/test.sh"."""
    files = {CONFIG_FILE: tomli_w.dumps(config)}
    if instruction:
        files["instruction.md"] = f"{instruction.rstrip()}\n"
    for path, text in {**files, **scripts}.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8")
    for path in scripts:
        (folder / path).chmod(0o755)


def write_json(file: Path, value: object) -> None:
    """A run that is killed leaves the old file or the new one, and never half of one."""
    draft = file.with_name(f".{file.name}.draft")
    draft.write_text(json.dumps(value, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    draft.replace(file)
