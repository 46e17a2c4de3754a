"""The records. They hold no rules: changes go through the named operations beside this package."""

from leaderboard.models.accounts import (
    ApiToken,
    Invitation,
    Membership,
    RateCount,
    UnsentMail,
    User,
)
from leaderboard.models.agents import (
    Harness,
    HarnessAlias,
    HarnessVersion,
    LanguageModel,
    ModelAlias,
)
from leaderboard.models.assessments import Assessment, Grader, Provenance, Score, TaskResult
from leaderboard.models.benchmarks import Benchmark, BenchmarkVersion, Criterion, Task, TaskSet
from leaderboard.models.entries import CitedTable, Entry
from leaderboard.models.events import Event
from leaderboard.models.files import UnusedFile
from leaderboard.models.reviews import Correction, Dismissal, Dispute, Review
from leaderboard.models.runs import Run, RunStatus, Solution, Visibility

__all__ = [
    "ApiToken",
    "Assessment",
    "Benchmark",
    "BenchmarkVersion",
    "CitedTable",
    "Correction",
    "Criterion",
    "Dismissal",
    "Dispute",
    "Entry",
    "Event",
    "Grader",
    "Harness",
    "HarnessAlias",
    "HarnessVersion",
    "Invitation",
    "LanguageModel",
    "Membership",
    "ModelAlias",
    "Provenance",
    "RateCount",
    "Review",
    "Run",
    "RunStatus",
    "Score",
    "Solution",
    "Task",
    "TaskResult",
    "TaskSet",
    "UnsentMail",
    "UnusedFile",
    "User",
    "Visibility",
]
