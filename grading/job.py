"""What passes between `grade_task` and its child process, each as one line of JSON."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel

from grading import faults
from grading.evidence import printable
from grading.options import GradingOptions
from grading.results import TaskGrade
from grading.tasks import Task


class Job(BaseModel):
    task: Task
    app: Path
    evidence: Path
    scratch: Path
    options: GradingOptions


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
    """One field is set: any number of stages, then a grade or a fault."""

    stage: str | None = None
    grade: TaskGrade | None = None
    fault: FaultReport | None = None
