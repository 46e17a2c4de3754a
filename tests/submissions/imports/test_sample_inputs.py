"""Small files in the shapes that real tools write, each with its right result on the board."""

import json
from pathlib import Path

import pytest
from django.core.cache import cache
from django.core.management import CommandError, call_command

from fullpass_formats.problems import InvalidInput
from leaderboard.accounts.tokens import issue_token
from leaderboard.benchmarks import loading
from leaderboard.models import Benchmark, Entry, Run, TaskResult
from tests.factories import api_client, write_files

SAMPLES = Path(__file__).parents[2] / "fixtures/imports"
MODEL, HARNESS = "--model=example-model", "--harness=example-agent"
pytestmark = pytest.mark.django_db


@pytest.fixture
def run(monkeypatch, capsys):
    """Imports a file of a sample's folder, and returns what the command warned of."""
    monkeypatch.setattr("fullpass.management.commands.import.prepare_site", lambda: None)

    def command(path, *flags):
        sample = path.partition("/")[0]
        if "--create" not in flags:
            loading.add_benchmark(SAMPLES / sample / "tasks.txt", sample)
        call_command("import", str(SAMPLES / path), f"--benchmark={sample}", *flags)
        return capsys.readouterr().err

    return command


def rows():
    return list(Entry.objects.filter(retired_at=None).order_by("-full_pass"))


def figures(row):
    return {
        "completion": round(row.full_pass, 2),
        "coverage": row.strict and round(row.strict, 2),
        "runs": row.runs,
        "errored": row.errored_results,
        "missing": row.missing_results,
        **{key: round(n, 6) for key, n in row.effort.items() if isinstance(n, int | float)},
    }


RIGHT_RESULTS = [
    ("aider-results/run", ["--harness=aider"], {"completion": 50, "cost_per_task": 0.05}),
    ("csv-case-status/r.csv", [MODEL], {"completion": 50, "cost_per_task": 4.5}),
    ("csv-passed-is-a-count/r.csv", [MODEL, HARNESS], {"completion": 25, "coverage": 45.83}),
    ("csv-seed-column/r.csv", [MODEL], {"completion": 62.5, "runs": 2}),
    (
        "harbor-multi-step/job",
        [],
        {"completion": 50, "cost_per_task": 1, "tokens_per_task": 2200, "seconds_per_task": 120},
    ),
    ("harbor-partial-rewards/job", [], {"completion": 0, "coverage": 85}),
    ("harbor-rate-limited/job", [], {"completion": 25, "errored": 3}),
    ("harbor-reward-scale/job", ["--full-reward=100"], {"completion": 25, "coverage": 37.5}),
    ("harbor-shards/jobs", [], {"completion": 75, "runs": 1}),
    (
        "results-per-language/results",
        [MODEL, HARNESS, "--column=task=exercise", "--column=resolved=pass_2"],
        {"completion": 75, "runs": 1},
    ),
    ("rows-cache-tokens/results.json", [], {"tokens_per_task": 100_000, "median_turns": 20}),
    ("inspect-log/log.json", [HARNESS], {"completion": 50}),
    ("json-rows/results.jsonl", [MODEL, HARNESS], {"completion": 50}),
    ("junit-per-task/run", [MODEL, HARNESS], {"completion": 50, "coverage": 75}),
    (
        "sb-cli-failed-ids/report.json",
        [MODEL, HARNESS, "--missing=zero"],
        {"errored": 4, "missing": 0},
    ),
    (
        "swe-per-instance-cost/per_instance_details.json",
        [MODEL, HARNESS],
        {"completion": 50, "cost_per_task": 0.2, "median_turns": 9},
    ),
    ("swe-pro-map/eval_results.json", [MODEL, HARNESS], {"completion": 50}),
    (
        "swe-resolved-with-error-lists/results.json",
        [MODEL, HARNESS],
        {"completion": 25, "errored": 1, "missing": 2},
    ),
    ("tb1-attempts/run", [MODEL, HARNESS], {"completion": 50, "runs": 2}),
    (
        "tb1-one-run/run",
        [],
        {"completion": 25, "coverage": 50, "errored": 1, "tokens_per_task": 1100},
    ),
]


@pytest.mark.parametrize(
    ("path", "flags", "right"), RIGHT_RESULTS, ids=[r[0] for r in RIGHT_RESULTS]
)
def test_a_sample_gives_its_right_row(run, path, flags, right):
    run(path, *flags)
    (row,) = rows()
    assert {key: figures(row).get(key) for key in right} == right


@pytest.mark.parametrize(
    ("path", "flags", "words"),
    [
        ("csv-retry-attempt/r.csv", [MODEL, HARNESS], "it is a retry"),
        ("csv-retry-attempt/r.csv", [MODEL, HARNESS, "--missing=zero"], "it is a retry"),
        ("harbor-efforts-merged/jobs/high", ["--effort=low"], 'give the effort as "high"'),
        ("harbor-reward-scale/job", [], "they are points"),
        ("sb-cli-failed-ids/report.json", [MODEL, HARNESS], "evaluation failed for 4"),
        ("sb-cli-pending-ids/report.json", [MODEL, HARNESS], "3 of the tasks are still being"),
        ("sb-cli-pending-ids/report.json", [MODEL, HARNESS, "--missing=zero"], "pending_ids"),
        ("wrong-benchmark-advice/results.json", [MODEL, HARNESS], "Is this the right benchmark"),
    ],
)
def test_a_sample_is_refused_with_its_cause_and_no_bad_advice(run, path, flags, words):
    with pytest.raises(CommandError, match=words) as refusal:
        run(path, *flags)
    assert "zero" not in str(refusal.value)
    assert "Did you mean" not in str(refusal.value)
    assert not Run.objects.exists()


def test_results_for_another_benchmark_of_this_site_name_it(run, tmp_path):
    (tmp_path / "ids").write_text("acme__app-1007\nacme__app-1008\nacme__app-1009")
    loading.add_benchmark(tmp_path / "ids", "the-other")
    with pytest.raises(CommandError, match='tasks of "the-other"'):
        run("wrong-benchmark-advice/results.json", MODEL, HARNESS)


def test_columns_that_are_not_read_are_named_and_can_be_chosen(run):
    warned = run("csv-effort-columns/r.csv", MODEL, HARNESS)
    assert 'not read: "task_seconds", "agent_turns", "total_cost_usd".' in warned
    assert rows()[0].full_pass == 50
    run(
        "csv-effort-columns/r.csv",
        MODEL,
        HARNESS,
        "--column=turns=agent_turns",
        "--earlier=replace",
    )
    assert [row.effort["median_turns"] for row in rows()] == [26.5]


def test_names_that_nearly_equal_get_a_hint(run):
    warned = run("csv-model-names/r.csv", HARNESS)
    assert '"claude-sonnet-4-5" nearly equals "Claude Sonnet 4.5"' in warned
    assert "us.anthropic.claude-sonnet-4-5-20250929-v1:0" in warned


def test_a_snapshot_of_a_model_on_the_board_gets_a_hint_and_another_version_none(run):
    path = "json-rows/results.jsonl"
    run(path, "--model=gpt-5.1", HARNESS)
    assert '"gpt-5.1" (on the board)' in run(path, "--model=gpt-5-1-2025-11-13", HARNESS)
    assert "nearly" not in run(path, "--model=gpt-5.2", HARNESS)


def test_a_column_for_each_model_gives_a_row_for_each(run):
    run("csv-wide/r.csv", HARNESS)
    assert [(row.model.name, row.full_pass) for row in rows()] == [("model-b", 75), ("model-a", 50)]


def test_each_effort_has_its_own_row(run):
    run("harbor-efforts-merged/jobs")
    assert {row.settings["effort"]: row.full_pass for row in rows()} == {"high": 100, "low": 25}


def test_an_agent_with_a_skill_has_its_own_row(run):
    run("harbor-agents-differ/job")
    skilled, plain = rows()
    assert skilled.full_pass == 100
    assert skilled.settings["skills"].startswith("x #")
    assert plain.full_pass == 0
    assert plain.settings == {}


def test_a_zero_with_no_test_report_is_named(run):
    warned = run("harbor-verifier-never-ran/job")
    assert 'no test report, though others have one: "bravo".' in warned
    assert "may never have started" in TaskResult.objects.get(task__key="bravo").message


def test_one_name_in_two_languages_is_two_tasks():
    version = loading.add_benchmark(SAMPLES / "task-list-same-name/list.json", "languages")
    keys = version.tasks.values_list("key", flat=True)
    assert sorted(keys) == ["go/clock", "go/queue", "rust/clock", "rust/queue"]


def test_a_name_that_a_task_list_has_twice_is_refused(tmp_path):
    (tmp_path / "list.json").write_text('[{"name": "a", "in": "go"}, {"name": "a", "in": "c"}]')
    with pytest.raises(InvalidInput, match='Task "a" is there twice'):
        loading.add_benchmark(tmp_path / "list.json", "twice")


def test_a_name_may_hold_a_joined_emoji(run):
    name = "Agent \N{WOMAN}\N{ZERO WIDTH JOINER}\N{PERSONAL COMPUTER}"
    run("json-rows/results.jsonl", MODEL, f"--harness={name}")
    assert rows()[0].harness_version.harness.name == name


def test_tokens_are_priced_as_of_the_day_of_the_trial(run, tmp_path):
    trial = {
        "task_name": "a",
        "started_at": "2025-05-01T10:00:00Z",
        "agent_info": {"name": "h", "model_info": {"name": "o3"}},
        "agent_result": {"n_input_tokens": 1_000_000, "n_output_tokens": 0},
        "verifier_result": {"rewards": {"reward": 1}},
    }
    write_files(tmp_path, {"job/a__1/result.json": json.dumps(trial)})
    loading.add_task_list("dated", ["a"])
    call_command("import", str(tmp_path), "--benchmark=dated")
    # OpenAI cut this price from $10 to $2 in June 2025.
    assert rows()[0].effort["cost_per_task"] == pytest.approx(10)
    assert rows()[0].effort["prices_as_of"] == "2025-05-01"


def test_a_repeat_with_equal_outcomes_counts_and_a_copy_does_not(run):
    for name in ("run1", "run2", "run3", "run2"):
        run(f"repeat-with-same-outcomes/{name}.json", MODEL, HARNESS)
    (row,) = rows()
    assert row.runs == 3
    assert row.full_pass == 50


def test_attempts_are_counted_in_the_database_which_every_web_process_shares(submitter, settings):
    settings.DAILY_IMPORTS = 2
    loading.add_benchmark(SAMPLES / "import-attempt-limit/tasks.txt", "demo")
    client, statuses = api_client(submitter), []
    for _ in range(22):
        # Each process has a cache of its own.
        cache.clear()
        with (SAMPLES / "import-attempt-limit/bad.csv").open("rb") as file:
            fields = {"benchmark": "demo", "file": file, "model": "m", "harness": "h"}
            statuses.append(client.post("/api/v1/imports/", fields).status_code)
    assert statuses == [400] * 20 + [429] * 2


def test_create_makes_the_benchmark_from_a_stated_task_list(run):
    run("tb1-one-run/run", "--create")
    (row,) = rows()
    assert row.task_set.size == 4
    assert row.model.name == "example-model"


@pytest.mark.django_db(transaction=True)
def test_create_works_on_another_site_for_its_maintainers(
    run, live_server, maintainer, submitter, monkeypatch
):
    flags = ["--create", f"--site={live_server.url}", "--publish"]
    monkeypatch.setenv("FULLPASS_TOKEN", issue_token(submitter))
    with pytest.raises(CommandError, match="Only a maintainer"):
        run("tb1-one-run/run", *flags)
    assert not Benchmark.objects.exists()
    monkeypatch.setenv("FULLPASS_TOKEN", issue_token(maintainer))
    run("tb1-one-run/run", *flags)
    assert rows()[0].task_set.size == 4


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("wrong-benchmark-advice/results.json", "do not state the benchmark's whole task list"),
        ("swe-resolved-with-error-lists/results.json", "do not name the model"),
    ],
)
def test_a_refused_create_leaves_no_benchmark(run, path, words):
    with pytest.raises(CommandError, match=words):
        run(path, "--create")
    assert not Benchmark.objects.exists()
