"""What grading one task found. Stored as JSON, so fields are added and never changed."""

from typing import Literal

from pydantic import BaseModel

from grading.verdicts import Outcome, Verdict, lower_of

ObservationKind = Literal["build_log", "diff", "screenshot", "dom", "text", "console", "actions"]


class Observation(BaseModel):
    """One piece of evidence: a file in the task's evidence folder."""

    id: str
    kind: ObservationKind
    file: str
    caption: str
    # Only the first build's log and the first-load screenshots say nothing of the criteria.
    safe_for_submitter: bool = False


class Finding(BaseModel):
    """One pass's verdict on one criterion, with the ids of the observations behind it."""

    verdict: Verdict
    source: Literal["check", "model", "rule"]
    reason: str = ""
    observations: list[str] = []


class CriterionGrade(BaseModel):
    first: Finding
    refutation: Finding | None = None

    @property
    def verdict(self) -> Verdict:
        """A refutation keeps or lowers the first verdict, whatever it says."""
        if self.refutation is None:
            return self.first.verdict
        return lower_of(self.first.verdict, self.refutation.verdict)


class TaskGrade(BaseModel):
    format: Literal[1] = 1
    task_id: str
    outcome: Outcome
    # Why the outcome is not `graded`. Safe to show the submitter.
    message: str = ""
    criteria: list[CriterionGrade]
    observations: list[Observation] = []
    seconds_by_stage: dict[str, float] = {}

    @classmethod
    def zero(cls, task_id: str, criteria: int, outcome: Outcome, message: str) -> "TaskGrade":
        failed = CriterionGrade(first=Finding(verdict=Verdict.FAIL, source="rule", reason=message))
        return cls(task_id=task_id, outcome=outcome, message=message, criteria=[failed] * criteria)

    @property
    def first_verdicts(self) -> list[Verdict]:
        return [criterion.first.verdict for criterion in self.criteria]

    @property
    def verdicts(self) -> list[Verdict]:
        return [criterion.verdict for criterion in self.criteria]


# Observation ids that pages look for.
BUILD_LOG = "build-log"
BEFORE_SCREENSHOT = "before"
AFTER_SCREENSHOT = "after"
