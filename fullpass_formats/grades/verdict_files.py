"""Read and write verdict files and cases.json, in Co-Design Bench's formats."""

import json
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, PlainValidator

from fullpass_formats.benchmarks.benchmark_folder import read_benchmark
from fullpass_formats.benchmarks.task_ids import TaskIds, check_ids, folded
from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.grades.results import TaskGrade
from fullpass_formats.grades.scoring import Tally
from fullpass_formats.grades.verdicts import FULL_REWARD, Verdict
from fullpass_formats.problems import ProblemList
from fullpass_formats.schemas import Document, Name, Prose, validated
from fullpass_formats.spelling import field_of
from fullpass_formats.text_files import Record, parse_json_records, read_json, read_text

# Each task's criteria, in order, by its id.
Cases = Mapping[str, Sequence[str]]


def _verdict(value: Any) -> Verdict:
    try:
        return Verdict(str(value).strip().upper())
    except ValueError:
        raise ValueError(f"is {value!r:.40}, but should be PASS, PARTIAL or FAIL") from None


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


class _Rubric(Document):
    req: Prose


class _Case(Document):
    uuid: Name
    rubrics: Annotated[list[_Rubric], Field(min_length=1)]


class _Requirement(Document):
    req: Prose
    verdict: Annotated[Verdict, PlainValidator(_verdict)]
    evidence: Annotated[str, PlainValidator(_as_text)] = ""


class _Result(Document):
    uuid: Name | None = None
    requirements: list[_Requirement]
    partial_reward: Annotated[float, Field(ge=0, lt=1)] | None = None


@dataclass(frozen=True)
class VerdictFile:
    """Has every task, in the benchmark's order. Those in `missing` fail every criterion."""

    verdicts: dict[str, list[Verdict]]
    evidence: dict[str, list[str]]
    missing: list[str]
    partial_rewards: dict[str, float] = field(default_factory=dict)

    @property
    def tallies(self) -> dict[str, Tally]:
        rewards = self.partial_rewards
        return {task: Tally.of(found, rewards.get(task)) for task, found in self.verdicts.items()}


def read_cases(path: Path) -> Cases:
    """Read cases.json, or take the same from a benchmark folder."""
    if path.is_dir():
        return {task.id: task.criteria for task in read_benchmark(path).tasks}
    items, problems, cases = read_json(path), ProblemList(), []
    if not isinstance(items, list) or not items:
        message = 'The file should list the tasks, as [{"uuid": ..., "rubrics": [{"req": ...}]}].'
        problems.add("no_tasks", message, path.name)
        items = []
    for number, item in enumerate(items, 1):
        with problems.collecting():
            cases.append(validated(_Case, item, path.name, f"Case {number}"))
    check_ids(((case.uuid, path.name) for case in cases), problems)
    problems.refuse_if_any()
    return {case.uuid: tuple(each.req for each in case.rubrics) for case in cases}


def read_verdicts(path: Path, cases: Cases, missing_as_zero: bool = False) -> VerdictFile:
    return parse_verdicts(read_text(path), path.name, cases, missing_as_zero)


def parse_verdicts(
    text: str, name: str, cases: Cases, missing_as_zero: bool = False
) -> VerdictFile:
    """Problems never quote the benchmark's criteria, which may be hidden."""
    ids, problems = TaskIds(cases), ProblemList()
    places: dict[str, str] = {}
    found: dict[str, list[_Requirement]] = {}
    rewards: dict[str, float] = {}
    for place, key, value in _results(parse_json_records(text, name)):
        # The id is read first, so that a task with a flawed result is not also called missing.
        stated = field_of(value, "uuid") if isinstance(value, dict) else None
        task_name, task_id = key if stated is None else str(stated), None
        if task_name is None:
            problems.add("invalid_field", f'{place} has no "uuid". Add its task\'s id.', name)
        elif key is not None and folded(key) != folded(task_name):
            message = f'{place} has "uuid": "{task_name}". Make the key and the id agree.'
            problems.add("invalid_field", message, name)
        elif (task_id := ids.require(task_name, name, problems)) in places:
            message = f'{place} repeats task "{task_id}" ({places[task_id]} has it too). Keep one.'
            problems.add("duplicate_task", message, name)
        if task_id is not None:
            places.setdefault(task_id, place)
            with problems.collecting():
                result = validated(_Result, value, name, place)
                found[task_id] = result.requirements
                if result.partial_reward and len(cases[task_id]) == 1:
                    rewards[task_id] = result.partial_reward
                for code, defect in _differences(found[task_id], cases[task_id]):
                    problems.add(code, f'{place}, task "{task_id}": {defect}', name)
    if not places and not problems:
        message = 'There are no results. Each needs a "uuid" and its "requirements".'
        problems.add("no_results", message, name)
    missing = ids.missing(places, missing_as_zero, problems)
    problems.refuse_if_any()
    for task_id in missing:
        found[task_id] = [_Requirement(req=req, verdict=Verdict.FAIL) for req in cases[task_id]]
    return VerdictFile(
        verdicts={task_id: [item.verdict for item in found[task_id]] for task_id in cases},
        evidence={task_id: [item.evidence for item in found[task_id]] for task_id in cases},
        missing=missing,
        partial_rewards=rewards,
    )


def cases_json(tasks: Iterable[Task]) -> str:
    cases = [{"uuid": t.id, "rubrics": [{"req": req} for req in t.criteria]} for t in tasks]
    return json.dumps(cases, indent=2) + "\n"


def journal_line(grade: TaskGrade, criteria: Sequence[str]) -> str:
    """A result that any reader of verdict files accepts, with our own fields beside its fields."""
    requirements = []
    for text, criterion in zip(grade.texts(criteria), grade.criteria, strict=True):
        overturned = criterion.verdict != criterion.first.verdict
        deciding = criterion.refutation if overturned and criterion.refutation else criterion.first
        requirements.append(
            {"req": text, "verdict": criterion.verdict, "evidence": deciding.reason}
            | criterion.model_dump(mode="json")
        )
    extras = grade.model_dump(mode="json", exclude={"task_id", "criteria"})
    result = {"uuid": grade.task_id, "requirements": requirements, **extras}
    return json.dumps({"type": "result", "value": result}) + "\n"


def _results(records: Iterable[Record]) -> Iterator[tuple[str, str | None, Any]]:
    """Each result's place in words, the key that it was filed under if any, and the result."""
    for value, line in records:
        items: list[tuple[str, str | None, Any]]
        if line is not None:
            items = [(f"Line {line}", None, value)]
        elif isinstance(value, list):
            items = [(f"Result {number}", None, item) for number, item in enumerate(value, 1)]
        elif isinstance(value, dict) and not _is_one_record(value):
            items = [
                (f'Result "{key}"', key, item)
                for key, item in value.items()
                if not _is_total(key, item)
            ]
        else:
            items = [("The result", None, value)]
        for place, key, item in items:
            if not isinstance(item, dict):
                yield place, key, item
            elif (event := field_of(item, "type")) is None:
                if line is None or _is_one_record(item):
                    yield place, key, item
            elif folded(str(event)) == "result":
                yield place, key, field_of(item, "value") or field_of(item, "result") or item


def _is_total(key: str, item: Any) -> bool:
    """A bare number or text is a total or a note, and so is a summary with no verdicts."""
    if isinstance(item, dict):
        return folded(key) in ("summary", "total", "totals") and not _is_one_record(item)
    return not isinstance(item, list)


def _is_one_record(value: dict[str, Any]) -> bool:
    found = (field_of(value, key) for key in ("uuid", "type", "requirements"))
    return any(item is not None and not isinstance(item, dict) for item in found)


def _differences(given: list[_Requirement], criteria: Sequence[str]) -> Iterator[tuple[str, str]]:
    # A verifier script names its own tests, and they may differ from one run to the next.
    if given and tuple(criteria) == (FULL_REWARD,):
        return
    if len(given) != len(criteria):
        message = f"it has {len(given)} verdicts for {len(criteria)} criteria. Give one for each."
        yield "criteria_changed", message
        return
    texts, expected = [_plain(item.req) for item in given], [_plain(text) for text in criteria]
    if texts != expected and sorted(texts) == sorted(expected):
        yield "criteria_reordered", "the criteria are out of order. Keep the benchmark's order."
        return
    for number, (text, wanted) in enumerate(zip(texts, expected, strict=True), 1):
        if text != wanted:
            yield "criteria_changed", f"criterion {number} is not the benchmark's. Copy it exactly."


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())
