"""The budget of a launch, as several workers draw on it at once."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from django.db import connection

from authoring.gateway.spending import BudgetSpent, Call, ShareSpent, Tokens
from fullpass_formats.problems import InvalidInput
from grading.faults import Stopped
from submissions.jobs.leases import Lease, in_seconds
from submissions.jobs.sweep import sweep
from submissions.launches import launching
from submissions.launches.budgets import DatabaseLedger
from submissions.launches.progress import progress_of
from submissions.models import Job, Launch
from submissions.regrading import stalled_runs
from tests.submissions.launches.offers import launch, runs_of

pytestmark = pytest.mark.usefixtures("configure")


def ledger_of(job, full_call=10):
    lease = Lease.claim(job.id)
    return DatabaseLedger(lease, lease.run.launched, Decimal(full_call))


def reserve(ledger, dollars):
    """The call's id, or None if it has to wait."""
    call_id = uuid.uuid4().hex
    return call_id if ledger.reserve(call_id, Decimal(dollars)) else None


def paid(call_id, dollars):
    return Call(call_id, Decimal(dollars), Tokens(output=5), Decimal(dollars), "small-0501")


def progress():
    return progress_of(Launch.objects.get())


def test_a_call_holds_its_worst_case_and_is_settled_once(version, maintainer):
    launch(maintainer, version, budget=10)
    ledger = ledger_of(Job.objects.first())
    call = reserve(ledger, 6)
    assert (progress().spent, progress().reserved) == (0, 6)
    assert reserve(ledger, 6) is None
    ledger.settle(paid(call, 1))
    ledger.settle(paid(call, 1))
    assert (progress().spent, progress().reserved, progress().assumed) == (1, 0, 0)
    assert reserve(ledger, 9)


def test_a_lost_workers_call_counts_once_at_its_worst_until_it_is_known(version, maintainer):
    launch(maintainer, version, budget=10)
    lost = ledger_of(job := Job.objects.first())
    call = reserve(lost, 6)
    Job.objects.filter(id=job.id).update(lease_until=in_seconds(-1))
    sweep()
    successor = ledger_of(job)
    assert (progress().spent, progress().assumed) == (6, 6)
    with pytest.raises(BudgetSpent):
        reserve(successor, 6)
    with pytest.raises(Stopped):
        reserve(lost, 1)
    lost.settle(paid(call, 2))
    assert (progress().spent, progress().assumed) == (2, 0)


def test_a_spent_budget_pauses_every_task_until_it_is_raised(version, maintainer):
    started = launch(maintainer, version, budget=1, repeats=2)
    with pytest.raises(BudgetSpent):
        reserve(ledger_of(Job.objects.first()), 2)
    Job.objects.update(state=Job.State.WAITING)
    launching.pause(started)
    assert (progress().status, progress().held_back) == ("paused", 6)
    assert [problem.code for problem in progress().problems] == ["out_of_budget"]
    assert stalled_runs.zeroing_obstacle(runs_of(started)[0])
    with pytest.raises(InvalidInput, match="Give a larger one"):
        launching.resume(started, maintainer)
    launching.resume(started, maintainer, 3)
    # A worker that was refused before the budget was raised must not undo that.
    launching.pause(started)
    assert (progress().status, progress().held_back) == ("running", 0)
    assert {run.status for run in runs_of(started)} == {"grading"}


def test_a_task_spends_its_share_and_leaves_the_rest_to_the_others(version, maintainer):
    # Each of three tasks may have 40, 30 and 2.
    launch(maintainer, version, budget=120)
    greedy, other = (ledger_of(job, full_call=2) for job in Job.objects.all()[:2])
    greedy.settle(paid(reserve(greedy, 60), 60))
    call = reserve(greedy, 11)
    assert reserve(greedy, 2) is None
    greedy.settle(paid(call, 11))
    with pytest.raises(ShareSpent):
        reserve(greedy, 2)
    # This is within the other's share, but is neither ordinary nor left.
    with pytest.raises(ShareSpent):
        reserve(other, 50)
    assert not Launch.objects.get().is_out_of_budget
    assert reserve(other, 2)


@pytest.mark.django_db(transaction=True)
def test_the_budget_holds_while_workers_spend_and_people_pause_and_resume(version, maintainer):
    started = launch(maintainer, version, budget=20, repeats=3)
    ledgers = [ledger_of(job) for job in Job.objects.order_by("id")[:6]]

    def spend(ledger):
        calls = 0
        try:
            while True:
                if call := reserve(ledger, 2):
                    assert Launch.objects.get().charged <= 25
                    ledger.settle(paid(call, 1))
                    calls += 1
                    if calls == 1:
                        launching.resume(Launch.objects.get(), maintainer, 25)
        except BudgetSpent:
            launching.pause(Launch.objects.get())
            return calls
        except InvalidInput:
            # The budget was spent before this worker's first call had ended.
            return calls
        finally:
            connection.close()

    with ThreadPoolExecutor(len(ledgers)) as pool:
        calls = sum(pool.map(spend, ledgers))
    assert calls == started.calls.count() == 24
    assert progress().spent == Launch.objects.get().charged == 24
