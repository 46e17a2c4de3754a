"""Check an uploaded archive; then reject its run, or store its apps and queue their grading."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from grading.archives import unpack
from grading.problems import InvalidInput, Problem
from grading.results import TaskGrade
from grading.run_folder import RunFolder, read_run
from grading.verdicts import Outcome
from leaderboard import blobs, catalogue, evidence
from leaderboard.models import Grader, Provenance, Run, RunStatus, Solution, Task
from submissions import uploads
from submissions.jobs.dispatch import dispatch_on_commit
from submissions.jobs.leases import Lease
from submissions.models import Job
from submissions.states import move

SETTINGS_CHARACTERS = 1000


def validate_upload(lease: Lease) -> None:
    run = lease.job.run
    tasks = list(run.version.tasks.all())
    with TemporaryDirectory(prefix="fullpass-upload-") as scratch:
        archive, folder = Path(scratch, "archive"), Path(scratch, "run")
        uploads.assemble(run.upload, archive)
        try:
            unpacked = unpack(archive, folder, uploads.limits())
            task_ids = [task.key for task in tasks]
            contents = read_run(folder, task_ids, run.upload.missing_as_zero, uploads.limits())
            _check_settings(contents)
        except InvalidInput as refusal:
            with lease.ending(Job.State.DONE):
                move(run, RunStatus.REJECTED, refusal.problems)
                uploads.forget(run)
            return
        # Nothing is stored until all is known to be sound, so a rejection leaves nothing behind.
        digests = {folder / path: digest for path, digest in unpacked.digests.items()}
        solutions = [
            _store_solution(run, task, contents, digests)
            for task in tasks
            if task.key in contents.apps
        ]

    with lease.ending(Job.State.DONE):
        Solution.objects.bulk_create(solutions)
        run.settings = contents.manifest.settings | run.settings
        run.warnings = [warning.as_json() for warning in unpacked.warnings + contents.warnings]
        run.save(update_fields=["settings", "warnings"])
        _queue_grading(run, tasks, solutions)
        uploads.discard_parts(run)


def _check_settings(contents: RunFolder) -> None:
    if len(json.dumps(contents.manifest.settings)) > SETTINGS_CHARACTERS:
        message = f'"settings" is shown on the board. Keep it to {SETTINGS_CHARACTERS} characters.'
        raise InvalidInput([Problem("settings_too_long", message, "run.json")])


def _store_solution(
    run: Run, task: Task, contents: RunFolder, digests: Mapping[Path, str]
) -> Solution:
    app, log = contents.apps[task.key], contents.logs.get(task.key)
    files = {path: blobs.put_file(file, digests.get(file)) for path, file in app.files.items()}
    return Solution(
        run=run,
        task=task,
        tree=blobs.put_tree(app.over(catalogue.starting_app(task), files)),
        log=blobs.put_file(log, digests.get(log)) if log else "",
    )


def _queue_grading(run: Run, tasks: Sequence[Task], solutions: Sequence[Solution]) -> None:
    grader, _ = Grader.objects.get_or_create(slug=Grader.CHECKS, defaults={"mode": Grader.CHECKS})
    run.assessment = assessment = run.assessments.create(
        provenance=Provenance.GRADED, grader=grader
    )
    run.save(update_fields=["assessment"])
    solved = {solution.task_id for solution in solutions}
    for task in tasks:
        if task.id not in solved:
            message = "The run has no folder for this task."
            grade = TaskGrade.zero(task.key, task.criteria.count(), Outcome.MISSING, message)
            result = evidence.result_from(grade)
            result.assessment, result.task = assessment, task
            result.save()
    Job.objects.bulk_create(
        Job(run=run, queue=Job.Queue.GRADING, assessment=assessment, task=solution.task)
        for solution in solutions
    )
    move(run, RunStatus.GRADING)
    dispatch_on_commit(run.owner_id, Job.Queue.GRADING)
