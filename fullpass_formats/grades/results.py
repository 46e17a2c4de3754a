"""What grading one task found. Stored as JSON, so fields are added and never changed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from fullpass_formats.grades.causes import Cause, cause_of
from fullpass_formats.grades.scoring import Tally
from fullpass_formats.grades.verdicts import Outcome, Verdict, lower_of


@dataclass(frozen=True)
class Usage:
    """Tokens. None is unknown, which is not zero."""

    fresh_input: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    output: int | None = None

    @property
    def total(self) -> int:
        return sum(count or 0 for count in vars(self).values())

    def __add__(self, other: "Usage") -> "Usage":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Usage(*(b if a is None else a + (b or 0) for a, b in pairs))


ObservationKind = Literal["build_log", "diff", "screenshot", "dom", "text", "console", "actions"]


class Observation(BaseModel):
    """One piece of evidence: a file in the task's evidence folder."""

    id: str
    kind: ObservationKind
    file: str
    caption: str
    # True only for what says nothing of the criteria: the first build's log, the first-load
    # screenshots, and how the changes to a task with tests were applied.
    safe_for_submitter: bool = False


class Finding(BaseModel):
    """One pass's verdict on one criterion, with the ids of the observations behind it."""

    verdict: Verdict
    source: Literal["check", "model", "rule", "reviewer"]
    reason: str = ""
    observations: list[str] = []


class CriterionGrade(BaseModel):
    # Given where the task does not list its criteria: the name of a test in a verifier's report.
    text: str = ""
    first: Finding
    refutation: Finding | None = None
    # The model judge's view of a criterion that a check decided. It counts for nothing.
    second_opinion: Finding | None = None
    correction: Finding | None = None

    @property
    def verdict(self) -> Verdict:
        """A refutation keeps or lowers the first verdict, whatever it says."""
        if self.correction:
            return self.correction.verdict
        if self.refutation is None:
            return self.first.verdict
        return lower_of(self.first.verdict, self.refutation.verdict)


class Attribution(BaseModel):
    """Where a low score came from. Shown beside the score, and never part of it."""

    cause: Literal["model", "environment", "both", "starting_app"]
    # It may quote criteria, so it is as hidden as they are.
    reason: str


class Flag(BaseModel):
    """Something in a submission that no run can prove wrong, and that a person should read."""

    kind: Literal["special_case", "reads_tests", "touches_runner"]
    # It may quote a hidden test, so all of a flag is as hidden as the criteria.
    reason: str
    path: str
    # Counted from 1, in the submitted file. Zero where the whole file is meant.
    line: int = 0
    text: str = ""
    # The line of a hidden test that it seems to be aimed at, if any.
    test_path: str = ""
    test_line: int = 0
    test_text: str = ""


class TaskGrade(BaseModel):
    format: Literal[1] = 1
    task_id: str
    outcome: Outcome
    # Why the outcome is not `graded`. Safe to show the submitter.
    message: str = ""
    criteria: list[CriterionGrade]
    observations: list[Observation] = []
    seconds_by_stage: dict[str, float] = {}
    # The models, mode and prompts behind the verdicts. Empty where no model was asked.
    grader: str = ""
    tokens_by_stage: dict[str, Usage] = {}
    # Final answers from models, and how many of them could not be read or failed the audit.
    replies: int = 0
    unreadable_replies: int = 0
    # Attachments, or parts of them, that the judge could not be shown, each with the reason.
    not_shown: list[str] = []
    # Attached audio and video of which the judge had no transcript.
    unheard: list[str] = []
    # Passages of the submission that seem to address the judge, for a maintainer to read.
    addresses_judge: list[str] = []
    attribution: Attribution | None = None
    # The submitted changes that were not graded, since they would subvert the tests.
    dropped: list[str] = []
    flags: list[Flag] = []
    # What a verifier script gave, by name, and after refutation.
    rewards: dict[str, float] = {}
    # A reward between 0 and 1 that came with no tests. It is the task's coverage, exactly.
    partial_reward: float | None = None
    # The digest of the image that the task ran in. Empty in the sandbox.
    image: str = ""
    # Why it fails, if it does and the grader saw more than the outcome says. Read `cause`.
    noted_cause: Cause | None = None

    @classmethod
    def zero(cls, task_id: str, criteria: int, outcome: Outcome, message: str) -> "TaskGrade":
        failed = CriterionGrade(first=Finding(verdict=Verdict.FAIL, source="rule", reason=message))
        return cls(task_id=task_id, outcome=outcome, message=message, criteria=[failed] * criteria)

    def texts(self, listed: Sequence[str]) -> list[str]:
        """The name of each criterion: its own, or else the one that its task lists."""
        return [c.text or listed[min(at, len(listed) - 1)] for at, c in enumerate(self.criteria)]

    def add_usage(self, stage: str, usage: Usage) -> None:
        self.tokens_by_stage[stage] = self.tokens_by_stage.get(stage, Usage()) + usage

    def add_answer(self, accepted: bool) -> None:
        self.replies += 1
        self.unreadable_replies += not accepted

    @property
    def first_verdicts(self) -> list[Verdict]:
        return [criterion.first.verdict for criterion in self.criteria]

    @property
    def verdicts(self) -> list[Verdict]:
        return [criterion.verdict for criterion in self.criteria]

    @property
    def tally(self) -> Tally:
        return Tally.of(self.verdicts, self.partial_reward)

    @property
    def cause(self) -> Cause | None:
        """None for a finished task."""
        noted = Cause.SECOND_PASS if Tally.of(self.first_verdicts).full_pass else self.noted_cause
        return cause_of(self.outcome, self.tally.full_pass, noted)


# Observation ids that pages look for.
BUILD_LOG = "build-log"
BEFORE_SCREENSHOT = "before"
AFTER_SCREENSHOT = "after"
PATCH = "diff"
# Of a task with tests. `suite_reports.results_from_json` reads the results.
TEST_RESULTS = "test-results"
TEST_OUTPUT = "test-output"
TAMPER_CHECK = "tamper-check"
