"""A task's starting files and its reference solution, whichever way they are stored."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fullpass_formats.benchmarks.git_snapshots import write_commit
from fullpass_formats.benchmarks.tasks import Kind, Task
from fullpass_formats.files.trees import Tree, lay_over, read_tree, write_tree

_SOLUTION = re.compile(r"solution\.patch$|(steps/[^/]+/)?solution(/|$)")


@contextmanager
def starting_files(task: Task, *, links: bool = False) -> Iterator[Tree]:
    """The starting project's files, which can be read until the block ends. No git history."""
    if task.repository is None:
        yield read_tree(task.starting_app, links=links)
        return
    with tempfile.TemporaryDirectory(prefix="fullpass-project-") as folder:
        yield write_commit(task.repository_folder, task.repository.commit, Path(folder))


def write_starting_files(task: Task, folder: Path, *, links: bool = False) -> Tree:
    """Copy the starting project into a folder, which is made if need be, and list the copies."""
    if task.repository:
        return write_commit(task.repository_folder, task.repository.commit, folder)
    write_tree(files := read_tree(task.starting_app, links=links), folder)
    return {path: folder / path for path in files}


@contextmanager
def reference_solution(task: Task) -> Iterator[Path | None]:
    """The reference as `grade_task` takes it: a finished project or a patch file. None if none."""
    if task.harbor:
        yield task.solution_folder if task.has_solution else None
    elif task.solution_patch.is_file():
        yield task.solution_patch
    elif task.solution_folder.is_dir():
        links = task.kind is Kind.SUITE
        with (
            starting_files(task, links=links) as starting,
            tempfile.TemporaryDirectory(prefix="fullpass-solution-") as folder,
        ):
            solution = read_tree(task.solution_folder, links=links)
            write_tree(lay_over(starting, solution), Path(folder))
            yield Path(folder)
    else:
        yield None


def is_solution(path: str) -> bool:
    """Whether a path within a task's folder is part of the reference solution."""
    return bool(_SOLUTION.match(path))
