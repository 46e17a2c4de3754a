"""Read the files of one commit of a git repository, and nothing of its history."""

import os
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

from fullpass_formats.files import file_names
from fullpass_formats.files.symlinks import Links
from fullpass_formats.problem_list import ProblemList
from fullpass_formats.problems import InvalidInput

_LINK_MODE = "120000"


def git_command(repository: Path, *arguments: str) -> list[str]:
    """Naming the git folder keeps git from finding a repository that merely holds this one."""
    inner = repository / ".git"
    return ["git", f"--git-dir={inner if inner.exists() else repository}", *arguments]


def list_commit(repository: Path, commit: str) -> dict[str, str]:
    """Each file's path and object id. Links become copies, as in any other starting project."""
    listing = _run(git_command(repository, "ls-tree", "-rz", commit), repository, commit)
    files, links = dict[str, str](), dict[str, str]()
    for entry in filter(None, os.fsdecode(listing).split("\0")):
        details, _, name = entry.partition("\t")
        mode, kind, object_id = details.split()
        # Names that an upload could not hold are left out, and so are submodules.
        with suppress(InvalidInput):
            parts = file_names.safe_parts(name)
            file_names.require_storable(path := "/".join(parts))
            if kind == "blob" and not any(map(file_names.is_skipped, parts)):
                (links if mode == _LINK_MODE else files)[path] = object_id
    pointed_at = map(os.fsdecode, read_objects(repository, links.values()))
    targets, left_out = dict(zip(links, pointed_at, strict=True)), ProblemList()
    for path, original in Links(frozenset(files), targets).copies(left_out, left_out):
        files[path] = files[original]
    return dict(sorted(files.items()))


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


def write_commit(repository: Path, commit: str, folder: Path) -> dict[str, Path]:
    files = list_commit(repository, commit)
    tree = {path: folder / path for path in files}
    for parent in {folder, *(file.parent for file in tree.values())}:
        parent.mkdir(parents=True, exist_ok=True)
    for file, content in zip(tree.values(), read_objects(repository, files.values()), strict=True):
        file.write_bytes(content)
        if content.startswith(b"#!"):
            file.chmod(0o755)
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
