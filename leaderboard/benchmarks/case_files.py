"""Store each task's folder as a tree of blobs, and write it out again.

A project that comes from a repository is stored as if it were in project/. Tasks then share the
blobs of their equal files, and neither the site nor a worker ever holds the repository's history.
"""

import json
import os
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from fullpass_formats.benchmarks import tasks as folder
from fullpass_formats.benchmarks.harbor_config import CONFIG_FILE, HarborConfig
from fullpass_formats.benchmarks.harbor_tasks import is_public, steps_of
from fullpass_formats.benchmarks.task_files import is_solution, list_commit, read_objects
from fullpass_formats.benchmarks.task_folder import read_task
from fullpass_formats.benchmarks.task_settings import TASK_FILE
from fullpass_formats.files.trees import (
    SCRIPT_START,
    Entry,
    Tree,
    below,
    lay_over,
    list_folder,
    read_exact,
)
from fullpass_formats.problems import ProblemList
from fullpass_formats.schemas import validated
from fullpass_formats.spelling import field_of
from fullpass_formats.text_files import decode_text, read_json
from grading.cache import key_of
from grading.environments.sandboxed import is_prepared
from grading.options import GradingOptions
from leaderboard import blobs
from leaderboard.models import Task

PROJECT = "project/"
# In the tree of a task whose project came from a repository. It holds the commit's id.
COMMIT_FILE = ".fullpass-commit"
_FOLLOWED = (
    *("task.toml", "instruction.md", "tests/test.sh", "tests/Dockerfile", "solution/solve.sh"),
    *("environment/Dockerfile", "environment/docker-compose.yaml", "workdir"),
)


def store_cases(tasks: Iterable[folder.Task]) -> dict[str, str]:
    """Each task's tree, by the task's id."""
    stored: dict[str, str] = {}
    return {task.id: blobs.put_tree(_store_case(task, stored)) for task in tasks}


def _store_case(task: folder.Task, stored: dict[str, str]) -> dict[str, Entry]:
    """`stored` has the blob of each git object that an earlier task brought."""
    if task.harbor:
        return blobs.put_entries(_harbor_files(task), exact=True)
    files = _case_files(task)
    files.pop(COMMIT_FILE, None)
    if task.repository is None:
        return blobs.put_entries(files)
    repository, commit = task.repository_folder.resolve(), task.repository.commit
    # A repository may lie in the task's own folder, and its history must not be stored.
    within = f"{os.path.relpath(repository, task.folder.resolve())}/"
    entries = blobs.put_entries(
        {p: file for p, file in files.items() if p != TASK_FILE and not p.startswith(within)}
    )
    settings = read_json(task.folder / TASK_FILE)
    place = field_of(settings, "repository")
    others = {key: value for key, value in settings.items() if value is not place}
    entries[TASK_FILE] = Entry(blobs.put_bytes(json.dumps(others, indent=2).encode()))
    entries[COMMIT_FILE] = Entry(blobs.put_bytes(commit.encode()))
    objects = list_commit(repository, commit, links=bool(task.tests))
    new = sorted({entry.digest for entry in objects.values() if entry.digest} - stored.keys())
    stored.update(zip(new, blobs.put_many(read_objects(repository, new)), strict=True))
    for path, (object_id, mode, link) in objects.items():
        digest = stored.get(object_id, "")
        # A script has the usual mode, as it does in a folder.
        is_usual = not mode or blobs.read_bytes(digest).startswith(SCRIPT_START)
        entries[PROJECT + path] = Entry(digest, 0 if is_usual else mode, link)
    return entries


def _case_files(task: folder.Task) -> Tree:
    listing = list_folder(task.folder)
    if not task.tests:
        return listing.files
    # Each of these is laid by itself, so a link from one to another is stored as a copy.
    parts = {path.partition("/")[0] for path in listing.links.targets}
    links = {
        f"{part}/{p}": link for part in parts for p, link in listing.links_within(part).items()
    }
    return lay_over(listing.files, links)


def _harbor_files(task: folder.Task) -> Tree:
    """A link may name a path in the container. One that we would follow must stay in the task."""
    assert task.harbor, "It is a Harbor task."
    files, top, problems = read_exact(task.folder), task.folder.resolve(), ProblemList()
    places = [task.folder, *(step.folder for step in steps_of(task.folder, task.harbor))]
    followed = {at for place in places for name in _FOLLOWED for at in _way_to(place / name)}
    for path, link in files.items():
        if link.is_symlink() and link in followed:
            is_inside = Path(os.path.realpath(link)).is_relative_to(top)
            if link.readlink().is_absolute() or not is_inside:
                message = "This link leads outside its task. Put a copy of its target in its place."
                problems.add("escaping_link", message, f"{task.folder.name}/{path}")
    problems.refuse_if_any()
    return files


def _way_to(file: Path) -> list[Path]:
    return [file, *file.parents]


def graded_entries(tree: str) -> dict[str, Entry]:
    """What makes a task the same task. Its solution changes no score, and nor does a umask."""
    return {
        path: entry._replace(mode=entry.mode & ~0o022)
        for path, entry in blobs.read_entries(tree).items()
        if not is_solution(path)
    }


def given_to_agent(task: Task) -> dict[str, Entry]:
    """The starting app, or what a Harbor task's image is made from."""
    if not task.is_harbor:
        return starting_entries(task)
    entries = {path: entry for path, entry in graded_entries(task.tree).items() if is_public(path)}
    if (config := entries.pop(CONFIG_FILE)).digest:
        table = _table_of(config)
        entries[CONFIG_FILE] = Entry(table.get("environment", {}).get("docker_image", ""))
    return entries


def harbor_config(task: Task) -> HarborConfig | None:
    """None for any other task, and where its task.toml is a link."""
    config = blobs.read_entries(task.tree)[CONFIG_FILE] if task.is_harbor else Entry()
    return validated(HarborConfig, _table_of(config), CONFIG_FILE) if config.digest else None


def _table_of(config: Entry) -> dict[str, Any]:
    return tomllib.loads(decode_text(blobs.read_bytes(config.digest), CONFIG_FILE))


def starting_entries(task: Task) -> dict[str, Entry]:
    """A Harbor task has none: it starts from an image."""
    return {} if task.is_harbor else below(blobs.read_entries(task.tree), PROJECT.rstrip("/"))


def write_case(task: Task, cases: Path) -> Path:
    """Write the task's whole folder below `cases`."""
    if task.is_harbor:
        blobs.write_out(task.tree, cases / task.key)
        return cases / task.key
    return _write(blobs.read_entries(task.tree), cases / task.key, lambda _: True)


def task_to_grade(task: Task, cases: Path, options: GradingOptions) -> folder.Task:
    """Write what grading needs, which is no project that this machine has ready."""
    if task.is_harbor:
        # Only its solution can show that a task needs a process left running.
        return read_task(write_case(task, cases))
    files, case = blobs.read_entries(task.tree), cases / task.key
    _write(files, case, lambda path: not is_solution(path) and not path.startswith(PROJECT))
    found = read_task(case)
    if found.tests:
        # The solution shows whether this machine can pass the tests.
        _write(files, case, is_solution)
    if found.tests and COMMIT_FILE in files:
        found = replace(found, project_id=key_of(below(files, PROJECT.rstrip("/"))))
        if is_prepared(found, options):
            found.starting_app.rmdir()
            return found
    _write(files, case, lambda path: path.startswith(PROJECT))
    return found


def _write(files: dict[str, Entry], case: Path, is_wanted: Callable[[str], bool]) -> Path:
    # A tree lists only files, and a starting app may have none.
    (case / PROJECT).mkdir(parents=True, exist_ok=True)
    blobs.write_entries({path: files[path] for path in filter(is_wanted, files)}, case)
    return case
