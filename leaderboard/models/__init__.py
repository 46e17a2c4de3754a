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
from leaderboard.models.assessments import (
    Assessment,
    Grader,
    LaterResult,
    Provenance,
    Result,
    Score,
    TaskResult,
)
from leaderboard.models.benchmarks import Benchmark, BenchmarkVersion, Criterion, Task, TaskSet
from leaderboard.models.entries import CitedTable, Entry
from leaderboard.models.events import Event
from leaderboard.models.files import UnusedFile
from leaderboard.models.reviews import Correction, Dismissal, Dispute, Review
from leaderboard.models.runs import HandedIn, LaterSolution, Run, RunStatus, Solution, Visibility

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
    "HandedIn",
    "Harness",
    "HarnessAlias",
    "HarnessVersion",
    "Invitation",
    "LanguageModel",
    "LaterResult",
    "LaterSolution",
    "Membership",
    "ModelAlias",
    "Provenance",
    "RateCount",
    "Result",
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
