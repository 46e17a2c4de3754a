"""A benchmark and its tasks, as read from a folder."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from fullpass_formats.benchmarks.funnel import Funnel

# In the starting app. Annotations sort first, as they are part of the request itself.
ATTACHMENT_FOLDERS = ("_annotations/", "_attachments/")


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

    @property
    def starting_app(self) -> Path:
        return self.folder / "project"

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
