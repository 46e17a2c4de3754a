from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.db import connection

from fullpass_formats.problems import InvalidInput
from leaderboard.models import Entry, Event, Review
from leaderboard.reviews import assignment, corrections
from tests import factories
from tests.factories import SECRET
from tests.judged_runs import GIVEAWAY, assess, correct, review

QUEUE = "/maintain/review/"


@pytest.fixture
def run(version, maintainer):
    return factories.graded_run(version, maintainer, first=("PP", "PP", "FF"))


def verdicts(assessment):
    return [result.verdicts for result in assessment.results.order_by("task_id")]


def test_only_its_reviewer_reaches_a_review(client_of, run, maintainer, submitter):
    url = review(maintainer, run.assessment, "a", 1, answer="").get_absolute_url()
    for address in (QUEUE, url, f"{url}1"):
        assert client_of(None).get(address).status_code == 302
        assert client_of(submitter).post(address).status_code == 403
    assert client_of(factories.user("other", maintainer=True)).get(url).status_code == 404


def test_a_reviewer_sees_attached_pictures_and_downloads_the_rest(client_of, run, maintainer):
    files = {"_annotations/marked.PNG": b"picture", "_attachments/a.html": b"<script>"}
    factories.attach(run.version, files)
    url = review(maintainer, run.assessment, "a", 1, answer="").get_absolute_url()
    keeper = client_of(maintainer)
    page = keeper.get(url).text
    assert f'<img src="{url}attachments/1"' in page
    assert f'<a href="{url}attachments/2">_attachments/a.html</a>' in page
    picture, other, absent = (keeper.get(f"{url}attachments/{k}") for k in (1, 2, 3))
    assert (picture["Content-Type"], picture.getvalue()) == ("image/png", b"picture")
    assert other["Content-Disposition"] == 'attachment; filename="a.html"'
    assert (other["Content-Type"], absent.status_code) == ("application/octet-stream", 404)


def test_the_verdict_is_hidden_until_an_answer_that_is_final(client_of, run, maintainer):
    assess(run, ("HH", "HH", "HH"), first=("PP", "PP", "PP"))
    keeper = client_of(maintainer)
    url = keeper.post(QUEUE, {"grader": "judge-1.0"}).url
    assert keeper.post(QUEUE, {"grader": "judge-1.0"}).url == url
    blind = keeper.get(url).text
    for expected in ("Count, in task", "The page says", "What the page said."):
        assert expected in blind
    for leak in (GIVEAWAY, "badge", "Model A", "/assessments/"):
        assert leak not in blind
    file = keeper.get(f"{Review.objects.get().get_absolute_url()}1")
    assert file.getvalue() == b"What the page said."
    assert GIVEAWAY not in str(file.headers)
    early = keeper.post(url, {"seen": "PARTIAL", "verdict": "PASS", "reason": "Why."})
    assert (early.status_code, GIVEAWAY in early.text) == (400, False)
    assert keeper.post(url, {"answer": "maybe"}).status_code == 400

    page = keeper.post(url, {"answer": "FAIL"}, follow=True).text
    assert "You and the grader differ" in page
    assert GIVEAWAY in page
    assert keeper.post(url, {"answer": "PARTIAL"}).status_code == 400
    assert Review.objects.get().answer == "FAIL"


def test_each_live_judged_verdict_is_dealt_once_despite_corrections(run, maintainer):
    assess(run, ("FF", "FF", "FF"))
    live = assess(run, ("FF", "FF", "FF"), sources="MR")
    assess(run, ("FF", "FF", "FF"), draft=True)
    correct(maintainer, live, "a", 1, seen="FAIL")
    dealt = []
    while picked := assignment.next_review(maintainer, live.grader):
        assignment.answer(picked, "UNSURE")
        result = picked.result
        dealt.append((result.assessment, result.task.key, picked.number))
    assert sorted(dealt, key=lambda verdict: verdict[1]) == [(live, "b", 1), (live, "c", 1)]


def test_a_correction_is_a_new_assessment_on_the_board(client, run, maintainer):
    old = run.assessment
    new = correct(maintainer, old, "b", 2, seen="PARTIAL")
    run.refresh_from_db()
    old.refresh_from_db()
    assert (run.assessment, new.corrects, old.is_live) == (new, old, False)
    assert (verdicts(old), verdicts(new)) == (["PP", "PH", "FF"], ["PP", "PP", "FF"])
    entry = Entry.objects.get(task_set__key="all", retired_at=None)
    assert (round(entry.full_pass, 1), entry.created_because) == (66.7, "corrected")
    assert Event.objects.get(tag="verdict.corrected").reason == "Task b"
    assert "was corrected" in client.get(f"{old.get_absolute_url()}tasks/b/").text
    page = client.get(f"{new.get_absolute_url()}tasks/b/").text
    assert "A reviewer corrected 1 verdict." in page
    assert SECRET not in page


def test_corrections_add_up_and_are_not_counted_as_overturned(client_of, run, maintainer):
    old = run.assessment
    correct(maintainer, old, "a", 1, seen="PASS", verdict="FAIL")
    correct(maintainer, old, "b", 2, seen="PARTIAL")
    new = correct(maintainer, old, "a", 2, seen="PASS", verdict="PARTIAL")
    assert verdicts(new) == ["FH", "PP", "FF"]
    counts = [(r.overturned, r.corrected) for r in new.results.order_by("task_id")]
    assert counts == [(0, 2), (1, 1), (0, 0)]
    page = client_of(maintainer).get(f"{new.get_absolute_url()}tasks/a/").text
    assert page.count("It works.") == 2
    assert "at the first check" not in page


def test_a_stale_page_is_refused_and_keeps_its_reason(client_of, run, maintainer):
    url = review(maintainer, run.assessment, "b", 2).get_absolute_url()
    correct(maintainer, run.assessment, "b", 2, seen="PARTIAL")
    form = {"seen": "PARTIAL", "verdict": "FAIL", "reason": "My own words."}
    keeper = client_of(maintainer)
    response = keeper.post(url, form)
    assert response.status_code == 400
    assert "after you opened the page" in response.text
    assert "My own words." in response.text
    assert keeper.post(url, form | {"seen": "PASS", "reason": " "}).status_code == 400
    assert keeper.post(url, form | {"seen": "PASS"}).status_code == 302
    assert verdicts(run.assessments.get(is_live=True)) == ["PP", "PF", "FF"]


def test_a_regraded_verdict_cannot_be_corrected(run, maintainer):
    old = assess(run, ("FF", "FF", "FF"))
    assess(run, ("FF", "FF", "FF"))
    with pytest.raises(InvalidInput, match="graded again"):
        correct(maintainer, old, "a", 1, seen="FAIL")


def test_correcting_an_earlier_grader_reaches_the_later_one_too(run, maintainer):
    earlier = run.assessment
    later = assess(run, ("FF", "FF", "FF"))
    corrected = correct(maintainer, earlier, "c", 1, seen="FAIL")
    run.refresh_from_db()
    assert run.assessment.corrects == later
    assert verdicts(run.assessment) == ["FF", "FF", "PF"]
    assert set(run.assessments.filter(is_live=True)) == {run.assessment, corrected}


def test_with_public_criteria_the_log_gives_the_reason(maintainer, tmp_path):
    run = factories.graded_run(factories.benchmark(tmp_path, public=True), maintainer)
    correct(maintainer, run.assessment, "c", 1, seen="FAIL")
    reason = Event.objects.get(tag="verdict.corrected").reason
    assert reason.startswith("Task c, criterion 1, FAIL to PASS: It works.")


@pytest.mark.django_db(transaction=True)
def test_corrections_at_the_same_moment_all_stand(run, maintainer):
    ids = [review(maintainer, run.assessment, "c", number).id for number in (1, 2)]
    together = Barrier(len(ids))

    def correct_in_a_thread(id):
        try:
            answered = Review.objects.get(id=id)
            together.wait(timeout=30)
            corrections.correct(answered, "PASS", "It works.", seen="FAIL")
        finally:
            connection.close()

    with ThreadPoolExecutor(len(ids)) as pool:
        list(pool.map(correct_in_a_thread, ids))
    assert verdicts(run.assessments.get(is_live=True)) == ["PP", "PH", "PP"]
