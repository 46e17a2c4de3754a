"""Who is told, and when, that no worker is at work."""

import pytest

from submissions.jobs.leases import Lease, in_seconds
from submissions.jobs.performing import perform
from submissions.jobs.sweep import sweep
from submissions.models import Chore, Job
from tests.factories import api_client, submit, work

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def run(version, submitter):
    return submit(submitter, version)


@pytest.fixture
def warned(submitter, maintainer, client_of):
    """Whether the API, the run's page and the desk say it. They must agree."""
    api, owner, keeper = api_client(submitter), client_of(submitter), client_of(maintainer)

    def ask(run, queue="validation"):
        words = f"{queue} worker has taken any work"
        warnings = api.get(f"/api/v1/runs/{run.id}/").json()["warnings"]
        in_api = any(w["code"] == "no_worker" and words in w["message"] for w in warnings)
        assert (words in owner.get(run.get_absolute_url()).text) == in_api
        assert (words in keeper.get("/maintain/").text) == in_api
        return in_api

    return ask


def wait_long():
    Job.objects.update(due_at=in_seconds(-100))
    Chore.objects.update(ran_at=in_seconds(-100))


def test_a_run_that_no_worker_takes_says_so_until_one_does(run, warned):
    assert not warned(run)
    wait_long()
    sweep()
    assert warned(run)
    work("validation")
    assert not warned(run)


def test_one_queues_worker_does_not_stand_for_the_other(run, version, submitter, warned):
    work("validation")
    wait_long()
    submit(submitter, version, model="Another")
    work("validation")
    assert warned(run, "grading")


def test_a_long_queue_is_no_cause_while_a_worker_is_busy_or_between_jobs(
    run, version, maintainer, warned
):
    first, second = (submit(maintainer, version, model=model).jobs.get() for model in "12")
    wait_long()
    perform(first.id)
    assert not warned(run)
    Lease.claim(second.id)
    wait_long()
    assert not warned(run)


def test_a_dead_workers_job_is_noticed_without_a_sweep_and_starts_afresh_with_one(run, warned):
    Lease.claim(run.jobs.get().id)
    wait_long()
    Job.objects.update(lease_until=in_seconds(-100))
    assert warned(run)
    sweep()
    assert not warned(run)


def test_a_slow_sweep_is_given_its_time(run, warned, settings):
    settings.SWEEP_SECONDS = 120
    wait_long()
    assert not warned(run)
