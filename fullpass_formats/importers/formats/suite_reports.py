"""A JUnit or CTRF report for each task, in a file or folder named after the task."""

import io
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fullpass_formats.grades.suite_reports import CaseResult, Status, read_ctrf, read_junit
from fullpass_formats.grades.verdicts import Verdict
from fullpass_formats.importers.importer import Candidate, Importer, Reading, some_of
from fullpass_formats.importers.shapes import ReportedRun, StatedTags, TaskReport
from fullpass_formats.importers.sources import Source
from fullpass_formats.problems import InvalidInput
from fullpass_formats.spelling import field_of
from fullpass_formats.text_files import open_text

_JUNIT_START = re.compile(r"\s*+(?:<[?!][^>]*+>\s*+)*+<testsuites?\b")
_REPORT_WORDS = re.compile(r"^(?:test|junit|ctrf|report)[-_.]|[-_.](?:junit|ctrf|report|results?)$")
_PEEKED = 1024


@dataclass(frozen=True, slots=True)
class _Report:
    is_ctrf: bool
    verdicts: tuple[Verdict, ...]
    skipped: int
    # Equal for two reports of the same tests.
    names_hash: int


def may_be_report(source: Source) -> bool:
    start = open_text(io.BytesIO(source.start(_PEEKED)), errors="replace").read()
    return "<testsuite" in start or '"CTRF"' in start


def _cases(file: Candidate) -> list[CaseResult] | None:
    results = field_of(file.document, "results")
    if isinstance(results, dict) and isinstance(field_of(results, "tests"), list):
        return read_ctrf(file.document, file.source.name)
    if _JUNIT_START.match(file.text[: 4 * _PEEKED]):
        if file.text.count("<") * 4 > file.source.limits.json_values:
            message = "The report has too many elements to read. Split it."
            raise InvalidInput.because("invalid_report", message, file.source.name)
        return read_junit(file.text, file.source.name)
    return None


def _report(file: Candidate, reading: Reading) -> _Report | None:
    if (cases := _cases(file)) is None:
        return None
    reading.allowance.count_verdicts(len(cases))
    return _Report(
        is_ctrf=bool(file.document),
        verdicts=tuple(map(_verdict, cases)),
        skipped=sum(case.status not in (Status.PASSED, Status.FAILED) for case in cases),
        names_hash=hash(frozenset(case.id for case in cases)),
    )


def _verdict(case: CaseResult) -> Verdict:
    return Verdict.PASS if case.status is Status.PASSED else Verdict.FAIL


def _one_tasks(reports: Sequence[_Report]) -> list[_Report]:
    """A runner may write the same tests in both formats, or a file for each class of tests."""
    ctrf = [report for report in reports if report.is_ctrf]
    return list(dict.fromkeys(ctrf or reports))


def tests_in(sources: Sequence[Source], reading: Reading) -> tuple[Verdict, ...] | None:
    """The verdicts of the reports among these files, or None if there is no report."""
    reports = []
    # Where there is a file of Harbor's usual name, any other report is the task's own data.
    for source in [source for source in sources if source.file_name == "ctrf.json"] or sources:
        if source.name.lower().endswith(".json") or may_be_report(source):
            file = Candidate(source)
            if report := _report(file, reading):
                reports.append(report)
            elif file.damage and "ctrf" in source.file_name.lower():
                raise file.damage
    return tuple(v for report in _one_tasks(reports) for v in report.verdicts) if reports else None


def as_ctrf(verdicts: Sequence[Verdict]) -> str:
    statuses = ["passed" if verdict == Verdict.PASS else "failed" for verdict in verdicts]
    return json.dumps({"results": {"tests": [{"name": "", "status": s} for s in statuses]}})


class SuiteReports(Importer[_Report]):
    name = "test-reports"

    def recognise(self, file: Candidate, reading: Reading) -> list[_Report]:
        report = _report(file, reading)
        reading.allowance.count_results(report is not None)
        return [report] if report else []

    def read(self, found: Sequence[tuple[Source, _Report]], reading: Reading) -> list[ReportedRun]:
        if len(found) == 1 and (run := _tests_as_tasks(found[0][0], reading)):
            return [run]
        by_task: dict[str, list[tuple[Source, _Report]]] = defaultdict(list)
        for task, pair in zip(_task_names([s for s, _ in found], reading), found, strict=True):
            by_task[task].append(pair)
        tasks, only_skipped = [], []
        for task, files in by_task.items():
            reports, place = _one_tasks([report for _, report in files]), files[0][0].name
            _check_one_run(task, files, reports)
            verdicts = [verdict for report in reports for verdict in report.verdicts]
            if not verdicts:
                tasks.append(TaskReport.errored(task, place, "Its report has no tests."))
                continue
            tasks.append(TaskReport.of(task, place, verdicts))
            if 0 < verdicts.count(Verdict.FAIL) == sum(report.skipped for report in reports):
                only_skipped.append(task)
        if only_skipped:
            message = (
                "A skipped test has not passed, and these tasks are incomplete for that alone: "
                f"{some_of(only_skipped)}."
            )
            reading.warnings.add("skipped_tests", message)
        return [ReportedRun(StatedTags(), tasks)]


def _check_one_run(
    task: str, files: Sequence[tuple[Source, _Report]], reports: Sequence[_Report]
) -> None:
    above = {source.name.lower().rpartition(task.lower())[0] for source, _ in files}
    runs = {prefix.rpartition("/")[0] for prefix in above}
    if len(runs) > 1 or len({report.names_hash for report in reports}) < len(reports):
        names = some_of([source.name for source, _ in files])
        message = f'Task "{task}" has reports of several runs ({names}). Import one run at a time.'
        raise InvalidInput.because("several_runs", message)


def _tests_as_tasks(source: Source, reading: Reading) -> ReportedRun | None:
    """One report for a whole run has a test for each task."""
    cases = _cases(Candidate(source)) or []
    if not cases or any(reading.ids.find(name) for name in _names_in(source)):
        return None
    if reading.cases is not None and not any(reading.ids.find(case.name) for case in cases):
        return None
    tasks = [TaskReport(case.name, source.name, case.status is Status.PASSED) for case in cases]
    return ReportedRun(StatedTags(), tasks)


def _names_in(source: Source) -> Iterator[str]:
    """What the task may be called: the folders from the nearest up, then the file."""
    yield from reversed(source.folder.split("/") if source.folder else [])
    stem = source.file_name.rpartition(".")[0] or source.file_name
    yield from (stem, _REPORT_WORDS.sub("", stem.lower()))


def _task_names(sources: Sequence[Source], reading: Reading) -> Iterator[str]:
    paths = [source.name.split("/") for source in sources]
    varied = (n for n, parts in enumerate(zip(*paths, strict=False)) if len(set(parts)) > 1)
    depth = next(varied, min(map(len, paths)) - 1)
    for source, parts in zip(sources, paths, strict=True):
        known = next(filter(None, map(reading.ids.find, _names_in(source))), None)
        # With no task list, the first part of the path in which the files differ is the task.
        yield known or (parts[depth] if depth < len(parts) - 1 else parts[-1].rsplit(".", 1)[0])
