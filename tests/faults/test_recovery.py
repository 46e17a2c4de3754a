"""Each means of recovery alone, with no browser."""

import errno
import os
import signal
import subprocess
import sys
import time

import pytest
from celery import current_app
from django.core.files.storage import default_storage
from django.db import OperationalError, connection
from django.test.utils import CaptureQueriesContext

from fullpass_formats.grades.results import CriterionGrade, Finding, TaskGrade
from grading.sandbox.scratch import private_folder, remove_orphans
from leaderboard.models import Run
from submissions.jobs import task_grading
from submissions.jobs.dispatch import QUEUED_PER_OWNER, messages_held
from submissions.jobs.leases import Lease, in_seconds
from submissions.jobs.performing import perform
from submissions.jobs.sweep import sweep
from submissions.models import Job
from submissions.progress import queue_places
from tests import factories
from tests.factories import submit, work

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture(autouse=True)
def broker():
    with current_app.connection_for_write() as broker:
        for queue in Job.Queue.values:
            broker.default_channel.queue_purge(queue)
        yield broker.default_channel


@pytest.fixture
def run(version, maintainer):
    run = submit(maintainer, version)
    work("validation")
    return run


def grade_with(monkeypatch, meanwhile=lambda **callbacks: None):
    def pipeline(task, *arguments, **callbacks):
        meanwhile(**callbacks)
        failed = CriterionGrade(first=Finding(verdict="FAIL", source="check"))
        return TaskGrade(task_id=task.id, outcome="graded", criteria=[failed] * 2)

    monkeypatch.setattr(task_grading, "grade_task", pipeline)


def first_job(run):
    return run.jobs.filter(queue="grading").earliest("id")


def expire_leases():
    Job.objects.filter(state="running").update(lease_until=in_seconds(-1))
    sweep()


def test_a_large_run_does_not_starve_a_later_one(
    tmp_path, maintainer, submitter, broker, monkeypatch
):
    grade_with(monkeypatch)
    tasks = {f"t{number}": "" for number in range(20)}
    version = factories.benchmark(tmp_path, tracks=tasks)
    large = submit(maintainer, version, factories.run_files(tasks))
    small = submit(submitter, version, factories.run_files(["t1", "t2"]), missing_as_zero=True)
    work("validation")
    # One worker, which takes its jobs in the broker's order.
    while Run.objects.get(id=small.id).status != "graded":
        (job_id,), *_ = broker.basic_get("grading", no_ack=True).decode()
        perform(job_id)
    assert large.jobs.filter(queue="grading", state="done").count() == QUEUED_PER_OWNER


def test_a_waiting_run_shows_its_place(version, maintainer, submitter, client_of):
    owners = [maintainer, maintainer, submitter]
    runs = [submit(owner, version, model=f"M{n}") for n, owner in enumerate(owners)]
    assert [queue_places(runs)[run.id] for run in runs] == [1, 3, 2]
    work("validation")
    Lease.claim(first_job(runs[0]).id)
    client = client_of(maintainer)
    places = [client.get(f"/api/v1/runs/{run.id}/").json()["queue_place"] for run in runs]
    assert places == [None, 3, 2]
    assert "number 2 in the queue" in client.get(runs[2].get_absolute_url()).text
    assert "in the queue" not in client.get(runs[0].get_absolute_url()).text


def test_maintainers_hear_once_of_a_task_that_kills_workers(
    run, maintainer, submitter, settings, mailoutbox, caplog, client_of, monkeypatch
):
    settings.MAIL_CONFIGURED = True
    for user in (maintainer, submitter):
        user.email = f"{user.username}@example.org"
        user.save()
    factories.user("unreachable", maintainer=True)
    for _ in range(3):
        Lease.claim(first_job(run).id)
        expire_leases()
    sweep()
    assert [mail.to for mail in mailoutbox] == [["keeper@example.org"]]
    assert run.get_absolute_url() in mailoutbox[0].body
    assert [record.levelname for record in caplog.records].count("ERROR") == 1
    client = client_of(maintainer)
    assert "Workers keep dying" in client.get("/maintain/").text

    client.post(f"{run.get_absolute_url()}retry/")
    grade_with(monkeypatch)
    work()
    assert Run.objects.get().status == "graded"


def test_a_worker_that_was_only_late_is_not_counted_as_killed(run, monkeypatch):
    grade_with(monkeypatch, lambda **_: expire_leases())
    perform(first_job(run).id)
    job = first_job(run)
    assert (job.state, job.attempt, job.lost_workers) == ("waiting", 1, 0)


def test_messages_do_not_pile_up_while_no_worker_takes_them(run):
    for _ in range(3):
        Job.objects.exclude(sent_at=None).update(sent_at=in_seconds(-600))
        sweep()
    assert messages_held("grading") == 3


def test_stalled_runs_add_no_queries_to_a_sweep(version, maintainer):
    def queries_after_stalling(*models):
        for model in models:
            submit(maintainer, version, model=model)
        Job.objects.update(stalled=True, due_at=None, sent_at=None)
        sweep()
        with CaptureQueriesContext(connection) as queries:
            sweep()
        return len(queries)

    assert queries_after_stalling("A") == queries_after_stalling("B", "C", "D")
    assert Run.objects.filter(status="stalled").count() == 4


def test_only_a_dead_process_loses_its_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    script = (
        "import os\nfrom grading.sandbox.scratch import private_folder\n"
        f"with private_folder({str(tmp_path)!r}): os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    (orphan,) = tmp_path.iterdir()
    with private_folder() as in_use:
        for folder in (orphan, in_use):
            os.utime(folder, (0, time.time() - 3600))
        remove_orphans()
        assert list(tmp_path.iterdir()) == [in_use]


@pytest.mark.parametrize(
    ("error", "status"),
    [(OSError(errno.ENOSPC, "Full"), 503), (OperationalError(), 503), (KeyError(), 500)],
)
def test_an_outage_is_a_503_and_a_bug_is_not(version, maintainer, monkeypatch, error, status):
    def fail(*arguments):
        raise error

    monkeypatch.setattr(default_storage, "save", fail)
    client = factories.api_client(maintainer)
    client.raise_request_exception = False
    tags = {"benchmark": "demo", "model": "m", "harness": "h", "harness_version": "1"}
    reply = client.post("/api/v1/runs/", tags | {"archive": factories.archive()})
    assert (reply.status_code, "Retry-After" in reply) == (status, status == 503)
    assert not Run.objects.exists()
