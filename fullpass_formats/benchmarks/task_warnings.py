"""Warn of a task that loads, but that no submission could pass."""

import re
from collections.abc import Iterator

from fullpass_formats.benchmarks.task_settings import Suite
from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.files.trees import read_tree
from fullpass_formats.limits import MIB
from fullpass_formats.problems import Problem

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
