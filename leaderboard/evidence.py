"""Store a task's grade with its evidence, and read back the part that a viewer may see."""

from dataclasses import dataclass, field
from pathlib import Path

from grading.results import CriterionGrade, Observation, TaskGrade
from grading.verdicts import Verdict, decode, encode
from leaderboard import blobs
from leaderboard.access import Detail
from leaderboard.models import TaskResult

GRADE_FILE = "grade.json"
_SOURCES = {"check": "C", "model": "M", "rule": "R", "reviewer": "V"}


def result_from(grade: TaskGrade, folder: Path | None = None) -> TaskResult:
    """An unsaved result. With the grade's evidence `folder`, its blobs are written too."""
    evidence = ""
    if folder:
        files = {
            f"files/{observation.id}": blobs.put_file(folder / observation.file)
            for observation in grade.observations
        }
        files[GRADE_FILE] = blobs.put_bytes(grade.model_dump_json().encode())
        evidence = blobs.put_tree(files)
    return TaskResult(
        outcome=grade.outcome,
        full_pass=all(verdict == Verdict.PASS for verdict in grade.verdicts),
        first_verdicts=encode(grade.first_verdicts),
        verdicts=encode(grade.verdicts),
        message=grade.message.replace("\0", ""),
        sources="".join(_SOURCES[(c.correction or c.first).source] for c in grade.criteria),
        second_opinions="".join(
            encode([c.second_opinion.verdict]) if c.second_opinion else "-" for c in grade.criteria
        ),
        replies=grade.replies,
        unreadable_replies=grade.unreadable_replies,
        addresses_judge=bool(grade.addresses_judge),
        attribution=grade.attribution.cause if grade.attribution else "",
        evidence=evidence,
    )


@dataclass(frozen=True)
class ShownCriterion:
    number: int
    text: str
    first_verdict: Verdict
    verdict: Verdict
    # None where no reasons were kept.
    grade: CriterionGrade | None


@dataclass(frozen=True)
class ShownEvidence:
    """Holds nothing that its viewer may not see, so a page can print all of it."""

    message: str = ""
    criteria: list[ShownCriterion] = field(default_factory=list)
    observations: dict[str, Observation] = field(default_factory=dict)
    blobs: dict[str, str] = field(default_factory=dict)


def show(result: TaskResult, detail: Detail) -> ShownEvidence:
    if detail == Detail.COUNTS:
        return ShownEvidence()
    files = blobs.read_tree(result.evidence) if result.evidence else {}
    grade = TaskGrade.model_validate_json(blobs.read_bytes(files[GRADE_FILE])) if files else None
    observations = {o.id: o for o in (grade.observations if grade else []) if detail.shows(o)}
    return ShownEvidence(
        message=result.message,
        criteria=criteria_of(result, grade) if detail == Detail.CRITERIA else [],
        observations=observations,
        blobs={name: files[f"files/{name}"] for name in observations},
    )


def criteria_of(result: TaskResult, grade: TaskGrade | None = None) -> list[ShownCriterion]:
    """Only for a viewer who may see criteria."""
    texts = {criterion.number: criterion.text for criterion in result.task.criteria.all()}
    pairs = zip(
        decode(result.first_verdicts or result.verdicts), decode(result.verdicts), strict=True
    )
    return [
        ShownCriterion(
            number=number,
            text=texts.get(number, ""),
            first_verdict=first,
            verdict=final,
            grade=grade.criteria[number - 1] if grade else None,
        )
        for number, (first, final) in enumerate(pairs, start=1)
    ]
