"""A run whose tasks take no grading, so that all of their cost is the site's.

A worker that includes this module does all that it does for a task with checks, from writing out
the app to storing the evidence. Only the grader's process is replaced, by `grade_at_once`.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from fullpass.startup.migrate import prepare_site
from fullpass.startup.supervisor import worker_command
from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.grades.results import CriterionGrade, Finding, Observation, TaskGrade
from fullpass_formats.grades.verdicts import Outcome, Verdict
from submissions.jobs import task_grading
from submissions.models import Job
from tests import factories

STAGES = ("building", "browsing", "checking")


def grade_at_once(
    task: Task, app: Path, evidence: Path, *_: Any, on_stage: Callable[[str], None], **__: Any
) -> TaskGrade:
    for stage in STAGES:
        on_stage(stage)
    (evidence / "dom").write_text(f"The page of {task.id}.")
    passed = Finding(verdict=Verdict.PASS, source="check", reason="", observations=["dom"])
    return TaskGrade(
        task_id=task.id,
        outcome=Outcome.GRADED,
        criteria=[CriterionGrade(first=passed) for _ in task.criteria],
        observations=[Observation(id="dom", kind="dom", file="dom", caption="The page")],
        seconds_by_stage=dict.fromkeys(STAGES, 1.0),
    )


setattr(task_grading, "grade_task", grade_at_once)  # noqa: B010


def upload(tasks: int) -> list[str]:
    """Upload and validate a run, which queues its tasks. Returns the command of a worker."""
    prepare_site()
    keys = [f"task-{number}" for number in range(tasks)]
    version = factories.benchmark(Path("demo").resolve(), tracks=dict.fromkeys(keys, "X"))
    owner = factories.user("lab", maintainer=True)
    factories.submit(owner, version, factories.run_files(keys), publish=True)
    factories.work(Job.Queue.VALIDATION)
    return [*worker_command(Job.Queue.GRADING), f"--include={__name__}"]
