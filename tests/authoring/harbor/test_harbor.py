"""`fullpass harbor`, on a small benchmark and job folders laid out as Harbor's are."""

import json
import re
import shutil
import tomllib
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta

import pytest
from django.core.management import CommandError, call_command

from fullpass_formats.benchmarks.tasks import Caps
from fullpass_formats.grades.results import CriterionGrade, Finding, TaskGrade
from fullpass_formats.importers.formats.harbor_trials import LAYER_FILE, UNGRADED_REWARD
from fullpass_formats.importers.reading import read_results
from fullpass_formats.logs.run_effort import read_effort
from fullpass_formats.problems import InvalidInput
from fullpass_formats.runs.effort import over_cap
from fullpass_formats.runs.harbor_jobs import exported_folder, exported_name, runs_in
from fullpass_formats.runs.run_folder import read_run
from grading.local.batch import Batch

MARKER = "planted-7f3a9c"
ODD = '表格 "sort"..😀'
IDS = ["budget", ODD]
SUITE = {"command": f"pytest {MARKER}.py", "fail_to_pass": [MARKER]}
START = datetime(2026, 1, 1, tzinfo=UTC)
TRAJECTORY = {
    "schema_version": "ATIF-v1.6",
    "steps": [{"source": "agent", "message": "Done."}, {"source": "agent", "message": "Yes."}],
}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_text() for file in files}


@pytest.fixture(autouse=True)
def bench(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "bench", {"benchmark.toml": "[caps]\nseconds = 90\nturns = 7"})
    for task_id in IDS:
        files = {
            "project/index.html": "<p>Before</p>",
            "user_queries.json": [{"text": "Show the total."}],
            "rubric.json": {"criteria": [f"It says {MARKER}."]},
            "checks.py": f"def criterion_1(page): assert '{MARKER}'",
            "flip/data.js": MARKER,
        }
        write(tmp_path / "bench/cases" / task_id, files)
    return tmp_path / "bench"


@pytest.fixture
def add_trial(tmp_path):
    made = []

    def add_trial(task, *, error=None, seconds=30, status="ok", model="example", **changes):
        folder = tmp_path / "job" / f"trial-{99 - len(made)}"
        start = START + timedelta(hours=len(made))
        made.append(folder)
        end = start + timedelta(seconds=seconds)
        result = {
            "task_name": exported_name(task),
            "started_at": start.isoformat(),
            "config": {"agent": {"kwargs": {"reasoning_effort": "high", "api_key": MARKER}}},
            "agent_info": {"name": "codex", "version": "1.10", "model_info": {"name": model}},
            "agent_result": {"n_input_tokens": 100, "n_cache_tokens": 60, "n_output_tokens": 5},
            "agent_execution": {"started_at": start.isoformat(), "finished_at": end.isoformat()},
            "verifier_result": {"rewards": {UNGRADED_REWARD: 0}},
            "exception_info": error and {"exception_type": error},
        }
        files = {
            "config.json": {},
            "trial.log": "",
            "result.json": result | changes,
            "agent/trajectory.json": TRAJECTORY,
            "artifacts/manifest.json": [{"destination": "artifacts/app", "status": status}],
            "artifacts/app/index.html": f"Attempt {len(made)}",
        }
        write(folder, files)
        return folder

    return add_trial


def export():
    call_command("harbor", "export", "bench", "--out", "out")


def collect():
    call_command("harbor", "collect", "job", "bench", "--out", "out")


def test_an_export_has_the_request_app_and_cap_and_nothing_hidden(bench, tmp_path, capsys):
    (bench / "cases/budget/project/peek.json").symlink_to("../rubric.json")
    (bench / "cases/budget/project/other").symlink_to("../flip")
    export()
    files = contents(tmp_path / "out")
    assert MARKER in json.dumps(contents(bench))
    assert MARKER not in json.dumps(files)
    assert len(files) == 10
    assert files["budget/environment/app/index.html"] == "<p>Before</p>"
    assert files["budget/instruction.md"].endswith("\nShow the total.\n")
    settings = tomllib.loads(files[f"{exported_folder(ODD)}/task.toml"])
    assert settings["agent"] == {"timeout_sec": 90}
    assert settings["metadata"] == {"fullpass_task": ODD}
    said = capsys.readouterr().err
    assert "project/peek.json" in said
    assert "max_turns=7" in said


def test_a_download_with_no_criteria_or_caps_is_exported(bench, tmp_path):
    for file in [bench / "benchmark.toml", *bench.glob("cases/*/rubric.json")]:
        file.unlink()
    export()
    assert "agent" not in tomllib.loads((tmp_path / "out/budget/task.toml").read_text())


def test_a_starting_app_that_is_a_link_is_refused(bench, tmp_path):
    shutil.rmtree(bench / "cases/budget/project")
    (bench / "cases/budget/project").symlink_to(".")
    with pytest.raises(CommandError, match="could lead to criteria"):
        export()
    assert not (tmp_path / "out").exists()


def test_a_draft_is_not_exported(bench, tmp_path):
    write(bench, {"cases/budget/draft.json": {}})
    with pytest.raises(CommandError, match="cases/budget: This task is a draft"):
        export()
    assert not (tmp_path / "out").exists()


def test_a_folder_in_use_is_left_alone(tmp_path):
    write(tmp_path / "out", {"mine.txt": "Mine"})
    with pytest.raises(CommandError, match="new or empty"):
        export()
    assert contents(tmp_path / "out") == {"mine.txt": "Mine"}


def test_names_are_safe_and_distinct():
    ids = [
        "a-b",
        "a b",
        "a_b",
        "a..b",
        "-a",
        "表",
        "格",
        "x" * 200,
        "x" * 199,
        exported_folder("a b"),
    ]
    names = {exported_folder(task_id) for task_id in ids}
    assert len(names) == len(ids)
    assert all(re.fullmatch("[a-z0-9][a-z0-9-]{0,64}[a-z0-9]", name) for name in names)


def test_one_run_is_written_at_the_top_and_fully_tagged(add_trial, tmp_path):
    for task_id in IDS:
        add_trial(task_id)
    collect()
    run = read_run(tmp_path / "out", IDS)
    tags = run.manifest
    assert (tags.model, tags.harness, tags.harness_version) == ("example", "codex", "1.10")
    assert tags.settings == {"effort": "high", "mode": "agentic"}
    assert run.apps[ODD].files["index.html"].read_text() == "Attempt 2"
    assert run.warnings == []
    figures = read_effort(run, require_logs=True).efforts[ODD].figures
    assert figures == {"turns": 2, "fresh_input": 40, "cache_read": 60, "output": 5, "seconds": 30}
    assert MARKER not in json.dumps(contents(tmp_path / "out"))


@pytest.mark.parametrize("agent", ["nop", "my-agent"])
def test_no_mode_is_stated_for_an_agent_not_known_to_be_agentic(add_trial, tmp_path, agent):
    for task_id in IDS:
        add_trial(task_id, agent_info={"name": agent})
    collect()
    assert read_run(tmp_path / "out", IDS).manifest.settings == {"effort": "high"}


def test_models_setups_and_repeats_are_separate_runs(add_trial, tmp_path):
    for changes in [{}, {}, {"model": "../other"}, {"model": "../other", "config": {}}]:
        for task_id in IDS:
            add_trial(task_id, **changes)
    collect()
    apps = {f.parts[-3]: f.read_text() for f in tmp_path.glob("out/*/budget/index.html")}
    assert (apps.pop("codex--example--1"), apps.pop("codex--example--2")) == (
        "Attempt 1",
        "Attempt 3",
    )
    assert sorted(apps) == ["codex--other--1", "codex--other--2"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"error": "EnvironmentStartTimeoutError", "agent_execution": None}, "did not run"),
        ({"error": "NonZeroAgentExitCodeError", "agent_execution": None}, "did not run"),
        ({"error": "ApiRateLimitError"}, "ApiRateLimitError"),
        ({"error": "NeverSeenError"}, "NeverSeenError"),
        ({"status": "failed"}, "did not bring the app back"),
    ],
)
def test_a_failure_of_the_cluster_is_left_missing(add_trial, tmp_path, capsys, changes, cause):
    add_trial(ODD)
    add_trial("budget", **changes)
    with pytest.raises(CommandError, match="Some trials are missing"):
        collect()
    assert cause in capsys.readouterr().err
    assert read_run(tmp_path / "out", IDS, missing_as_zero=True).missing == ["budget"]


def test_a_crash_before_any_reply_and_broken_trials_are_no_attempts(add_trial, tmp_path):
    crashed = add_trial("budget", error="NonZeroAgentExitCodeError", agent_result=None)
    write(crashed, {"agent/trajectory.json": TRAJECTORY | {"steps": []}})
    (add_trial(ODD) / "result.json").unlink()
    write(add_trial(ODD), {"result.json": '{"task_name": '})
    with pytest.raises(CommandError) as refusal:
        collect()
    for cause in ("no reply from the model", "did not finish", "cut short"):
        assert cause in str(refusal.value)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("error", "seconds", "zero"),
    [
        ("AgentTimeoutError", 90.4, True),
        ("ContextWindowExceededError", 30, False),
        ("VerifierTimeoutError", 30, False),
    ],
)
def test_an_attempt_is_kept_and_held_to_the_cap(add_trial, tmp_path, error, seconds, zero):
    add_trial(ODD)
    trial = add_trial("budget", error=error, seconds=seconds)
    steps = [{"source": "agent", "timestamp": f"2026-01-01T00:00:{s}Z"} for s in (10, 20)]
    write(trial, {"agent/trajectory.json": TRAJECTORY | {"steps": steps}})
    collect()
    effort = read_effort(read_run(tmp_path / "out", IDS)).efforts["budget"]
    assert bool(over_cap(effort, Caps(seconds=90))) is zero


def test_no_link_is_followed_out_of_a_trial(add_trial, bench, tmp_path):
    write(tmp_path, {"private/log.json": TRAJECTORY | {"notes": MARKER}})
    trial, linked = add_trial("budget"), add_trial(ODD)
    write(trial, {"artifacts/app/node_modules/a/index.js": MARKER})
    (trial / "artifacts/app/peek.json").symlink_to(bench / "cases/budget/rubric.json")
    (trial / "agent/trajectory.json").unlink()
    (trial / "agent/trajectory.json").symlink_to(tmp_path / "private/log.json")
    shutil.rmtree(linked / "artifacts/app")
    (linked / "artifacts/app").symlink_to(tmp_path / "private")
    with pytest.raises(CommandError, match="Some trials are missing"):
        collect()
    assert sorted(contents(tmp_path / "out")) == ["budget/index.html", "run.json"]


def test_a_wrong_folder_or_benchmark_is_refused(add_trial):
    with pytest.raises(CommandError, match="no trials here"):
        collect()
    add_trial("budget")
    add_trial("another")
    with pytest.raises(CommandError, match="the one that was exported"):
        collect()


@pytest.mark.parametrize("changes", [{"verifier_result": None}, {"task_name": "renamed/budget"}])
def test_import_refuses_the_job_by_either_mark(add_trial, tmp_path, changes):
    add_trial("budget", **changes)
    with pytest.raises(InvalidInput, match="fullpass harbor collect"):
        read_results(tmp_path / "job", {"budget": ()})


@pytest.mark.parametrize(
    ("environment", "lines"),
    [
        (
            {"python": "3.9", "pip": ["six==1.16.0", "a[b]==1"], "pip_dependencies": False},
            ["FROM python:3.9", "RUN pip install --no-cache-dir --no-deps six==1.16.0 'a[b]==1'"],
        ),
        ({"node": "20.11"}, ["FROM node:20"]),
        (
            {"python": "3.12", "node": "24"},
            ["FROM python:3.12", "COPY --from=node:24 /usr/local/ /usr/local/"],
        ),
    ],
)
def test_a_task_is_exported_onto_its_own_languages(bench, tmp_path, environment, lines):
    write(bench, {"cases/budget/task.json": {"environment": environment, "tests": SUITE}})
    export()
    files = contents(tmp_path / "out")
    assert files["budget/environment/Dockerfile"].splitlines()[:-2] == lines
    assert MARKER not in json.dumps(files)


def test_npm_packages_are_installed_from_the_tasks_lock_file(bench, tmp_path):
    environment = {"node": "22", "npm": {"esbuild": "0.25.0"}, "install_scripts": ["esbuild"]}
    write(bench, {"cases/budget/task.json": {"environment": environment, "tests": SUITE}})
    write(bench, {"cases/budget/package-lock.json": {"lockfileVersion": 3}})
    export()
    files = contents(tmp_path / "out/budget/environment")
    assert json.loads(files["packages/package.json"]) == {"dependencies": {"esbuild": "0.25.0"}}
    assert json.loads(files["packages/package-lock.json"]) == {"lockfileVersion": 3}
    assert "npm rebuild esbuild" in files["Dockerfile"]


@pytest.mark.parametrize(
    ("environment", "beside"),
    [
        ({"image": "lab/tools:1"}, set()),
        ({"dockerfile": "image/Containerfile"}, {"Containerfile", "tool.sh"}),
        ({"dockerfile": "Dockerfile"}, {"project/index.html"}),
        ({"dockerfile": "hidden/Dockerfile"}, {"project/index.html"}),
    ],
)
def test_a_task_is_exported_onto_its_own_image(bench, tmp_path, environment, beside):
    recipes = ("Dockerfile", "image/Containerfile", "hidden/Dockerfile")
    write(bench / "cases/budget", dict.fromkeys(recipes, "FROM lab/tools:1"))
    write(bench / "cases/budget", {"image/tool.sh": "true", "hidden/test_it.py": MARKER})
    write(bench, {"cases/budget/task.json": {"environment": environment, "tests": SUITE}})
    export()
    files = contents(tmp_path / "out/budget/environment")
    assert files.pop("Dockerfile").startswith("FROM lab/tools:1\nCOPY ")
    assert files.keys() == {".fullpass-project/index.html", *beside}
    assert MARKER not in json.dumps(contents(tmp_path / "out"))


@pytest.fixture
def harbor_bench(bench):
    """In place of the benchmark, one Harbor task with steps."""
    shutil.rmtree(bench)
    settings = f"""
        environment.cpus = 2
        metadata.solution_explanation = "{MARKER}"
        verifier.timeout_sec = 30
        verifier.env.ANSWER = "{MARKER}"
        solution.env.ANSWER = "{MARKER}"
        [[steps]]
        name = "first"
        min_reward = 1
        agent.timeout_sec = 60
        verifier.env.ANSWER = "{MARKER}"
    """
    files = {
        "task.toml": settings,
        "environment/Dockerfile": "FROM debian",
        "steps/first/instruction.md": "Write a note.",
        "steps/first/workdir/setup.sh": "true",
        "steps/first/tests/test.sh": MARKER,
        "steps/first/solution/solve.sh": MARKER,
        "README.md": MARKER,
    }
    write(bench / "Note", files)


@pytest.mark.usefixtures("harbor_bench")
def test_a_harbor_task_is_exported_as_it_is_less_what_is_hidden(tmp_path):
    export()
    files = contents(tmp_path / "out/Note")
    assert MARKER not in json.dumps(files)
    assert UNGRADED_REWARD in files.pop("tests/test.sh")
    assert tomllib.loads(files.pop("task.toml")) == {
        "environment": {"cpus": 2},
        "metadata": {},
        "verifier": {"timeout_sec": 30},
        "steps": [{"name": "first", "agent": {"timeout_sec": 60}, "verifier": {}}],
    }
    assert files == {
        "environment/Dockerfile": "FROM debian",
        "steps/first/instruction.md": "Write a note.",
        "steps/first/workdir/setup.sh": "true",
    }


@pytest.mark.usefixtures("harbor_bench")
@pytest.mark.parametrize(
    "names",
    [
        {"task_name": "lab/other-name", "config": {"task": {"path": "tasks/note"}}},
        {"task_name": "lab/note", "config": {"task": {"path": None}}},
    ],
)
def test_a_harbor_tasks_trial_comes_back_as_its_layer(add_trial, tmp_path, names):
    write(add_trial("unused", **names), {LAYER_FILE: "The changes"})
    collect()
    files = contents(tmp_path / "out")
    assert sorted(files) == ["Note.layer.tar.gz", "logs/Note.json", "run.json"]
    assert files["Note.layer.tar.gz"] == "The changes"


@pytest.mark.usefixtures("harbor_bench")
def test_a_job_run_without_the_plug_in_is_told_of_it(add_trial):
    add_trial("unused", task_name="note")
    with pytest.raises(CommandError, match="--plugin fullpass"):
        collect()


@pytest.mark.usefixtures("harbor_bench")
def test_an_outage_in_one_step_leaves_the_trial_out(add_trial):
    ran = {"agent_execution": {"finished_at": START.isoformat()}}
    steps = [ran, ran | {"exception_info": {"exception_type": "ApiRateLimitError"}}]
    trial = add_trial("unused", task_name="note", agent_execution=None, step_results=steps)
    write(trial, {LAYER_FILE: "The changes"})
    with pytest.raises(CommandError, match="ended with ApiRateLimitError"):
        collect()


def test_a_job_is_opened_as_its_runs_and_any_other_folder_as_itself(add_trial, bench, tmp_path):
    for task_id in IDS * 2:
        add_trial(task_id)
    with runs_in(tmp_path / "job", IDS, print) as runs:
        first, second = (read_run(run, IDS) for run in runs)
        assert second.apps["budget"].files["index.html"].read_text() == "Attempt 3"
        assert first.manifest.id != second.manifest.id
    with runs_in(bench, IDS, print) as runs:
        assert runs == [bench]


def test_grade_takes_every_run_of_a_job(capsys, add_trial):
    for task_id in IDS * 2:
        add_trial(task_id)
    call_command("grade", "bench", "job")
    assert capsys.readouterr().out.count("Run codex--example--") == 2


@pytest.mark.parametrize(("repeats", "lost_to_an_outage"), [(1, 0), (3, 0), (1, 1)])
def test_compare_reads_what_collect_writes(
    add_trial, tmp_path, monkeypatch, capsys, repeats, lost_to_an_outage
):
    def grade(_, task, app, evidence):
        evidence.mkdir(parents=True)
        verdict = "FAIL" if (app / "broken").exists() else "PASS"
        criterion = CriterionGrade(first=Finding(verdict=verdict, source="check"))
        return TaskGrade(task_id=task.id, outcome="graded", criteria=[criterion])

    monkeypatch.setattr(Batch, "grade", grade)
    for side in ("base", "new"):
        for task_id in IDS * repeats:
            write(add_trial(task_id), {"artifacts/app/broken": "Yes"} if side == "new" else {})
        for task_id in IDS * lost_to_an_outage:
            add_trial(task_id, error="RateLimitError")
        with pytest.raises(CommandError) if lost_to_an_outage else nullcontext():
            call_command("harbor", "collect", "job", "bench", "--out", side)
        shutil.rmtree(tmp_path / "job")
    capsys.readouterr()
    with pytest.raises(CommandError) as failure:
        call_command("compare", "base", "new", "--benchmark", "bench", "--json", "--max-drop", "50")
    assert failure.value.returncode == 1, failure.value
    found = json.loads(capsys.readouterr().out)
    assert found["new"]["runs"] == repeats
    assert found["lost"] == sorted(IDS)
