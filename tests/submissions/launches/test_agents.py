"""Launches from start to board, with a real gateway, sandbox and grader, and a scripted harness."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from leaderboard.benchmarks.loading import add_benchmark
from leaderboard.models import Entry, Run, TaskResult
from submissions.launches import agents, budgets, launching
from submissions.launches.progress import progress_of
from submissions.models import Job, Launch
from submissions.regrading import stalled_runs
from tests import factories
from tests.authoring.gateway.scripted_provider import WAIT, scripted_provider
from tests.authoring.solve.streaming_model import KEY
from tests.authoring.solve.test_follow_ups import SERVE, SERVER_IN_STEPS
from tests.containers import REWARD_BY_STATUS, write_task
from tests.crawl import crawl
from tests.factories import SECRET
from tests.live import Site
from tests.services import wait_for
from tests.submissions.launches.offers import OFFER, launch, runs_of

# It asks its model once a turn and meets one more criterion. Its log understates what it spent.
HARNESS = """
import json, os, sys, urllib.request
told = sys.stdin.read()
usage = {"input_tokens": 1, "output_tokens": 1}
print(json.dumps({"type": "system", "subtype": "init", "model": "small", "session_id": "s"}))
print(json.dumps({"type": "assistant", "message": {"id": "m", "content": [], "usage": usage}}))
print(json.dumps({"type": "result", "subtype": "success", "total_cost_usd": 0.001, "usage": usage}))
body = {"model": "small", "max_tokens": 1000, "messages": [{"role": "user", "content": told}]}
headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)).read()
words = "one two" if "says one" in open("index.html").read() else "one"
open("knows.txt", "w").write(f"{told} {os.environ}")
open("index.html", "w").write(f"<p>This finished app says {words}.</p>")
"""
# A call costs 10 cents, and a dollar at worst.
CONFIGURATION = """
[providers.acme]
url = "{url}/v1"
key_variable = "ACME_CREDENTIAL"
apis = ["chat"]
models.small.price = {{ input = 0, output = 1000 }}

[harnesses.scripted]
version = "1.0"
command = "python3 {harness}"
"""
REPLY = {
    "model": "small-0501",
    "choices": [{"message": {"role": "assistant", "content": "Done."}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 700, "completion_tokens": 100},
}
ONE_TASK = {"a": ""}


@pytest.fixture
def provider(configure, tmp_path, monkeypatch):
    monkeypatch.setenv("ACME_CREDENTIAL", KEY)
    (harness := tmp_path / "harness.py").write_text(HARNESS)
    with scripted_provider(REPLY) as server:
        configure(CONFIGURATION.format(url=server.url, harness=harness))
        yield server


@pytest.fixture
def version(transactional_db, stored_files, tmp_path):
    return factories.benchmark(tmp_path / "demo", tracks=ONE_TASK)


def progress():
    return progress_of(Launch.objects.get())


def test_a_spent_budget_pauses_between_turns_and_nothing_secret_is_shown(
    provider, version, submitter, maintainer, client_of, stored_files, caplog
):
    budgets.set_allowance(submitter, 5, maintainer)
    started = launch(submitter, version, budget=1.05, harnesses=["scripted"], follow_ups=1)
    factories.work()
    assert (progress().status, progress().spent) == ("paused", 0.1)
    assert not TaskResult.objects.exists()

    launching.resume(started, submitter, 2)
    factories.work()
    assert (progress().status, progress().spent) == ("finished", 0.2)
    request, follow_up = (each.body["messages"][0]["content"] for each in provider.received)
    assert "Count, in task a." in request
    assert "1 of" in follow_up
    [run] = runs_of(started)
    assert run.conditions["served_models"] == ["small-0501"]
    first = run.assessment.scores.get()
    assert (first.full_pass, first.strict, first.effort["cost_per_task"]) == (0, 50, 0.1)
    assert first.effort["tokens_per_task"] == 800

    start = [started.get_absolute_url(), f"/api/v1/runs/{run.id}/tasks/"]
    seen = b"".join(content for _, content in crawl(client_of(submitter), start).values())
    assert SECRET not in seen.decode(errors="replace") + follow_up
    kept = b"".join(file.read_bytes() for file in stored_files())
    assert b"OPENAI_BASE_URL" in kept
    assert KEY not in (seen + kept).decode(errors="replace") + caplog.text


def test_one_huge_request_stops_its_own_task_and_no_other(
    provider, transactional_db, stored_files, maintainer, client_of, tmp_path
):
    greedy = HARNESS.replace(": 1000,", ': 10**7 if "task a" in told else 1000,')
    (tmp_path / "harness.py").write_text(greedy)
    version = factories.benchmark(tmp_path / "demo", tracks={"a": "", "b": ""})
    started = launch(maintainer, version, harnesses=["scripted"])
    factories.work()
    assert [result.task.key for result in TaskResult.objects.all()] == ["b"]
    held = Job.objects.get(task__key="a")
    assert held.fault_code == "over_share"
    assert held.due_at is None
    assert progress().spent == 0.1
    assert "Raise the budget" in client_of(maintainer).get(started.get_absolute_url()).text


@pytest.mark.parametrize(
    ("status", "code"), [(503, "provider_unavailable"), (401, "launch_misconfigured")]
)
def test_a_providers_failure_holds_the_task_back_and_never_scores_it(
    provider, version, maintainer, status, code
):
    provider.answer = status, {"error": {"message": f"No, {KEY}."}}
    launch(maintainer, version, harnesses=["scripted"])
    factories.work()
    job = Job.objects.get()
    assert (job.state, job.fault_code, job.costly_faults) == ("waiting", code, 0)
    assert KEY not in job.fault_message + job.fault_detail
    assert not TaskResult.objects.exists()
    assert not Entry.objects.exists()
    assert progress().spent == 0


def test_a_follow_up_that_is_scored_zero_leaves_the_first_turn_as_it_was(
    provider, version, maintainer
):
    refusal = {"error": {"message": "No."}}
    provider.answer = 200, lambda: REPLY if len(provider.received) == 1 else refusal
    [run] = runs_of(launch(maintainer, version, harnesses=["scripted"], follow_ups=1))
    factories.work()
    Job.objects.update(stalled=True, fault_code="agent_failed")
    stalled_runs.zero_stalled_tasks(run, maintainer, "It fills the disk.")
    score = run.assessment.scores.get()
    assert [turn["strict"] for turn in score.curves[0]["turns"]] == [50, 0]
    assert (score.strict, score.effort["cost_per_task"]) == (50, 0.1)


@pytest.mark.slow
def test_a_task_that_needs_a_process_is_graded_in_place_and_counted_apart(
    provider, configure, transactional_db, stored_files, maintainer, client, tmp_path
):
    serving = {
        "solution/solve.sh": f"#!/bin/bash\n{SERVE}",
        "tests/test.sh": f"#!/bin/bash\ncurl -sf localhost:8000\n{REWARD_BY_STATUS}",
        "tests/test_sums.py": None,
    }
    write_task(tmp_path / "tasks/server", serving)
    write_task(tmp_path / "tasks/sums")
    version = add_benchmark(tmp_path / "tasks", "tasks")
    asking = HARNESS.partition("words =")[0]
    (harness := tmp_path / "serving.py").write_text(f"{asking}os.system({SERVE!r})")
    configure(CONFIGURATION.format(url=provider.url, harness=harness))
    launch(maintainer, version, harnesses=["scripted"], publish=True)
    factories.work()

    assert not list(Job.objects.exclude(state="done").values("fault_message", "fault_detail"))
    assert Run.objects.get().visibility == "published"
    [row] = client.get("/api/v1/benchmarks/tasks/leaderboard/").json()["results"]
    assert (row["tasks"], row["full_pass"]) == (1, 0)
    assert row["caveats"][0].startswith("finished 1 of 1 attempt at tasks that need a running")
    assert "graded in place. It is finished" in TaskResult.objects.get(task__key="server").message
    assert "sha256:" in TaskResult.objects.get(task__key="sums").image


def test_a_task_with_steps_that_needs_a_process_is_left_out_before_anything_is_spent(
    provider, transactional_db, stored_files, maintainer, tmp_path
):
    write_task(tmp_path / "tasks/server", SERVER_IN_STEPS)
    version = add_benchmark(tmp_path / "tasks", "tasks")
    started = launch(maintainer, version, harnesses=["scripted"], repeats=2, publish=True)
    factories.work()

    assert progress().status == "finished"
    assert provider.received == []
    for run in runs_of(started):
        [result] = run.assessment.results.all()
        assert result.outcome == "left_out"
        assert "No agent was started" in result.message
    assert not Entry.objects.exists()


def test_a_worker_serves_only_the_queues_whose_harness_and_key_it_has(
    configure, tmp_path, monkeypatch
):
    programs = {"codex": "codex-cli 0.177.3", "opencode": "1.0.0"}
    offer = OFFER.replace('claude-code.version = "2.1.358"', "")
    for name, says in programs.items():
        (program := tmp_path / name).write_text(f"#!/bin/sh\necho {says}\n")
        program.chmod(0o755)
        offer += f'{name}.program = "{program}"\n'
    configure(offer)
    monkeypatch.setattr(agents, "has_engine", lambda: False)
    findings, queues = agents.survey()
    assert queues == []
    lacking = {finding.name: finding.detail for finding in findings if not finding.ok}
    assert lacking == {
        "Provider acme": "ACME_KEY is not set.",
        "Harness opencode": f"{tmp_path}/opencode is at version 1.0.0, and 1.19.5 is pinned.",
    }
    monkeypatch.setenv("ACME_KEY", KEY)
    assert agents.survey()[1] == ["agents_codex_0-177-3_acme"]


def agents_worker_of(server):
    children = Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split()
    commands = {int(pid): Path(f"/proc/{pid}/cmdline").read_text() for pid in children}
    return next(pid for pid, command in commands.items() if "--queues=agents" in command)


def test_killing_a_worker_in_mid_turn_loses_no_turn_and_counts_no_cost_twice(
    provider, settings, tmp_path
):
    provider.answer = 200, lambda: [WAIT] if len(provider.received) == 2 else REPLY
    quick = {"FULLPASS_LEASE_SECONDS": "8", "FULLPASS_SWEEP_SECONDS": "1"}
    site = Site.at(tmp_path, FULLPASS_LAUNCH_CONFIG=settings.LAUNCH_CONFIG, **quick)
    folder = factories.benchmark_folder(tmp_path / "demo", tracks=ONE_TASK)
    site.run("benchmark", "add", folder, "--slug", "demo")
    site.environment["FULLPASS_TOKEN"] = site.token()
    command = [site.program, "launch", f"--site={site.url}", "--benchmark=demo", "--model=small"]
    command += [
        "--harness=scripted",
        "--follow-ups=1",
        "--budget=3",
        "--publish",
        "--wait",
        "--json",
    ]
    with (
        site.serving("--empty") as server,
        subprocess.Popen(command, env=site.environment, stdout=subprocess.PIPE) as client,
    ):
        try:
            wait_for(lambda: len(provider.received) == 2, what="the second turn's call")
            os.kill(agents_worker_of(server), signal.SIGKILL)
            launched = json.loads(client.communicate(timeout=180)[0])
        finally:
            client.kill()
        [row] = site.api().get("benchmarks/demo/leaderboard/").json()["results"]

    told = [each.body["messages"][0]["content"] for each in provider.received]
    assert ["is not finished" in text for text in told] == [False, True, True]
    assert launched["state"] == "finished"
    assert launched["assumed"] == 1
    assert launched["spent"] == pytest.approx(0.1 + 1 + 0.1)
    assert (row["run_by_site"], row["full_pass"], row["strict"]) == (True, 0, 50)
    assert row["effort"]["cost_per_task"] == 0.1

    site.run("backup", tmp_path / "backup.tar")
    written = [tmp_path / "backup.tar", tmp_path / "serve.log", *(tmp_path / "data").glob("db.*")]
    assert not [file for file in written if KEY.encode() in file.read_bytes()]
