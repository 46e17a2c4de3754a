"""Grade one task of a run: fetch its files, call the pipeline, store what it found."""

from pathlib import Path
from tempfile import TemporaryDirectory

from grading.benchmark_folder import read_task
from grading.options import GradingOptions
from grading.pipeline import grade_task
from leaderboard import blobs, evidence
from submissions.jobs.leases import Lease
from submissions.models import Job


def grade_one_task(lease: Lease) -> None:
    job = lease.job
    task, assessment = job.task, job.assessment
    assert task, "A grading job has a task."
    assert assessment, "A grading job has an assessment."
    with TemporaryDirectory(prefix="fullpass-task-") as scratch:
        case, app, found = (Path(scratch, name) for name in (f"cases/{task.key}", "app", "found"))
        blobs.write_out(task.tree, case)
        # A tree lists only files, and a starting app may have none.
        (case / "project").mkdir(exist_ok=True)
        blobs.write_out(job.run.solutions.get(task=task).tree, app)
        found.mkdir()
        grade = grade_task(
            read_task(case),
            app,
            found,
            GradingOptions.from_environment(),
            on_stage=lease.report_stage,
            should_stop=lease.should_stop,
        )
        result = evidence.result_from(grade, found)
    with lease.ending(Job.State.DONE):
        result.assessment, result.task = assessment, task
        result.save()
