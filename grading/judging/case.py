"""What the models of one task work on: the apps, and the evidence gathered so far."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.grades.results import TaskGrade
from grading.browser.chromium import Chromium
from grading.build.builder import Builder
from grading.evidence import Evidence
from grading.judging.audit import Fact
from grading.judging.injection import Delimiter
from grading.llm.messages import Image, Part
from grading.sites.site import Site


@dataclass(frozen=True)
class Case:
    task: Task
    app: Path
    grade: TaskGrade
    evidence: Evidence
    # The observations that a model may see and cite. Those of checks are not among them.
    facts: dict[str, Fact | None]
    builder: Builder
    chromium: Chromium
    # Each builds its app when first called, so a resumed task builds only what it needs.
    site: Callable[[], Site]
    starting_site: Callable[[], Site | None]
    delimiter: Delimiter = field(default_factory=Delimiter)

    def show(self, name: str, characters: int, sees_images: bool, caption: str = "") -> list[Part]:
        heading = f"Observation `{name}`{f' ({caption})' if caption else ''}"
        if self.evidence.find(name).kind != "screenshot":
            return [f"{heading}:\n{self.delimiter.around(self.evidence.text(name), characters)}"]
        if not sees_images:
            return [f"{heading} is a screenshot, which you cannot see."]
        return [f"{heading} is this screenshot:", Image(self.evidence.read(name))]
