"""Fill in a task's lists of tests by running them with and without its solution."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from fullpass_formats.benchmarks.task_files import reference_solution
from fullpass_formats.benchmarks.task_settings import TASK_FILE
from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.grades.results import TEST_OUTPUT, TEST_RESULTS
from fullpass_formats.grades.suite_reports import CaseResult, Status, results_from_json
from fullpass_formats.grades.verdicts import Outcome
from fullpass_formats.problems import InvalidInput, Problem
from fullpass_formats.spelling import field_of
from fullpass_formats.text_files import read_json
from grading.doctor import require_sandbox
from grading.faults import BrokenCheck, EnvironmentFailed
from grading.local.batch import Batch
from grading.local.run_summary import last_lines, reason_lines, short_line, without_name
from grading.options import GradingOptions
from grading.suites.criteria import ListedTests

_MOST_NAMED = 5
# One run cannot show that a name or a result varies.
_FEWEST_RUNS = 2


@dataclass(frozen=True)
class _TestRun:
    results: list[CaseResult]
    # Why there are no results, if there are none.
    trouble: str = ""


def measure_tasks(
    tasks: Sequence[Task],
    options: GradingOptions,
    jobs: int,
    say: Callable[[str], None],
    repeats: int = 1,
) -> int:
    """Rewrite the task.json of each task with tests, and return how many there are.

    A task that cannot be measured keeps its file, and is refused once the others are done.
    """
    if not (tasks := [task for task in tasks if task.tests]):
        message = 'No task has "tests" in its task.json, so there is nothing to measure.'
        raise InvalidInput.because("no_tasks", message)
    require_sandbox(options)
    batch = Batch(options, jobs, say)

    def measure(task: Task) -> list[Problem]:
        try:
            _measure(task, batch, repeats, say)
        except InvalidInput as refusal:
            return refusal.problems
        except (BrokenCheck, EnvironmentFailed) as fault:
            return [Problem(fault.code, f"{fault}\n{fault.detail}".strip(), task.id)]
        return []

    if problems := [problem for found in batch.map(measure, tasks) for problem in found]:
        raise InvalidInput(problems)
    return len(tasks)


def _measure(task: Task, batch: Batch, repeats: int, say: Callable[[str], None]) -> None:
    assert task.tests, "Only tasks with tests are measured."
    repeats = max(repeats, _FEWEST_RUNS)
    with reference_solution(task) as solution:
        if solution is None:
            raise InvalidInput.because("no_solution", "Add solution/ or solution.patch.", task.id)
        after = [_run_tests(task, solution, batch) for _ in range(repeats)]
    if trouble := next((run.trouble for run in after if run.trouble), ""):
        raise InvalidInput.because("solution_fails", f"With the solution: {trouble}", task.id)
    # As in grading, the untouched project gets the solution's tests that lie inside source files.
    solved = [ListedTests(task.tests, run.results) for run in after]
    passing = tuple(name for name in solved[0].names() if not solved[0].failure(name))
    before = [_run_tests(task, task.starting_app, batch, passing) for _ in range(repeats)]

    groups = _grouped([ListedTests(task.tests, run.results, solved[0]) for run in before], solved)
    for group, reason in (
        ("varies", "their names or results vary"),
        ("fails", "the solution fails them"),
    ):
        if names := groups[group]:
            named = ", ".join(map(short_line, names[:_MOST_NAMED]))
            say(f"Warning: {task.id}: {len(names)} left out, as {reason}: {named}")
    if failures := _failures(solved[0], groups["fails"]):
        say(f"{task.id}, with the solution:\n{failures}")
    if before[0].trouble:
        say(f"Warning: {task.id}: Every test counts as failing before. {before[0].trouble}")
    elif {each.id for each in after[0].results}.isdisjoint(each.id for each in before[0].results):
        say(
            f"Warning: {task.id}: Every test counts as failing before, as none of them ran. If "
            "one import stops pytest, add --continue-on-collection-errors to the command."
        )
    if not groups["fail_to_pass"]:
        remedy = "Mend the solution or the tests above." if failures else "Add one to hidden/."
        message = f"No test fails without the solution and passes with it. {remedy}"
        raise InvalidInput.because("already_solved", message, task.id)
    lists = {key: groups[key] for key in ("fail_to_pass", "pass_to_pass")}
    _write_lists(task.folder / TASK_FILE, lists)
    say(f"{task.id}: " + ", ".join(f"{len(names)} {key}" for key, names in lists.items()))


def _failures(solved: ListedTests, names: Sequence[str]) -> str:
    """The first few different ones."""
    reasons = {without_name(reason): reason for reason in map(solved.failure, reversed(names))}
    shown = list(reversed(reasons.values()))[:_MOST_NAMED]
    return "\n".join(line for reason in shown for line in reason_lines(reason))


def _grouped(
    untouched: Sequence[ListedTests], solved: Sequence[ListedTests]
) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = defaultdict(list)
    for name in dict.fromkeys(name for run in solved for name in run.names()):
        was, now = ({not run.failure(name) for run in runs} for runs in (untouched, solved))
        if {each.status for run in solved for each in run.find(name)} == {Status.TODO}:
            continue
        if len(was) > 1 or len(now) > 1:
            groups["varies"].append(name)
        elif now == {False}:
            groups["fails"].append(name)
        else:
            groups["pass_to_pass" if was == {True} else "fail_to_pass"].append(name)
    return groups


def _run_tests(task: Task, app: Path, batch: Batch, listed: tuple[str, ...] = ()) -> _TestRun:
    assert task.tests, "Only tasks with tests are measured."
    tests = task.tests.model_copy(update={"fail_to_pass": (), "pass_to_pass": listed})
    with TemporaryDirectory(prefix="fullpass-measure-") as folder:
        grade = batch.try_own(
            replace(task, tests=tests, criteria=tests.criteria), app, Path(folder)
        )
        if grade.outcome != Outcome.GRADED:
            return _TestRun([], grade.message)
        files = {seen.id: Path(folder, seen.file) for seen in grade.observations}
        if results := results_from_json(files[TEST_RESULTS].read_bytes()):
            return _TestRun(results)
        ending = last_lines(files[TEST_OUTPUT])
        return _TestRun([], "\n".join(["No test was reported. The output ends:", *ending]))


def _write_lists(file: Path, lists: dict[str, list[str]]) -> None:
    """Every other key keeps its place and its spelling."""
    settings = read_json(file, file.name)
    tests = field_of(settings, "tests")
    for key, names in lists.items():
        spelled = (given for given in tests if field_of({given: True}, key))
        tests[next(spelled, key)] = names
    # Renamed into place, so that Ctrl-C cannot leave half a file.
    draft = file.with_suffix(".draft")
    draft.write_text(json.dumps(settings, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    draft.replace(file)
