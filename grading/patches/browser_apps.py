"""Give the browser's grader the two folders that it needs: the starting app and the finished."""

import shutil
from dataclasses import replace
from pathlib import Path

from fullpass_formats.benchmarks.task_files import write_starting_files
from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.files.trees import read_tree, write_tree
from fullpass_formats.grades.results import BUILD_LOG, PATCH, TaskGrade
from grading.evidence import Evidence, printable
from grading.faults import SubmissionFault
from grading.patches.applying import apply_patch
from grading.patches.changes import lay_changes
from grading.protocol import GradingRequest
from grading.sandbox.bubblewrap import Sandbox


def with_folders(job: GradingRequest, dropped: list[str]) -> GradingRequest | TaskGrade:
    """The job with folders in place of a repository and a patch, or zero if the patch fails.

    The files whose change cannot be made are added to `dropped`.
    """
    task = _checked_out(job.task, job.scratch / "case") if job.task.repository else job.task
    app = task.starting_app if job.app == job.task.starting_app else job.app
    if app.is_file():
        starting, log = read_tree(task.starting_app), list[str]()
        sandbox = Sandbox(job.scratch, enabled=job.options.sandbox)
        try:
            changes = apply_patch(app, starting, sandbox, log.append, dropped)
        except SubmissionFault as fault:
            return _zero(job, fault, log)
        write_tree(starting, app := job.scratch / "patched")
        lay_changes(changes, app)
    return job.model_copy(update={"task": task, "app": app})


def _checked_out(task: Task, folder: Path) -> Task:
    shutil.copytree(task.folder, folder)
    write_starting_files(task, folder / "project")
    return replace(task, folder=folder, repository=None)


def _zero(job: GradingRequest, fault: SubmissionFault, log: list[str]) -> TaskGrade:
    message = printable(str(fault), 1000)
    grade = TaskGrade.zero(job.task.id, len(job.task.criteria), fault.outcome, message)
    grade.noted_cause = fault.cause
    save = Evidence(job.evidence, grade.observations).save
    patch = job.app.read_bytes().decode(errors="replace")
    save(PATCH, "diff", "The submitted patch", patch, safe_for_submitter=True)
    output = "\n".join([*log, message])
    save(BUILD_LOG, "build_log", "Applying the patch", output, safe_for_submitter=True)
    return grade
