"""Recover the apps that queries started from, and put each distinct one through the gate.

Git reads a commit from an empty repository of ours that borrows only the other's objects. So it
never runs that one's config, hooks, filters or remotes.
"""

import filecmp
import hashlib
import io
import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from authoring.curate.queries import DROPPED_FILE, Commit, Query, Unusable
from authoring.curate.screening import is_private_file, masked, screen_app
from fullpass_formats.benchmarks.tasks import FUNNEL_FILE, Task
from fullpass_formats.files import file_names
from fullpass_formats.files.archives import opened
from fullpass_formats.files.file_names import is_skipped
from fullpass_formats.files.trees import Tree, read_tree, write_file, write_tree
from fullpass_formats.limits import DEFAULT_LIMITS, MIB, size_in_words
from fullpass_formats.problems import InvalidInput
from grading.local.benchmark_check import check_benchmark
from grading.options import GradingOptions

_SECONDS = 120
_MOST_BYTES = 512 * MIB
_REGULAR_FILE = re.compile(rb"100\d{3} blob (\w+) +(\d+)\t(.+)", re.S)


def write_commit(folder: Path, commit: str, target: Path) -> None:
    """Write the commit's files below `folder`, which may be a subfolder of its repository."""
    if not re.fullmatch(r"[0-9a-fA-F]{7,64}", commit):
        raise _unrecovered("The transcript's commit is not a commit id.")
    objects, below = _locate(folder)
    with TemporaryDirectory(prefix="fullpass-git-") as own:
        environment = {
            "PATH": os.environ.get("PATH", os.defpath),
            "GIT_DIR": own,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_DEFAULT_HASH": "sha256" if len(commit) == 64 else "sha1",
        }
        _git(environment, "init", "--bare", "--template=")
        environment["GIT_OBJECT_DIRECTORY"] = str(objects)
        files = _listed(_git(environment, "ls-tree", "-r", "-l", "-z", f"{commit}:{below}"))
        wanted = b"".join(blob + b"\n" for blob, _, _ in files)
        contents = io.BytesIO(_git(environment, "cat-file", "--batch", given=wanted))
    target.mkdir(parents=True, exist_ok=True)
    for _, size, path in files:
        contents.readline()
        write_file(io.BytesIO(contents.read(size)), target, path)
        contents.read(1)


def _listed(listing: bytes) -> list[tuple[bytes, int, str]]:
    entries = filter(None, map(_REGULAR_FILE.fullmatch, listing.split(b"\0")))
    files = [(entry[1], int(entry[2]), os.fsdecode(entry[3])) for entry in entries]
    files = [file for file in files if not any(map(is_skipped, file[2].split("/")))]
    if len(files) > DEFAULT_LIMITS.entries or sum(size for _, size, _ in files) > _MOST_BYTES:
        limit = f"{DEFAULT_LIMITS.entries:,} files or {size_in_words(_MOST_BYTES)}"
        raise _unrecovered(
            f"The commit has over {limit}. Give the app's subfolder as --repository."
        )
    return files


def _locate(folder: Path) -> tuple[Path, str]:
    """The repository's objects, and the folder's path within it."""
    folder = folder.resolve()
    if (folder / "objects").is_dir() and (folder / "HEAD").is_file():
        return folder / "objects", ""
    for top in (folder, *folder.parents) if folder.is_dir() else ():
        git = top / ".git"
        # A worktree or a submodule has a file that points to its repository.
        if git.is_file():
            git = top / git.read_text().removeprefix("gitdir:").strip()
        if (git / "commondir").is_file():
            git /= (git / "commondir").read_text().strip()
        if (git / "objects").is_dir():
            return git / "objects", "/".join(folder.relative_to(top).parts)
    raise _unrecovered("The repository was not found. Say where it is with --repository.")


def _git(environment: dict[str, str], *arguments: str, given: bytes = b"") -> bytes:
    try:
        return subprocess.run(
            ["git", *arguments],
            input=given,
            env=environment,
            cwd=environment["GIT_DIR"],
            capture_output=True,
            timeout=_SECONDS,
            check=True,
        ).stdout
    except FileNotFoundError:
        raise _unrecovered("Git is not installed.") from None
    except subprocess.SubprocessError:
        raise _unrecovered(
            "Git could not read the commit. Check --repository, or fetch it."
        ) from None


def _unrecovered(detail: str) -> Unusable:
    return Unusable("app_not_recovered", detail)


_BENCHMARK_PARTS = ("cases", "benchmark.toml", FUNNEL_FILE, DROPPED_FILE)
_TASK_FILE = re.compile(r"(?:(.+?)/)??cases/[^/]+/(?:rubric|user_queries)\.json")
_OUTPUT, _BENCHMARK, _LOGS = "this benchmark", "a benchmark", "conversation logs"


class Withheld:
    def __init__(self, out: Path, logs: Iterable[Path]) -> None:
        """`logs` are files and folders."""
        self._out = out.resolve()
        self._logs = {log.resolve() for log in logs}
        self._logs_by_size: dict[int, list[Path]] = defaultdict(list)
        for log in self._logs:
            if log.is_file() and (size := log.stat().st_size):
                self._logs_by_size[size].append(log)

    def take_from(self, tree: Tree, origin: Path) -> tuple[Tree, list[str]]:
        """The files to keep of a copy of the folder `origin`, and notes on those left out."""
        places = self._places(tree, origin.resolve())
        found: dict[Path, tuple[str, str]] = {}
        for path, file in tree.items():
            outermost_first = reversed([path, *file_names.parents(path)])
            if place := next((each for each in outermost_first if each in places), None):
                found[file] = place, places[place]
            elif file not in found and self._is_copy_of_log(file):
                found[file] = path, _LOGS
        notes = [
            f"{masked(place)} was left out, as it belongs to {what}."
            for place, what in sorted(set(found.values()))
        ]
        # Matched by the file itself, so that a link to a withheld file is withheld too.
        return {path: file for path, file in tree.items() if file not in found}, notes

    def _places(self, tree: Tree, origin: Path) -> dict[str, str]:
        """Paths in the tree, and what each belongs to."""
        places = {place: _LOGS for log in self._logs if (place := _within(log, origin))}
        benchmarks = {task[1] or "": _BENCHMARK for task in map(_TASK_FILE.fullmatch, tree) if task}
        if (out := _within(self._out, origin)) is not None:
            benchmarks[out] = _OUTPUT
        for folder, what in benchmarks.items():
            # A benchmark at the top shares its folder with the app.
            places |= dict.fromkeys([folder] if folder else _BENCHMARK_PARTS, what)
        return places

    def _is_copy_of_log(self, file: Path) -> bool:
        """In an archive or another clone, a log is not at its own path."""
        alike = self._logs_by_size.get(file.stat().st_size, ())
        return any(filecmp.cmp(file, log, shallow=False) for log in alike)


def _within(path: Path, folder: Path) -> str | None:
    """The path in the normalised form that a tree's keys have."""
    if not path.is_relative_to(folder):
        return None
    return "/".join(file_names.split(path.relative_to(folder).as_posix()))


@dataclass(eq=False)
class App:
    # Holds project/, as a task's folder does.
    case: Path
    # What a person should look at before approving.
    notes: list[str] = field(default_factory=list)
    defect: Unusable | None = None

    @property
    def files(self) -> Tree:
        return read_tree(self.case / "project")


@dataclass(frozen=True)
class Recovered:
    app: App
    # Kept apart from the app's notes, as projects that differ only in these files share an app.
    left_out: list[str]


class StartingApps:
    """Keeps one copy of each distinct app in `scratch`, less its private and withheld files."""

    def __init__(self, scratch: Path, repository: Path | None, withheld: Withheld) -> None:
        self._scratch, self._repository, self._withheld = scratch, repository, withheld
        self._by_origin: dict[tuple[Path, str], Recovered | Unusable] = {}
        self._by_digest: dict[str, App] = {}

    def recover(self, query: Query) -> Recovered | Unusable:
        match query.app:
            case str(project):
                origin = (query.log.parent / project.replace("\\", "/"), "")
            case Commit(outdated=True):
                return _unrecovered(
                    "Earlier turns had changed the app since the transcript's commit."
                )
            case Commit(commit, folder) if self._repository or folder:
                origin = (self._repository or Path(folder), commit)
            case Commit():
                return _unrecovered("Say where the commit's repository is with --repository.")
            case _:
                return _unrecovered("The log names no project and no commit.")
        if origin not in self._by_origin:
            try:
                self._by_origin[origin] = self._fetch(*origin)
            except Unusable as unusable:
                self._by_origin[origin] = unusable
            except InvalidInput as refusal:
                self._by_origin[origin] = _unrecovered(str(refusal.problems[0]))
            except (OSError, UnicodeError) as error:
                self._by_origin[origin] = _unrecovered(f"The app cannot be read: {error}")
        return self._by_origin[origin]

    def _fetch(self, path: Path, commit: str) -> Recovered:
        if commit:
            with TemporaryDirectory(dir=self._scratch) as folder:
                write_commit(path, commit, Path(folder))
                return self._keep(read_tree(Path(folder)), path)
        if not path.exists():
            raise _unrecovered("The project was not found. Its path is relative to the log.")
        with opened(path) as project:
            return self._keep(read_tree(project), path)

    def _keep(self, whole: Tree, origin: Path) -> Recovered:
        own, left_out = self._withheld.take_from(whole, origin)
        files = {path: file for path, file in own.items() if not is_private_file(path)}
        left_out += [f"{masked(path)} was left out." for path in own if path not in files]
        if (digest := _digest(files)) not in self._by_digest:
            app = App(self._scratch / digest)
            try:
                app.notes += screen_app(files)
                write_tree(files, app.case / "project")
            except Unusable as unusable:
                app.defect = unusable
            self._by_digest[digest] = app
        return Recovered(self._by_digest[digest], left_out)


def gate(apps: Iterable[App], options: GradingOptions, jobs: int) -> None:
    """Install, build and open each app as grading does, and note the defect of one that fails."""
    by_name = {app.case.name: app for app in apps}
    tasks = [Task(name, app.case, "", ()) for name, app in by_name.items()]
    found = check_benchmark(tasks, replace(options, judging=None), jobs, lambda _: None)
    for problem in found.problems:
        by_name[str(problem.path)].defect = Unusable("app_fails_gate", problem.message)
    for warning in found.warnings:
        by_name[str(warning.path)].notes.append(warning.message)


def _digest(files: Tree) -> str:
    digest = hashlib.sha256()
    for path, file in files.items():
        with file.open("rb") as content:
            digest.update(path.encode() + b"\0" + hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()[:20]
