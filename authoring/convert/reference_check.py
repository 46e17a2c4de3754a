"""A task enters a benchmark only if its reference passes here and its untouched project fails."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from authoring.convert.converter import Converter, LeftOut, write_json
from fullpass_formats.benchmarks.task_files import reference_solution
from fullpass_formats.benchmarks.task_folder import read_task
from fullpass_formats.benchmarks.task_settings import TASK_FILE, Suite
from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.grades.results import (
    BUILD_LOG,
    TEST_OUTPUT,
    TEST_RESULTS,
    TaskGrade,
)
from fullpass_formats.grades.suite_reports import CaseResult, Status, results_from_json
from fullpass_formats.grades.verdicts import Outcome
from fullpass_formats.problems import InvalidInput
from fullpass_formats.text_files import read_json
from grading.faults import BrokenCheck, EnvironmentFailed, EnvironmentUnavailable
from grading.local.batch import Batch
from grading.suites.criteria import ListedTests


@dataclass(frozen=True)
class _Trial:
    grade: TaskGrade
    results: list[CaseResult]
    log: str


def admit(case: Path, converter: Converter, batch: Batch) -> None:
    """Raises LeftOut. What the reference showed about the tests is written into task.json."""
    try:
        task = read_task(case)
    except InvalidInput as refusal:
        raise LeftOut(f"It does not load. {refusal.problems[0].message}", str(refusal)) from None
    if not converter.runs_references:
        return
    assert task.tests, "Converted tasks have their own tests."
    with reference_solution(task) as solution:
        assert solution, "Converted tasks have a solution."
        reference = _try(task, solution, batch)
    learned = _learned(task.tests, reference, converter.excuses_skips)
    tests = task.tests.model_copy(update=learned)
    _require_pass(tests, reference)
    _require_failure(task, tests, converter.first_failure_command(task.id, tests.command), batch)
    settings = read_json(case / TASK_FILE)
    write_json(case / TASK_FILE, {**settings, "tests": settings["tests"] | learned})


def _try(task: Task, app: Path, batch: Batch) -> _Trial:
    with TemporaryDirectory(prefix="fullpass-") as folder:
        evidence = Path(folder, "evidence")
        try:
            grade = batch.try_own(task, app, evidence, no_retry=(EnvironmentFailed,))
        except (BrokenCheck, EnvironmentFailed, EnvironmentUnavailable) as fault:
            raise LeftOut(str(fault), fault.detail) from None
        seen = {each.id: (evidence / each.file).read_bytes() for each in grade.observations}
    return _Trial(
        grade,
        results_from_json(seen.get(TEST_RESULTS, b"[]")),
        b"\n".join(seen.get(name, b"") for name in (BUILD_LOG, TEST_OUTPUT)).decode(),
    )


def _failed(tests: Suite, trial: _Trial, names: Iterable[str]) -> Iterator[CaseResult]:
    """Tests that ran and failed, and not those that are absent or skipped."""
    results = ListedTests(tests, trial.results)
    return (
        found for name in names for found in results.find(name) if found.status == Status.FAILED
    )


def _learned(tests: Suite, reference: _Trial, excuses_skips: bool) -> dict[str, Any]:
    excusable = {Status.EXPECTED_FAILURE, *([Status.SKIPPED] if excuses_skips else [])}
    results = ListedTests(tests, reference.results)
    listed = (found for name in tests.listed for found in results.find(name))
    learned: dict[str, Any] = {}
    if excused := {result.id for result in listed if result.status in excusable}:
        learned["may_skip"] = tuple(sorted({*tests.may_skip, *excused}))
    return learned


def _require_pass(tests: Suite, reference: _Trial) -> None:
    grade, results = reference.grade, ListedTests(tests, reference.results)
    failures = list(filter(None, map(results.failure, tests.listed)))
    if grade.outcome != Outcome.GRADED:
        cause = grade.message
    elif not reference.results:
        cause = grade.criteria[0].first.reason
    elif failures:
        first = failures[0].partition("\n")[0]
        cause = f"{len(failures)} of the {len(tests.listed)} listed do not pass. {first}"
    else:
        cause = ""
    if cause:
        raise LeftOut(f"Its reference fails. {cause}", "\n".join([*failures, reference.log]))


def _require_failure(task: Task, tests: Suite, quick_command: str, batch: Batch) -> None:
    for command in dict.fromkeys((quick_command, tests.command)):
        tried = tests.model_copy(update={"command": command})
        untouched = _try(replace(task, tests=tried), task.starting_app, batch)
        # With no result at all, as when its server does not start, nothing was cut short.
        if not untouched.results or any(_failed(tests, untouched, tests.fail_to_pass)):
            return
    # Only a whole run can show that a test is absent, since a quick one may stop before it.
    if not any(map(ListedTests(tests, untouched.results).failure, tests.fail_to_pass)):
        raise LeftOut("Its untouched project passes the tests that should fail.", untouched.log)
