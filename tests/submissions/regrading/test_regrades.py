import pytest

from fullpass_formats.grades.results import CriterionGrade, Finding, TaskGrade
from fullpass_formats.problems import InvalidInput
from grading.faults import ContentFiltered
from leaderboard.boards.ranking import BoardQuery, find_board
from leaderboard.models import Benchmark
from leaderboard.publishing import approve, publish
from leaderboard.reviews import assignment, corrections, disputes
from submissions.jobs import task_grading
from submissions.models import Job
from submissions.regrading import previews, regrades
from tests import factories
from tests.factories import run_files, submit, work
from tests.forms import press

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def use_judge(monkeypatch):
    """Configures a judge that passes the apps which hold a word. No browser or model is run."""

    def use(name, liked):
        def grade(task, app, *arguments, **options):
            verdict = "PASS" if liked in (app / "index.html").read_text() else "FAIL"
            criterion = CriterionGrade(first=Finding(verdict=verdict, source="model"))
            return TaskGrade(task_id=task.id, outcome="graded", criteria=[criterion] * 2)

        monkeypatch.setenv("FULLPASS_JUDGE_MODEL", f"openai:{name}")
        monkeypatch.setenv("FULLPASS_JUDGE_URL", "http://127.0.0.1:9/v1")
        monkeypatch.setattr(task_grading, "grade_task", grade)

    return use


@pytest.fixture
def version(db, tmp_path):
    return factories.benchmark(tmp_path / "demo", checks=None)


@pytest.fixture
def runs(version, maintainer, use_judge):
    use_judge("old", liked="red")
    runs = [
        submit(maintainer, version, run_files(says=colour), model=colour, publish=True)
        for colour in ("red", "blue")
    ]
    work()
    version.refresh_from_db()
    for run in runs:
        run.refresh_from_db()
    return runs


def board(**query):
    found = find_board(Benchmark.objects.get(), BoardQuery(**query))
    return found.grader, [row.entry.model.name for row in found.rows]


def test_a_board_changes_as_previewed_and_only_once_applied(
    version, runs, use_judge, maintainer, client_of
):
    old_grader, old_assessment = board()[0], runs[0].assessment
    use_judge("new", liked="blue")
    regrade = regrades.start(version, maintainer)
    with pytest.raises(InvalidInput, match="still being graded"):
        regrades.apply(regrade, maintainer)
    work()

    moves = [(c.run.model.name, c.before.rank, c.after.rank) for c in previews.of_regrade(regrade)]
    assert moves == [("blue", 2, 1), ("red", 1, 2)]
    assert "2 → 1" in client_of(maintainer).get(regrade.get_absolute_url()).text
    assert board() == (old_grader, ["red", "blue"])
    draft_url = regrade.drafts.first().get_absolute_url()
    assert client_of(None).get(draft_url).status_code == 404

    client_of(maintainer).post(f"{regrade.get_absolute_url()}apply/")
    grader, order = board()
    assert (grader.judge_model, order) == ("openai:new", ["blue", "red"])
    assert board(grader=old_grader.slug)[1] == ["red", "blue"]
    for url in (draft_url, old_assessment.get_absolute_url()):
        assert client_of(None).get(url).status_code == 200
    assert client_of(None).get(f"/api/v1/graders/{grader.slug}/").json()["reviewed"]["total"] > 0


def test_one_runs_regrade_does_not_change_the_boards_grader(version, runs, use_judge, maintainer):
    before = board()
    use_judge("new", liked="blue")
    regrade = regrades.start(version, maintainer, runs[1])
    work()
    regrades.apply(regrade, maintainer)
    assert board() == before
    assert board(grader=regrades.new_grader(regrade).slug)[1] == ["blue"]


def test_a_run_in_review_is_regraded_with_its_board(
    version, runs, use_judge, maintainer, submitter
):
    waiting = submit(submitter, version, model="late", publish=True)
    work()
    use_judge("new", liked="blue")
    regrade = regrades.start(version, maintainer)
    work()
    regrades.apply(regrade, maintainer)
    assert "late" not in board()[1]
    approve(waiting, maintainer)
    assert "late" in board()[1]


def test_a_run_without_a_grade_by_the_boards_grader_says_so_until_it_has_one(
    version, runs, use_judge, maintainer, submitter, client_of
):
    def regrade(run=None):
        started = regrades.start(version, maintainer, run)
        work()
        regrades.apply(started, maintainer)

    def told(url, *users):
        return ["on the default board" in client_of(user).get(url).text for user in users]

    late = submit(submitter, version, model="late")
    page = late.get_absolute_url()
    work()
    use_judge("new", liked="blue")
    regrade()
    assert told(page, submitter) == told(runs[0].get_absolute_url(), maintainer) == [False]
    publish(late, submitter)
    assert told("/maintain/queue/", maintainer) == [True]
    approve(late, maintainer)
    assert told(page, None, submitter, maintainer) == [False, True, True]
    regrade(late)
    assert (told(page, submitter), "late" in board()[1]) == ([False], True)


def test_a_discarded_regrade_stops_and_cannot_be_applied(version, runs, maintainer):
    regrade = regrades.start(version, maintainer)
    regrades.discard(regrade, maintainer)
    work()
    assert not regrade.drafts.filter(results__isnull=False).exists()
    with pytest.raises(InvalidInput, match="already"):
        regrades.apply(regrade, maintainer)


def test_one_run_is_never_graded_by_two_judges(version, maintainer, use_judge):
    use_judge("first", liked="one")
    run = submit(maintainer, version)
    work("validation")
    factories.perform(run.jobs.filter(queue="grading").first().id)
    use_judge("second", liked="one")
    work()
    run.refresh_from_db()
    assert (run.status, run.errors[0]["code"]) == ("stalled", "grader_changed")
    assert run.assessment.results.count() == 1


def test_the_desk_is_for_maintainers(version, runs, submitter, maintainer, client_of):
    viewers = [client_of(user) for user in (None, submitter, maintainer)]
    assert [viewer.get("/maintain/").status_code for viewer in viewers] == [302, 403, 200]
    assert viewers[1].post(f"/maintain/versions/{version.id}/regrade/").status_code == 403
    assert viewers[1].post(f"/maintain/runs/{runs[0].id}/regrade/").status_code == 403


def test_pressing_regrade_twice_makes_one(version, runs, maintainer, client_of):
    keeper = client_of(maintainer)
    buttons = [f"/maintain/versions/{version.id}/regrade/", f"/maintain/runs/{runs[0].id}/regrade/"]
    assert "grade 6 tasks of 2 runs" in keeper.get(buttons[0]).text
    assert len({keeper.post(button).url for button in buttons * 2}) == 1
    assert regrades.start(version, maintainer) == version.regrades.get()
    assert Job.objects.filter(state="waiting").count() == 6


@pytest.fixture
def overtaken(version, runs, use_judge, maintainer):
    """A finished regrade of the board, during which the run "late" was published."""
    late = submit(maintainer, version, model="late")
    work()
    use_judge("new", liked="blue")
    regrade = regrades.start(version, maintainer)
    work()
    publish(late, maintainer)
    return regrade


def test_a_run_published_during_a_regrade_can_join_it(overtaken, maintainer, client_of):
    keeper, page = client_of(maintainer), overtaken.get_absolute_url()
    refused = keeper.post(f"{page}apply/", follow=True).text
    assert "Read the preview again" in refused
    assert "they leave the default board" in refused
    assert board()[0].judge_model == "openai:old"
    keeper.post(f"{page}extend/")
    work()
    press(keeper, page, "Apply")
    assert board()[0].judge_model == "openai:new"
    assert "late" in board()[1]


def test_a_late_run_that_the_preview_named_may_be_left_out(overtaken, maintainer, client_of):
    keeper, page = client_of(maintainer), overtaken.get_absolute_url()
    press(keeper, page, "Apply without the late runs")
    assert board()[1] == ["blue", "red"]


def test_a_dispute_follows_a_regrade_to_the_current_grade(version, runs, use_judge, maintainer):
    run = runs[1]
    dispute = disputes.open_dispute(run, maintainer, "a", "It is blue.")
    earlier = assignment.next_review(maintainer)
    assignment.answer(earlier, "PASS")
    use_judge("new", liked="green")
    regrade = regrades.start(version, maintainer)
    work()
    regrades.apply(regrade, maintainer)
    review = assignment.next_in_dispute(maintainer, dispute)
    assignment.answer(review, "PASS")
    corrections.correct(review, "PASS", "It is.", seen="FAIL")
    disputes.close(dispute, maintainer)
    run.refresh_from_db()
    assert dispute.state == "corrected"
    assert run.assessment.grader.judge_model == "openai:new"
    assert run.assessment.results.get(task__key="a").verdicts == "PF"


def test_a_regrade_whose_tasks_have_had_their_tries_is_retried_from_its_page(
    version, runs, use_judge, maintainer, client_of, monkeypatch
):
    def refuse(*arguments, **options):
        raise ContentFiltered("The filter stopped it.")

    monkeypatch.setattr(task_grading, "grade_task", refuse)
    regrade, keeper = regrades.start(version, maintainer), client_of(maintainer)
    work()
    assert regrade.drafts.filter(finished_at=None).count() == 2
    use_judge("old", liked="red")
    press(keeper, regrade.get_absolute_url(), "Retry")
    work()
    assert not regrade.drafts.filter(finished_at=None).exists()
    assert "Retry" not in keeper.get(regrade.get_absolute_url()).text
