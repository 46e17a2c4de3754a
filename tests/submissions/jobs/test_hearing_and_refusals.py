"""Judged runs of a task with a recording, and of one that the provider refuses."""

import pytest
from django.core.management import call_command
from django.urls import reverse
from django.utils import timezone

from leaderboard.benchmarks import loading
from leaderboard.models import Entry, TaskResult
from submissions.jobs import sweep
from submissions.jobs.dispatch import due_jobs
from submissions.jobs.settling import retry
from submissions.models import Transcription
from tests import factories
from tests.factories import run_files, submit, work
from tests.judge_scripts import passing_judge
from tests.recordings import record
from tests.scripted_model import SPEECH, bad_request, cut_off, scripted_model

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.long]


@pytest.fixture
def folder(tmp_path):
    folder = factories.benchmark_folder(tmp_path / "demo", tracks={"a": ""}, checks=None)
    record(folder / "cases/a/project/_attachments/brief.wav")
    return folder


@pytest.fixture
def version(db, folder):
    return loading.add_benchmark(folder, "demo")


@pytest.fixture
def server(monkeypatch):
    with scripted_model(passing_judge) as server:
        # A site publishes no run that a model named "scripted" judged.
        settings = {"FULLPASS_JUDGE_MODEL": "openai:example", "FULLPASS_JUDGE_MODE": "evidence"}
        for name, value in (server.environment() | settings).items():
            monkeypatch.setenv(name, value)
        yield server


def graded(owner, version, says="one two"):
    run = submit(owner, version, run_files(["a"], says), publish=True)
    work()
    run.refresh_from_db()
    return run


def test_a_site_transcribes_once_for_all_its_runs(
    version, maintainer, server, monkeypatch, tmp_path
):
    for name, value in server.transcriber_environment().items():
        monkeypatch.setenv(name, value)
    for machine in ("first", "second"):
        monkeypatch.setenv("FULLPASS_CACHE", str(tmp_path / machine))
        run = graded(maintainer, version, machine)
    assert len(server.recordings) == 1
    assert Transcription.objects.get().text == SPEECH
    assert [SPEECH in request.text for request in server.requests] == [True] * 4
    assert "transcriber scripted-ear" in str(run.assessment.grader)
    assert Entry.objects.get(retired_at=None).unheard_tasks == 0


def test_without_a_transcriber_each_page_says_so(version, maintainer, server, client, client_of):
    run = graded(maintainer, version)
    assert "1 task judged unheard" in client.get("/b/demo/").text
    [row] = client.get("/api/v1/benchmarks/demo/leaderboard/").json()["results"]
    assert row["unheard_tasks"] == 1
    assert "In 1 run on this board" in client.get(reverse("task", args=["demo", "a"])).text
    assert (
        "judged unheard" in client.get(reverse("task-result", args=[run.assessment.id, "a"])).text
    )

    # The run's two calls each reported 150 tokens of input and 20 of output.
    form = client_of(maintainer).get(reverse("regrade-run", args=[run.id]))
    assert "about 340 tokens, of which 40 are output" in form.text


def test_benchmark_check_counts_the_unheard_tasks(folder, capsys):
    call_command("benchmark", "check", str(folder))
    assert "1 of 1 tasks, such as a, are judged unheard" in "".join(capsys.readouterr())


def test_a_filtered_task_waits_for_a_maintainer(version, maintainer, submitter, server, client_of):
    server.script = lambda _: bad_request("Blocked by content_filter: PROVIDER-WORDS")
    run = graded(submitter, version)
    assert run.status == "stalled"
    assert run.errors[0]["code"] == "judge_content_filter"
    assert run.jobs.get(stalled=True).due_at is None
    sweep.wake_stalled_jobs()
    assert not due_jobs().exists()
    assert not TaskResult.objects.exists()
    assert "PROVIDER-WORDS" in client_of(maintainer).get(run.get_absolute_url()).text
    assert "PROVIDER-WORDS" not in client_of(submitter).get(run.get_absolute_url()).text
    retry(run, maintainer)
    assert due_jobs().count() == 1


def test_replies_that_are_always_cut_off_are_paid_for_in_three_tries_only(
    version, submitter, server
):
    server.script = lambda _: cut_off("Half")
    run = graded(submitter, version)
    for _ in range(2):
        assert run.jobs.filter(faults__gt=0).exclude(due_at=None).update(due_at=timezone.now()) == 1
        work()
    job = run.jobs.get(stalled=True)
    assert (job.fault_code, job.faults, job.due_at) == ("unreadable_reply", 3, None)
