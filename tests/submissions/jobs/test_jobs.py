"""Leases, retries and the sweep. The browser is left out: tests/end_to_end has the real one."""

import errno

import pytest
from celery import current_app
from django.db import connection, transaction
from django.db.models.functions import Now
from django.test.utils import CaptureQueriesContext

from fullpass_formats.grades.results import CriterionGrade, Finding, TaskGrade, Usage
from grading.faults import BrokenCheck, JudgeUnavailable, RegistryOutage, Stopped, TaskDeadline
from leaderboard.models import Entry
from leaderboard.publishing import publish
from submissions.jobs import task_grading
from submissions.jobs.dispatch import QUEUED_PER_OWNER
from submissions.jobs.leases import Lease, in_seconds
from submissions.jobs.performing import perform
from submissions.jobs.settling import retry
from submissions.jobs.sweep import sweep, wake_stalled_jobs
from submissions.models import Job
from submissions.quotas import quota_of
from submissions.uploads import intake
from tests import factories
from tests.factories import submit, work

pytestmark = pytest.mark.django_db(transaction=True)


class Pipeline:
    """Passes every task, unless told to raise."""

    def __init__(self):
        self.graded, self.raises, self.pays = [], None, False

    def __call__(self, task, *arguments, **options):
        if self.pays:
            options["on_usage"]("judging", Usage(output=1))
        if self.raises:
            raise self.raises
        self.graded.append(task.id)
        passed = CriterionGrade(first=Finding(verdict="PASS", source="check"))
        return TaskGrade(task_id=task.id, outcome="graded", criteria=[passed] * 2)


@pytest.fixture
def pipeline(monkeypatch):
    monkeypatch.setattr(task_grading, "grade_task", pipeline := Pipeline())
    return pipeline


@pytest.fixture
def run(version, maintainer):
    run = submit(maintainer, version, publish=True)
    work("validation")
    return run


def first_job(run):
    return run.jobs.filter(queue="grading").order_by("id").first()


def status(run):
    run.refresh_from_db()
    return run.status


def skip_pauses():
    Job.objects.exclude(due_at=None).update(due_at=Now())


def lose_worker(job):
    lease = Lease.claim(job.id)
    Job.objects.filter(id=job.id).update(lease_until=in_seconds(-1))
    sweep()
    return lease


def test_the_last_job_finishes_and_publishes_the_run(run, pipeline):
    work()
    assert (status(run), run.visibility) == ("graded", "published")
    assert [event.tag for event in run.events.all()] == [
        "run.submitted",
        "run.grading",
        "run.graded",
        "run.published",
    ]


def test_a_message_delivered_twice_grades_once(run, pipeline):
    perform(first_job(run).id)
    perform(first_job(run).id)
    assert pipeline.graded == ["a"]


def test_a_worker_that_outlived_its_lease_writes_nothing(run, pipeline):
    frozen = lose_worker(first_job(run))
    successor = Lease.claim(frozen.job.id)
    with pytest.raises(Stopped):
        task_grading.grade_one_task(frozen)
    assert not frozen.job.assessment.results.exists()
    task_grading.grade_one_task(successor)
    work()
    assert (status(run), run.assessment.results.count()) == ("graded", 3)


def test_a_task_that_keeps_killing_workers_waits_for_a_maintainer(run, pipeline, maintainer):
    for _ in range(3):
        lose_worker(first_job(run))
    skip_pauses()
    wake_stalled_jobs()
    work()
    assert (status(run), pipeline.graded) == ("stalled", ["b", "c"])
    assert (run.errors[0]["code"], run.errors[0]["path"]) == ("workers_lost", "a")
    retry(run, maintainer)
    work()
    assert status(run) == "graded"


@pytest.mark.parametrize(
    "fault", [RegistryOutage("No registry.", "detail"), OSError(errno.ENOSPC, "detail")]
)
def test_our_fault_stalls_the_run_scores_nothing_and_passes(run, pipeline, fault):
    pipeline.raises = fault
    for _ in range(3):
        skip_pauses()
        work()
    assert (status(run), run.assessment.results.count()) == ("stalled", 0)
    assert "detail" not in str(run.errors)

    pipeline.raises = None
    Job.objects.filter(id=first_job(run).id).update(due_at=Now())
    work()
    assert (status(run), run.errors) == ("graded", [])
    assert run.assessment.scores.first().full_pass == 100


@pytest.mark.parametrize(
    ("fault", "pays", "tries"),
    [
        (TaskDeadline("Too long."), False, 3),
        (BrokenCheck("It raised."), True, 3),
        (KeyError("A bug."), False, 3),
        (JudgeUnavailable("It broke off."), True, 3),
        (JudgeUnavailable("It is down."), False, 6),
    ],
)
def test_retries_end_until_a_maintainer_asks_for_more(
    run, pipeline, maintainer, monkeypatch, fault, pays, tries
):
    monkeypatch.setattr(Job, "MOST_FAULTS", 6)
    pipeline.raises, pipeline.pays = fault, pays
    for _ in range(8):
        skip_pauses()
        work()
    assert first_job(run).attempt == tries
    assert status(run) == "stalled"
    pipeline.raises = None
    wake_stalled_jobs()
    work()
    # Only an outage may have ended with a worker's restart.
    assert status(run) == ("graded" if tries == 6 else "stalled")
    retry(run, maintainer)
    work()
    assert status(run) == "graded"


@pytest.mark.parametrize(
    ("tasks_graded", "ending", "counted"),
    [(0, "cancel", 0), (2, "cancel", 1), (2, "stall", 1), (2, "refund", 0)],
)
def test_a_run_that_stops_after_a_result_counts_as_unpublished(
    version, pipeline, submitter, maintainer, client_of, tasks_graded, ending, counted
):
    publish(factories.graded_run(version, submitter), maintainer)
    run = submit(submitter, version)
    work("validation")
    for job in run.jobs.filter(queue="grading")[:tasks_graded]:
        perform(job.id)
    if ending == "cancel":
        client_of(submitter).post(f"/runs/{run.id}/cancel/")
    else:
        for _ in range(3):
            lose_worker(run.jobs.get(state="waiting"))
    if ending == "refund":
        client_of(maintainer).post(f"/maintain/runs/{run.id}/refund/")
    assert Entry.objects.get(task_set__key="all").unpublished_runs == counted
    assert ("1 more not public" in client_of(None).get("/b/demo/").text) == bool(counted)


def test_health_names_a_queue_that_no_worker_takes(run, pipeline, client):
    assert client.get("/healthz?check=workers").text == "ok\n"
    Job.objects.update(due_at=in_seconds(-600))
    assert client.get("/healthz?check=workers").status_code == 503
    assert client.get("/healthz").status_code == 200
    assert "no grading worker" in client.get("/healthz").text
    work()
    assert client.get("/healthz?check=workers").status_code == 200


def test_a_criterion_without_a_check_stalls_its_run_and_says_why(tmp_path, maintainer):
    run = submit(maintainer, factories.benchmark(tmp_path, checks=None))
    work()
    assert status(run) == "stalled"
    assert "model judge" in run.errors[0]["message"]


def test_a_job_that_is_handed_back_costs_the_run_nothing(run, pipeline):
    pipeline.raises = Stopped()
    perform(first_job(run).id)
    job = first_job(run)
    assert (job.state, job.faults, job.lost_workers) == ("waiting", 0, 0)


def test_cancelling_stops_the_worker_and_the_waiting_jobs(run, pipeline, maintainer):
    lease = Lease.claim(first_job(run).id)
    intake.cancel(run, maintainer)
    lease.renew()
    work()
    assert (lease.should_stop(), pipeline.graded, status(run)) == (True, [], "cancelled")


def test_the_sweep_sends_a_lost_message_again(run):
    Job.objects.update(sent_at=in_seconds(-600))
    with current_app.connection_for_write() as broker:
        broker.default_channel.queue_purge("grading")
    sweep()
    assert run.jobs.filter(sent_at__gt=in_seconds(-300)).count() == 3


def test_the_sweep_finishes_a_run_whose_worker_died_after_its_last_result(run, pipeline):
    for job in run.jobs.filter(queue="grading"):
        task_grading.grade_one_task(Lease.claim(job.id))
    assert status(run) == "grading"
    sweep()
    assert status(run) == "graded"


def test_a_large_run_takes_no_more_of_the_queue_than_a_small_one(tmp_path, maintainer, submitter):
    tasks = {f"t{number}": "" for number in range(20)}
    version = factories.benchmark(tmp_path, tracks=tasks)
    runs = [submit(owner, version, factories.run_files(tasks)) for owner in (maintainer, submitter)]
    work("validation")
    assert [run.jobs.exclude(sent_at=None).count() for run in runs] == [QUEUED_PER_OWNER] * 2


@pytest.mark.parametrize(("fault", "provoked"), [(BrokenCheck, True), (JudgeUnavailable, False)])
def test_a_stall_that_the_app_may_have_caused_is_not_refunded_and_can_be_zeroed(
    version, pipeline, submitter, maintainer, client_of, fault, provoked
):
    run = submit(submitter, version)
    work("validation")
    perform(first_job(run).id)
    pipeline.raises = fault("It failed.")
    for _ in range(3):
        skip_pauses()
        work()
    assert quota_of(submitter, version.benchmark).used == provoked
    client_of(maintainer).post(f"/maintain/runs/{run.id}/zero/")
    assert status(run) == "stalled"
    client_of(maintainer).post(f"/maintain/runs/{run.id}/zero/", {"reason": "It hangs the check."})
    assert status(run) == ("graded" if provoked else "stalled")
    assert run.assessment.results.filter(verdicts="FF").count() == 2 * provoked


def test_queueing_takes_no_query_for_each_missing_task(tmp_path, submitter):
    def queries(size):
        keys = [f"task-{number}" for number in range(size)]
        tracks = dict.fromkeys(keys, "X")
        version = factories.benchmark(tmp_path / str(size), f"of-{size}", tracks=tracks)
        run = submit(submitter, version, factories.run_files(keys[:2]), missing_as_zero=True)
        work("validation")
        with transaction.atomic(), CaptureQueriesContext(connection) as sent:
            [draft] = task_grading.queue_grading(run, is_draft=True)
        assert draft.jobs.count() == 2
        assert draft.results.filter(outcome="missing", verdicts="FF").count() == size - 2
        return len(sent)

    assert queries(12) == queries(3)
