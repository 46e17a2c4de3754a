"""Check a run on this machine, with the readers and the limits of the site it is meant for."""

import re
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any
from urllib.parse import quote

from fullpass_client.packing import StartingApp
from fullpass_client.site import SiteClient
from fullpass_formats.files.trees import EXECUTABLE, Entry
from fullpass_formats.limits import Limits
from fullpass_formats.logs.run_effort import read_turns
from fullpass_formats.problems import InvalidInput, Problem
from fullpass_formats.runs.run_files import opened_run
from fullpass_formats.runs.run_folder import RunFolder, read_run, require_an_app
from fullpass_formats.runs.submitted_apps import AppShape
from fullpass_formats.secret_patterns import CREDENTIALS, is_environment_file, search_file

IMPORT_INSTEAD = Problem(
    "not_a_run",
    "This command takes finished apps, patches or layers. For results that were graded elsewhere, "
    "use `fullpass import`.",
)
_SIGNS_OF_RESULTS = {"no_tasks", "no_app", "not_an_archive"}


@dataclass(frozen=True)
class Target:
    """What a site expects of a run for one benchmark."""

    version: str
    starting_apps: Mapping[str, StartingApp]
    require_logs: bool
    limits: Limits
    shape: Callable[[str], AppShape] = lambda _: AppShape()
    is_subset: bool = False
    has_harbor_tasks: bool = False
    left_out: Collection[str] = ()


class _StartingApps(Mapping[str, StartingApp]):
    """Fetched when first needed: they list whole repositories, and patches need none of them."""

    def __init__(self, site: SiteClient, path: str, listed: list[dict[str, Any]]) -> None:
        self._site, self._path = site, path
        self._task_ids = [task["id"] for task in listed]

    @cached_property
    def _tasks(self) -> dict[str, Any]:
        tasks = {task["id"]: task for task in self._site.whole_list(self._path)["results"]}
        if list(tasks) != self._task_ids:
            message = "The benchmark has just changed. Run the command again."
            raise InvalidInput.because("version_changed", message)
        return tasks

    def __getitem__(self, task_id: str) -> StartingApp:
        task = self._tasks[task_id]
        modes = dict.fromkeys(task.get("executable", ()), EXECUTABLE)
        files = {path: Entry(digest, modes.get(path, 0)) for path, digest in task["files"].items()}
        return files | {path: Entry(link=target) for path, target in task.get("links", {}).items()}

    def __iter__(self) -> Iterator[str]:
        return iter(self._task_ids)

    def __len__(self) -> int:
        return len(self._task_ids)

    def shape(self, task_id: str) -> AppShape:
        task = self._tasks[task_id]
        rules = {
            key: task.get(key, False) for key in ("keeps_links", "takes_layer", "changes_only")
        }
        return AppShape(task["entry_files"], task["files"], **rules)


def fetch_target(site: SiteClient, benchmark: str) -> Target:
    path = f"benchmarks/{quote(benchmark, safe='')}/tasks/"
    tasks = site.whole_list(path, files="false")
    if not tasks["gradable"]:
        message = f'{site.url} does not have the tasks of "{benchmark}", so it cannot grade a run.'
        raise InvalidInput([Problem("not_gradable", message), IMPORT_INSTEAD])
    stated = site.request("GET", "limits/")
    limits = Limits(**{limit.name: stated[limit.name] for limit in fields(Limits)})
    apps = _StartingApps(site, path, tasks["results"])
    is_subset = (site.request("GET", path.removesuffix("tasks/")).get("subset_of") or 0) > len(apps)
    has_harbor_tasks = any(task.get("changes_only") for task in tasks["results"])
    return Target(
        tasks["version"],
        apps,
        tasks["require_logs"],
        limits,
        apps.shape,
        is_subset,
        has_harbor_tasks,
        [task["id"] for task in tasks["results"] if task.get("left_out")],
    )


@contextmanager
def checked_run(
    path: Path, target: Target, missing_as_zero: bool, on_warning: Callable[[Problem], None]
) -> Iterator[RunFolder]:
    # The size limits apply only to what is sent, and unchanged files will be left out.
    generous = replace(target.limits, archive_bytes=sys.maxsize, unpacked_bytes=sys.maxsize)
    with ExitStack() as stack:
        try:
            task_ids, bad_entries = list(target.starting_apps), list[Problem]()
            exact = target.has_harbor_tasks
            opening = opened_run(path, generous, on_warning, bad_entries.append, exact=exact)
            folder = stack.enter_context(opening)
            run = read_run(
                folder,
                task_ids,
                missing_as_zero,
                generous,
                bad_entries,
                target.shape,
                target.is_subset,
                target.limits,
                target.left_out,
            )
            require_an_app(run, target.shape)
        except InvalidInput as refusal:
            if _SIGNS_OF_RESULTS.isdisjoint(problem.code for problem in refusal.problems):
                raise
            raise InvalidInput([*refusal.problems, IMPORT_INSTEAD]) from None
        for warning in run.warnings:
            on_warning(warning)
        yield _with_patch_files(run, Path(stack.enter_context(TemporaryDirectory())))


def _with_patch_files(run: RunFolder, folder: Path) -> RunFolder:
    """Each patch in a file of its own, to be searched for secrets and packed like any other."""
    apps = dict(run.apps)
    for number, (task, app) in enumerate(run.apps.items()):
        if app.patch:
            file = app.patch.write(folder / f"{number}.patch")
            apps[task] = replace(app, patch=replace(app.patch, source=file))
    later = [_with_patch_files(turn, Path(mkdtemp(dir=folder))) for turn in run.later]
    return replace(run, apps=apps, later=later)


def check_archive(archive: Path, target: Target, missing_as_zero: bool) -> None:
    """Read the packed run as the site will."""
    with opened_run(archive, target.limits, exact=target.has_harbor_tasks) as folder:
        task_ids = list(target.starting_apps)
        run = read_run(
            folder,
            task_ids,
            missing_as_zero,
            target.limits,
            shape_of=target.shape,
            optional=target.left_out,
        )
        read_turns(run, target.require_logs, target.limits)


def find_secrets(path: str, file: Path, token: str) -> Iterator[Problem]:
    """Warnings that say where a secret is, and never what it is."""
    if file.is_symlink() or file.is_dir():
        return
    if is_environment_file(path):
        yield Problem("possible_secret", "Files like this one often hold secrets.", path)
    patterns = CREDENTIALS | {"your Fullpass token": re.escape(token.encode())}
    for kind, line in search_file(file, patterns):
        yield Problem("possible_secret", f"Line {line} seems to hold {kind}.", path)
