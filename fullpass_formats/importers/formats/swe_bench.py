"""SWE-bench's per-task reports, run summaries and leaderboard layout."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import yaml
from pydantic import BeforeValidator

from fullpass_formats.benchmarks.task_ids import folded
from fullpass_formats.files.file_names import parents
from fullpass_formats.grades.verdicts import Outcome, Verdict
from fullpass_formats.importers.conditions import with_conditions
from fullpass_formats.importers.importer import Candidate, Importer, Reading, some_of
from fullpass_formats.importers.shapes import ReportedRun, Spending, StatedTags, TaskReport
from fullpass_formats.importers.sources import Source
from fullpass_formats.limits import KIB, Limits
from fullpass_formats.problems import InvalidInput, ProblemList
from fullpass_formats.runs.effort import Amount, Count
from fullpass_formats.schemas import Document, Name, validated
from fullpass_formats.spelling import field_of

FILE_NAMES = ("metadata.yaml", "metadata.yml")
_LIMITS = Limits(json_bytes=64 * KIB)


class _Tags(Document):
    model: Annotated[list[Name], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)] = []
    agent: Name = ""
    agent_version: Name = ""
    reasoning_effort: Name = ""


class _Metadata(Document):
    tags: Annotated[_Tags, BeforeValidator(lambda value: value or {})] = _Tags()


def read_claim(source: Source) -> StatedTags:
    text = replace(source, limits=replace(source.limits, files=_LIMITS)).text()
    try:
        # A few YAML aliases can expand to gigabytes.
        for event in yaml.parse(text, yaml.BaseLoader):
            if isinstance(event, yaml.AliasEvent):
                message = "YAML aliases (*name) are not read. Write the value out."
                raise InvalidInput.because("invalid_yaml", message, source.name)
        # This loader makes only text, lists and mappings, so version 1.10 stays 1.10.
        value = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"Line {mark.line + 1}" if mark else "The file"
        message = f"{where} is not valid YAML. Fix it, or leave the file out."
        raise InvalidInput.because("invalid_yaml", message, source.name) from None
    tags = validated(_Metadata, value or {}, source.name).tags
    models = tuple(dict.fromkeys(filter(None, map(_unless_null, tags.model))))
    claim = StatedTags(models, _unless_null(tags.agent), _unless_null(tags.agent_version))
    return with_conditions(claim, {"effort": _unless_null(tags.reasoning_effort)})


def _unless_null(name: str) -> str:
    return "" if name.casefold() in ("null", "~") else name


# What a summary's list means, by its name. The first list to name a task says why it failed.
_MEANINGS = (
    ("empty_?patch|no_generation", Outcome.MISSING, "The run made no patch for this task."),
    (
        "error|infra|install|reset_fail|no_logs|test_timeout|crash|^failed$",
        Outcome.ERRORED,
        "The evaluation of this task failed (it is listed in {key}).",
    ),
    ("^(un|not_)resolved$|^no_apply$", Outcome.GRADED, ""),
    ("^(incomplete|missing)$", Outcome.MISSING, "The run made no prediction for this task."),
)
_PENDING = re.compile("pending|running|queued|in_progress")
# These say how far a task got, and nothing of its result.
_STAGES = ("resolved", "submitted", "completed", "generated", "with_logs", "applied")


class _Tests(Document):
    success: list[str] = []
    failure: list[str] = []


class _Status(Document):
    fail_to_pass: _Tests
    pass_to_pass: _Tests = _Tests()


class _Report(Document):
    resolved: bool
    tests_status: _Status | None = None
    infra_failure: bool = False
    cost: Amount | None = None
    api_calls: Count | None = None


class _Lists(Document):
    lists: dict[str, list[Name]]


@dataclass(frozen=True)
class _Summary:
    # Each list of ids, under its key in the file.
    lists: dict[str, list[str]]
    total: int | None
    run_id: str

    def listed(self, name: str) -> list[str] | None:
        return next((ids for key, ids in self.lists.items() if _name_of(key) == name), None)


def _name_of(key: str) -> str:
    words = re.sub(r"[\s-]+|(?<=[a-z])(?=[A-Z])", "_", key.strip()).casefold()
    return re.sub(r"_?(ids|instances|tasks)$", "", words)


def _is_ids(value: Any) -> bool:
    return isinstance(value, list) and not any(isinstance(v, bool | dict | list) for v in value)


def _may_be_id(item: Any) -> bool:
    return type(item) is int or (isinstance(item, str) and bool(re.fullmatch(r"\S{1,200}", item)))


def _is_summary(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    # A table saved column by column has a "resolved" list too, beside one of tasks.
    is_table = any(isinstance(field_of(value, key), list) for key in ("task", "instance_id"))
    return not is_table and any(_is_ids(field_of(value, k)) for k in ("resolved_ids", "resolved"))


def _is_report(value: Any) -> bool:
    return isinstance(value, dict) and any(
        isinstance(item, dict)
        and (isinstance(given := field_of(item, "resolved"), str) or given in (True, False))
        and (field_of(item, "patch_exists") is not None or "__" in key or len(value) == 1)
        for key, item in value.items()
    )


class SweBench(Importer[_Summary | list[TaskReport]]):
    name = "swe-bench"

    def recognise(self, file: Candidate, reading: Reading) -> list[_Summary | list[TaskReport]]:
        if file.values and all(map(_is_summary, file.values)):
            return [_summary(value, file.source, reading) for value in file.values]
        if not file.values or not all(map(_is_report, file.values)):
            return []
        reports, problems, name = [], ProblemList(), file.source.name
        for task, item in (pair for value in file.values for pair in value.items()):
            reading.allowance.count_results()
            with problems.collecting():
                reports.append(_task(task, name, validated(_Report, item, name, f'Task "{task}"')))
                reading.allowance.count_verdicts(len(reports[-1].verdicts))
        problems.refuse_if_any()
        return [reports]

    def read(
        self, found: Sequence[tuple[Source, _Summary | list[TaskReport]]], reading: Reading
    ) -> list[ReportedRun]:
        """Reports give the tests, and a summary beside them accounts for tasks with no report."""
        summaries = [(source, each) for source, each in found if isinstance(each, _Summary)]
        if len(summaries) > 1:
            names = ", ".join(source.name for source, _ in summaries[:5])
            message = f"There are several run summaries ({names}). Import one run at a time."
            raise InvalidInput.because("several_runs", message)
        reports = _merged([each for _, each in found if isinstance(each, list)])
        if any(report.verdicts for report in reports):
            reports = [_with_verdicts(report) for report in reports]
        about = _metadata(found[0][0], reading)
        run = ReportedRun(read_claim(about) if about else StatedTags(), reports)
        return [_with_summary(run, *summaries[0], reading) if summaries else run]

    def task_list(
        self, found: Sequence[tuple[Source, _Summary | list[TaskReport]]], reading: Reading
    ) -> list[str] | None:
        for _, summary in found:
            if isinstance(summary, _Summary):
                tasks = list(dict.fromkeys(id for ids in summary.lists.values() for id in ids))
                # Without a total, only `incomplete_ids` accounts for tasks that were not run.
                is_whole = summary.total is None and summary.listed("incomplete") is not None
                return tasks if is_whole or summary.total == len(tasks) else None
        return None

    def packed(
        self, source: Source, content: _Summary | list[TaskReport], reading: Reading
    ) -> Iterator[tuple[str, Source | str]]:
        yield source.name, source
        if about := _metadata(source, reading):
            yield about.name, about


def _metadata(result: Source, reading: Reading) -> Source | None:
    folders = [*parents(result.name), ""]
    found = (reading.files.named(f, name) for f in folders for name in FILE_NAMES)
    return next(filter(None, found), None)


def _summary(value: dict[str, Any], source: Source, reading: Reading) -> _Summary:
    lists_in = {key: items for key, items in value.items() if _is_ids(items)}
    # Any other list may hold times or messages.
    given = {
        key: items
        for key, items in lists_in.items()
        if _name_of(key) in ("resolved", "unresolved") or all(map(_may_be_id, items))
    }
    reading.allowance.count_rows(sum(map(len, given.values())))
    total, run_id = field_of(value, "total_instances"), field_of(value, "run_id")
    lists = validated(_Lists, {"lists": given}, source.name).lists
    return _Summary(lists, total if type(total) is int else None, str(run_id or "")[:200])


def _task(task: str, place: str, report: _Report) -> TaskReport:
    """The criteria are the FAIL_TO_PASS tests, and that no PASS_TO_PASS test broke."""
    spent = Spending(turns=report.api_calls, cost_usd=report.cost)
    if report.infra_failure and not report.resolved:
        return TaskReport.errored(task, place, "The evaluation's own machinery failed.")
    if report.tests_status is None:
        return TaskReport(task, place, report.resolved, spent=spent)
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
    return replace(result, spent=spent)


def _merged(files: Sequence[list[TaskReport]]) -> list[TaskReport]:
    """A leaderboard folder has each task's tests in one file, and its cost in another."""
    reports = [report for file in files for report in file]
    tested = {(r.task, r.full_pass) for r in reports if r.spent == Spending()}
    costs = {
        r.task: r for r in reports if (r.task, r.full_pass) in tested and r.spent != Spending()
    }
    return [
        replace(report, spent=costs[report.task].spent) if report.task in costs else report
        for report in reports
        if costs.get(report.task) is not report
    ]


def _with_verdicts(report: TaskReport) -> TaskReport:
    """With no patch, or one that does not apply, no test ran: the task covers nothing."""
    if report.verdicts or report.outcome != Outcome.GRADED:
        return report
    return replace(report, verdicts=(Verdict.PASS if report.full_pass else Verdict.FAIL,))


def _with_summary(
    run: ReportedRun, source: Source, summary: _Summary, reading: Reading
) -> ReportedRun:
    positions = {folded(report.task): n for n, report in enumerate(run.tasks)}
    tasks, problems = list(run.tasks), ProblemList()
    for listed in _listed(summary, source.name, reading):
        if (position := positions.get(folded(listed.task))) is None:
            tasks.append(listed)
        elif (report := tasks[position]).full_pass != listed.full_pass:
            message = f'{source.name} says otherwise of task "{report.task}". Remove the older.'
            problems.add("contradictory_result", message, report.place)
        elif listed.outcome == Outcome.ERRORED and Verdict.PASS not in report.verdicts:
            tasks[position] = replace(listed, spent=report.spent)
    problems.refuse_if_any()
    run = replace(run, tasks=tasks, origin=summary.run_id)
    if summary.listed("unresolved") is None:
        return replace(run, unlisted=Outcome.MISSING if positions else Outcome.GRADED)
    # The harness's own summary accounts for every task, so one that it lacks is refused.
    is_harnesses = field_of(summary.lists, "resolved_ids") is not None
    return run if is_harnesses else replace(run, unlisted=Outcome.MISSING)


def _listed(summary: _Summary, place: str, reading: Reading) -> Iterator[TaskReport]:
    names = {
        key: _name_of(key)
        for key, ids in summary.lists.items()
        # A list such as "errors" may name their kinds, and no tasks.
        if ids and (reading.cases is None or key.endswith("_ids") or any(map(reading.knows, ids)))
    }
    for key, name in names.items():
        if _PENDING.search(name):
            ids, problems = summary.lists[key], ProblemList()
            message = (
                f"{len(ids):,} of the tasks are still being evaluated ({key}: {some_of(ids)}). "
                "Fetch the report again when the evaluation has ended."
            )
            problems.add("unfinished_run", message, place)
            problems.refuse_if_any()
    resolved = summary.listed("resolved") or []
    yield from (TaskReport(task, place, full_pass=True) for task in resolved)
    # With no list of unresolved tasks beside it, "failed" is that list.
    if summary.listed("unresolved") is None:
        names = {key: "unresolved" if name == "failed" else name for key, name in names.items()}
    passed, seen = set(map(folded, resolved)), set[str]()
    for pattern, outcome, message in _MEANINGS:
        for key in [key for key, name in names.items() if re.search(pattern, name)]:
            del names[key]
            why = message.format(key=re.sub(r"[^\w ]", "", key)[:40])
            for task in summary.lists[key]:
                # A task that is both resolved and unresolved is refused later, as a duplicate.
                if folded(task) not in seen and (folded(task) not in passed or not message):
                    yield TaskReport(task, place, outcome=outcome, message=why)
                seen.add(folded(task))
    if unknown := [key for key, name in names.items() if name not in _STAGES]:
        reading.warnings.add("columns_not_read", f"Lists not read: {some_of(unknown)}.", place)
