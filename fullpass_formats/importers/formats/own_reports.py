"""The counts for each task that `grade --json` and `score` print, and that our API gives."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import Field

from fullpass_formats.grades.verdicts import Outcome, Verdict
from fullpass_formats.importers.importer import Candidate, Importer, Reading
from fullpass_formats.importers.repeats import runs_from
from fullpass_formats.importers.shapes import ReportedRun, StatedTags, TaskReport
from fullpass_formats.importers.sources import Source
from fullpass_formats.problems import InvalidInput
from fullpass_formats.schemas import Document, Name, validated

TAGS = ("model", "harness", "harness_version")
_OWN_KEYS = {"criterion_count", "n_pass", "n_partial", "n_fail", "full_pass", "strict"}
# Far enough to reach the tasks of a report in a list of runs.
_DEPTH = 4
_Count = Annotated[int, Field(ge=0, le=10**6)] | None


class _Criterion(Document):
    verdict: Verdict


class _Row(Document):
    # The API has the first name for it, and the commands the second.
    task: Name = ""
    uuid: Name = ""
    url: str | None = None
    outcome: Outcome | None = Outcome.GRADED
    full_pass: bool | None = None
    strict: Annotated[float, Field(ge=0, le=100)] | None = None
    n_pass: _Count = None
    n_partial: _Count = None
    n_fail: _Count = None
    criteria: list[_Criterion] | None = None


@dataclass(frozen=True)
class _Listing:
    rows: list[Any]
    # What the objects around the rows say: who made the run, or how many rows all pages have.
    stated: dict[str, Any]


class OwnReports(Importer[_Listing]):
    name = "fullpass-report"

    def recognise(self, file: Candidate, reading: Reading) -> list[_Listing]:
        listings = list(_listings(file.values, {}, _DEPTH))
        reading.allowance.count_results(sum(len(listing.rows) for listing in listings))
        return listings

    def read(self, found: Sequence[tuple[Source, _Listing]], reading: Reading) -> list[ReportedRun]:
        _require_every_page(found)
        parts = []
        for number, (source, listing) in enumerate(found, 1):
            rows = [validated(_Row, row, source.name) for row in listing.rows]
            tasks = [_report(r, source, reading) for r in rows if r.outcome != Outcome.LEFT_OUT]
            origin = f"{source.name} {number}" if len(found) > 1 else ""
            parts.append(ReportedRun(claim_in(listing.stated), tasks, source.name, origin=origin))
        reports = [report for part in parts for report in part.tasks]
        if any(not report.verdicts and reading.criteria_of(report.task) for report in reports):
            message = (
                "Coverage is not reported, as counts do not say which of this benchmark's own "
                "criteria were met. For coverage, give the journal that `grade --out` writes."
            )
            reading.warnings.add("counts_not_criteria", message)
        return runs_from(parts, reading)


def claim_in(stated: Mapping[str, Any]) -> StatedTags:
    model, harness, version = (str(stated.get(tag) or "")[:200] for tag in TAGS)
    return StatedTags((model,) if model else (), harness, version)


def _listings(value: Any, stated: dict[str, Any], depth: int) -> Iterator[_Listing]:
    if isinstance(value, list) and value and _is_row(value[0]):
        yield _Listing(value, stated)
    elif isinstance(value, list | dict) and depth:
        if isinstance(value, dict):
            scalars = (key for key in (*TAGS, "count") if isinstance(value.get(key), str | int))
            stated = stated | {key: value[key] for key in scalars}
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _listings(inner, stated, depth - 1)


def _is_row(value: Any) -> bool:
    keys = set(value) if isinstance(value, dict) else set()
    return keys >= _OWN_KEYS and not keys.isdisjoint(("task", "uuid"))


def _require_every_page(found: Sequence[tuple[Source, _Listing]]) -> None:
    held = Counter[int]()
    for _, listing in found:
        if isinstance(count := listing.stated.get("count"), int) and count > 0:
            held[count] += len(listing.rows)
    for count, rows in held.items():
        if rows % count:
            message = (
                f"A run has {count:,} tasks, and these pages have {rows:,} in all. Follow each "
                'page\'s "next", and save all the pages in one folder.'
            )
            raise InvalidInput.because("missing_task", message, found[0][0].name)


def _report(row: _Row, source: Source, reading: Reading) -> TaskReport:
    task, place = reading.task_named(row.task or row.uuid), row.url or source.name
    if row.full_pass is None:
        message = f'Task "{task}" has not ended. Save the results when all tasks have.'
        raise InvalidInput.because("unfinished_run", message, source.name)
    if row.outcome in (Outcome.ERRORED, Outcome.MISSING):
        report = TaskReport(task, place, outcome=row.outcome)
    else:
        report = TaskReport(task, place, row.full_pass)
    counts = {Verdict.PASS: row.n_pass, Verdict.PARTIAL: row.n_partial, Verdict.FAIL: row.n_fail}
    reading.allowance.count_verdicts(sum(count or 0 for count in counts.values()))
    verdicts = [criterion.verdict for criterion in row.criteria or ()]
    if not verdicts and not reading.criteria_of(task):
        verdicts = [verdict for verdict, count in counts.items() for _ in range(count or 0)]
    if verdicts and row.full_pass != (set(verdicts) == {Verdict.PASS}):
        message = (
            f'The "full_pass" of task "{task}" contradicts its counts. Save the file unchanged.'
        )
        raise InvalidInput.because("invalid_field", message, source.name)
    # Coverage beside one failed criterion can only be a reward.
    reward = row.strict / 100 if row.strict and verdicts == [Verdict.FAIL] else None
    return replace(report, verdicts=tuple(verdicts), partial_reward=reward)
