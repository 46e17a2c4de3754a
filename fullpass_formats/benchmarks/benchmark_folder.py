"""Read a benchmark from its folder, running none of its code."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, ConfigDict, PositiveInt

from fullpass_formats.benchmarks.harbor_tasks import is_harbor_task
from fullpass_formats.benchmarks.task_folder import DRAFT_FILE as DRAFT_FILE
from fullpass_formats.benchmarks.task_folder import id_of, read_public_task
from fullpass_formats.benchmarks.task_folder import read_task as read_task
from fullpass_formats.benchmarks.task_ids import check_ids, folded
from fullpass_formats.benchmarks.task_settings import Suite
from fullpass_formats.benchmarks.tasks import Benchmark, Caps, Task, read_funnel
from fullpass_formats.files.file_names import is_skipped
from fullpass_formats.files.trees import read_tree
from fullpass_formats.limits import MIB
from fullpass_formats.problems import InvalidInput, Problem, ProblemList
from fullpass_formats.schemas import Document, Name, Prose, validated
from fullpass_formats.text_files import read_text, read_toml

_CODE = "unpassable_task"
_REPORT_VARIABLE = "FULLPASS_REPORT"
_PYTHON_TEST = re.compile(r"(?:.*::)?(test\w*)(?:\[.*\])?")


def warnings_of(task: Task) -> list[Problem]:
    """Only folders are searched. A task that uses a repository is tried by `benchmark check`."""
    if task.repository or task.harbor:
        return []
    messages = _of_suite(task, task.tests) if task.tests else _of_page(task)
    return [Problem(_CODE, message, f"cases/{task.folder.name}") for message in messages]


def _of_page(task: Task) -> Iterator[str]:
    if task.server or task.solution_patch.is_file():
        return
    folders = [folder for folder in (task.starting_app, task.solution_folder) if folder.is_dir()]
    page = re.split("[?#]", task.entry)[0] or "index.html"
    starts = (page, f"{task.output or '.'}/{page}", "package.json")
    if any((folder / name).exists() for folder in folders for name in starts):
        return
    # A project with no code is one to be written from nothing.
    names = (name for folder in folders for name in read_tree(folder))
    if task.solution_folder.is_dir() or any(name.endswith((".py", ".html")) for name in names):
        yield (
            f"The project has neither {page} nor package.json, so no page will open. In task.json, "
            'give its "entry" page, its "server", or the "tests" that grade it.'
        )


def _of_suite(task: Task, tests: Suite) -> Iterator[str]:
    folders = [folder for folder in (task.hidden_folder, task.starting_app) if folder.is_dir()]
    unseen = {
        match[1]: name
        for name in tests.listed
        if tests.unit == "test" and (match := _PYTHON_TEST.fullmatch(name))
    }
    commands = " ".join((tests.command, *tests.variables.values()))
    if not tests.log_parser and _REPORT_VARIABLE not in commands:
        unseen[_REPORT_VARIABLE] = ""
    for file in (file for folder in folders for file in read_tree(folder).values()):
        if not unseen:
            return
        if file.stat().st_size < MIB:
            content = file.read_bytes()
            unseen = {word: name for word, name in unseen.items() if word.encode() not in content}
    if unseen.pop(_REPORT_VARIABLE, None) is not None:
        yield (
            f"Nothing mentions ${_REPORT_VARIABLE}, so the tests will leave no report. "
            f"For pytest, add --junitxml=${_REPORT_VARIABLE} to the command."
        )
    if unseen:
        names = ", ".join(list(unseen.values())[:5])
        yield f"No file in hidden/ or project/ has these tests: {names}. Check their names."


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
    subset_of: PositiveInt | None = None


def read_benchmark(folder: Path, *, allow_unmeasured: bool = False) -> Benchmark:
    top, case_folders = _find_tasks(folder)
    problems = ProblemList()
    settings = _Settings()
    with problems.collecting():
        settings = _read_settings(top / "benchmark.toml")
    check_ids(((id_of(case), f"cases/{case.name}") for case in case_folders), problems)
    tasks = []
    for case in case_folders:
        with problems.collecting():
            tasks.append(read_task(case, allow_unmeasured=allow_unmeasured))
    if not case_folders:
        problems.add("no_tasks", "There are no tasks. Add a folder for each.", "cases")
    if settings.subset_of and settings.subset_of < len(case_folders):
        message = f'"subset_of" is less than the {len(case_folders)} tasks here. Correct it.'
        problems.add("invalid_field", message, "benchmark.toml")
    problems.refuse_if_any()
    caps = Caps(settings.caps.seconds, settings.caps.turns)
    tasks = [replace(task, caps=caps, requires_log=settings.require_logs) for task in tasks]
    return Benchmark(
        name=settings.name or top.resolve().name,
        tasks=_with_tracks_spelled_alike(tasks, settings.tracks),
        description=settings.description.strip(),
        version=settings.version,
        criteria_public=settings.criteria == "public",
        caps=caps,
        require_logs=settings.require_logs,
        caveats=tuple(settings.caveats),
        has_settings=(top / "benchmark.toml").exists(),
        track_names=settings.tracks,
        funnel=read_funnel(top),
        subset_of=settings.subset_of,
        warnings=tuple(warning for task in tasks for warning in warnings_of(task)),
    )


def read_public_tasks(folder: Path) -> Benchmark:
    """Only the benchmark's name, version, caps and tasks. It opens no criteria."""
    (top, case_folders), problems, found = _find_tasks(folder), ProblemList(), []
    settings = _read_settings(top / "benchmark.toml")
    if not case_folders:
        problems.add("no_tasks", "There are no tasks. Add a folder for each.", "cases")
    check_ids(((id_of(case), f"cases/{case.name}") for case in case_folders), problems)
    for case in case_folders:
        with problems.collecting():
            found.append(read_public_task(case))
    problems.refuse_if_any()
    caps = Caps(settings.caps.seconds, settings.caps.turns)
    name = settings.name or top.resolve().name
    return Benchmark(name, tuple(found), version=settings.version, caps=caps)


def read_task_ids(path: Path) -> list[str]:
    """One id a line. Blank lines, and lines that start with #, are skipped."""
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


def _with_tracks_spelled_alike(tasks: list[Task], declared: Iterable[str]) -> tuple[Task, ...]:
    """A task in "me" must not open a second track beside "ME"."""
    spelling = {folded(track): track for track in declared}
    return tuple(replace(t, track=spelling.setdefault(folded(t.track), t.track)) for t in tasks)


def _subfolders(folder: Path) -> list[Path]:
    return sorted(
        child
        for child in folder.iterdir()
        if child.is_dir() and not is_skipped(child.name) and not child.name.startswith(".")
    )


def _find_tasks(folder: Path) -> tuple[Path, list[Path]]:
    """The benchmark's top folder, below any wrapper folders, and its tasks' folders."""
    if is_harbor_task(folder):
        return folder, [folder.resolve()]
    level = [folder] if folder.is_dir() else []
    while level:
        found = [top for top in level if (top / "cases").is_dir() or _harbor_tasks(top)]
        if len(found) > 1:
            places = ", ".join(str(top.relative_to(folder)) for top in found[:5])
            message = f"There are several benchmarks here ({places}). Give one of them."
            raise InvalidInput.because("several_benchmarks", message)
        if level == [folder] and folder.name == "cases" and not (folder / "cases").is_dir():
            return folder.resolve().parent, _subfolders(folder)
        if found:
            return found[0], _harbor_tasks(found[0]) or _subfolders(found[0] / "cases")
        level = [sub for parent in level for sub in _subfolders(parent) if not sub.is_symlink()]
    message = (
        "There is no cases/ folder and no task.toml. A benchmark keeps each task in cases/<id>/, "
        "or is a folder of Harbor tasks."
    )
    raise InvalidInput.because("no_tasks", message, folder.name)


def _harbor_tasks(top: Path) -> list[Path]:
    return list(filter(is_harbor_task, _subfolders(top)))


def _read_settings(file: Path) -> _Settings:
    return validated(_Settings, read_toml(file, file.name) if file.exists() else {}, file.name)
