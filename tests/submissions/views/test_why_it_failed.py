"""Causes, two attempts side by side, and published timelines."""

import pytest
from django.urls import reverse

from fullpass_formats.grades.causes import Cause
from fullpass_formats.grades.results import TaskGrade
from fullpass_formats.grades.verdicts import Outcome
from leaderboard import blobs
from leaderboard.models import BenchmarkVersion, LaterResult, Run
from leaderboard.results import evidence
from tests import factories
from tests.factories import SECRET, api_client, graded_run
from tests.harness_logs import claude_line, lines
from tests.leaderboard.boards.test_board_page import link, text_of

KEY = "sk-ant-api03-" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7" * 3
PEM = ["-----BEGIN RSA PRIVATE KEY-----", *["MIIEowIBAAKCAQEA7bq98x2Lw0ZkT5" * 2] * 9]


@pytest.fixture
def public(stored_files, db, tmp_path):
    return factories.benchmark(tmp_path / "public", "open", public=True)


def logged(version, owner, log, verdicts=("PP", "PH", "FF"), **options):
    run = graded_run(version, owner, verdicts, **options)
    run.solutions.create(task=version.tasks.get(key="a"), log=blobs.put_bytes(log.encode()))
    return run


def prompts(*texts):
    log = lines(*(claude_line("user", text) for text in texts))
    return log if isinstance(log, str) else log.decode()


def beside(a, b):
    return reverse("side-by-side", args=[a.assessment_id, b.assessment_id, "a"])


def timeline(run):
    return reverse("timeline", args=[run.assessment_id, "a"])


def test_the_page_and_the_api_give_the_same_causes(version, submitter, client_of):
    run = graded_run(version, submitter, ("PF", "PF", "FF"), first=("PF", "PP", "FF"))
    grade = TaskGrade.zero("c", 2, Outcome.BUILD_FAILED, "It does not apply.")
    grade.noted_cause = Cause.PATCH_FAILED
    run.assessment.results.filter(task__key="c").delete()
    result = evidence.result_from(grade)
    result.assessment, result.task = run.assessment, version.tasks.get(key="c")
    result.save()
    tasks = api_client(submitter).get(f"/api/v1/runs/{run.id}/tasks/").json()["results"]
    assert [task["cause"] for task in tasks] == ["criteria_not_met", "second_pass", "patch_failed"]
    page = text_of(client_of(submitter).get(run.get_absolute_url()).text)
    assert "The patch did not apply 1 task c Criteria were not met 1 task a" in page
    assert "Build failed" not in page


@pytest.mark.parametrize("write", [prompts, lambda *texts: "\n".join(texts)])
def test_the_first_step_that_differs_is_marked(version, submitter, client_of, write):
    a = logged(version, submitter, write("Go.", "In /tmp/ab1/x, 0.31s", "<b>Edit</b>", "Test"))
    b = logged(version, submitter, write("Go.", "In /tmp/zz9/x, 0.52s", "Give up"))
    reply = client_of(submitter).get(beside(a, b))
    assert reply.context["parting"].alike == 2
    _, first, second = reply.text.split('class="differs"')
    assert "&lt;b&gt;Edit&lt;/b&gt;" in first.partition("</li>")[0]
    assert "Give up" in second.partition("</li>")[0]


def test_a_log_that_ends_early_differs_there(version, submitter, client_of):
    a, b = (logged(version, submitter, log) for log in ("Go.\nTest", "Go."))
    assert "The log has ended." in client_of(submitter).get(beside(a, b)).text
    assert "alike to the end" in client_of(submitter).get(beside(a, a)).text


def test_each_side_shows_only_what_the_viewer_may_see(version, submitter, maintainer, client_of):
    mine, theirs = logged(version, submitter, "My step"), logged(version, maintainer, "Their step")
    reply = client_of(submitter).get(beside(mine, theirs))
    assert "My step" in reply.text
    assert "Their step" not in reply.text
    assert SECRET not in reply.text
    assert [bool(side.patch) for side in reply.context["sides"]] == [True, False]
    assert client_of(None).get(beside(theirs, mine)).status_code == 404
    assert SECRET in client_of(maintainer).get(beside(mine, theirs)).text


def test_a_tasks_page_offers_only_attempts_that_the_viewer_sees(
    version, submitter, maintainer, client_of
):
    shown, private = graded_run(version, maintainer), graded_run(version, submitter)
    url = reverse("task-result", args=[shown.assessment_id, "a"])
    assert beside(shown, private) in client_of(submitter).get(url).text
    assert beside(shown, private) not in client_of(None).get(url).text


def test_a_comparison_leads_to_the_attempts_that_differ_most(version, submitter, client_of):
    base = [graded_run(version, submitter, (a, "PP", "PP")) for a in ("PF", "PP")]
    new = [graded_run(version, submitter, (a, "PP", "PP"), model="B") for a in ("PF", "FF")]
    page = client_of(submitter).get("/compare/", {"a": base[0].id, "b": new[0].id})
    url = f"/compare/{link(page, 'Side by side')}"
    assert client_of(submitter).get(url).url == beside(base[1], new[1])
    assert client_of(None).get(url).status_code == 400


def test_an_owner_publishes_timelines_masked_and_hides_them_again(public, maintainer, client_of):
    log = "\n".join([f"export K={KEY}", *PEM, "-----END RSA PRIVATE KEY-----", "Done."])
    run, visitor = logged(public, maintainer, log), client_of(None)
    assert visitor.get(timeline(run)).status_code == 404
    owner, action = client_of(maintainer), reverse("run-action", args=[run.id, "publish-timelines"])
    assert action in owner.get(run.get_absolute_url()).text
    assert "everyone can read its logs" in owner.get(action).text
    owner.post(action)
    for url in (timeline(run), beside(run, run)):
        page = visitor.get(url).text
        assert "Done." in page
        assert KEY[13:33] not in page
        assert PEM[1] not in page
    assert KEY in owner.get(timeline(run)).text
    assert (
        not api_client(maintainer)
        .post(f"/api/v1/runs/{run.id}/hide-timelines/")
        .json()["timelines_public"]
    )
    assert visitor.get(timeline(run)).status_code == 404


def test_a_secret_is_masked_before_its_step_is_cut(public, submitter, maintainer, client_of):
    run = logged(public, submitter, prompts("x " * 1988 + KEY))
    assert KEY[:20] not in client_of(maintainer).get(timeline(run)).text


def test_no_guess_at_a_masked_secret_is_confirmed(public, submitter, maintainer, client_of):
    theirs = logged(public, maintainer, prompts(KEY), timelines_public=True)
    guess = logged(public, submitter, prompts(KEY))
    assert client_of(submitter).get(beside(guess, theirs)).context["parting"].alike == 0


def test_timelines_of_a_private_run_stay_private(public, submitter, client):
    run = logged(public, submitter, "A step")
    assert (
        api_client(submitter).post(f"/api/v1/runs/{run.id}/publish-timelines/").status_code == 200
    )
    assert client.get(timeline(run)).status_code == 404


def test_timelines_are_never_public_where_criteria_are_hidden(version, maintainer, client):
    run = logged(version, maintainer, f"Still failing: {SECRET}")
    reply = api_client(maintainer).post(f"/api/v1/runs/{run.id}/publish-timelines/")
    assert reply.json()["errors"][0]["code"] == "timelines_not_publishable"
    run.timelines_public = True
    run.save(update_fields=["timelines_public"])
    assert client.get(timeline(run)).status_code == 404


@pytest.mark.parametrize(
    ("feedback", "status"), [("failures", 404), ("scripted", 404), ("count", 200)]
)
def test_follow_ups_are_hidden_with_the_criteria_that_they_quote(
    public, submitter, maintainer, client_of, feedback, status
):
    run, owner = logged(public, submitter, "Go.", ("PF", "PP", "PP")), client_of(submitter)
    Run.objects.update(follow_ups=1, feedback=feedback)
    first = run.assessment.results.get(task__key="a")
    second = LaterResult.like(first)
    second.assessment, second.task, second.turn = run.assessment, first.task, 2
    second.save()
    run.later_solutions.create(task=first.task, turn=2, log=blobs.put_bytes(b"Unmet: a total"))
    assert owner.get(timeline(run), {"turn": 2}).status_code == 200
    BenchmarkVersion.objects.update(criteria_public=False)
    assert owner.get(timeline(run), {"turn": 2}).status_code == status
    assert ("Unmet: a total" in owner.get(beside(run, run), {"turn": 2}).text) == (status == 200)
    assert owner.get(timeline(run)).status_code == 200
    assert client_of(maintainer).get(timeline(run), {"turn": 2}).status_code == 200


def test_a_run_says_that_hidden_criteria_keep_its_timelines_private(version, maintainer, client):
    run = logged(version, maintainer, "Go.", timelines_public=True)
    assert "Private while the criteria are hidden" in client.get(run.get_absolute_url()).text


def test_a_long_plain_log_shows_how_it_ended(version, submitter, client_of):
    run = logged(version, submitter, "".join(f"{n} {'word ' * 4000}\n" for n in range(80)) + "Bye")
    page = client_of(submitter).get(timeline(run)).text
    assert "bytes left out" in page
    assert "Bye" in page
