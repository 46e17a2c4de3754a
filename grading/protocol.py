"""What passes between `grade_task` and its child process, each as one line of JSON."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.grades.results import TaskGrade, Usage
from grading import faults
from grading.evidence import printable
from grading.options import GradingOptions

# The last thing that a child sends, once nothing is left below it.
CLEANED_UP = b"."


class GradingRequest(BaseModel):
    task: Task
    app: Path
    evidence: Path
    scratch: Path
    options: GradingOptions
    # How long all of the grading may take.
    seconds: float = 0
    # What `verify_in_place` recorded of a Harbor task.
    in_place: Path | None = None


class Launch(BaseModel):
    job: GradingRequest
    environment: dict[str, str]


class FaultReport(BaseModel):
    kind: str
    message: str
    detail: str

    @classmethod
    def of(cls, fault: faults.PlatformFault) -> Self:
        detail = printable(fault.detail, 20_000)
        return cls(kind=type(fault).__name__, message=str(fault), detail=detail)

    def exception(self) -> faults.PlatformFault:
        kind: type[faults.PlatformFault] = getattr(faults, self.kind, faults.PlatformFault)
        return kind(self.message, self.detail)


class Report(BaseModel):
    """One field is set: any number of the others, then a grade or a fault."""

    stage: str | None = None
    # A line about slow work within a stage, such as building an image.
    progress: str = ""
    # A model is about to be called, so the task needs no core until its usage is reported.
    asking: bool = False
    usage: tuple[str, Usage] | None = None
    # A model gave a final answer, which was accepted or not.
    accepted: bool | None = None
    checkpoint: bool = False
    # The final verdicts, which are kept if the attribution that follows them fails.
    scored: TaskGrade | None = None
    grade: TaskGrade | None = None
    fault: FaultReport | None = None


Send = Callable[[Report], None]


class StageClock:
    """Announces each stage, and adds its time to `seconds`."""

    def __init__(self, send: Send, seconds: dict[str, float]) -> None:
        self._send, self._seconds = send, seconds
        self._stage: str | None = None
        self._since = time.monotonic()

    def enter(self, stage: str) -> None:
        self.settle()
        self._stage = stage
        self._send(Report(stage=stage))

    def say(self, line: str) -> None:
        """Tell of slow work within the stage."""
        self._send(Report(progress=line))

    def settle(self) -> None:
        since, self._since = self._since, time.monotonic()
        if stage := self._stage:
            self._seconds[stage] = round(self._seconds.get(stage, 0) + self._since - since, 3)
