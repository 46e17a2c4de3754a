"""Runs follow a fixed benchmark to its new version. The browser is left out."""

import json
import re

import pytest
from django.db.models.functions import Now
from django.utils.html import strip_tags

from fullpass_formats.grades.results import CriterionGrade, Finding, TaskGrade
from fullpass_formats.problems import InvalidInput
from grading.faults import BrokenCheck
from leaderboard import events
from leaderboard.accounts.tokens import issue_token, use_token
from leaderboard.benchmarks import loading
from leaderboard.boards.ranking import BoardQuery, find_board
from leaderboard.models import Benchmark, Entry, Run
from leaderboard.publishing import approve, decline
from submissions import publication
from submissions.jobs import task_grading
from submissions.models import Job
from submissions.quotas import quota_of
from submissions.regrading import carry_over, stalled_runs
from tests import factories
from tests.factories import CHECKS, submit, work
from tests.judged_runs import correct

pytestmark = pytest.mark.django_db(transaction=True)

BROKEN = {"cases/b/checks.py": f"{CHECKS}# typo"}
REWORDED = {"cases/b/checks.py": f"{CHECKS}# reworded"}


@pytest.fixture(autouse=True)
def _pipeline(monkeypatch):
    def grade(task, *arguments, **options):
        if "typo" in task.checks_file.read_text():
            raise BrokenCheck("A check is broken.")
        passed = CriterionGrade(first=Finding(verdict="PASS", source="check"))
        return TaskGrade(task_id=task.id, outcome="graded", criteria=[passed] * 2)

    monkeypatch.setattr(task_grading, "grade_task", grade)


@pytest.fixture
def load(tmp_path_factory):
    """Makes the demo benchmark, with these files changed, the current version."""

    def load(files=None, **options):
        folder = factories.benchmark_folder(tmp_path_factory.mktemp("demo"), **options)
        return loading.add_benchmark(factories.write_files(folder, files or {}), "demo")

    return load


def worked(run):
    for _ in range(3):
        Job.objects.update(due_at=Now())
        work()
    return Run.objects.get(id=run.id)


@pytest.fixture
def stalled(load, submitter):
    run = worked(submit(submitter, load(BROKEN), publish=True, settings={"effort": "high"}))
    assert run.errors[0]["code"] == "broken_check"
    return run


def used(owner):
    return quota_of(owner, Benchmark.objects.get()).used


def board():
    found = find_board(Benchmark.objects.get(), BoardQuery())
    return found.version, sorted((row.entry.model.name, row.entry.runs) for row in found.rows)


def publish_previewed(keeper, version):
    url = f"/maintain/versions/{version.id}/carried/"
    assert url in keeper.get("/maintain/").text
    keeper.post(url, {"run": re.findall(r'name="run" value="([^"]+)"', keeper.get(url).text)})


def test_a_stalled_run_is_graded_on_the_fixed_version(
    stalled, load, submitter, maintainer, client_of
):
    def contents(run):
        solutions = run.solutions.order_by("task__key")
        tags = run.owner, run.model, run.harness_version, run.settings
        return tags, list(solutions.values_list("task__key", "tree", "log", "effort"))

    keeper, owner, page = client_of(maintainer), client_of(submitter), stalled.get_absolute_url()
    button = f"/maintain/runs/{stalled.id}/carry-over/"
    stalled.solutions.update(log="0" * 64, effort={"source": "declared", "turns": 3})
    events.record(events.Tag.RUN_FLAGGED, stalled, reason="The log names another model.")
    assert "carries this run over" in owner.get(page).text
    assert "Load the fixed benchmark" in keeper.post(button, follow=True).text

    mended = load()
    assert button in keeper.get("/maintain/").text
    assert button in keeper.get(page).text
    assert "tasks zero" not in keeper.get(page).text
    refused = keeper.post(f"/maintain/runs/{stalled.id}/zero/", {"reason": "Why."}, follow=True)
    assert "Carry the run over." in refused.text
    assert button not in owner.get(page).text
    keeper.post(button)
    successor = worked(mended.runs.get())
    assert (successor.status, successor.visibility) == ("graded", "in_review")
    assert contents(successor) == contents(stalled)
    assert used(submitter) == 1
    assert "names another model" in keeper.get("/maintain/queue/").text

    stalled.refresh_from_db()
    assert (stalled.status, stalled.errors[0]["code"]) == ("cancelled", "carried_over")
    assert successor.get_absolute_url() in stalled.errors[0]["message"]
    assert f'href="{successor.get_absolute_url()}"' in owner.get(page).text
    assert stalled.events.get(tag="run.carried_over").actor == maintainer
    assert "already has this run" in keeper.post(button, follow=True).text

    approve(successor, maintainer, seen=str(successor.assessment_id))
    assert str(stalled.id) not in client_of(None).get(successor.get_absolute_url()).text


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"tracks": {"a": "X", "b": "X"}}, "c was removed"),
        ({"files": {"cases/a/user_queries.json": json.dumps([{"text": "No."}])}}, "request in"),
        ({"files": {"cases/c/project/more.js": ""}}, "starting app in task c"),
        ({"toml": "require_logs = true"}, "requires a log"),
    ],
)
def test_a_run_that_answers_another_question_is_refunded_instead(
    stalled, load, submitter, maintainer, client_of, change, reason
):
    load(**change)
    with pytest.raises(InvalidInput, match=reason):
        carry_over.carry_over(stalled, maintainer)
    keeper = client_of(maintainer)
    assert reason in keeper.get(stalled.get_absolute_url()).text
    assert (Run.objects.count(), used(submitter)) == (1, 1)
    keeper.post(f"/maintain/runs/{stalled.id}/refund/")
    assert (worked(stalled).status, used(submitter)) == ("cancelled", 0)


def test_a_refund_reaches_the_run_that_was_uploaded(stalled, load, submitter, maintainer):
    load({"cases/b/checks.py": f"{CHECKS}# another typo"})
    stalled_runs.cancel_and_refund(worked(carry_over.carry_over(stalled, maintainer)), maintainer)
    assert used(submitter) == 0


def test_a_boards_published_runs_follow_it_once_after_a_preview(
    load, submitter, maintainer, client_of
):
    first = load()
    public, declined = (worked(submit(submitter, first, model=m, publish=True)) for m in "AB")
    approve(public, maintainer)
    decline(declined, maintainer, "No.")
    keeper, button = client_of(maintainer), f"/maintain/versions/{first.id}/carry-over/"

    second = load(REWORDED)
    assert button in keeper.get("/maintain/").text
    for count in ("1 run.", "0 runs."):
        desk = keeper.post(button, follow=True).text
        assert (f"Carried over {count}" in desk, button in desk) == (True, False)
    assert worked(carry_over.carry_over(declined, maintainer)).visibility == "private"
    assert board() == (second, [])
    publish_previewed(keeper, second)
    assert board() == (second, [("A", 1)])
    assert (worked(public).status, public.visibility) == ("graded", "published")

    third = load({"cases/a/checks.py": f"{CHECKS}# reworded"})
    for version, count in ((first, 1), (second, 0)):
        version.refresh_from_db()
        assert carry_over.carry_over_published(version, maintainer) == (count, [])
    work()
    publish_previewed(keeper, third)
    assert board() == (third, [("A", 1)])

    load()
    third.refresh_from_db()
    assert carry_over.carry_over_published(third, maintainer) == (0, [])


@pytest.fixture
def public(load, submitter, maintainer):
    run = worked(submit(submitter, load(), publish=True))
    approve(run, maintainer)
    return run


def carried(run, maintainer):
    return worked(carry_over.carry_over(Run.objects.get(id=run.id), maintainer))


def test_a_withdrawal_on_one_version_stands_on_the_next(public, load, submitter, maintainer):
    load(REWORDED)
    second = carried(public, maintainer)
    approve(second, maintainer)
    publication.withdraw(second, submitter)
    load({"cases/a/checks.py": f"{CHECKS}# reworded"})
    assert carried(public, maintainer).visibility == "private"


@pytest.mark.parametrize("graded", [False, True])
def test_a_withdrawal_reaches_a_copy_on_its_way(public, load, submitter, maintainer, graded):
    load(REWORDED)
    copy = carry_over.carry_over(Run.objects.get(), maintainer)
    if graded:
        assert worked(copy).visibility == "in_review"
    factories.api_client(submitter).post(f"/api/v1/runs/{public.id}/withdraw/")
    assert worked(copy).visibility == "private"


def test_corrections_of_unchanged_criteria_carry_and_the_preview_names_the_others(
    public, load, maintainer, client_of
):
    for task in "ab":
        correct(maintainer, public.assessment, task, 1, seen="PASS", verdict="FAIL")
    criteria = ["The page says 1.", f"The page says two. {factories.SECRET}"]
    second = load(
        {
            "cases/a/checks.py": f"{CHECKS}# reworded",
            "cases/b/rubric.json": json.dumps({"uuid": "b", "criteria": criteria}),
        }
    )
    copy = carried(public, maintainer)
    assert verdicts(copy) == ["FP", "PP", "PP"]
    assert board() == (second, [])
    keeper = client_of(maintainer)
    preview = " ".join(
        strip_tags(keeper.get(f"/maintain/versions/{second.id}/carried/").text).split()
    )
    assert "On version 1: 33.3% completion" in preview
    assert "On version 2: 66.7% completion" in preview
    assert "Model A in Harness H 1.0 by lab keeps 1 correction" in preview
    assert "A correction lapses in b of Model A" in preview

    correct(maintainer, public.assessment, "c", 2, seen="PASS", verdict="PARTIAL")
    publish_previewed(keeper, second)
    assert verdicts(copy) == ["FP", "PP", "PH"]
    assert second.task_sets.get(key="all").entries.get().full_pass == pytest.approx(100 / 3)


def verdicts(run):
    results = Run.objects.get(id=run.id).assessment.results.order_by("task_id")
    return [result.verdicts for result in results]


def test_a_copy_of_what_a_narrower_token_asked_to_publish_waits_for_review(load, maintainer):
    run = worked(submit(maintainer, load()))
    publication.publish(run, use_token(issue_token(maintainer, scope="submit")).user)
    load(REWORDED)
    copy = carry_over.carry_over(Run.objects.get(), maintainer)
    assert worked(copy).visibility == "in_review"


def not_public(version):
    rows = Entry.objects.filter(retired_at=None, task_set__version=version, task_set__key="all")
    return rows.get().unpublished_runs


def test_cancelling_a_copy_before_its_first_result_hides_no_repeat(
    load, submitter, maintainer, client_of
):
    old = load()
    good, bad = (
        worked(submit(submitter, old, factories.run_files(says=word), publish=True))
        for word in "ab"
    )
    for run in (good, bad):
        publication.approve(run, maintainer)
    new = load(REWORDED)
    publication.approve(worked(carry_over.carry_over(good, maintainer)), maintainer)
    assert not_public(new) == 0
    client_of(submitter).post(f"/runs/{carry_over.carry_over(bad, maintainer).id}/cancel/")
    assert not_public(new) == 1
    publication.approve(worked(carry_over.carry_over(bad, maintainer)), maintainer)
    assert not_public(new) == 0


def test_a_carried_row_counts_the_attempts_that_stayed_behind(load, submitter, maintainer):
    old, crew = load(), factories.team("crew", submitter)
    private = worked(submit(submitter, old, factories.run_files(says="less")))
    factories.graded_run(old, crew, publish=False)
    factories.graded_run(old, submitter, model="Another", publish=False)
    best = worked(submit(submitter, old, publish=True))
    publication.approve(best, maintainer)
    new = load(REWORDED)
    publication.approve(worked(carry_over.carry_over(best, maintainer)), maintainer)
    assert not_public(old) == 2
    assert not_public(new) == 2
    worked(carry_over.carry_over(private, maintainer))
    assert not_public(new) == 2


def test_attempts_on_a_version_in_between_are_counted_too(load, submitter, maintainer):
    best = worked(submit(submitter, load(), publish=True))
    publication.approve(best, maintainer)
    between = load(REWORDED)
    publication.approve(copy := worked(carry_over.carry_over(best, maintainer)), maintainer)
    factories.graded_run(between, submitter, publish=False)
    assert not_public(between) == 1
    last = load({"cases/b/checks.py": f"{CHECKS}# again"})
    publication.approve(worked(carry_over.carry_over(copy, maintainer)), maintainer)
    assert not_public(last) == 1
