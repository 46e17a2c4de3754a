"""Secrets in a submission reach its owner and nobody else."""

from importlib import import_module

import pytest
from django.apps import apps
from django.template.loader import render_to_string
from django.urls import reverse

from fullpass_formats.grades.results import TaskGrade
from fullpass_formats.grades.verdicts import Outcome
from grading.faults import EnvironmentFailed
from leaderboard import blobs
from leaderboard.access import Detail
from leaderboard.models import Correction, LaterResult
from leaderboard.results import evidence
from leaderboard.reviews.corrections import Placed
from submissions.jobs import task_grading
from submissions.regrading.previews import CorrectionsKept
from tests import factories
from tests.planted_secrets import (
    BARE,
    DOT_ENV,
    IN_SETTINGS,
    KEY,
    leaks,
    new_file,
    timelines_for_all,
)


def test_a_stored_run_shows_its_secrets_to_its_owner_alone(stored, maintainer, client_of):
    page, timeline = (
        reverse(n, args=[stored.assessment_id, "a"]) for n in ("task-result", "timeline")
    )
    pages = [page, timeline, f"/api/v1/runs/{stored.id}/tasks/"]
    pages += [reverse("evidence", args=[stored.assessment_id, "a", n]) for n in ("diff", "text")]

    def seen_by(user):
        replies = {url: client_of(user).get(url) for url in pages}
        return {url: (reply, reply.getvalue()) for url, reply in replies.items()}

    assert leaks(seen_by(stored.owner)) == sorted(pages)
    assert leaks(seen_by(maintainer)) == []
    assert leaks(seen_by(None)) == []
    assert "If it is real, revoke it." in client_of(stored.owner).get(page).text


def test_a_secret_in_one_turns_diff_is_masked_in_every_turn(version, maintainer):
    run = factories.graded_run(version, maintainer)
    run.follow_ups = 1
    run.save()
    first = run.assessment.results.get(task__key="a")
    assert evidence.mask_of(first)(BARE) == BARE
    diff = blobs.put_bytes(new_file(".env", DOT_ENV).encode())
    second = LaterResult.like(first)
    second.assessment, second.task, second.turn = run.assessment, first.task, 2
    second.evidence = blobs.put_tree({f"files/{evidence.PATCH}": diff})
    second.save()
    assert evidence.mask_of(first)(BARE) == "[masked]"


def test_a_team_is_told_to_revoke_a_secret_in_its_run(stored, submitter, client_of):
    stored.owner = factories.team("crew", submitter)
    stored.save(update_fields=["owner"])
    page = client_of(submitter).get(reverse("task-result", args=[stored.assessment_id, "a"]))
    assert "You and your team see it" in page.text


def test_a_screenshot_of_a_page_that_showed_a_key_is_its_owners(stored, client_of):
    url = reverse("evidence", args=[stored.assessment_id, "a", "after"])
    assert client_of(stored.owner).get(url).status_code == 200
    assert client_of(None).get(url).status_code == 404


def test_reasons_stay_masked_once_old_files_are_dropped(stored, client):
    evidence.drop_files(stored.assessment)
    page = client.get(reverse("task-result", args=[stored.assessment_id, "a"])).text
    assert "Cannot sign in with [masked]" in page
    assert BARE not in page


def test_a_later_turn_stays_masked_once_the_first_turns_diff_is_dropped(stored):
    stored.follow_ups = 1
    stored.save()
    first = stored.assessment.results.get(task__key="a")
    second = LaterResult.like(first)
    second.assessment, second.task, second.turn = stored.assessment, first.task, 2
    grade = blobs.read_tree(first.evidence)[evidence.GRADE_FILE]
    second.evidence = blobs.put_tree({evidence.GRADE_FILE: grade})
    second.save()
    evidence.drop_files(first.assessment)
    second.refresh_from_db()
    assert evidence.show(second, Detail.CRITERIA).message == "Cannot sign in with [masked]"


def test_a_published_timeline_stays_masked_once_old_files_are_dropped(stored, client):
    evidence.drop_files(stored.assessment)
    for page in timelines_for_all(stored, client):
        assert "Use [masked] or [masked]" in page


@pytest.mark.parametrize("kind", ["patch", "tree"])
def test_the_log_of_a_task_that_was_never_graded_is_masked_too(stored, client, kind):
    stored.assessment.results.update(outcome=Outcome.OVER_CAP, evidence="", message="")
    handed_in = {
        "patch": blobs.put_bytes(new_file(".env", DOT_ENV).encode()),
        "tree": blobs.put_tree({"api/.env": blobs.put_bytes(DOT_ENV.encode())}),
    }
    stored.solutions.update(**{kind: handed_in[kind]})
    for page in timelines_for_all(stored, client):
        assert "Use [masked] or [masked]" in page


def test_a_lapsed_correction_masks_a_secret_in_its_tests_name(stored):
    result = stored.assessment.results.get(task__key="a")
    correction = Correction(task=result.task, number=1, criterion=f"test_login[{BARE}]")
    kept = CorrectionsKept(stored.assessment, 0, [Placed(correction, result, None)])
    page = render_to_string("maintain/regrading/corrections.html", {"corrections": kept})
    assert "test_login[[masked]]" in page


def test_the_api_masks_a_secret_in_the_name_of_a_dropped_file(stored, client):
    stored.assessment.results.filter(task__key="a").update(dropped=[f"tests/{BARE}.py"])
    assert "tests/[masked].py" in client.get(f"/api/v1/runs/{stored.id}/tasks/").text


@pytest.mark.django_db(transaction=True)
def test_a_fault_that_quotes_a_secret_is_stored_masked(version, submitter, monkeypatch):
    def grade_task(*arguments, **options):
        raise EnvironmentFailed("The task's test command cannot start.", f"No host {BARE}")

    monkeypatch.setattr(task_grading, "grade_task", grade_task)
    files = {f"{key}/index.html": "<p>" for key in "abc"} | {"a/.env": DOT_ENV}
    run = factories.submit(submitter, version, files)
    factories.work()
    assert run.jobs.get(task__key="a").fault_detail == "No host [masked]"


def test_the_review_screen_masks_a_secret_of_a_turn_with_no_evidence(unseen, maintainer, client_of):
    unseen.follow_ups = 1
    unseen.save()
    unseen.solutions.update(patch=blobs.put_bytes(new_file("b.js", f"open('{BARE}')").encode()))
    later = blobs.put_bytes(new_file(".env", DOT_ENV).encode())
    unseen.later_solutions.create(task=unseen.solutions.get().task, turn=2, patch=later)
    page = client_of(maintainer).get(f"/maintain/runs/{unseen.id}/review/")
    assert "open(&#x27;[masked]&#x27;)" in page.text


def test_an_owner_can_read_a_timeline_as_others_would(stored, client_of):
    owner, url = client_of(stored.owner), reverse("timeline", args=[stored.assessment_id, "a"])
    assert 'href="?masked=1"' in owner.get(url).text
    page = owner.get(url, {"masked": 1}).text
    assert "Use [masked] or [masked]" in page
    assert BARE not in page


def test_the_review_screen_masks_a_secret_of_one_turn_in_every_turn(stored, maintainer, client_of):
    stored.follow_ups = 1
    stored.save()
    first = stored.assessment.results.get(task__key="a")
    second = LaterResult.like(first)
    second.assessment, second.task, second.turn = stored.assessment, first.task, 2
    diff = blobs.put_bytes(new_file("b.js", f"open('{BARE}')").encode())
    second.evidence = blobs.put_tree(blobs.read_tree(first.evidence) | {"files/diff": diff})
    second.save()
    keeper, url = client_of(maintainer), f"/maintain/runs/{stored.id}/review/"
    assert "open(&#x27;[masked]&#x27;)" in keeper.get(url).text
    assert keeper.get(url, {"q": BARE[:10]}).context["patches"] == []


def test_the_names_of_dropped_files_are_stored_masked():
    grade = TaskGrade.zero("a", 1, Outcome.GRADED, "")
    grade.dropped = [f"tests/{KEY}.py"]
    assert evidence.result_from(grade).dropped == ["tests/[masked].py"]


def test_the_upgrade_masks_stored_settings(version, maintainer, client):
    factories.graded_run(version, maintainer, settings={"api_key": IN_SETTINGS, "effort": "high"})
    import_module("leaderboard.migrations.0012_masked_settings").mask_stored_runs(apps, None)
    assert "api key [masked]" in client.get("/b/demo/").text
