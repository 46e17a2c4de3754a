"""What an importer is, and what it is given."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol, TypeVar

from fullpass_formats.benchmarks.task_ids import TaskIds
from fullpass_formats.grades.verdict_files import Cases
from fullpass_formats.importers.limits import Allowance
from fullpass_formats.importers.shapes import Aggregate, ReportedRun
from fullpass_formats.importers.sources import Source, Sources
from fullpass_formats.problems import InvalidInput, Problem, ProblemList

Content = TypeVar("Content")
_NAMES_SHOWN = 5
_MOST_SLIPS = 10


@dataclass(frozen=True)
class Choices:
    """A person's answers to what the files leave open."""

    # For any of our columns, the header to read it from. An empty header means none.
    columns: Mapping[str, str] = field(default_factory=dict)
    # The reward of a complete task, where rewards are points.
    full_reward: float | None = None


class ColumnsNeeded(InvalidInput):
    """A refusal that choosing among `headers` can answer."""

    def __init__(self, problems: Sequence[Problem], headers: Sequence[str]) -> None:
        super().__init__(problems)
        self.headers = tuple(headers)


@dataclass
class Reading:
    """One import, while it is read."""

    files: Sources
    # Every task's criteria, empty where only its id is known. None where there is no benchmark.
    cases: Cases | None
    choices: Choices
    allowance: Allowance
    warnings: ProblemList = field(default_factory=ProblemList)
    # The headers of a table, and the one that was read for each of our columns.
    headers: tuple[str, ...] = ()
    columns: dict[str, str] = field(default_factory=dict)
    # What an importer read of files beside the results, by folder and name, to read each once.
    side_files: dict[tuple[str, str], dict[str, Any]] = field(default_factory=dict)

    @cached_property
    def ids(self) -> TaskIds:
        return TaskIds(self.cases or ())

    def task_named(self, name: str) -> str:
        """The benchmark's spelling. A name may have its publisher in front: "publisher/task"."""
        if self.cases and name in self.cases:
            return name
        return self.ids.find(name) or self.ids.find(name.rpartition("/")[2]) or name

    def knows(self, name: str) -> bool:
        return self.ids.find(self.task_named(name)) is not None

    def criteria_of(self, task: str) -> Sequence[str]:
        return (self.cases or {}).get(task, ())


@dataclass
class Candidate:
    """A file that each importer may look at. It is decoded and parsed at most once."""

    source: Source

    @cached_property
    def zip_entries(self) -> set[str]:
        return self.source.zip_entries()

    @cached_property
    def text(self) -> str:
        return "" if self.zip_entries else self.source.text()

    @cached_property
    def _parsed(self) -> list[Any] | InvalidInput:
        is_named_json = self.source.name.lower().endswith((".json", ".jsonl"))
        if not (is_named_json or self.text[:4096].lstrip().startswith(("{", "["))):
            return []
        try:
            return self.source.json_values(self.text)
        except InvalidInput as damage:
            return damage

    @property
    def values(self) -> list[Any]:
        """Its JSON value, or one for each line. Empty if it is not JSON."""
        return [] if isinstance(self._parsed, InvalidInput) else self._parsed

    @property
    def document(self) -> dict[str, Any]:
        """Empty unless the file is one JSON object."""
        return self.values[0] if len(self.values) == 1 and isinstance(self.values[0], dict) else {}

    @property
    def damage(self) -> InvalidInput | None:
        """Why a file that looks like JSON could not be parsed."""
        return self._parsed if isinstance(self._parsed, InvalidInput) else None


class Importer(Protocol[Content]):
    """One format. `Content` is the little that it keeps of a file while the others are read."""

    # What replies call the format.
    name: str

    def recognise(self, file: Candidate, reading: Reading) -> list[Content]:
        """Empty unless the file has something that only this format has."""

    def read(
        self, found: Sequence[tuple[Source, Content]], reading: Reading
    ) -> Sequence[ReportedRun] | Sequence[Aggregate]: ...

    def folders_of(self, source: Source, content: Content) -> Sequence[str]:
        """Folders whose other files are the agent's own work, or copies, and so no results."""
        return ()

    def task_list(
        self, found: Sequence[tuple[Source, Content]], reading: Reading
    ) -> Sequence[str] | None:
        """The benchmark's tasks, if the files state that they list them all."""
        return None

    def packed(
        self, source: Source, content: Content, reading: Reading
    ) -> Iterator[tuple[str, Source | str]]:
        """The files to send to a site in its place, by name, with no keys or transcripts."""
        yield source.name, source


def is_other_benchmark(unknown_tasks: int, tasks: int) -> bool:
    """A few unknown ids are taken for slips, if most of the others are known."""
    return unknown_tasks > min(_MOST_SLIPS, tasks / 2)


def some_of(names: Sequence[str], shown: int = _NAMES_SHOWN) -> str:
    """The first few, in quotes, and how many more there are."""
    listed = ", ".join(f'"{name[:80] or "."}"' for name in names[:shown])
    return listed if len(names) <= shown else f"{listed} and {len(names) - shown:,} more"
