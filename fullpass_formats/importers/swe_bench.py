"""SWE-bench's per-task reports, run summaries and leaderboard layout."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from fullpass_formats.benchmarks.task_ids import folded
from fullpass_formats.grades.verdicts import Outcome, Verdict
from fullpass_formats.importers.shapes import Claim, ReportedRun, TaskReport
from fullpass_formats.importers.sources import Source
from fullpass_formats.problem_list import ProblemList
from fullpass_formats.problems import InvalidInput
from fullpass_formats.schemas import Document, Name, field_of, validated

# A summary's lists of tasks that were not resolved. The first to name a task says why.
_UNRESOLVED = {
    "empty_patch_ids": (Outcome.MISSING, "The run made no patch for this task."),
    "no_generation": (Outcome.MISSING, "The run made no patch for this task."),
    "error_ids": (Outcome.ERRORED, "The evaluation of this task ended in an error."),
    "no_logs": (Outcome.ERRORED, "The evaluation of this task left no logs."),
    "unresolved_ids": (Outcome.GRADED, ""),
    "incomplete_ids": (Outcome.MISSING, "The run made no prediction for this task."),
}


class _Tests(Document):
    success: list[str] = []
    failure: list[str] = []


class _Status(Document):
    fail_to_pass: _Tests
    pass_to_pass: _Tests = _Tests()


class _Report(Document):
    resolved: bool
    tests_status: _Status | None = None


class _Summary(Document):
    resolved_ids: list[Name] | None = None
    unresolved_ids: list[Name] | None = None
    empty_patch_ids: list[Name] = []
    error_ids: list[Name] = []
    incomplete_ids: list[Name] = []


class _LeaderboardResults(Document):
    resolved: list[Name]
    no_generation: list[Name] = []
    no_logs: list[Name] = []


def is_report(value: Any) -> bool:
    return isinstance(value, dict) and any(
        isinstance(item, dict)
        and isinstance(field_of(item, "resolved"), int | str)
        and (field_of(item, "patch_exists") is not None or "__" in key or len(value) == 1)
        for key, item in value.items()
    )


def is_summary(value: Any) -> bool:
    return isinstance(value, dict) and any(
        isinstance(field_of(value, key), list) for key in ("resolved_ids", "resolved")
    )


def read_run(documents: Sequence[tuple[Source, Any]], claim: Claim) -> ReportedRun:
    """Reports give the tests, and a summary beside them accounts for tasks with no report."""
    problems, reports = ProblemList(), []
    summaries = [(source, value) for source, value in documents if is_summary(value)]
    if len(summaries) > 1:
        names = ", ".join(source.name for source, _ in summaries[:5])
        message = f"There are several run summaries ({names}). Import one run at a time."
        raise InvalidInput.because("several_runs", message)
    for source, value in documents:
        for task, item in () if is_summary(value) else value.items():
            with problems.collecting():
                report = validated(_Report, item, source.name, f'Task "{task}"')
                reports.append(_task(task, source.name, report))
    problems.refuse_if_any()
    if any(report.verdicts for report in reports):
        reports = [_with_verdicts(report) for report in reports]
    if not summaries:
        return ReportedRun(claim, reports)
    return _with_summary(claim, reports, *summaries[0])


def _task(task: str, place: str, report: _Report) -> TaskReport:
    """The criteria are the FAIL_TO_PASS tests, and that no PASS_TO_PASS test broke."""
    if report.tests_status is None:
        return TaskReport(task, place, report.resolved)
    fixes = report.tests_status.fail_to_pass
    tests = [(name, Verdict.PASS) for name in fixes.success]
    tests += [(name, Verdict.FAIL) for name in fixes.failure]
    # By name, so that a criterion has the same number in every run.
    verdicts = [verdict for _, verdict in sorted(tests)]
    verdicts.append(Verdict.FAIL if report.tests_status.pass_to_pass.failure else Verdict.PASS)
    result = TaskReport.of(task, place, verdicts)
    if result.full_pass != report.resolved:
        message = f'For task "{task}", "resolved" contradicts the tests. Evaluate it again.'
        raise InvalidInput.because("contradictory_result", message, place)
    return result


def _with_verdicts(report: TaskReport) -> TaskReport:
    """With no patch, or one that does not apply, no test ran: the task covers nothing."""
    if report.verdicts or report.outcome != Outcome.GRADED:
        return report
    return replace(report, verdicts=(Verdict.PASS if report.full_pass else Verdict.FAIL,))


def _with_summary(
    claim: Claim, reports: list[TaskReport], source: Source, value: Any
) -> ReportedRun:
    shape = _LeaderboardResults if field_of(value, "resolved_ids") is None else _Summary
    lists = validated(shape, value, source.name).model_dump()
    reported = {folded(report.task): report for report in reports}
    tasks, problems = list(reports), ProblemList()
    for listed in _listed(lists, source.name):
        report = reported.get(folded(listed.task))
        if report is None:
            tasks.append(listed)
        elif report.full_pass != listed.full_pass:
            message = f'{source.name} says otherwise of task "{report.task}". Remove the older.'
            problems.add("contradictory_result", message, report.place)
    problems.refuse_if_any()
    if lists.get("unresolved_ids") is not None:
        return ReportedRun(claim, tasks)
    return ReportedRun(claim, tasks, unlisted=Outcome.MISSING if reports else Outcome.GRADED)


def _listed(lists: dict[str, Any], place: str) -> Iterator[TaskReport]:
    for task in lists.get("resolved_ids") or lists.get("resolved") or ():
        yield TaskReport(task, place, full_pass=True)
    seen = set()
    for key, (outcome, message) in _UNRESOLVED.items():
        for task in lists.get(key) or ():
            if folded(task) not in seen:
                yield TaskReport(task, place, outcome=outcome, message=message)
            seen.add(folded(task))
