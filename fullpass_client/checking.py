"""Check a run on this machine, with the readers and the limits of the site it is meant for."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, fields, replace
from pathlib import Path
from urllib.parse import quote

from fullpass_client.packing import StartingApp, finished_app
from fullpass_client.site import SiteClient
from fullpass_formats.files.archives import opened
from fullpass_formats.limits import Limits
from fullpass_formats.logs.run_effort import read_effort
from fullpass_formats.problems import InvalidInput, Problem
from fullpass_formats.runs.run_folder import RunFolder, read_run

IMPORT_INSTEAD = Problem(
    "not_a_run",
    "This command takes finished apps. For results that were graded elsewhere, "
    "use `fullpass import`.",
)
_SIGNS_OF_RESULTS = {"no_tasks", "not_an_archive"}


@dataclass(frozen=True)
class Target:
    """What a site expects of a run for one benchmark."""

    version: str
    starting_apps: dict[str, StartingApp]
    require_logs: bool
    limits: Limits


def fetch_target(site: SiteClient, benchmark: str) -> Target:
    tasks = site.whole_list(f"benchmarks/{quote(benchmark, safe='')}/tasks/")
    if not tasks["gradable"]:
        message = f'{site.url} does not have the tasks of "{benchmark}", so it cannot grade a run.'
        raise InvalidInput([Problem("not_gradable", message), IMPORT_INSTEAD])
    stated = site.request("GET", "limits/")
    limits = Limits(**{limit.name: stated[limit.name] for limit in fields(Limits)})
    starting_apps = {task["id"]: task["files"] for task in tasks["results"]}
    return Target(tasks["version"], starting_apps, tasks["require_logs"], limits)


@contextmanager
def checked_run(
    path: Path, target: Target, missing_as_zero: bool, on_warning: Callable[[Problem], None]
) -> Iterator[RunFolder]:
    # Only what is sent has to fit, and much of this may be left out.
    generous = replace(target.limits, archive_bytes=sys.maxsize, unpacked_bytes=sys.maxsize)
    with ExitStack() as stack:
        try:
            task_ids, bad_entries = list(target.starting_apps), list[Problem]()
            folder = stack.enter_context(opened(path, generous, on_warning, bad_entries.append))
            run = read_run(folder, task_ids, missing_as_zero, generous, bad_entries)
        except InvalidInput as refusal:
            if _SIGNS_OF_RESULTS.isdisjoint(problem.code for problem in refusal.problems):
                raise
            raise InvalidInput([*refusal.problems, IMPORT_INSTEAD]) from None
        apps = (finished_app(app, target.starting_apps[task]) for task, app in run.apps.items())
        if not any("index.html" in app or "package.json" in app for app in apps):
            message = "No task's folder has an index.html or a package.json."
            raise InvalidInput([Problem("no_app", message), IMPORT_INSTEAD])
        for warning in run.warnings:
            on_warning(warning)
        yield run


def check_archive(archive: Path, target: Target, missing_as_zero: bool) -> None:
    """Read the packed run as the site will."""
    with opened(archive, target.limits) as folder:
        run = read_run(folder, list(target.starting_apps), missing_as_zero, target.limits)
        read_effort(run, target.require_logs, target.limits)
