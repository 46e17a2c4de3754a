"""Runs with follow-up turns, from the upload to the row. The browser is left out."""

import csv
import json

import pytest
from django.urls import reverse

from fullpass.accounts.deletion import delete_account
from fullpass_formats.grades.results import CriterionGrade, Finding, Flag, TaskGrade
from fullpass_formats.runs.submitted_apps import SubmittedApp
from fullpass_formats.runs.turns import Turn
from grading.faults import BrokenCheck
from leaderboard import blobs
from leaderboard.models import Entry, LaterResult, LaterSolution, Visibility
from leaderboard.results import evidence, turns
from leaderboard.reviews import corrections, flags
from submissions.jobs import task_grading
from submissions.jobs.leases import Lease
from submissions.jobs.settling import retry, settle
from submissions.regrading import carry_over, regrades, stalled_runs
from tests import factories
from tests.factories import run_files, submit, work, write_files
from tests.live import browser_page

pytestmark = pytest.mark.django_db(transaction=True)

# What each task's page says after each turn. The criteria are that it says "one", and "two".
SAYS = {"a": ["one two", "nothing"], "b": ["one", "one", "one two"], "c": ["one", "two", "two"]}


def grade_of(task_id, text):
    verdicts = ["PASS" if word in text else "FAIL" for word in ("one", "two")]
    findings = (Finding(verdict=each, source="check", reason=factories.SECRET) for each in verdicts)
    return TaskGrade(
        task_id=task_id,
        outcome="graded",
        criteria=[CriterionGrade(first=finding) for finding in findings],
        flags=[Flag(kind="special_case", reason="Odd", path="index.html")] * ("cheat" in text),
    )


@pytest.fixture(autouse=True)
def gradings(monkeypatch):
    made = []

    def grade_task(task, app, *_, **__):
        if "crash" in (text := (app / "index.html").read_text()):
            raise BrokenCheck("A check broke.")
        made.append(task.id)
        return grade_of(task.id, text)

    monkeypatch.setattr(task_grading, "grade_task", grade_task)
    return made


def files_of(says=SAYS, **stated):
    files = {"run.json": json.dumps({"follow_ups": 2, "feedback": "count", **stated})}
    for task, texts in says.items():
        for turn, text in enumerate(texts, 1):
            top = f"turns/{turn}/" if turn > 1 else ""
            files |= {top + path: page for path, page in run_files([task], text).items()}
    for turn in range(2, max(map(len, says.values())) + 1):
        effort = {task: {"cost_usd": 0.6} for task, texts in says.items() if texts[turn - 1 :]}
        files[f"turns/{turn}/run.json"] = json.dumps({"effort": effort})
    return files


def finished(owner, version, files=None, **options):
    run = submit(owner, version, files or files_of(), publish=True, **options)
    work()
    run.refresh_from_db()
    return run


def curves(version):
    entry = Entry.objects.get(task_set__version=version, task_set__key="all", retired_at=None)
    return turns.curves_of(entry)


def completion(version):
    return [round(turn.full_pass) for turn in curves(version)[0].turns]


def test_the_first_turn_is_the_score_and_every_turn_is_on_the_curve(version, maintainer):
    run = finished(maintainer, version)
    assert round(run.assessment.scores.first().full_pass) == 33
    [curve] = curves(version)
    assert curve.gain == "finishes 33% at once, and 67% after two follow-ups, for $0.80 more a task"
    assert [round(turn.strict) for turn in curve.turns] == [67, 67, 83]
    assert curve.given == 4
    assert curve.broke == 1


def test_each_turn_is_shown_side_by_side(version, maintainer, client_of):
    long = finished(maintainer, version)
    short = finished(maintainer, version, files_of(SAYS | {"b": ["one", "two"]}, follow_ups=2))
    for run, log in ((long, b"Again\nWait"), (short, b"Again\nEdit")):
        run.later_solutions.filter(turn=2).update(log=blobs.put_bytes(log))
    url = reverse("side-by-side", args=[long.assessment_id, short.assessment_id, "b"])
    first, second, third, fourth = (
        client_of(maintainer).get(url + query) for query in ("", "?turn=2", "?turn=3", "?turn=4")
    )
    assert 'href="?turn=3"' in first.text
    assert second.context["parting"].alike == 1
    assert "?turn=2&amp;page=1#step-2" in second.text
    assert [side.result.verdicts for side in third.context["sides"]] == ["PP", "FP"]
    assert "B had no turn 3." in third.text
    assert fourth.status_code == 404


def test_a_finished_or_unchanged_task_costs_no_grading(version, maintainer, gradings):
    finished(maintainer, version)
    assert sorted(gradings) == ["a", "b", "b", "c", "c"]


def test_a_turn_past_a_cap_scores_zero_and_the_next_is_graded(tmp_path, maintainer):
    version = factories.benchmark(tmp_path / "capped", toml="[caps]\nturns = 5")
    says = {task: ["one two", "one two"] for task in "abc"}
    finished(maintainer, version, files_of(says, effort={"a": {"turns": 6}}))
    assert completion(version) == [67, 100, 100]


def test_runs_with_other_follow_ups_share_a_row_and_no_curve(version, maintainer):
    finished(maintainer, version)
    finished(maintainer, version, files_of(id="again"))
    finished(maintainer, version, files_of(feedback="failures"))
    finished(maintainer, version, files_of(follow_ups=3))
    finished(maintainer, version, run_files())
    assert Entry.objects.get(task_set__key="all", retired_at=None).runs == 5
    kinds = [(curve.runs, curve.follow_ups, curve.feedback) for curve in curves(version)]
    assert kinds == [(2, 2, "count"), (1, 3, "count"), (1, 2, "failures")]
    assert completion(version) == [33, 33, 67]


def test_our_failure_in_a_later_turn_is_no_score_until_a_maintainer_says(version, maintainer):
    run = finished(maintainer, version, files_of(SAYS | {"c": ["one", "crash"]}))
    for _ in range(2):
        run.jobs.filter(state="waiting").update(due_at=run.created_at)
        work()
    run.refresh_from_db()
    assert run.status == "stalled"
    assert not run.assessment.scores.exists()
    retry(run, maintainer)
    run.jobs.filter(state="waiting").update(stalled=True)
    stalled_runs.zero_stalled_tasks(run, maintainer, "It kills the browser.")
    assert [round(turn.strict) for turn in curves(version)[0].turns] == [67, 50, 67]


def test_a_correction_holds_while_the_graders_verdict_stays(version, maintainer):
    run = finished(maintainer, version)
    first = run.assessment.results.get(task__key="b")
    corrections.correct_verdict(first, 1, "FAIL", "Hard-coded.", maintainer, seen="PASS")
    assert completion(version) == [33, 33, 33]
    corrections.withdraw(run.corrections.get(), maintainer)
    assert completion(version) == [33, 33, 67]
    first = run.assessment.results.get(task__key="c")
    corrections.correct_verdict(first, 2, "PASS", "It is there.", maintainer, seen="FAIL")
    assert completion(version) == [67, 67, 100]
    assert curves(version)[0].given == 2


def test_a_regrade_and_a_carry_over_grade_every_turn(version, maintainer, gradings, tmp_path):
    run = finished(maintainer, version)
    before = curves(version)
    regrade = regrades.start(version, maintainer)
    work()
    regrades.apply(regrade, maintainer, regrades.changes_since_start(regrade))
    assert len(gradings) == 10
    assert curves(version) == before
    factories.benchmark(tmp_path / "fixed", checks=factories.CHECKS + "# Fixed.")
    successor = carry_over.carry_over(type(run).objects.get(id=run.id), maintainer)
    work()
    successor.refresh_from_db()
    assert turns.curves_of(successor.assessment.scores.first()) == before


def test_a_flag_in_a_later_turn_holds_the_run_for_review(version, maintainer, client):
    run = finished(maintainer, version, files_of(SAYS | {"c": ["one", "cheat", "cheat"]}))
    assert run.visibility == Visibility.IN_REVIEW
    assert [(flag.task, flag.turn) for flag in flags.open_flags(run)] == [("c", 2)]
    assert flags.unread_tasks_by_run() == {run.id: 1}
    client.force_login(maintainer)
    assert 'data-flagged="c"' in client.get(f"/maintain/runs/{run.id}/review/").text


def test_later_turns_lose_their_files_with_the_first(version, submitter, maintainer):
    run = finished(submitter, version)
    evidence.drop_files(run.assessment)
    assert all(evidence.grade_of(result) for result in LaterResult.objects.all())
    delete_account(submitter, maintainer)
    assert set(LaterSolution.objects.values_list("tree", flat=True)) == {""}
    assert set(LaterResult.objects.values_list("evidence", flat=True)) == {""}


def test_a_worker_stores_the_turns_that_it_graded(version, maintainer, gradings, tmp_path):
    run = submit(maintainer, version, publish=True)
    work("validation")
    run.solutions.all().delete()
    type(run).objects.update(follow_ups=2, feedback=turns.feedback_of(version))
    for job in run.jobs.filter(state="waiting"):
        taken = []
        for number, text in enumerate(SAYS[job.task.key][: 1 if job.task.key == "a" else 3], 1):
            page = write_files(tmp_path / job.task.key / str(number), {"index.html": text})
            app = SubmittedApp({"index.html": page / "index.html"})
            taken.append(Turn(number, app, None, None, grade_of(job.task.key, text), page))
        with task_grading.storing_turns(Lease.claim(job.id), taken):
            pass
    run.refresh_from_db()
    settle(run)
    assert gradings == []
    [curve] = turns.curves_of(run.assessment.scores.first())
    assert curve.gain == "finishes 33% at once, and 67% after two follow-ups"
    assert curve.broke == 1


def test_the_board_the_api_and_the_exports_say_the_same(version, maintainer, client):
    run = finished(maintainer, version)
    gain = "finishes 33% at once, and 67% after two follow-ups, for "
    for address in ("/b/demo/", "/b/demo/charts/", "/b/demo/export.md", run.get_absolute_url()):
        text = client.get(address).text
        assert gain in text
        assert "said only how many criteria were unmet. 1 of 4 broke" in text
    [row] = client.get("/api/v1/benchmarks/demo/leaderboard/").json()["results"]
    assert row["follow_ups"] == [client.get(f"/api/v1/runs/{run.id}/").json()["follow_ups"]]
    assert [round(turn["full_pass"]) for turn in row["follow_ups"][0]["turns"]] == [33, 33, 67]
    [line] = csv.DictReader(client.get("/b/demo/export.csv").text.splitlines())
    assert line["completion_by_turn_percent"] == "33.3 > 33.3 > 66.7"
    assert line["follow_up_cost_per_task_usd"] == "0.8"
    tasks = client.get(f"/api/v1/runs/{run.id}/tasks/").json()["results"]
    assert [[turn["broke"] for turn in task["later_turns"]] for task in tasks] == [
        [],
        [False, False],
        [True, False],
    ]
    assert tasks[1]["later_turns"][0]["effort"]["cost_usd"] == 0.6


def test_a_turn_has_a_page_that_hides_what_the_first_hides(version, maintainer, client):
    files = files_of() | {"turns/2/logs/c.txt": "Second thoughts"}
    page = f"/assessments/{finished(maintainer, version, files).assessment_id}/tasks/c/"
    shown = client.get(f"{page}?turn=2").text
    assert "This turn broke something" in shown
    assert factories.SECRET not in shown
    assert client.get(f"{page}log?turn=2").status_code == 404
    assert [client.get(f"{page}?turn={n}").status_code for n in ("4", "x")] == [404, 404]
    client.force_login(maintainer)
    shown = client.get(f"{page}?turn=2").text
    assert factories.SECRET in shown
    assert "Correct this verdict" not in shown
    assert "Second thoughts" in client.get(f"{page}log?turn=2").text
    assert client.get(f"{page}log").status_code == 404


@pytest.mark.slow
@pytest.mark.parametrize("width", [1280, 390])
def test_the_chart_is_drawn_and_turns_fit_the_page(live_server, version, maintainer, width):
    run = finished(maintainer, version)
    finished(maintainer, version, files_of(feedback="failures", follow_ups=3))
    finished(maintainer, version, files_of(SAYS | {"a": ["none", "one", "one two"]}), model="B")
    with browser_page(viewport={"width": width, "height": 900}) as page:
        page.goto(f"{live_server.url}/b/demo/")
        for plot in page.locator("#turns .plot").all():
            plot.scroll_into_view_if_needed()
            plot.locator(".point").first.wait_for()
        assert page.locator("#turns .point").count() == 2 * (3 + 4 + 3)
        assert page.evaluate("document.documentElement.scrollWidth") == width
        page.goto(live_server.url + run.get_absolute_url())
        assert page.evaluate("document.documentElement.scrollWidth") == width
        page.get_by_role("link", name="Turn 2: 1 of 2, broke a pass").click()
        assert page.locator("h1").inner_text() == "c after turn 2"
