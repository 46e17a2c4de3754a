"""A task's starting files and its reference solution, whichever way they are stored."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile

from fullpass_formats.benchmarks.tasks import Kind, Task
from fullpass_formats.files import file_names
from fullpass_formats.files.file_names import Links, reach
from fullpass_formats.files.trees import (
    EXECUTABLE,
    SCRIPT_START,
    Entry,
    Tree,
    lay_over,
    read_tree,
    write_entry,
    write_tree,
)
from fullpass_formats.problems import InvalidInput, ProblemList

GIT_PLAIN, GIT_EXECUTABLE, GIT_LINK = "100644", "100755", "120000"


def git_command(repository: Path, *arguments: str) -> list[str]:
    """Naming the git folder keeps git from finding a repository that merely holds this one."""
    inner = repository / ".git"
    return ["git", f"--git-dir={inner if inner.exists() else repository}", *arguments]


def list_commit(repository: Path, commit: str, *, links: bool = False) -> dict[str, Entry]:
    """As `read_tree` would find a checkout, with each file's object id as its digest."""
    listing = _run(git_command(repository, "ls-tree", "-rz", commit), repository, commit)
    files, of_links = dict[str, Entry](), dict[str, str]()
    for line in filter(None, os.fsdecode(listing).split("\0")):
        details, _, name = line.partition("\t")
        mode, kind, object_id = details.split()
        # Names that an upload could not hold are left out, and so are submodules.
        with suppress(InvalidInput):
            parts = file_names.safe_parts(name)
            file_names.require_storable(path := "/".join(parts))
            if kind != "blob" or any(map(file_names.is_skipped, parts)):
                continue
            if mode == GIT_LINK:
                of_links[path] = object_id
            else:
                files[path] = Entry(object_id, EXECUTABLE if mode == GIT_EXECUTABLE else 0)
    pointed_at = map(os.fsdecode, read_objects(repository, of_links.values()))
    targets, left_out = dict(zip(of_links, pointed_at, strict=True)), ProblemList()
    for path, original in Links(frozenset(files), targets).copies(left_out, left_out):
        files[path] = files[original]
    kept = {p: Entry(link=to) for p, to in targets.items() if links and reach(p, to) is not None}
    return dict(sorted((lay_over(files, kept) if kept else files).items()))


def read_objects(repository: Path, object_ids: Iterable[str]) -> Iterator[bytes]:
    """The contents of files, in the order of their ids."""
    command, wanted = git_command(repository, "cat-file", "--batch", "--buffer"), list(object_ids)
    # From a file, so that git runs ahead of us and neither waits for the other after each object.
    with TemporaryFile() as questions:
        questions.write("".join(f"{object_id}\n" for object_id in wanted).encode())
        questions.seek(0)
        with subprocess.Popen(command, stdin=questions, stdout=subprocess.PIPE) as git:
            assert git.stdout is not None
            for object_id in wanted:
                if len(header := git.stdout.readline().split()) != 3:
                    message = f"The repository lacks the file {object_id}. Clone it with no filter."
                    raise InvalidInput.because("invalid_repository", message, repository.name)
                content = git.stdout.read(int(header[2]))
                git.stdout.read(1)
                yield content


def write_commit(repository: Path, commit: str, folder: Path, *, links: bool = False) -> Tree:
    entries = list_commit(repository, commit, links=links)
    tree = {path: folder / path for path in entries}
    for parent in {folder, *(file.parent for file in tree.values())}:
        parent.mkdir(parents=True, exist_ok=True)
    files = {path: entry for path, entry in entries.items() if entry.digest}
    contents = read_objects(repository, (entry.digest for entry in files.values()))
    for (path, entry), content in zip(files.items(), contents, strict=True):
        tree[path].write_bytes(content)
        if entry.mode or content.startswith(SCRIPT_START):
            tree[path].chmod(EXECUTABLE)
    for path in entries.keys() - files.keys():
        write_entry(entries[path], tree[path])
    return tree


def require_commit(repository: Path, commit: str, place: str) -> None:
    _run(git_command(repository, "cat-file", "-e", f"{commit}^{{tree}}"), repository, commit, place)


def _run(command: list[str], repository: Path, commit: str, place: str | None = None) -> bytes:
    try:
        return subprocess.run(command, capture_output=True, check=True).stdout
    except FileNotFoundError:
        message = "This task's project is in a git repository. Install git."
    except subprocess.CalledProcessError:
        message = (
            f"{repository.name} is not a git repository with the commit {commit}. "
            'Correct "repository", or fetch that commit.'
        )
    raise InvalidInput.because("invalid_repository", message, place or repository.name)


_SOLUTION = re.compile(r"solution\.patch$|(steps/[^/]+/)?solution(/|$)")


@contextmanager
def starting_files(task: Task, *, links: bool = False) -> Iterator[Tree]:
    """The starting project's files, which can be read until the block ends. No git history."""
    if task.repository is None:
        yield read_tree(task.starting_app, links=links)
        return
    with tempfile.TemporaryDirectory(prefix="fullpass-project-") as folder:
        yield write_commit(
            task.repository_folder, task.repository.commit, Path(folder), links=links
        )


def write_starting_files(task: Task, folder: Path, *, links: bool = False) -> Tree:
    """Copy the starting project into a folder, which is made if need be, and list the copies."""
    if task.repository:
        return write_commit(task.repository_folder, task.repository.commit, folder, links=links)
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
