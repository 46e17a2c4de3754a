"""Read a benchmark from its folder, running none of its code."""

import ast
import re
import tomllib
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, ConfigDict, Field, PositiveInt

from fullpass_formats.benchmarks.funnel import read_funnel
from fullpass_formats.benchmarks.task_ids import check_ids, folded
from fullpass_formats.benchmarks.tasks import Benchmark, Caps, Task
from fullpass_formats.files.file_names import is_skipped
from fullpass_formats.problem_list import ProblemList
from fullpass_formats.problems import InvalidInput
from fullpass_formats.runs.run_layout import LOGS
from fullpass_formats.schemas import Document, Name, Prose, validated
from fullpass_formats.text_files import read_json, read_text

# A task is a draft for as long as its folder has this file.
DRAFT_FILE = "draft.json"
_CHECK_NAME = re.compile(r"(criterion|refute)_([0-9]+)")


class _Caps(Document):
    model_config = ConfigDict(extra="forbid")
    seconds: PositiveInt | None = None
    turns: PositiveInt | None = None


class _Settings(Document):
    model_config = ConfigDict(extra="forbid")
    name: Name = ""
    description: str = ""
    version: Name = ""
    criteria: Annotated[
        Literal["hidden", "public"], BeforeValidator(lambda value: folded(str(value)))
    ] = "hidden"
    caveats: list[Prose] = []
    caps: _Caps = _Caps()
    require_logs: bool = False
    tracks: dict[Name, Name] = {}


class _Query(Document):
    text: Prose


class _Rubric(Document):
    uuid: Name | None = None
    criteria: Annotated[list[Prose], Field(min_length=1)]
    total_points: int | None = None


class _Details(Document):
    model_config = ConfigDict(extra="forbid")
    track: Name = ""
    labels: dict[Name, Name] = {}


def read_benchmark(folder: Path) -> Benchmark:
    cases = _find_cases(folder)
    problems = ProblemList()
    settings = _Settings()
    with problems.collecting():
        settings = _read_settings(cases.parent / "benchmark.toml")
    case_folders = _subfolders(cases)
    check_ids(((_id_of(case), f"cases/{case.name}") for case in case_folders), problems)
    tasks = []
    for case in case_folders:
        with problems.collecting():
            tasks.append(read_task(case))
    if not case_folders:
        problems.add("no_tasks", "There are no tasks. Add a folder for each.", "cases")
    problems.refuse_if_any()
    caps = Caps(settings.caps.seconds, settings.caps.turns)
    tasks = [replace(task, caps=caps, requires_log=settings.require_logs) for task in tasks]
    return Benchmark(
        name=settings.name or cases.resolve().parent.name,
        tasks=_with_tracks_spelled_alike(tasks, settings.tracks),
        description=settings.description.strip(),
        version=settings.version,
        criteria_public=settings.criteria == "public",
        caps=caps,
        require_logs=settings.require_logs,
        caveats=tuple(settings.caveats),
        has_settings=(cases.parent / "benchmark.toml").exists(),
        track_names=settings.tracks,
        funnel=read_funnel(cases.parent),
    )


def read_task(case_folder: Path, *, allow_draft: bool = False) -> Task:
    task_id, place = _id_of(case_folder), f"cases/{case_folder.name}"
    if not allow_draft:
        _require_approved(case_folder)
    problems = ProblemList()
    request, details, checked = "", _Details(), frozenset[int]()
    criteria: tuple[str, ...] = ()
    if folded(task_id) == LOGS:
        problems.add("bad_task_id", "A run keeps its logs under this name. Rename the task.", place)
    if not (case_folder / "project").is_dir():
        problems.add("not_found", "The starting app is missing. Add it.", f"{place}/project")
    with problems.collecting():
        request = _read_request(case_folder / "user_queries.json", f"{place}/user_queries.json")
    with problems.collecting():
        criteria = _read_criteria(case_folder / "rubric.json", f"{place}/rubric.json", task_id)
    if (file := case_folder / "task.json").exists():
        with problems.collecting():
            name = f"{place}/task.json"
            details = validated(_Details, read_json(file, name), name)
    if criteria and (file := case_folder / "checks.py").exists():
        with problems.collecting():
            checked = _read_checked(file, f"{place}/checks.py", len(criteria))
    problems.refuse_if_any()
    return Task(task_id, case_folder, request, criteria, checked, details.track, details.labels)


def read_requests(folder: Path) -> tuple[str, Caps, dict[str, tuple[Path, str]]]:
    """The name, the caps, and by id each task's folder and request. It opens no criteria."""
    cases, problems, found = _find_cases(folder), ProblemList(), {}
    settings = _read_settings(cases.parent / "benchmark.toml")
    if not (case_folders := _subfolders(cases)):
        problems.add("no_tasks", "There are no tasks. Add a folder for each.", "cases")
    check_ids(((_id_of(case), f"cases/{case.name}") for case in case_folders), problems)
    for case in case_folders:
        with problems.collecting():
            # What is read here goes to a model's provider.
            _require_approved(case)
            name = f"cases/{case.name}/user_queries.json"
            found[_id_of(case)] = case, _read_request(case / "user_queries.json", name)
    problems.refuse_if_any()
    caps = Caps(settings.caps.seconds, settings.caps.turns)
    return settings.name or cases.resolve().parent.name, caps, found


def read_task_ids(path: Path) -> list[str]:
    """One id a line. Blank lines, and lines that start with #, are passed over."""
    lines = unicodedata.normalize("NFC", read_text(path)).split("\n")
    ids = [
        (task_id, f"{path.name}:{number}")
        for number, line in enumerate(lines, 1)
        if (task_id := line.strip()) and not task_id.startswith("#")
    ]
    problems = ProblemList()
    check_ids(ids, problems)
    for task_id, place in ids:
        if re.search(r'[\s,;"]', task_id):
            problems.add("bad_task_id", "Put one id on each line, and nothing else.", place)
    if not ids:
        problems.add("no_tasks", "There are no task ids. Put one on each line.", path.name)
    problems.refuse_if_any()
    return [task_id for task_id, _ in ids]


def _require_approved(case_folder: Path) -> None:
    if (case_folder / DRAFT_FILE).exists():
        message = (
            "This task is a draft. Review it, complete its rubric.json and run "
            "`fullpass benchmark approve` on the benchmark's folder; or delete the task."
        )
        raise InvalidInput.because("draft_task", message, f"cases/{case_folder.name}")


def _with_tracks_spelled_alike(tasks: list[Task], declared: Iterable[str]) -> tuple[Task, ...]:
    """A task in "me" must not open a second track beside "ME"."""
    spelling = {folded(track): track for track in declared}
    return tuple(replace(t, track=spelling.setdefault(folded(t.track), t.track)) for t in tasks)


def _id_of(case_folder: Path) -> str:
    return unicodedata.normalize("NFC", case_folder.name)


def _subfolders(folder: Path) -> list[Path]:
    return sorted(
        child
        for child in folder.iterdir()
        if child.is_dir() and not is_skipped(child.name) and not child.name.startswith(".")
    )


def _find_cases(folder: Path) -> Path:
    """The cases/ folder nearest the top, below any wrapper folders."""
    level = [folder] if folder.is_dir() else []
    while level:
        if len(found := [parent / "cases" for parent in level if (parent / "cases").is_dir()]) > 1:
            places = ", ".join(str(cases.relative_to(folder)) for cases in found[:5])
            message = f"There are several benchmarks here ({places}). Give one of them."
            raise InvalidInput.because("several_benchmarks", message)
        if found:
            return found[0]
        if level == [folder] and folder.name == "cases":
            return folder
        level = [sub for parent in level for sub in _subfolders(parent) if not sub.is_symlink()]
    message = "There is no cases/ folder. A benchmark keeps each task in cases/<id>/."
    raise InvalidInput.because("no_tasks", message, folder.name)


def _read_settings(file: Path) -> _Settings:
    if not file.exists():
        return _Settings()
    try:
        return validated(_Settings, tomllib.loads(read_text(file)), file.name)
    except (ValueError, RecursionError) as error:
        message = f"This is not valid TOML: {error}. Mend it there."
        raise InvalidInput.because("invalid_toml", message, file.name) from None


def _read_request(file: Path, name: str) -> str:
    queries = read_json(file, name)
    if not isinstance(queries, list) or not queries:
        message = 'The file should hold the request, as [{"text": "..."}].'
        raise InvalidInput.because("invalid_field", message, name)
    return "\n\n".join(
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
        message = f"This is not valid Python in UTF-8: {error}. Mend it there."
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
