import pytest

from fullpass_formats.grades.results import Observation, TaskGrade
from fullpass_formats.grades.verdicts import Outcome
from leaderboard.models import TaskResult, Visibility
from leaderboard.results import evidence
from tests import factories
from tests.factories import SECRET


def urls_of(run):
    assessment = run.assessment.get_absolute_url()
    return {
        "run": run.get_absolute_url(),
        "fragment": f"{run.get_absolute_url()}?fragment",
        "assessment": assessment,
        "task": f"{assessment}tasks/b/",
        "log": f"{assessment}tasks/b/evidence/build-log",
        "dom": f"{assessment}tasks/b/evidence/dom",
    }


def test_a_run_shows_its_scores_harness_and_overturned_verdicts(client, version, maintainer):
    run = factories.graded_run(version, maintainer, first=("PP", "PP", "PF"))
    page = client.get(run.get_absolute_url()).text
    for expected in ("Full-task completion", "33.3", "Criterion coverage", "50.0", "Harness H"):
        assert expected in page
    assert 'data-status="graded"' in page
    assert "2 verdicts were overturned by the second pass" in page
    assert "live.js" not in page


def test_a_private_run_is_404_to_others_and_never_in_a_shared_cache(client_of, version, submitter):
    run = factories.graded_run(version, submitter, publish=False)
    owner, others = client_of(submitter), [client_of(None), client_of(factories.user("other"))]
    for name, url in urls_of(run).items():
        assert [other.get(url).status_code for other in others] == [404, 404]
        if name != "dom":
            response = owner.get(url)
            assert response.status_code == 200
            assert "private" in response["Cache-Control"]
    assert others[1].post(f"{run.get_absolute_url()}publish/").status_code == 404


def test_hidden_criteria_reach_only_maintainers(client_of, version, submitter, maintainer):
    run = factories.graded_run(version, submitter, first=("PP", "PP", "PF"))
    keeper, owner, public = client_of(maintainer), client_of(submitter), client_of(None)
    keeper.post(f"{run.get_absolute_url()}publish/")
    urls = urls_of(run)
    assert SECRET in keeper.get(urls["task"]).text
    assert "Criterion 2: partial, was pass" in keeper.get(urls["run"]).text
    for viewer in (owner, public):
        for name in ("run", "fragment", "assessment", "task"):
            response = viewer.get(urls[name])
            assert response.status_code == 200
            for leak in (SECRET, "Criterion 2", 'class="mark', "evidence/dom"):
                assert leak not in response.text
        assert viewer.get(urls["dom"]).status_code == 404
    assert "Nothing to build." in owner.get(urls["task"]).text
    assert "Nothing to build." not in public.get(urls["task"]).text
    assert public.get(urls["log"]).status_code == 404


def test_submitted_html_is_served_as_sandboxed_text(client, maintainer, tmp_path):
    run = factories.graded_run(factories.benchmark(tmp_path, public=True), maintainer)
    response = client.get(urls_of(run)["dom"])
    assert response.getvalue().startswith(b"<script>")
    assert response["Content-Type"] == "text/plain; charset=utf-8"
    assert response["X-Content-Type-Options"] == "nosniff"
    assert response["Content-Security-Policy"] == "sandbox"


def test_screenshots_are_images_and_a_diff_is_text(client_of, version, maintainer, tmp_path):
    run = factories.graded_run(version, maintainer)
    grade = TaskGrade.zero("b", 2, Outcome.BUILD_FAILED, "<b>It failed</b>")
    grade.observations = [
        Observation(id="after", kind="screenshot", file="after", caption="The app"),
        Observation(id="diff", kind="diff", file="diff", caption="Changes"),
    ]
    folder = factories.write_files(tmp_path / "found", {"after": "image", "diff": "+<b>new</b>"})
    stored = evidence.result_from(grade, folder)
    TaskResult.objects.filter(task__key="b").update(evidence=stored.evidence)
    keeper, task = client_of(maintainer), urls_of(run)["task"]
    page = keeper.get(task).text
    assert f'<img src="{task}evidence/after"' in page
    assert "+&lt;b&gt;new" in page
    assert "<b>" not in page
    assert keeper.get(f"{task}evidence/after")["Content-Type"] == "image/png"


def test_hostile_names_stay_text(client, version, maintainer):
    names = dict.fromkeys(("model", "harness", "harness_version"), "<script>alert(1)")
    urls = urls_of(factories.graded_run(version, maintainer, **names))
    for name in ("run", "task"):
        page = client.get(urls[name]).text
        assert "&lt;script&gt;alert(1)" in page
        assert "<script>alert" not in page


def test_an_unfinished_run_follows_its_tasks_until_cancelled(client_of, version, submitter):
    run, owner = factories.submit(submitter, version), client_of(submitter)
    url = run.get_absolute_url()
    page = owner.get(url).text
    assert 'data-status="validating"' in page
    assert "live.js" in page
    assert 'http-equiv="refresh"' in page
    factories.work("validation")
    fragment = owner.get(f"{url}?fragment").text
    assert fragment.count('data-state="waiting"') == 3
    assert "<html" not in fragment
    assert 'data-status="cancelled"' in owner.post(f"{url}cancel/", follow=True).text
    assert "no scores to publish" in owner.post(f"{url}publish/", follow=True).text


def test_a_rejected_run_names_its_problems(client_of, version, submitter):
    run = factories.submit(submitter, version, factories.run_files(["a", "b", "c", "stray-task"]))
    factories.work("validation")
    page = client_of(submitter).get(run.get_absolute_url()).text
    assert 'data-status="rejected"' in page
    assert "stray-task" in page


def test_only_maintainers_read_why_a_job_stalled(client_of, version, submitter, maintainer):
    run = factories.submit(submitter, version)
    run.jobs.update(stalled=True, fault_code="check_crashed", fault_detail=SECRET)
    assert SECRET in client_of(maintainer).get(run.get_absolute_url()).text
    assert SECRET not in client_of(submitter).get(run.get_absolute_url()).text


def test_a_stalled_run_promises_another_try_only_while_one_is_due(client_of, version, submitter):
    run, owner = factories.submit(submitter, version), client_of(submitter)
    version.runs.update(status="stalled")
    run.jobs.update(stalled=True)
    assert "tried again by itself" in owner.get(run.get_absolute_url()).text
    run.jobs.update(due_at=None)
    assert "waits for a maintainer to retry it" in owner.get(run.get_absolute_url()).text


@pytest.mark.parametrize("signed_in", [False, True])
def test_others_cannot_withdraw_a_published_run(client_of, version, maintainer, signed_in):
    run = factories.graded_run(version, maintainer)
    other = client_of(factories.user("other") if signed_in else None)
    assert "<button" not in other.get(run.get_absolute_url()).text
    assert other.post(f"{run.get_absolute_url()}withdraw/").status_code == 403
    run.refresh_from_db()
    assert run.visibility == Visibility.PUBLISHED
