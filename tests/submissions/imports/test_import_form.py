"""The form's preview and corrections, and large imports in a worker."""

import sys
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import OperationalError
from django.test import Client
from django.utils import timezone

from leaderboard.accounts.tokens import issue_token
from leaderboard.benchmarks import loading
from leaderboard.models import Entry, LanguageModel, Run, TaskResult
from leaderboard.results import entries
from submissions.imports import jobs, planning, storing
from submissions.jobs.performing import perform
from submissions.jobs.sweep import sweep
from submissions.models import ImportJob, Job
from tests import factories
from tests.factories import api_client, work, write_files
from tests.migrating import run_data_migration

pytestmark = pytest.mark.usefixtures("ids", "stored_files")
TASKS = "abcde"
TAGS = {"model": "Model A", "harness": "Harness H"}
TWO_MODELS = "model,task,resolved\n" + "".join(
    f"{model},{task},{outcome}\n"
    for model, outcomes in (("m1", "11100"), ("m2", ["1", "0", "0", "0", ""]))
    for task, outcome in zip(TASKS, outcomes, strict=True)
)


@pytest.fixture
def ids(db, tmp_path):
    return loading.add_benchmark(write_files(tmp_path, {"ids": "\n".join(TASKS)}) / "ids", "ids")


@pytest.fixture
def every_import_is_large(monkeypatch):
    monkeypatch.setattr(planning, "LARGE_RESULTS", 0)


def table(passed):
    return "task,resolved\n" + "".join(f"{t},{int(n < passed)}\n" for n, t in enumerate(TASKS))


def fields(content, **more):
    return {"benchmark": "ids", "file": SimpleUploadedFile("r.csv", content.encode()), **more}


def preview(browser, content, **more):
    return browser.post("/import/", fields(content, **more))


def confirm(browser, page, **answer):
    return browser.post(page.context["job"].get_absolute_url(), answer, follow=True)


def board():
    return sorted((row.full_pass, row.runs) for row in Entry.objects.filter(retired_at=None))


def test_a_preview_shows_what_was_read_and_stores_nothing(submitter, client_of, stored_files):
    browser = client_of(submitter)
    page = preview(
        browser, "task,passed,total,note\n" + "".join(f"{t},1,2,\n" for t in TASKS), **TAGS
    )
    for words in ("<strong>table</strong>", "0.0%", "50.0%", "not read: &quot;note&quot;"):
        assert words in page.text
    assert not Run.objects.exists()
    assert not LanguageModel.objects.exists()
    assert "Added 1 run." in confirm(browser, page).text
    assert stored_files() == set()


def test_confirming_twice_adds_one_run(submitter, client_of):
    browser = client_of(submitter)
    page = preview(browser, table(2), **TAGS)
    confirm(browser, page, earlier="repeat")
    confirm(browser, page, earlier="repeat")
    assert Run.objects.count() == 1


def test_columns_are_chosen_with_no_second_upload(submitter, client_of):
    browser = client_of(submitter)
    refused = preview(browser, table(2).replace("task,resolved", "which,<b>good"), **TAGS)
    assert refused.status_code == 400
    assert "<option>&lt;b&gt;good</option>" in refused.text
    assert "--column" not in refused.text
    chosen = {"column_task": "which", "column_resolved": "<b>good"}
    page = browser.post(
        "/import/", {"benchmark": "ids", "job": refused.context["job"].id} | chosen | TAGS
    )
    assert [row.full_pass for row in page.context["preview"].rows] == [40]


def test_nobody_else_can_see_or_confirm_a_draft(submitter, maintainer, client_of):
    job = preview(client_of(submitter), table(2), **TAGS).context["job"]
    assert client_of(maintainer).post(job.get_absolute_url()).status_code == 404
    assert api_client(maintainer).get(f"/api/v1/imports/jobs/{job.id}/").status_code == 404


@pytest.mark.parametrize(("answer", "shown"), [("replace", [(80, 1)]), ("repeat", [(60, 2)])])
def test_a_correction_may_replace_a_run_that_waits_for_review(
    submitter, maintainer, client_of, answer, shown
):
    browser = client_of(submitter)
    confirm(browser, preview(browser, table(2), publish="true", **TAGS))
    page = preview(browser, table(4), publish="true", **TAGS)
    assert "Do these results replace your earlier run" in page.text
    confirm(browser, page, earlier=answer)
    for run in Run.objects.filter(visibility="in_review"):
        api_client(maintainer).post(f"/api/v1/runs/{run.id}/publish/")
    assert board() == shown


def test_a_confirmation_with_no_answer_stores_nothing(maintainer, client_of):
    browser = client_of(maintainer)
    confirm(browser, preview(browser, table(2), publish="true", **TAGS))
    page = confirm(browser, preview(browser, table(4), publish="true", **TAGS))
    assert "Say whether these results replace them" in page.text
    assert board() == [(40, 1)]


def test_a_replaced_row_never_shows_the_mean_of_both(maintainer):
    for passed in (2, 4):
        sent = fields(table(passed), publish=True, earlier="replace", **TAGS)
        api_client(maintainer).post("/api/v1/imports/", sent)
    assert sorted(Entry.objects.values_list("full_pass", flat=True)) == [40, 80]


def test_equal_results_are_a_repeat_only_if_their_owner_says_so(maintainer):
    for earlier in ("", "", "repeat", "repeat"):
        sent = fields(table(2), publish=True, earlier=earlier, **TAGS)
        api_client(maintainer).post("/api/v1/imports/", sent)
    assert board() == [(40, 3)]


def test_the_template_has_the_benchmarks_own_ids(client):
    lines = client.get("/import/template.csv?benchmark=ids").getvalue().decode().splitlines()
    assert [line.split(",")[0] for line in lines[1:]] == list(TASKS)


def warnings_by_model():
    return {run.model.name: [w["message"][-3:] for w in run.warnings] for run in Run.objects.all()}


def test_each_run_keeps_only_its_own_warnings(submitter):
    api_client(submitter).post("/api/v1/imports/", fields(TWO_MODELS, harness="H"))
    assert warnings_by_model() == {"m1": [], "m2": [" 1."]}


def test_the_migration_gives_stored_runs_their_own_warnings(submitter):
    api_client(submitter).post("/api/v1/imports/", fields(TWO_MODELS, harness="H"))
    message = "Task results that are empty or errored, and so count as zero: 9."
    Run.objects.update(warnings=[{"code": "no_result", "message": message, "path": None}])
    run_data_migration("submissions", "0005_own_import_warnings")
    assert warnings_by_model() == {"m1": [], "m2": [" 1."]}


def send(user, content=TWO_MODELS):
    sent = fields(content, harness="H", publish=True)
    return api_client(user).post("/api/v1/imports/jobs/", sent).json()


def retry_now():
    Job.objects.exclude(due_at=None).update(due_at=timezone.now() - timedelta(hours=1))
    work()


@pytest.mark.parametrize(("scope", "becomes"), [("submit", "in_review"), ("maintain", "published")])
@pytest.mark.parametrize("way", ["at once", "as a job", "by a worker"])
def test_an_import_has_only_the_rights_of_its_token(maintainer, monkeypatch, way, scope, becomes):
    if way == "by a worker":
        monkeypatch.setattr(planning, "LARGE_RESULTS", 0)
    program = Client(headers={"Authorization": f"Bearer {issue_token(maintainer, scope=scope)}"})
    url = "/api/v1/imports/" if way == "at once" else "/api/v1/imports/jobs/"
    program.post(url, fields(TWO_MODELS, harness="H", publish=True))
    work()
    assert [run.visibility for run in Run.objects.all()] == [becomes] * 2


@pytest.mark.parametrize("url", ["/api/v1/imports/", "/api/v1/imports/jobs/"])
def test_a_maintainers_token_for_submitting_adds_no_figures_and_no_benchmark(maintainer, url):
    program = Client(headers={"Authorization": f"Bearer {issue_token(maintainer, scope='submit')}"})
    figures = "model,harness,track,tasks,full_pass,strict,graded\nm1,H,all,5,40,50,60"
    assert program.post(url, fields(figures, citation="A paper", publish=True)).status_code == 403
    new = fields(TWO_MODELS, harness="H", tasks="\n".join(TASKS)) | {"benchmark": "new"}
    assert program.post(url, new).status_code == 403
    assert not Run.objects.exists()


def test_a_small_import_needs_no_worker(maintainer):
    assert send(maintainer)["result"]["created"] == 2


@pytest.mark.usefixtures("every_import_is_large")
def test_a_large_import_waits_for_a_worker_and_shows_its_progress(maintainer, client_of):
    browser = client_of(maintainer)
    page = confirm(browser, preview(browser, TWO_MODELS, harness="H", publish="true"))
    assert "Waiting for a worker" in page.text
    job = ImportJob.objects.get()
    perform(job.jobs.get().id)
    perform(job.jobs.get().id)
    reply = api_client(maintainer).get(f"/api/v1/imports/jobs/{job.id}/").json()
    assert reply["done"] == reply["total"] == 10
    assert "Added 2 runs." in browser.get(job.get_absolute_url()).text
    assert board() == [(20, 1), (60, 1)]


@pytest.mark.usefixtures("every_import_is_large")
def test_nobody_sees_a_staged_run_and_a_failure_leaves_none(maintainer, monkeypatch):
    send(maintainer)
    seen = []

    def fail(*args):
        seen.append(TaskResult.objects.count())
        seen.append(api_client(maintainer).get("/api/v1/runs/").json()["count"])
        raise KeyError("A bug.")

    monkeypatch.setattr(entries, "figures_ahead", fail)
    for _ in range(5):
        retry_now()
    assert seen == [10, 0] * Job.MOST_COSTLY_FAULTS
    assert not Run.objects.exists()
    assert ImportJob.objects.get().errors[0]["code"] == "import_failed"


@pytest.mark.usefixtures("every_import_is_large")
def test_the_import_of_a_dead_worker_is_cleaned_up_and_done_again(maintainer, monkeypatch):
    send(maintainer)
    with monkeypatch.context() as killed:
        killed.setattr(storing, "discard", lambda runs: None)
        killed.setattr(entries, "figures_ahead", lambda *args: sys.exit())
        with pytest.raises(SystemExit):
            work()
    assert storing.staged_runs().count() == 2
    Job.objects.update(lease_until=timezone.now() - timedelta(seconds=5))
    sweep()
    retry_now()
    assert Run.objects.count() == 2
    assert board() == [(20, 1), (60, 1)]


@pytest.mark.usefixtures("every_import_is_large")
def test_an_import_outlasts_an_outage_of_the_database(maintainer, monkeypatch):
    def fail(*args):
        raise OperationalError("The database system is shutting down.")

    send(maintainer)
    with monkeypatch.context() as down:
        down.setattr(entries, "figures_ahead", fail)
        for _ in range(5):
            retry_now()
    retry_now()
    assert board() == [(20, 1), (60, 1)]


@pytest.mark.usefixtures("every_import_is_large")
def test_an_import_that_was_running_before_the_upgrade_gets_a_job(maintainer):
    send(maintainer)
    Job.objects.all().delete()
    ImportJob.objects.update(state="running")
    run_data_migration("submissions", "0007_jobs_for_imports")
    retry_now()
    assert board() == [(20, 1), (60, 1)]


@pytest.mark.usefixtures("every_import_is_large")
def test_of_two_equal_imports_at_once_only_one_is_stored(maintainer, monkeypatch):
    first, second = send(maintainer), send(maintainer)

    def meanwhile(*args):
        monkeypatch.setattr(entries, "figures_ahead", lambda *args: {})
        perform(Job.objects.get(import_job=second["id"]).id)
        return {}

    monkeypatch.setattr(entries, "figures_ahead", meanwhile)
    perform(Job.objects.get(import_job=first["id"]).id)
    assert ImportJob.objects.get(id=first["id"]).outcome["created"] == 0
    assert Run.objects.count() == 2


def test_old_drafts_go_with_their_files(client_of, stored_files):
    browser = client_of(factories.user("other"))
    for _ in range(5):
        preview(browser, table(1), **TAGS)
    assert len(stored_files()) == 3
    ImportJob.objects.update(created_at=timezone.now() - timedelta(days=2))
    jobs.sweep_imports()
    assert stored_files() == set()
