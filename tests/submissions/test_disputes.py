import re
from importlib import import_module

import pytest
from django.apps import apps

from leaderboard.models import Dispute, Entry, Event, Review
from leaderboard.publishing import publish
from leaderboard.reviews import disputes
from tests import factories
from tests.factories import SECRET
from tests.judged_runs import assess, correct

QUEUE = "/maintain/review/"


@pytest.fixture
def run(version, submitter, maintainer):
    run = factories.graded_run(version, submitter)
    publish(run, maintainer)
    return run


def post(user, run, task="b", reason="It counts to two."):
    url, body = f"/api/v1/runs/{run.id}/disputes/", {"task": task, "reason": reason}
    return factories.api_client(user).post(url, body, content_type="application/json")


def code(response):
    assert response.status_code == 400
    return response.json()["errors"][0]["code"]


def test_a_dispute_is_reviewed_first_and_ends_corrected(client_of, run, submitter, maintainer):
    owner, keeper = client_of(submitter), client_of(maintainer)
    task_page = f"{run.assessment.get_absolute_url()}tasks/b/"
    assert "Dispute this task" in owner.get(task_page).text
    page = owner.post(task_page, {"reason": "<b>It counts.</b>"}, follow=True).text
    assert "&lt;b&gt;It counts." in page
    assert "Dispute this task" not in page
    assert "It counts." in keeper.get(QUEUE).text
    for _ in range(2):
        url = keeper.post(QUEUE).url
        page = keeper.post(url, {"answer": "PASS"}, follow=True).text
    assert [(r.result.task.key, r.number) for r in Review.objects.all()] == [("b", 1), ("b", 2)]
    assert "Answer the dispute" in page
    keeper.post(url, {"seen": "PARTIAL", "verdict": "PASS", "reason": SECRET})
    close = f"/maintain/disputes/{Dispute.objects.get().id}/close/"
    assert owner.post(close).status_code == 403
    keeper.post(close)

    run.refresh_from_db()
    for url in (task_page, f"{run.assessment.get_absolute_url()}tasks/b/"):
        assert "Grade corrected" in owner.get(url).text
        assert SECRET not in owner.get(url).text
        assert "It counts." not in client_of(None).get(url).text
    listed = owner.get(f"/api/v1/runs/{run.id}/disputes/").json()["results"]
    assert [(d["task"], d["state"]) for d in listed] == [("b", "corrected")]
    assert not any(SECRET in e.reason or "counts" in e.reason for e in Event.objects.all())


def test_one_is_open_per_task_and_a_run_has_only_so_many(run, submitter, maintainer):
    for _ in range(disputes.MAX_PER_RUN):
        assert post(submitter, run).status_code == 201
        assert code(post(submitter, run)) == "already_disputed"
        disputes.close(Dispute.objects.get(state="open"), maintainer)
    assert set(Dispute.objects.values_list("state", flat=True)) == {"upheld"}
    assert code(post(submitter, run, "a")) == "too_many_disputes"


def test_bad_disputes_are_refused(client_of, run, submitter):
    other = factories.user("other")
    assert post(other, run).status_code == 403
    assert client_of(other).get(f"/api/v1/runs/{run.id}/disputes/").status_code == 403
    task_page = f"{run.assessment.get_absolute_url()}tasks/b/"
    assert "login" in client_of(None).post(task_page, {"reason": "Why."}).url
    assert code(post(submitter, run, task="z")) == "unknown_task"
    assert code(post(submitter, run, reason=" ")) == "blank"
    assert code(post(submitter, run, reason="x" * 2001)) == "reason_too_long"
    run.assessment.results.update(outcome="build_failed")
    assert code(post(submitter, run)) == "not_disputable"
    assert not Dispute.objects.exists()


def test_a_dispute_is_opened_by_itself_and_answered(client_of, run, submitter, maintainer):
    keeper = client_of(maintainer)
    for task in "ab":
        post(submitter, run, task)
    dispute = Dispute.objects.get(task__key="b")
    assert dispute.get_absolute_url() in keeper.get(QUEUE).text
    keeper.post(dispute.get_absolute_url())
    assert Review.objects.get().dispute == dispute
    keeper.post(f"{dispute.get_absolute_url()}close/", {"answer": "It stops at <one>."})
    task_page = f"{run.assessment.get_absolute_url()}tasks/b/"
    page = client_of(submitter).get(task_page).text
    assert "Grade unchanged" in page
    assert "It stops at &lt;one&gt;." in page
    assert "It stops at" not in client_of(None).get(task_page).text
    listed = client_of(submitter).get(f"/api/v1/runs/{run.id}/disputes/").json()["results"]
    assert [each["answer"] for each in listed] == ["", "It stops at <one>."]


def correction_link(client, assessment, task, number):
    page = client.get(f"{assessment.get_absolute_url()}tasks/{task}/").text
    return re.search(rf'href="(/maintain/results/\d+/criteria/{number}/)"', page)


def test_a_verdict_is_corrected_from_its_tasks_page(client_of, run, submitter, maintainer):
    assert not correction_link(client_of(submitter), run.assessment, "b", 2)
    keeper = client_of(maintainer)
    url = correction_link(keeper, run.assessment, "b", 2)[1]
    form = {"seen": "PARTIAL", "verdict": "PASS", "reason": "My own words."}
    assert "A reviewer corrected 1" in keeper.post(url, form, follow=True).text
    assert round(Entry.objects.get(task_set__key="all", retired_at=None).full_pass, 1) == 66.7
    stale = keeper.post(url, form)
    assert stale.status_code == 400
    assert "after you opened the page" in stale.text
    assert not Review.objects.exists()
    assert keeper.get(url.replace("/2/", "/3/")).status_code == 404


def test_correcting_an_earlier_grader_changes_the_current_score(client_of, run, maintainer):
    earlier, keeper = run.assessment, client_of(maintainer)
    assess(run, ("FF", "FF", "FF"))
    url = correction_link(keeper, earlier, "b", 2)[1]
    form = {"seen": "PARTIAL", "verdict": "PASS", "reason": "It works."}
    keeper.post(url, form)
    run.refresh_from_db()
    assert run.assessment.grader != earlier.grader
    assert run.assessment.results.get(task__key="b").verdicts == "FP"


def test_a_dispute_from_before_the_upgrade_ends_as_it_would_have(run, submitter, maintainer):
    migration = import_module("leaderboard.migrations.0004_disputed_verdicts")
    for task in "ab":
        post(submitter, run, task)
    correct(maintainer, run.assessment, "b", 2, seen="PARTIAL")
    Dispute.objects.update(verdicts="")
    migration.keep_disputed_verdicts(apps, None)
    assert [disputes.outcome_now(each) for each in Dispute.objects.all()] == ["upheld", "corrected"]
