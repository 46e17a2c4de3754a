"""Recover the apps that queries started from, and put each distinct one through the gate."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from authoring.curate.commits import write_commit
from authoring.curate.queries import Commit, Query, Unusable
from authoring.curate.screening import is_private_file, masked, screen_app
from authoring.curate.withholding import Withheld
from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.files.archives import opened
from fullpass_formats.files.trees import Tree, read_tree, write_tree
from fullpass_formats.problems import InvalidInput
from grading.local.benchmark_check import check_benchmark
from grading.options import GradingOptions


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
                return _lost("Earlier turns had changed the app since the transcript's commit.")
            case Commit(commit, folder) if self._repository or folder:
                origin = (self._repository or Path(folder), commit)
            case Commit():
                return _lost("Say where the commit's repository is with --repository.")
            case _:
                return _lost("The log names no project and no commit.")
        if origin not in self._by_origin:
            try:
                self._by_origin[origin] = self._fetch(*origin)
            except Unusable as unusable:
                self._by_origin[origin] = unusable
            except InvalidInput as refusal:
                self._by_origin[origin] = _lost(str(refusal.problems[0]))
            except (OSError, UnicodeError) as error:
                self._by_origin[origin] = _lost(f"The app cannot be read: {error}")
        return self._by_origin[origin]

    def _fetch(self, path: Path, commit: str) -> Recovered:
        if commit:
            with TemporaryDirectory(dir=self._scratch) as folder:
                write_commit(path, commit, Path(folder))
                return self._keep(read_tree(Path(folder)), path)
        if not path.exists():
            raise _lost("The project was not found. Its path is relative to the log.")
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


def _lost(detail: str) -> Unusable:
    return Unusable("app_not_recovered", detail)
