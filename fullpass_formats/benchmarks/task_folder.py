"""Read one task from its folder, running none of its code."""

import ast
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from fullpass_formats.benchmarks.harbor_tasks import is_harbor_task, read_harbor_task
from fullpass_formats.benchmarks.task_files import require_commit
from fullpass_formats.benchmarks.task_ids import folded
from fullpass_formats.benchmarks.task_settings import NPM_LOCK_FILE, TASK_FILE, Suite, TaskSettings
from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.problems import InvalidInput, ProblemList
from fullpass_formats.runs.run_layout import LOGS
from fullpass_formats.schemas import Document, Name, Prose, validated
from fullpass_formats.text_files import read_json

# A task is a draft for as long as its folder has this file.
DRAFT_FILE = "draft.json"
FOLLOW_UPS_FILE = "follow_ups.json"
_CHECK_NAME = re.compile(r"(criterion|refute)_([0-9]+)")


class _Query(Document):
    text: Prose


class _Rubric(Document):
    uuid: Name | None = None
    criteria: Annotated[list[Prose], Field(min_length=1)]
    total_points: int | None = None


def read_task(
    case_folder: Path, *, allow_draft: bool = False, allow_unmeasured: bool = False
) -> Task:
    """`allow_unmeasured` accepts a test suite whose lists of tests are not filled in yet."""
    if is_harbor_task(case_folder):
        return _with_follow_ups(read_harbor_task(case_folder, id_of(case_folder)))
    if not allow_draft:
        require_approved(case_folder)
    problems, place = ProblemList(), f"cases/{case_folder.name}"
    task, has_settings = _read_public_part(case_folder, problems)
    criteria: tuple[str, ...] = ()
    checked = frozenset[int]()
    if task.solution_folder.is_dir() and task.solution_patch.is_file():
        problems.add("two_solutions", "Keep either solution/ or solution.patch.", place)
    with problems.collecting():
        read_npm_lock(task)
    if task.tests:
        _check_suite(task, task.tests, allow_unmeasured, problems)
        criteria = task.tests.criteria
        # Tests decide every criterion, so none waits for a model judge.
        checked = frozenset(range(1, len(criteria) + 1))
    # A task.json that cannot be read may describe tests, which need no rubric.
    elif has_settings or (case_folder / "rubric.json").exists():
        with problems.collecting():
            criteria = _read_criteria(case_folder / "rubric.json", f"{place}/rubric.json", task.id)
        if criteria and task.checks_file.exists():
            with problems.collecting():
                checked = _read_checked(task.checks_file, f"{place}/checks.py", len(criteria))
    problems.refuse_if_any()
    return _with_follow_ups(replace(task, criteria=criteria, checked=checked))


def _with_follow_ups(task: Task) -> Task:
    file, name = task.folder / FOLLOW_UPS_FILE, f"{task.folder.name}/{FOLLOW_UPS_FILE}"
    if file.is_symlink():
        message = "This is a link. Put a copy of its target in its place."
        raise InvalidInput.because("escaping_link", message, name)
    return replace(task, follow_ups=_read_queries(file, name)) if file.exists() else task


def read_public_task(case_folder: Path) -> Task:
    """A task with no criteria, as a download that hides them has it. It opens no rubric."""
    if is_harbor_task(case_folder):
        return read_harbor_task(case_folder, id_of(case_folder), public=True)
    require_approved(case_folder)
    problems = ProblemList()
    task, _ = _read_public_part(case_folder, problems)
    problems.refuse_if_any()
    return task


def _read_public_part(case_folder: Path, problems: ProblemList) -> tuple[Task, bool]:
    """The task, and whether its settings could be read."""
    task_id, place = id_of(case_folder), f"cases/{case_folder.name}"
    if folded(task_id) == LOGS:
        problems.add("bad_task_id", "A run keeps its logs under this name. Rename the task.", place)
    request, settings, name = "", None, f"{place}/{TASK_FILE}"
    with problems.collecting():
        file = case_folder / TASK_FILE
        settings = validated(TaskSettings, read_json(file, name) if file.exists() else {}, name)
    has_folder = (case_folder / "project").is_dir()
    if settings and settings.repository and has_folder:
        problems.add("invalid_field", 'Keep either "repository" or the folder project/.', name)
    elif settings and (repository := settings.repository):
        with problems.collecting():
            require_commit(case_folder / repository.path, repository.commit, name)
    elif settings and not has_folder:
        problems.add("not_found", "The starting app is missing. Add it.", f"{place}/project")
    with problems.collecting():
        request = read_request(case_folder / "user_queries.json", f"{place}/user_queries.json")
    values = {key: value for key, value in settings or () if value is not None}
    return Task(task_id, case_folder, request, (), **values), settings is not None


def _check_suite(task: Task, tests: Suite, allow_unmeasured: bool, problems: ProblemList) -> None:
    place = f"cases/{task.folder.name}"
    if not tests.fail_to_pass and not allow_unmeasured:
        message = (
            '"fail_to_pass" lists no test. List them, or add a solution and run '
            "`fullpass benchmark measure` on the benchmark's folder."
        )
        problems.add("unmeasured_task", message, f"{place}/{TASK_FILE}")
    if tests.log_parser and not (task.folder / tests.log_parser).is_file():
        message = 'The "log_parser" is missing. Add it.'
        problems.add("not_found", message, f"{place}/{tests.log_parser}")
    if task.checks_file.exists():
        message = 'A task with "tests" is graded by them alone. Remove this file, or "tests".'
        problems.add("invalid_checks", message, f"{place}/checks.py")


def read_npm_lock(task: Task) -> dict[str, Any] | None:
    """None unless the task has both npm packages and a lock file for them."""
    file, name = task.folder / NPM_LOCK_FILE, f"cases/{task.folder.name}/{NPM_LOCK_FILE}"
    if not (task.environment and task.environment.npm and file.exists()):
        return None
    lock = read_json(file, name)
    if not isinstance(lock, dict) or "lockfileVersion" not in lock:
        message = "This is not npm's lock file. Write it with `npm install --package-lock-only`."
        raise InvalidInput.because("invalid_field", message, name)
    return lock


def require_approved(case_folder: Path) -> None:
    if (case_folder / DRAFT_FILE).exists():
        message = (
            "This task is a draft. Review it, complete its rubric.json and run "
            "`fullpass benchmark approve` on the benchmark's folder; or delete the task."
        )
        raise InvalidInput.because("draft_task", message, f"cases/{case_folder.name}")


def id_of(case_folder: Path) -> str:
    return unicodedata.normalize("NFC", case_folder.name)


def read_request(file: Path, name: str) -> str:
    return "\n\n".join(_read_queries(file, name))


def _read_queries(file: Path, name: str) -> tuple[str, ...]:
    queries = read_json(file, name)
    if not isinstance(queries, list) or not queries:
        message = 'The file should hold the request, as [{"text": "..."}].'
        raise InvalidInput.because("invalid_field", message, name)
    return tuple(
        validated(_Query, query, name, f"Item {number}").text.strip()
        for number, query in enumerate(queries, 1)
    )


def _read_criteria(file: Path, name: str, task_id: str) -> tuple[str, ...]:
    if not file.exists():
        message = "The criteria are missing. Use the copy of the benchmark that has its rubrics."
        raise InvalidInput.because("not_found", message, name)
    rubric = validated(_Rubric, read_json(file, name), name)
    problems = ProblemList()
    if rubric.uuid is not None and folded(rubric.uuid) != folded(task_id):
        message = f'"uuid" is "{rubric.uuid}", but the folder is "{task_id}". Make them agree.'
        problems.add("rubric_mismatch", message, name)
    if rubric.total_points not in (None, len(rubric.criteria)):
        message = (
            f'"total_points" is {rubric.total_points}, but there are {len(rubric.criteria)} '
            "criteria of one point each. Make them agree."
        )
        problems.add("rubric_mismatch", message, name)
    problems.refuse_if_any()
    return tuple(rubric.criteria)


def _read_checked(file: Path, name: str, criterion_count: int) -> frozenset[int]:
    try:
        module = ast.parse(file.read_bytes(), "checks.py")
    except (SyntaxError, ValueError, RecursionError, IsADirectoryError) as error:
        message = f"This is not valid Python in UTF-8: {error}. Fix it there."
        raise InvalidInput.because("invalid_checks", message, name) from None
    problems = ProblemList()
    numbers = {str(number) for number in range(1, criterion_count + 1)}
    defined: set[str] = set()
    for function, statement in _top_level_names(module):
        if not (match := _CHECK_NAME.fullmatch(function)):
            continue
        where = f"Line {statement.lineno}: {function}"
        if match[2] not in numbers:
            message = f"{where} has no criterion. Number it from 1 to {criterion_count}."
            problems.add("unknown_criterion", message, name)
        elif function in defined:
            problems.add("invalid_checks", f"{where} is defined twice. Keep one.", name)
        elif isinstance(statement, ast.AsyncFunctionDef):
            problems.add("invalid_checks", f"{where} is async. Use Playwright's sync API.", name)
        defined.add(function)
    problems.refuse_if_any()
    return frozenset(int(number) for number in numbers if f"criterion_{number}" in defined)


def _top_level_names(module: ast.Module) -> Iterator[tuple[str, ast.stmt]]:
    for statement in module.body:
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
            yield statement.name, statement
        elif isinstance(statement, ast.Assign):
            yield from ((t.id, statement) for t in statement.targets if isinstance(t, ast.Name))
