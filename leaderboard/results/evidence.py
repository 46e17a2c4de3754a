"""Store a task's grade with its evidence, and read back the part that a viewer may see."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache, partial
from pathlib import Path

from django.utils import timezone

from fullpass_formats.control_characters import one_line, without_controls
from fullpass_formats.grades.results import (
    PATCH,
    TEST_RESULTS,
    CriterionGrade,
    Finding,
    Observation,
    TaskGrade,
    Usage,
)
from fullpass_formats.grades.suite_reports import CaseResult, Status, results_from_json
from fullpass_formats.grades.verdicts import Verdict, decode, encode
from fullpass_formats.problems import InvalidInput
from fullpass_formats.secret_patterns import Mask
from leaderboard import blobs, masking
from leaderboard.access import Detail
from leaderboard.masking import Secrets
from leaderboard.models import Assessment, HandedIn, Result, Run, Task, TaskResult
from leaderboard.results import environment_files

GRADE_FILE = "grade.json"
_DIFF_FILE = f"files/{PATCH}"
# The fields of a grade that only we write, and that pages depend on.
_NEVER_MASKED = {
    "id",
    "kind",
    "file",
    "source",
    "verdict",
    "outcome",
    "cause",
    "task_id",
    "noted_cause",
}
_MOST_DROPPED = 100
_SOURCES = {"check": "C", "model": "M", "rule": "R"}


def result_from(grade: TaskGrade, folder: Path | None = None) -> TaskResult:
    """An unsaved result. With the grade's evidence `folder`, its blobs are written too."""
    evidence = ""
    if folder:
        found = {f"files/{each.id}": folder / each.file for each in grade.observations}
        files = {name: entry.digest for name, entry in blobs.put_entries(found).items()}
        files[GRADE_FILE] = blobs.put_bytes(grade.model_dump_json().encode())
        evidence = blobs.put_tree(files)
    return TaskResult(
        outcome=grade.outcome,
        full_pass=all(verdict == Verdict.PASS for verdict in grade.verdicts),
        first_verdicts=encode(grade.first_verdicts),
        verdicts=encode(grade.verdicts),
        partial_reward=grade.partial_reward,
        image=grade.image,
        message=without_controls(grade.message),
        noted_cause=grade.cause or "",
        dropped=[masking.masked(one_line(path)) for path in grade.dropped[:_MOST_DROPPED]],
        sources="".join(_SOURCES[c.first.source] for c in grade.criteria),
        second_opinions="".join(
            encode([c.second_opinion.verdict]) if c.second_opinion else "-" for c in grade.criteria
        ),
        replies=grade.replies,
        unreadable_replies=grade.unreadable_replies,
        addresses_judge=bool(grade.addresses_judge),
        flag_digest=_flag_digest(grade),
        unheard=bool(grade.unheard),
        attribution=grade.attribution.cause if grade.attribution else "",
        evidence=evidence,
    )


def grade_of(result: Result) -> TaskGrade | None:
    """Only for a viewer who may see criteria."""
    return _read(result)[0]


def _read(result: Result) -> tuple[TaskGrade | None, dict[str, str]]:
    if not result.evidence:
        return None, {}
    files = blobs.read_tree(result.evidence)
    return TaskGrade.model_validate_json(blobs.read_bytes(files[GRADE_FILE])), files


def _flag_digest(grade: TaskGrade) -> str:
    flagged = grade.model_dump_json(include={"task_id", "flags", "addresses_judge"})
    return (
        hashlib.sha256(flagged.encode()).hexdigest() if grade.flags or grade.addresses_judge else ""
    )


def apply_correction(copy: Result, number: int, correction: Finding | None) -> None:
    """Change one verdict of an unsaved copy of a result, in its columns and in its evidence.

    None gives the grader's own back.
    """
    verdicts, graders = decode(copy.verdicts), decode(copy.grader_verdicts)
    verdicts[number - 1] = correction.verdict if correction else graders[number - 1]
    copy.uncorrected_verdicts = copy.grader_verdicts
    copy.verdicts = encode(verdicts)
    copy.full_pass = all(verdict == Verdict.PASS for verdict in verdicts)
    grade, files = _read(copy)
    if grade is None:
        message = "This result has no evidence in which to keep a correction."
        raise InvalidInput.because("no_evidence", message)
    grade.criteria[number - 1].correction = correction
    files[GRADE_FILE] = blobs.put_bytes(grade.model_dump_json().encode())
    copy.evidence = blobs.put_tree(files)


def drop_files(assessment: Assessment) -> None:
    """Keep only each task's grade, with its reasons. The clean-up then deletes the files."""
    for results in (assessment.results, assessment.later_results):
        for result in results.exclude(evidence=""):
            files, kept = blobs.read_tree(result.evidence), [GRADE_FILE]
            # Without such a diff, nothing would know its secret where a reason or a log quotes it.
            kept += [_DIFF_FILE] if masking.holds_secret(submitted_diff(result)) else []
            bare = blobs.put_tree({name: files[name] for name in kept})
            results.filter(id=result.id).update(evidence=bare)
    Assessment.objects.filter(id=assessment.id).update(evidence_dropped_at=timezone.now())


class Dropped(StrEnum):
    FILES = "files"
    EVERYTHING = "everything"


@dataclass(frozen=True)
class ShownCriterion:
    number: int
    text: str
    first_verdict: Verdict
    grader_verdict: Verdict
    verdict: Verdict
    # None where no reasons were kept.
    grade: CriterionGrade | None


@dataclass(frozen=True)
class ShownFile:
    digest: str
    mask: Mask

    def text(self) -> str:
        return self.mask(blobs.read_bytes(self.digest).decode(errors="replace"))


@dataclass(frozen=True)
class ShownEvidence:
    """Holds nothing that its viewer may not see, so a page can print all of it."""

    message: str = ""
    criteria: list[ShownCriterion] = field(default_factory=list)
    observations: dict[str, Observation] = field(default_factory=dict)
    files: dict[str, ShownFile] = field(default_factory=dict)
    tokens_by_stage: dict[str, Usage] = field(default_factory=dict)
    # A reward's name may say what is tested, so they are as hidden as the criteria.
    rewards: dict[str, float] = field(default_factory=dict)
    attribution_reason: str = ""
    not_shown: list[str] = field(default_factory=list)
    addresses_judge: list[str] = field(default_factory=list)
    dropped: Dropped | None = None
    # Whether the submitted changes seem to hold a secret.
    has_secret: bool = False


def submitted_diff(result: Result) -> str:
    """As it was stored, with any secret in it."""
    digest = blobs.read_tree(result.evidence).get(_DIFF_FILE) if result.evidence else None
    return blobs.read_bytes(digest).decode(errors="replace") if digest else ""


def secrets_in(task: Task, results: Iterable[Result], solutions: Iterable[HandedIn]) -> Secrets:
    """A diff may be cut short or missing, so what was handed in is read as well."""
    found = Secrets()
    for result in {each.evidence: each for each in results}.values():
        found |= Secrets.of(submitted_diff(result))
    for solution in {tuple(each.app): each for each in solutions}.values():
        found |= environment_files.secrets_of(solution, task)
    return found


def secrets_by_task(run: Run, results: Iterable[Result]) -> dict[int, Callable[[], Secrets]]:
    """Give it every turn of each task, since one can quote what only another gives away.

    Files are read when a task's secrets are first asked for, which needs no database.
    """
    turns, solutions = defaultdict(list), defaultdict[int, list[HandedIn]](list)
    for result in results:
        turns[result.task_id].append(result)
    later = run.later_solutions.filter(task__in=turns) if run.follow_ups else ()
    for solution in (*run.solutions.filter(task__in=turns), *later):
        solutions[solution.task_id].append(solution)
    return {
        id: cache(partial(secrets_in, its[0].task, its, solutions[id])) for id, its in turns.items()
    }


def _secrets_of(result: Result) -> Secrets:
    turns: list[Result] = [result]
    if (assessment := result.assessment).run.follow_ups:
        turns += assessment.results.filter(task=result.task_id)
        turns += assessment.later_results.filter(task=result.task_id)
    return secrets_by_task(assessment.run, turns)[result.task_id]()


def mask_of(result: Result, *, to_owner: bool = False) -> Mask:
    """For any text that comes of a task's submission."""
    return masking.unmasked if to_owner else _secrets_of(result).mask


def _masked(grade: TaskGrade, mask: Mask) -> TaskGrade:
    fields = masking.masked_json(grade.model_dump(mode="json"), mask, _NEVER_MASKED)
    return TaskGrade.model_validate(fields)


def show(
    result: Result, detail: Detail, *, to_maintainer: bool = False, to_owner: bool = False
) -> ShownEvidence:
    if detail == Detail.COUNTS:
        return ShownEvidence()
    grade, files = _read(result)
    secrets = _secrets_of(result)
    mask = masking.unmasked if to_owner else secrets.mask
    grade = _masked(grade, mask) if grade else None
    with_criteria = detail == Detail.CRITERIA
    criteria = criteria_of(result, grade) if with_criteria else []
    if grade is None:
        owner = result.assessment.run.owner
        dropped = Dropped.EVERYTHING if owner and owner.is_deleted else None
        return ShownEvidence(message=mask(result.message), criteria=criteria, dropped=dropped)
    kept = [o for o in grade.observations if f"files/{o.id}" in files]
    observations = {o.id: o for o in kept if detail.shows(o)}
    showed_key = _page_showed_key(kept, files, secrets)
    if showed_key and not to_owner:
        observations = {name: o for name, o in observations.items() if o.kind != "screenshot"}
    return ShownEvidence(
        message=mask(result.message),
        criteria=criteria,
        observations=observations,
        files={name: ShownFile(files[f"files/{name}"], mask) for name in observations},
        tokens_by_stage=grade.tokens_by_stage,
        rewards=grade.rewards if with_criteria else {},
        attribution_reason=grade.attribution.reason if grade.attribution and with_criteria else "",
        not_shown=grade.not_shown if with_criteria else [],
        addresses_judge=grade.addresses_judge if to_maintainer else [],
        dropped=Dropped.FILES if len(kept) < len(grade.observations) else None,
        has_secret=secrets.need_a_warning or showed_key,
    )


def _page_showed_key(found: list[Observation], files: dict[str, str], secrets: Secrets) -> bool:
    """A picture cannot be masked, so the text of the page decides whether it is shown."""
    texts = {files[f"files/{o.id}"] for o in found if o.kind == "text"}
    return any(secrets.key_in(blobs.read_bytes(digest)) for digest in texts)


def criteria_of(result: Result, grade: TaskGrade | None = None) -> list[ShownCriterion]:
    """Only for a viewer who may see criteria."""
    texts = {criterion.number: criterion.text for criterion in result.task.criteria.all()}
    if grade:
        texts |= {number: c.text for number, c in enumerate(grade.criteria, 1) if c.text}
    elif result.task.is_harbor and len(result.verdicts) > 1:
        # An import, or a grade whose evidence is gone, has no names for its tests.
        texts = {}
    stages = (result.first_verdicts or result.verdicts, result.grader_verdicts, result.verdicts)
    verdicts = zip(*map(decode, stages), strict=True)
    return [
        ShownCriterion(
            number=number,
            text=texts.get(number, ""),
            first_verdict=first,
            grader_verdict=refuted,
            verdict=final,
            grade=grade.criteria[number - 1] if grade else None,
        )
        for number, (first, refuted, final) in enumerate(verdicts, start=1)
    ]


_MOST_SHOWN = 3000


@dataclass(frozen=True)
class ShownTests:
    counts: list[tuple[Status, int]]
    failed: list[CaseResult]
    others: list[CaseResult]
    left_out: int


def shown_tests(shown: ShownEvidence) -> ShownTests | None:
    """None unless the viewer may see them. They are as hidden as the criteria."""
    if TEST_RESULTS not in shown.files:
        return None
    file = shown.files[TEST_RESULTS]
    # Each string is masked by itself, as a mask over the whole file could cut into its JSON.
    masked = masking.masked_json(json.loads(blobs.read_bytes(file.digest)), file.mask, ["status"])
    results = results_from_json(json.dumps(masked).encode())
    counts = Counter(result.status for result in results)
    order = [Status.FAILED, Status.SKIPPED, Status.EXPECTED_FAILURE, Status.TODO, Status.PASSED]
    kept = sorted(results, key=lambda result: order.index(result.status))[:_MOST_SHOWN]
    return ShownTests(
        counts=[(status, counts[status]) for status in Status if counts[status]],
        failed=kept[: counts[Status.FAILED]],
        others=kept[counts[Status.FAILED] :],
        left_out=len(results) - len(kept),
    )
