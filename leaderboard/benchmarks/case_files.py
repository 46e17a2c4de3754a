"""Store each task's folder as a tree of blobs, and write it out again.

A project that comes from a repository is stored as if it were in project/. Tasks then share the
blobs of their equal files, and neither the site nor a worker ever holds the repository's history.
"""

import json
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from fullpass_formats.benchmarks import tasks as folder
from fullpass_formats.benchmarks.git_snapshots import list_commit, read_objects
from fullpass_formats.benchmarks.task_files import is_solution
from fullpass_formats.benchmarks.task_folder import read_task
from fullpass_formats.benchmarks.task_settings import TASK_FILE
from fullpass_formats.files.trees import read_tree, write_file
from fullpass_formats.spelling import field_of
from fullpass_formats.text_files import read_json
from grading.options import GradingOptions
from grading.suites.projects import is_prepared
from leaderboard import blobs
from leaderboard.models import Task

PROJECT = "project/"
# In the tree of a task whose project came from a repository. It holds the commit's id.
COMMIT_FILE = ".fullpass-commit"


def store_cases(tasks: Iterable[folder.Task]) -> dict[str, str]:
    """Each task's tree, by the task's id."""
    stored: dict[str, str] = {}
    return {task.id: blobs.put_tree(_store_case(task, stored)) for task in tasks}


def _store_case(task: folder.Task, stored: dict[str, str]) -> dict[str, str]:
    """`stored` has the blob of each git object that an earlier task brought."""
    files = read_tree(task.folder)
    files.pop(COMMIT_FILE, None)
    if task.repository is None:
        return {path: blobs.put_file(file) for path, file in files.items()}
    repository, commit = task.repository_folder.resolve(), task.repository.commit
    # A repository may lie in the task's own folder, and its history must not be stored.
    within = f"{os.path.relpath(repository, task.folder.resolve())}/"
    digests = {
        path: blobs.put_file(file)
        for path, file in files.items()
        if path != TASK_FILE and not path.startswith(within)
    }
    settings = read_json(task.folder / TASK_FILE)
    place = field_of(settings, "repository")
    others = {key: value for key, value in settings.items() if value is not place}
    digests[TASK_FILE] = blobs.put_bytes(json.dumps(others, indent=2).encode())
    digests[COMMIT_FILE] = blobs.put_bytes(commit.encode())
    objects = list_commit(repository, commit)
    new = sorted(set(objects.values()) - stored.keys())
    stored.update(zip(new, blobs.put_many(read_objects(repository, new)), strict=True))
    return digests | {PROJECT + path: stored[object_id] for path, object_id in objects.items()}


def write_case(task: Task, cases: Path) -> Path:
    """Write the task's whole folder below `cases`."""
    return _write(blobs.read_tree(task.tree), cases / task.key, lambda _: True)


def task_to_grade(task: Task, cases: Path, options: GradingOptions) -> folder.Task:
    """Write what grading needs: never the solution, nor a project that this machine has ready."""
    files, case = blobs.read_tree(task.tree), cases / task.key
    _write(files, case, lambda path: not is_solution(path) and not path.startswith(PROJECT))
    found = read_task(case)
    if found.tests and COMMIT_FILE in files:
        found = replace(found, project_id=(case / COMMIT_FILE).read_text())
        if is_prepared(found, options):
            found.starting_app.rmdir()
            return found
    _write(files, case, lambda path: path.startswith(PROJECT))
    return found


def _write(files: dict[str, str], case: Path, is_wanted: Callable[[str], bool]) -> Path:
    # A tree lists only files, and a starting app may have none.
    (case / PROJECT).mkdir(parents=True, exist_ok=True)
    for path in filter(is_wanted, files):
        with blobs.open_blob(files[path]) as content:
            write_file(content, case, path)
    return case
