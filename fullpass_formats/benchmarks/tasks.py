"""A benchmark and its tasks, as read from a folder."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from fullpass_formats.benchmarks.harbor_config import HarborConfig
from fullpass_formats.benchmarks.task_settings import (
    Environment,
    Repository,
    Server,
    Suite,
    Viewport,
)
from fullpass_formats.problems import Problem
from fullpass_formats.schemas import Document, Name, validated
from fullpass_formats.text_files import read_json

FUNNEL_FILE = "funnel.json"
Count = Annotated[int, Field(ge=0, le=10**12)]


class Funnel(Document):
    queries: Count
    deduplicated: Count
    filtered: Count
    selected: Count
    recovered: Count | None = None
    written: Count | None = None
    # Of the selected queries. The share runs from 0 to 1, and is None where none was selected.
    failed_before: Count | None = None
    failed_before_share: Annotated[float, Field(ge=0, le=1)] | None = None
    decided_by: Literal["rules", "model"] | None = None
    model: Name | None = None


def read_funnel(folder: Path) -> Funnel | None:
    file = folder / FUNNEL_FILE
    return validated(Funnel, read_json(file), FUNNEL_FILE) if file.exists() else None


# In the starting app. Annotations sort first, as they are part of the request itself.
ATTACHMENT_FOLDERS = ("_annotations/", "_attachments/")


class Kind(StrEnum):
    """How a task is graded: in a browser, by its own test suite, or by a script with a reward."""

    BROWSER = "browser"
    SUITE = "suite"
    SCRIPT = "script"


@dataclass(frozen=True)
class Caps:
    """What a harness may spend on one task. None is no cap."""

    seconds: int | None = None
    turns: int | None = None


@dataclass(frozen=True)
class Task:
    id: str
    folder: Path
    request: str
    criteria: tuple[str, ...]
    # The criteria, numbered from 1, that have a `criterion_<k>` function.
    checked: frozenset[int] = frozenset()
    track: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    # The rules of its benchmark, where it was read as part of one.
    caps: Caps = Caps()
    requires_log: bool = False
    # In place of project/. `task_files.starting_files` reads either.
    repository: Repository | None = None
    # Names the contents of project/, where the caller knows them, so that they need not be read.
    project_id: str = ""
    environment: Environment | None = None
    tests: Suite | None = None
    # The rest are for tasks that are graded in a browser. Empty values mean the defaults.
    server: Server | None = None
    # The page that is opened first, relative to the site's root.
    entry: str = ""
    # The folder of the app that is served, after any build.
    output: str = ""
    viewport: Viewport | None = None
    # Of a Harbor task, which has none of the settings above.
    harbor: HarborConfig | None = None
    # The later requests that its benchmark scripts. They are as hidden as the criteria.
    follow_ups: tuple[str, ...] = ()

    @property
    def kind(self) -> Kind:
        return Kind.SCRIPT if self.harbor else Kind.SUITE if self.tests else Kind.BROWSER

    @property
    def needs_engine(self) -> bool:
        """Whether it runs in a container, and so takes a layer as a submission."""
        return bool(self.harbor or (self.environment and self.environment.is_container))

    @property
    def starting_app(self) -> Path:
        """This folder does not exist where the task has a `repository`."""
        return self.folder / "project"

    @property
    def repository_folder(self) -> Path:
        assert self.repository, "The task takes its project from a repository."
        return self.folder / self.repository.path

    @property
    def hidden_folder(self) -> Path:
        return self.folder / "hidden"

    @property
    def solution_folder(self) -> Path:
        return self.folder / "solution"

    @property
    def solution_patch(self) -> Path:
        return self.folder / "solution.patch"

    @property
    def has_solution(self) -> bool:
        if self.harbor and (steps := self.harbor.steps):
            return all((self.folder / "steps" / step.name / "solution").is_dir() for step in steps)
        return self.solution_folder.is_dir() or self.solution_patch.is_file()

    @property
    def helper_modules(self) -> list[Path]:
        """The Python files beside checks.py, which it may import."""
        return sorted(file for file in self.folder.glob("*.py") if file != self.checks_file)

    @property
    def checks_file(self) -> Path:
        return self.folder / "checks.py"

    @property
    def flip(self) -> Path:
        return self.folder / "flip"


@dataclass(frozen=True)
class Benchmark:
    name: str
    tasks: tuple[Task, ...]
    description: str = ""
    version: str = ""
    criteria_public: bool = False
    caps: Caps = Caps()
    require_logs: bool = False
    caveats: tuple[str, ...] = ()
    # False where there is no benchmark.toml, so that all of the above are defaults.
    has_settings: bool = True
    track_names: Mapping[str, str] = field(default_factory=dict)
    funnel: Funnel | None = None
    # The number of tasks in the benchmark that these were taken from, if some were left out.
    subset_of: int | None = None
    # Tasks that load, but that nothing could pass.
    warnings: tuple[Problem, ...] = ()
