import io
import json
import logging
import time
from datetime import timedelta

import pytest
from django.db import OperationalError, connection
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from fullpass.operations.logs import JsonFormatter, PlainFormatter
from fullpass_formats.grades.results import TaskGrade, Usage
from fullpass_formats.grades.verdicts import Outcome
from submissions.jobs import task_grading
from submissions.jobs.leases import Lease
from submissions.jobs.performing import perform
from submissions.jobs.sweep import sweep
from submissions.models import Job
from tests import factories


@pytest.fixture
def log_as():
    handler = logging.StreamHandler(io.StringIO())
    logging.getLogger().addHandler(handler)

    def start(formatter):
        handler.setFormatter(formatter)
        return handler.stream

    yield start
    logging.getLogger().removeHandler(handler)


@pytest.fixture
def jobs(version, submitter, monkeypatch):
    """Task a fails to build, b meets a bug of ours, and c is left to the test."""

    def grade_task(task, *arguments, on_usage, **callbacks):
        if task.id == "b":
            raise RuntimeError("A bug.")
        on_usage("judge", Usage(fresh_input=100, output=7))
        grade = TaskGrade.zero(task.id, 2, Outcome.BUILD_FAILED, "It does not build.")
        return grade.model_copy(update={"seconds_by_stage": {"build": 1.5}})

    monkeypatch.setattr(task_grading, "grade_task", grade_task)
    factories.submit(submitter, version)
    factories.work("validation")
    return list(Job.objects.filter(queue="grading").order_by("task__key"))


def test_each_line_of_a_job_names_it_and_one_says_how_it_ended(jobs, log_as):
    log = log_as(JsonFormatter())
    for job in jobs[:2]:
        perform(job.id)
    logging.getLogger("fullpass").info("Afterwards")
    *lines, afterwards = map(json.loads, log.getvalue().splitlines())
    assert {(line["run"], line["task"], line["job"], line["attempt"]) for line in lines} == {
        (str(job.run_id), job.task.key, job.id, 1) for job in jobs[:2]
    }
    assert [line["state"] for line in lines if line["message"] == "Job ended"] == [
        "done",
        "waiting",
    ]
    assert any("RuntimeError: A bug." in line.get("traceback", "") for line in lines)
    assert "job" not in afterwards


@pytest.mark.parametrize("formatter", [JsonFormatter, PlainFormatter])
def test_no_secret_reaches_the_log(formatter, log_as, monkeypatch, settings):
    monkeypatch.setenv("DATABASE_URL", "postgres://site:pass%40word@db/site")
    monkeypatch.setenv("REDIS_URL", "redis://:r3d@cache")
    monkeypatch.setenv("FULLPASS_JUDGE_KEY", 'sk-"quoted"')
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "bucket-key")
    secrets = ["pass%40word", "pass@word", 'sk-"quoted"', "bucket-key", "fp_" + "x" * 43]
    text = " ".join([*secrets, str(settings.SECRET_KEY), "redis://:r3d@cache"])
    log = log_as(formatter())
    try:
        raise ValueError(text)
    except ValueError:
        logging.getLogger("fullpass").exception("Failed: %s\nforged line", text)
    expected = "[redacted] " * 6 + "redis://:[redacted]@cache"
    assert log.getvalue().count(expected) == 2
    assert "\nforged" not in log.getvalue()


@pytest.mark.django_db(transaction=True)
def test_metrics_follow_the_work(jobs, maintainer, django_assert_max_num_queries):
    keeper = factories.api_client(maintainer)

    def scrape():
        with django_assert_max_num_queries(8):
            text = keeper.get("/metrics").text
        return {
            " ".join([sample.name.removeprefix("fullpass_"), *sample.labels.values()]): sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
        }

    Job.objects.update(due_at=timezone.now() - timedelta(hours=1))
    assert scrape()["queue_depth grading"] == 3
    assert scrape()["queue_oldest_age_seconds grading"] >= 3600
    Job.objects.filter(id=jobs[1].id).update(faults=8)
    for job in jobs[:2]:
        perform(job.id)
    Lease.claim(jobs[2].id)
    started = time.time()
    sweep()
    figures = scrape()
    assert figures["chore_last_run_timestamp_seconds sweep"] > started - 1
    expected = {
        "queue_depth grading": 0,
        "jobs_running grading": 1,
        "jobs_stalled grading": 1,
        "tasks_total": 1,
        "faults_total build_failed submission": 1,
        f"faults_total {Job.objects.get(id=jobs[1].id).fault_code} platform": 1,
        "stage_seconds_count build": 1,
        "stage_seconds_sum build": 1.5,
        "judge_tokens_total fresh_input judge": 100,
        "judge_tokens_total output judge": 7,
    }
    assert {name: figures.get(name) for name in expected} == expected


def test_metrics_need_a_token(client, submitter, settings):
    def status(token):
        return client.get("/metrics", headers={"Authorization": f"Bearer {token}"}).status_code

    assert (client.get("/metrics").status_code, status("")) == (401, 401)
    assert factories.api_client(submitter).get("/metrics").status_code == 401
    settings.METRICS_TOKEN = "scraper"
    assert [status(token) for token in ("scraper", "scrape", "é")] == [200, 401, 401]


def test_readiness_needs_a_migrated_database_and_liveness_none(db, client):
    def fail(*arguments):
        raise OperationalError

    assert client.get("/healthz").status_code == 200
    with connection.execute_wrapper(fail):
        assert [client.get(path).status_code for path in ("/livez", "/healthz")] == [200, 503]
    MigrationRecorder(connection).migration_qs.filter(app="leaderboard").delete()
    assert client.get("/healthz").text == "The database is not migrated.\n"


def test_probes_are_answered_under_any_host_name_and_pages_are_not(db, client):
    replies = [client.get(path, headers={"host": "web-3:8000"}) for path in ("/healthz", "/")]
    assert [reply.status_code for reply in replies] == [200, 400]
