"""What reviewers decided outlasts regrades and new versions. Each step is taken on its page."""

import shutil
from pathlib import Path

import pytest
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from fullpass_formats.grades.results import CriterionGrade, Finding, TaskGrade
from fullpass_formats.grades.verdicts import Outcome
from leaderboard.benchmarks import loading
from leaderboard.models import Correction, Entry, Run
from leaderboard.reviews import corrections, disputes
from submissions.jobs import task_grading
from submissions.models import Job, Regrade
from tests import factories, suite_runs
from tests.factories import SECRET, submit, work
from tests.forms import button, press

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture(autouse=True)
def grades(monkeypatch):
    """Each task passes, unless it is given another outcome or list of (test, verdict) here."""
    given = {}

    def grade(task, *arguments, **options):
        found = given.get(task.id, [("", "PASS")] * 2)
        if isinstance(found, Outcome):
            return TaskGrade.zero(task.id, 2, found, "It failed.")
        criteria = [
            CriterionGrade(text=text, first=Finding(verdict=verdict, source="check"))
            for text, verdict in found
        ]
        return TaskGrade(task_id=task.id, outcome="graded", criteria=criteria)

    monkeypatch.setattr(task_grading, "grade_task", grade)
    return given


@pytest.fixture
def keeper(maintainer, client_of):
    return client_of(maintainer)


@pytest.fixture
def run(version, submitter, keeper):
    run = submit(submitter, version, publish=True)
    work()
    press(keeper, "/maintain/queue/", "Approve")
    return Run.objects.get(id=run.id)


def results(run):
    return Run.objects.get(id=run.id).assessment.results.order_by("task_id")


def verdicts(run):
    return [result.verdicts for result in results(run)]


def row(run):
    return Entry.objects.get(task_set__version=run.version, task_set__key="all", retired_at=None)


def correction_page(run, task, number=1):
    return f"/maintain/results/{results(run).get(task__key=task).id}/criteria/{number}/"


def mark_down(keeper, run, task="a"):
    page = correction_page(run, task)
    press(keeper, page, "Correct it", verdict="FAIL", reason="It hard-codes the answer.")


def preview(keeper, run):
    press(keeper, f"/maintain/versions/{run.version_id}/regrade/", "Start the regrade")
    work()
    return Regrade.objects.last().get_absolute_url()


def carry(keeper, run, tmp_path):
    folder = factories.benchmark_folder(tmp_path / "fixed", checks=f"{factories.CHECKS}# Fixed.")
    fixed = loading.add_benchmark(folder, "demo")
    press(keeper, f"/maintain/runs/{run.id}/carry-over/", "Carry over")
    work()
    press(keeper, f"/maintain/versions/{fixed.id}/carried/", "Publish the ticked runs")
    return fixed.runs.get()


@pytest.mark.parametrize("page_seconds", ["30", "60"], ids=["same grader", "another grader"])
def test_a_correction_stands_in_a_regrade(run, keeper, monkeypatch, page_seconds):
    mark_down(keeper, run)
    monkeypatch.setenv("FULLPASS_PAGE_SECONDS", page_seconds)
    page = preview(keeper, run)
    shown = keeper.get(page).text
    assert "66.7 → 66.7" in shown
    assert "by lab</span> keeps 1 correction" in shown
    press(keeper, page, "Apply")
    assert verdicts(run) == ["FP", "PP", "PP"]
    assert not Entry.objects.filter(task_set__key="all", retired_at=None, full_pass=100).exists()
    assert "It hard-codes the answer." in keeper.get(correction_page(run, "a")).text


def test_a_correction_outlasts_a_grader_that_agreed_with_it(run, keeper, grades):
    mark_down(keeper, run)
    grades["a"] = [("", "FAIL"), ("", "PASS")]
    press(keeper, preview(keeper, run), "Apply")
    del grades["a"]
    press(keeper, preview(keeper, run), "Apply")
    assert verdicts(run) == ["FP", "PP", "PP"]


def test_a_withdrawn_correction_is_gone_from_every_version_and_regrade(run, keeper, tmp_path):
    mark_down(keeper, run)
    press(keeper, correction_page(run, "a", 2), "Correct it", verdict="PARTIAL", reason="Half.")
    copy = carry(keeper, run, tmp_path)
    press(keeper, correction_page(run, "a"), "Withdraw the correction to fail")
    assert verdicts(run) == verdicts(copy) == ["PH", "PP", "PP"]
    press(keeper, preview(keeper, copy), "Apply")
    assert verdicts(copy) == ["PH", "PP", "PP"]


def test_the_preview_names_a_correction_that_would_lapse(run, keeper, grades):
    mark_down(keeper, run)
    grades["a"] = Outcome.BUILD_FAILED
    shown = keeper.get(preview(keeper, run)).text
    assert "A correction lapses" in shown
    assert f"Criterion 1: The page says one. {SECRET}" in shown
    assert "It hard-codes the answer." in shown


def test_an_outdated_preview_is_refused(run, keeper):
    page = preview(keeper, run)
    apply = button(keeper, page, "Apply")
    mark_down(keeper, run)
    assert "This preview is out of date" in apply().text
    assert Regrade.objects.get().state == "open"
    press(keeper, page, "Apply")
    assert Regrade.objects.get().state == "applied"
    assert verdicts(run) == ["FP", "PP", "PP"]


def test_only_a_regrade_that_changes_a_row_is_news(run, keeper, grades, client):
    cited, feed = row(run), client.get("/b/demo/feed.atom").text
    press(keeper, preview(keeper, run), "Apply")
    assert "Since corrected" not in client.get(f"/cite/{cited.id}/").text
    assert client.get("/b/demo/feed.atom").text == feed
    assert list(row(run).assessments.all()) == [Run.objects.get().assessment]
    grades["a"] = [("", "FAIL"), ("", "PASS")]
    press(keeper, preview(keeper, run), "Apply")
    assert "Since corrected" in client.get(f"/cite/{cited.id}/").text


def test_a_correction_on_an_old_version_reaches_the_current_board(run, keeper, tmp_path, client):
    copy = carry(keeper, run, tmp_path)
    mark_down(keeper, run)
    assert verdicts(copy) == ["FP", "PP", "PP"]
    assert row(copy).full_pass == pytest.approx(200 / 3)
    assert "66.7" in client.get("/b/demo/").text


def test_making_criteria_public_keeps_the_board(run, keeper, tmp_path, client):
    task_page = f"/assessments/{run.assessment_id}/tasks/a/"
    for public in (True, False):
        folder = factories.benchmark_folder(tmp_path / f"{public}", public=public)
        with Path(shutil.make_archive(folder, "zip", folder)).open("rb") as archive:
            asked = keeper.post("/maintain/benchmarks/", {"archive": archive, "slug": "demo"})
        assert "which stays current" in asked.text
        assert ("reviewers&#x27; reasons" in asked.text) == public
        keeper.post("/maintain/benchmarks/", {"upload": asked.context["upload"]})
        assert "Model A" in client.get("/b/demo/").text
        assert (SECRET in client.get(task_page).text) == public
    assert run.version.benchmark.versions.count() == 1


def test_a_correction_follows_a_reported_test_by_its_name(run, keeper, grades):
    grades["a"] = [("test_x", "PASS"), ("test_y", "PASS")]
    press(keeper, preview(keeper, run), "Apply")
    mark_down(keeper, run)
    grades["a"] = [("test_new", "PASS"), ("test_y", "PASS"), ("test_x", "PASS")]
    press(keeper, preview(keeper, run), "Apply")
    assert verdicts(run)[0] == "PPF"


def upgrade(origins):
    """Take the database back to before corrections were kept, and then forward."""
    before = [("submissions", "0008_container_tasks")]
    latest = MigrationExecutor(connection).loader.graph.leaf_nodes()
    Correction.objects.all().delete()
    Run.objects.update(origin=None)
    CarriedRun = (
        MigrationExecutor(connection).migrate(before).apps.get_model("submissions.CarriedRun")
    )
    for copy, origin in origins.items():
        CarriedRun.objects.create(run_id=copy.id, origin_id=origin.id)
    MigrationExecutor(connection).migrate(latest)


def test_after_an_upgrade_the_desk_offers_back_what_was_dropped(run, keeper, tmp_path, monkeypatch):
    mark_down(keeper, run, "a")
    mark_down(keeper, run, "b")
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(corrections, "apply_standing", lambda run: False)
        press(keeper, preview(keeper, run), "Apply")
        copy = carry(keeper, run, tmp_path)
    Correction.objects.all().delete()
    mark_down(keeper, run, "c")
    upgrade({copy: run})

    assert Run.objects.get(id=copy.id).origin == run
    assert keeper.get("/maintain/").text.count("It hard-codes the answer.") == 2
    press(keeper, preview(keeper, copy), "Apply")
    assert verdicts(copy) == ["PP", "PP", "FP"]
    press(keeper, "/maintain/", "Restore")
    press(keeper, "/maintain/", "Withdraw")
    assert verdicts(run) == verdicts(copy) == ["FP", "PP", "FP"]
    assert "Corrections that were dropped" not in keeper.get("/maintain/").text


def test_the_desk_names_suites_that_an_earlier_release_graded(run, keeper, maintainer, tmp_path):
    heading = "Grades that a regrade may change"
    cart = loading.add_benchmark(suite_runs.benchmark_folder(tmp_path / "cart"), "cart")
    patches = {f"{task}.patch": suite_runs.RIGHT for task in suite_runs.TASKS}
    patched = submit(maintainer, cart, patches, model="Patcher", publish=True)
    work()
    assert heading not in keeper.get("/maintain/").text
    mark_down(keeper, patched, "cart-1")
    Job.objects.update(release="")
    page = preview(keeper, patched)
    desk = keeper.get("/maintain/").text
    assert "1 complete, which could fall; 1 not complete" in desk
    assert patched.get_absolute_url() in desk
    assert run.get_absolute_url() not in desk
    press(keeper, page, "Apply")
    assert heading not in keeper.get("/maintain/").text


def test_a_suspended_accounts_disputes_leave_the_desk(run, keeper, submitter):
    dispute = disputes.open_dispute(run, submitter, "a", "Look again.")
    assert "<b>1</b> Open disputes" in keeper.get("/maintain/").text
    keeper.post(f"/maintain/people/{submitter.id}/suspend/", {"reason": "Abuse."})
    assert "<b>0</b> Open disputes" in keeper.get("/maintain/").text
    assert dispute.get_absolute_url() not in keeper.get("/maintain/review/").text
    press(keeper, "/maintain/review/", "Review next")
    assert not dispute.reviews.exists()
