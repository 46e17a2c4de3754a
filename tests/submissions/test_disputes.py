import pytest

from leaderboard.models import Dispute, Event, Review
from leaderboard.publishing import publish
from leaderboard.reviews import disputes
from tests import factories
from tests.factories import SECRET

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
