import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from leaderboard.models import Grader
from leaderboard.results.assessments import make_live
from leaderboard.reviews.disputes import open_dispute
from tests import factories
from tests.factories import SECRET
from tests.judged_runs import assess, correct, review

PAGE, API = "/graders/judge-1.0/", "/api/v1/graders/judge-1.0/"


@pytest.fixture
def run(version, maintainer):
    return factories.graded_run(version, maintainer)


def counts(client, measure):
    share = client.get(API).json()[measure]
    return share["count"], share["total"]


def test_a_corrections_copies_are_not_counted_again(client, run, maintainer):
    first = ("PP", "PP", "HF")
    assessment = assess(run, ("PP", "PH", "FF"), first, replies=4, unreadable_replies=1)
    correct(maintainer, assessment, "a", 1, seen="PASS", verdict="FAIL")
    assert counts(client, "overturned") == (2, 5)
    assert counts(client, "unreadable_replies") == (3, 12)
    card = client.get(API).json()
    assert card["repeat_agreement"] == {"count": 0, "total": 0, "percent": None, "kappa": None}
    page = client.get(PAGE).text
    assert page.count("Not measured yet") == 2
    assert "40.0%" in page
    assert SECRET not in page


def test_repeats_count_drafts_and_leave_out_what_checks_decided(client, run):
    assess(run, ("PP", "PP", "FF"), sources="MC", opinions="-P")
    assert counts(client, "check_agreement") == (2, 3)
    assess(run, ("PP", "HP", "FF"), sources="MC", draft=True)
    assert counts(client, "repeat_agreement") == (2, 3)
    assert counts(client, "reviewed") == (0, 3)


def test_kappa_comes_from_the_random_sample_alone(client, run, maintainer):
    assessment = assess(run, ("PP", "FF", "FF"))
    for task, number, answer in (
        ("a", 1, "PASS"),
        ("a", 2, "FAIL"),
        ("b", 1, "FAIL"),
        ("b", 2, "FAIL"),
        ("c", 1, "UNSURE"),
    ):
        review(maintainer, assessment, task, number, answer)
    dispute = open_dispute(run, maintainer, "c", "It works.")
    review(maintainer, assessment, "c", 2, "PASS", dispute)
    # Observed 3/4, and 1/2 by chance.
    assert client.get(API).json()["reviewer_agreement"]["kappa"] == pytest.approx(0.5)
    assert "4 of 6 reviewed" in client.get(PAGE).text


def test_a_grader_without_a_published_run_is_for_maintainers(client_of, run, maintainer):
    assess(run, ("PP", "PP", "PP"), draft=True)
    public, keeper = client_of(None), client_of(maintainer)
    for url in (PAGE, API):
        assert (public.get(url).status_code, keeper.get(url).status_code) == (404, 200)
    for url in ("/graders/", "/api/v1/graders/"):
        assert "Tests and checks" in public.get(url).text
        assert "example-judge" not in public.get(url).text
        assert "example-judge" in keeper.get(url).text


def test_running_totals_equal_a_count_from_nothing(client, run):
    assess(run, ("PP", "PP", "FF"), ("PP", "PP", "PF"), sources="MC", opinions="-P", replies=2)
    assess(run, ("PP", "HP", "FF"), sources="MC", draft=True)
    make_live(assess(run, ("FP", "HP", "PF"), sources="MM", draft=True))
    running = client.get(API).json()
    Grader.objects.update(counts=None)
    assert client.get(API).json() == running


def test_a_report_card_reads_no_results_but_those_reviewed(client, run):
    with CaptureQueriesContext(connection) as queries:
        assert "Tests and checks" in client.get("/graders/").text
    assert [q["sql"] for q in queries if 'FROM "leaderboard_taskresult"' in q["sql"]] == []
