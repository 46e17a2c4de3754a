"""Runs with criteria in prose: the real pipeline and browser, and a scripted model."""

import pytest
from django.db.models.functions import Now

from leaderboard.models import Grader
from leaderboard.publishing import publish
from leaderboard.reviews.report_cards import Share, report_card
from submissions.jobs import judges
from submissions.models import Job
from tests import factories
from tests.crawl import crawl
from tests.factories import SECRET, run_files, submit, work
from tests.judge_scripts import judge_giving, passing_judge, role
from tests.scripted_model import http_error, say, scripted_model

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def version(db, tmp_path):
    return factories.benchmark(tmp_path / "demo", tracks={"a": ""}, checks=None)


def configure(monkeypatch, server, provider="openai"):
    for name, value in server.environment(provider).items():
        monkeypatch.setenv(name, value)


def work_on(run):
    Job.objects.update(due_at=Now())
    work()
    run.refresh_from_db()
    return run.status


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_an_outage_stalls_the_run_which_resumes_without_paying_twice(
    version, maintainer, monkeypatch, provider
):
    refuter_is_down = True

    def script(request):
        if request.model == "scripted-refuter" and refuter_is_down:
            return http_error(503, headers={"retry-after-ms": "1"})
        return passing_judge(request)

    with scripted_model(script) as server:
        configure(monkeypatch, server, provider)
        monkeypatch.setenv("FULLPASS_REFUTER_MODEL", f"{provider}:scripted-refuter")
        run = submit(maintainer, version, run_files(["a"]), publish=True)
        assert work_on(run) == "grading"
        paid = judges.tokens_by_stage(run.assessment)["judging"]
        # Spares the test a third browser.
        Job.objects.update(faults=2)
        assert (work_on(run), run.errors[0]["code"]) == ("stalled", "judge_unavailable")
        assert not run.assessment.results.exists()

        refuter_is_down = False
        assert work_on(run) == "graded"
    assert run.assessment.scores.get().full_pass == 100
    assert judges.tokens_by_stage(run.assessment)["judging"] == paid
    assert run.assessment.grader.refuter_model == f"{provider}:scripted-refuter"
    assert (run.visibility, run.warnings[0]["code"]) == ("private", "scripted_judge")


@pytest.mark.parametrize(
    ("second_judge", "expected"), [("scripted-one", Share(3, 5)), ("scripted-two", Share(0, 2))]
)
def test_a_failed_attempts_unreadable_replies_count_against_the_judge_that_gave_them(
    version, maintainer, monkeypatch, second_judge, expected
):
    run = submit(maintainer, version, run_files(["a"]))
    for judge, script, status in (
        ("scripted-one", lambda request: say("Nonsense."), "grading"),
        (second_judge, passing_judge, "graded"),
    ):
        with scripted_model(script) as server:
            configure(monkeypatch, server)
            monkeypatch.setenv("FULLPASS_JUDGE_MODEL", f"openai:{judge}")
            assert work_on(run) == status
    assert report_card(run.assessment.grader).measures.unreadable == expected


def test_unreadable_replies_about_the_cause_of_a_low_score_count_too(
    version, maintainer, monkeypatch
):
    def script(request):
        return say("Nonsense.") if role(request) == "probe" else judge_giving("FAIL")(request)

    with scripted_model(script) as server:
        configure(monkeypatch, server)
        run = submit(maintainer, version, run_files(["a"]))
        assert work_on(run) == "graded"
    assert report_card(run.assessment.grader).measures.unreadable == Share(3, 4)


def test_a_spent_budget_stops_the_spending_and_gives_no_verdict(version, maintainer, monkeypatch):
    with scripted_model(passing_judge) as server:
        configure(monkeypatch, server)
        monkeypatch.setenv("FULLPASS_JUDGE_BUDGET_TOKENS", "1")
        run = submit(maintainer, version, run_files(["a"]))
        assert (work_on(run), run.errors[0]["code"]) == ("stalled", "budget_spent")
        calls = len(server.requests)
        assert (work_on(run), len(server.requests)) == ("stalled", calls)
    assert not run.assessment.results.exists()


def test_a_hidden_criterion_reaches_no_visitor_submitter_or_log(
    version, maintainer, submitter, monkeypatch, client_of, caplog
):
    def quoting_error(request):
        return http_error(401, body={"error": {"message": request.text}})

    def everything_for(user):
        api = [f"/api/v1/runs/{run.id}/{rest}" for rest in ("", "tasks/")]
        starts = ["/", run.get_absolute_url(), "/api/v1/benchmarks/demo/leaderboard/", *api]
        if result := run.assessment.results.first():
            task = f"{run.assessment.get_absolute_url()}tasks/a/"
            kept = factories.evidence.show(result, factories.evidence.Detail.CRITERIA)
            starts += [f"{task}evidence/{name}" for name in kept.observations]
        pages = crawl(client_of(user), starts)
        assert not [url for url, (reply, _) in pages.items() if reply.status_code >= 500]
        return [url for url, (_, content) in pages.items() if SECRET.encode() in content]

    run = submit(submitter, version, run_files(["a"]))
    with scripted_model(quoting_error) as server:
        configure(monkeypatch, server)
        assert (work_on(run), everything_for(submitter)) == ("stalled", [])
    with scripted_model(passing_judge) as server:
        configure(monkeypatch, server)
        assert work_on(run) == "graded"
        assert SECRET in server.requests[0].text
    Grader.objects.update(judge_model="openai:renamed", refuter_model="openai:renamed")
    publish(run, maintainer)

    assert everything_for(None) == everything_for(submitter) == []
    assert everything_for(maintainer), "The search finds the marker where it may be."
    assert SECRET not in caplog.text
