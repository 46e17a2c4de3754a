"""Check an upload; then reject its run, or store its apps and queue their grading."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from fullpass_formats.files.trees import entry_of
from fullpass_formats.logs.run_effort import read_effort
from fullpass_formats.problems import InvalidInput, Problem
from fullpass_formats.runs.effort import Effort
from fullpass_formats.runs.run_files import unpack_run
from fullpass_formats.runs.run_folder import RunFolder, read_run, require_an_app
from fullpass_formats.runs.submitted_apps import SubmittedApp
from grading.sandbox.scratch import private_folder
from leaderboard import blobs, events, masking
from leaderboard.benchmarks.case_files import starting_entries
from leaderboard.benchmarks.task_settings import app_shape
from leaderboard.models import Run, RunStatus, Solution, Task
from submissions.jobs.leases import Lease
from submissions.jobs.task_grading import queue_grading
from submissions.models import Job
from submissions.states import move
from submissions.uploads import parts
from submissions.uploads.tag_mismatches import contradictions, manifest_contradictions

SETTINGS_CHARACTERS = 1000


def validate_upload(lease: Lease) -> None:
    run = lease.run
    tasks = {task.key: task for task in run.version.tasks.all()}
    shape_of = cache(lambda key: app_shape(tasks[key]))
    with private_folder() as scratch:
        archive, folder = Path(scratch, parts.name_for(run.upload)), Path(scratch, "run")
        try:
            parts.assemble(run.upload, archive)
            limits, bad_entries = parts.limits(), list[Problem]()
            exact = any(task.is_harbor for task in tasks.values())
            unpacked = unpack_run(archive, folder, limits, bad_entries.append, exact=exact)
            as_zero = run.upload.missing_as_zero
            is_subset = (run.version.subset_of or 0) > len(tasks)
            optional = [key for key, task in tasks.items() if task.needs_running_process]
            contents = read_run(
                folder,
                list(tasks),
                as_zero,
                limits,
                bad_entries,
                shape_of,
                is_subset,
                limits,
                optional,
            )
            require_an_app(contents, shape_of)
            _check_settings(contents)
            spent = read_effort(contents, run.version.require_logs, limits)
        except InvalidInput as refusal:
            with lease.ending(Job.State.DONE):
                move(run, RunStatus.REJECTED, refusal.problems)
                parts.forget(run)
            return
        # Nothing is stored until all is known to be sound, so a rejection leaves nothing behind.
        digests = {folder / path: digest for path, digest in unpacked.digests.items()}
        solutions = [
            _store_solution(run, task, contents, spent.efforts.get(task.key), digests)
            for task in tasks.values()
            if task.key in contents.apps
        ]

    flags = contradictions(run, spent.logs) + manifest_contradictions(run, contents.manifest)
    warnings = flags + unpacked.warnings + contents.warnings + spent.warnings
    with lease.ending(Job.State.DONE):
        Solution.objects.bulk_create(solutions)
        run.settings = masking.masked_settings(contents.manifest.settings) | run.settings
        run.warnings = [warning.as_json() for warning in warnings]
        if flags:
            events.record(events.Tag.RUN_FLAGGED, run, reason=" ".join(f.message for f in flags))
        run.assessment = queue_grading(run)
        run.save(update_fields=["settings", "warnings", "assessment"])
        move(run, RunStatus.GRADING)
        parts.discard_parts(run)


def _check_settings(contents: RunFolder) -> None:
    if len(json.dumps(contents.manifest.settings)) > SETTINGS_CHARACTERS:
        message = f'"settings" is shown on the board. Keep it to {SETTINGS_CHARACTERS} characters.'
        raise InvalidInput([Problem("settings_too_long", message, "run.json")])


def _store_solution(
    run: Run, task: Task, contents: RunFolder, effort: Effort | None, digests: Mapping[Path, str]
) -> Solution:
    app, log = contents.apps[task.key], contents.logs.get(task.key)
    return Solution(
        run=run,
        task=task,
        tree="" if app.patch or app.layer else _store_app(app, task, digests),
        patch=blobs.put_bytes(app.patch.read()) if app.patch else "",
        layer=blobs.put_file(app.layer, digests.get(app.layer)) if app.layer else "",
        log=blobs.put_file(log, digests.get(log)) if log else "",
        effort=effort.model_dump() if effort else None,
    )


def _store_app(app: SubmittedApp, task: Task, digests: Mapping[Path, str]) -> str:
    starting = starting_entries(task)
    entries = {
        p: entry_of(file, digests.get(file), exact=app.exact) for p, file in app.files.items()
    }
    # Most of a run is the starting app, attachments and all, and that is stored already.
    stored = {entry.digest for entry in starting.values()}
    for path, entry in entries.items():
        if entry.digest and entry.digest not in stored:
            blobs.put_file(app.files[path], entry.digest)
    return blobs.put_tree(app.over(starting, entries))
