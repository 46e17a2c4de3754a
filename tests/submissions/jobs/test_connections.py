"""A large worker stays within PostgreSQL's default of 100 connections."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from fullpass_formats.grades.results import TaskGrade, Usage
from fullpass_formats.grades.verdicts import Outcome
from grading.options import GradingOptions
from submissions.jobs import task_grading
from submissions.models import Job
from submissions.tasks import perform_job
from tests import factories

SLOTS = 64


@pytest.mark.long
@pytest.mark.django_db(transaction=True)
@pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has no pool.")
def test_64_tasks_are_graded_at_once_on_20_connections(tmp_path, maintainer, monkeypatch):
    tasks = {f"task-{number}": "X" for number in range(SLOTS)}
    version = factories.benchmark(tmp_path / "demo", tracks=tasks)
    factories.submit(maintainer, version, factories.run_files(tasks))
    factories.work(Job.Queue.VALIDATION)
    held = []

    def count_connections():
        with connection.cursor() as cursor:
            query = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
            held.append(cursor.execute(query).fetchone()[0])
        connection.close()

    together = threading.Barrier(SLOTS, count_connections, timeout=60)

    def grade_task(task, *_, on_stage, on_usage, **__):
        for report in (
            lambda: None,
            lambda: on_stage("judging"),
            lambda: on_usage("judge", Usage()),
        ):
            report()
            together.wait()
        return TaskGrade.zero(task.id, 2, Outcome.BUILD_FAILED, "It does not build.")

    monkeypatch.setattr(task_grading, "grade_task", grade_task)
    # Asked once here, or each thread would start npm to ask for its registry.
    GradingOptions.from_environment()
    jobs = Job.objects.filter(queue=Job.Queue.GRADING)
    with ThreadPoolExecutor(SLOTS) as slots:
        list(slots.map(perform_job, list(jobs.values_list("id", flat=True))))
    assert set(jobs.values_list("state", "faults")) == {(Job.State.DONE, 0)}
    assert max(held) <= 20
