"""Results that are easy to get silently wrong: outages, retries, rewards and look-alike formats."""

import json
from dataclasses import replace

import pytest
from backports.zstd import zipfile

from fullpass_formats.grades.verdicts import encode
from fullpass_formats.importers.importer import Choices
from fullpass_formats.importers.limits import UPLOADED
from fullpass_formats.importers.reading import (
    pack_results,
    read_as_listed,
    read_results,
    stated_tasks,
)
from fullpass_formats.limits import Limits
from fullpass_formats.problems import InvalidInput
from tests import import_samples as samples
from tests.factories import write_files
from tests.import_samples import CASES

JUNIT = '<testsuite><testcase name="x"/><testcase name="y">{}</testcase></testsuite>'


@pytest.fixture
def read(tmp_path):
    """Also checks that what `import --site` would send reads the same."""

    def reader(files, cases=CASES, limits=UPLOADED, **answers):
        texts = {n: v if isinstance(v, str) else json.dumps(v) for n, v in files.items()}
        folder, choices = write_files(tmp_path / "given", texts), Choices(**answers)
        results = read_results(folder, cases, limits=limits, choices=choices)
        pack_results(folder, tmp_path / "packed.zip", choices)
        assert read_results(tmp_path / "packed.zip", cases, choices=choices).runs == results.runs
        return results

    return reader


def outcomes(results):
    """For each run, a letter for each task: y or n, e for errored and m for missing."""
    return [
        "".join("ny"[t.full_pass] if t.outcome == "graded" else t.outcome[0] for t in run.tasks)
        for run in results.runs
    ]


def job(rewards, name="job", **changes):
    files = {}
    for task, reward in rewards.items():
        ((path, text),) = samples.trial(task, reward, job=name).items()
        files[path] = json.loads(text) | (changes if task != "a" or "config" in changes else {})
    return files


def failure(kind, **more):
    return {"exception_type": kind, **more}


def rows(**columns):
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def inspect_log(values, **header):
    listed = [
        {"id": task, "scores": {"s": {"value": v}}} for task, v in zip("abc", values, strict=True)
    ]
    return {"status": "success", "eval": {"task": "t", "model": "m"}, "samples": listed} | header


def aider(task, *tries, language="go"):
    result = (
        {"testcase": task, "model": "m", "tests_outcomes": tries} if tries else {"exception": "x"}
    )
    return {f"run/{language}/exercises/practice/{task}/.aider.results.json": result}


REWARDS = {"a": 1, "b": 0, "c": 0}
TB1 = rows(
    task_id="abc",
    is_resolved=[True, False, False],
    failure_mode=["unset", "agent_timeout", "agent_installation_failed"],
)
READINGS = {
    "an overload": (job(REWARDS, exception_info=failure("ApiOverloadedError")), ["yee"]),
    "the agent's timeout": (job(REWARDS, exception_info=failure("AgentTimeoutError")), ["ynn"]),
    "a step's outage": (
        job(REWARDS, step_results=[{"exception_info": failure("APIError")}]),
        ["yee"],
    ),
    "a reward marked invalid": (job(REWARDS, reward_valid=False), ["yee"]),
    "a policy that keeps the reward": (
        job(
            REWARDS, exception_info=failure("ApiError", policy_override={"has_valid_reward": True})
        ),
        ["ynn"],
    ),
    "a retry of the outage": (
        job(REWARDS, exception_info=failure("ApiRateLimitError")) | job({"b": 1, "c": 0}, "later"),
        ["yyn"],
    ),
    "two repeats in two shards each": (
        job({"a": 1}, "1a")
        | job({"b": 1, "c": 0}, "1b")
        | job({"a": 0}, "2a")
        | job({"b": 0, "c": 1}, "2b"),
        ["yyn", "nny"],
    ),
    "an agent that was not installed": ({"results.json": {"results": TB1}}, ["yne"]),
    "a failed install": (
        {"r.json": {"resolved": ["a"], "install_fail": ["b"], "applied": ["c"]}},
        ["yen"],
    ),
    "failed as the only other list": (
        {"r.json": {"resolved": ["a"], "failed": ["b", "c"]}},
        ["ynn"],
    ),
    "lists that hold no tasks": (
        {"r.json": {"resolved": ["a"], "errors": ["Timeout"], "seconds": [1.5]}},
        ["ynn"],
    ),
    "the model's completion": (
        {"r.json": rows(task_id="abc", completion="xyz", correct="100")},
        ["ynn"],
    ),
    "a status of error": ({"r.csv": "id,status\na,passed\nb,failed\nc,error"}, ["yne"]),
    "an outage beside a no": (
        {"r.csv": "task,resolved,error\na,1,\nb,0,AssertionError: 500\nc,0,RateLimitError"},
        ["yne"],
    ),
    "counts in one cell": ({"r.csv": "task,passed\na,3/3\nb,1/3\nc,0/3"}, ["ynn"]),
    "counts and an error": ({"r.csv": "task,passed,total\na,1,1\nb,1,4\nc,error,2"}, ["yne"]),
    "counts with no total": ({"r.csv": "task,passed,failed\na,1,0\nb,1,4\nc,0,1"}, ["ynn"]),
    "only each task's last attempt": (
        {"r.csv": "task,attempt,resolved\na,1,1\nb,2,1\nc,1,0"},
        ["yyn"],
    ),
    "two temperatures": (
        {
            "r.json": rows(
                task="abcabc", temperature=[0] * 3 + [0.7] * 3, resolved=[1, 1, 1, 0, 0, 0]
            )
        },
        ["yyy", "nnn"],
    ),
    "each task's own time limit": (
        {"r.json": rows(task="abc", time_limit=[1, 2, 3], passed="101")},
        ["yny"],
    ),
    "rows below a model": (
        {"r.json": {"model": "m", "runs": rows(case_id="abc", success="100")}},
        ["ynn"],
    ),
    "pandas's columns": (
        {"r.json": {"task": ["a", "b", "c"], "resolved": [True, False, None]}},
        ["ynm"],
    ),
    "a file for each task": (
        {f"{r['id']}/x.json": r for r in rows(id="abc", passed="110")},
        ["yyn"],
    ),
    "objects keyed by task": ({"r.json": {t: {"passed": t == "b"} for t in "abc"}}, ["nyn"]),
    "tasks nested by model": (
        {"r.json": {m: {t: {"resolved": t == m, "api_calls": 2} for t in "abc"} for m in "abc"}},
        ["ynn", "nyn", "nny"],
    ),
    "lists under each model": (
        {"r.json": {"x": rows(task="abc", passed="110"), "y": rows(task="abc", passed="001")}},
        ["yyn", "nny"],
    ),
    "lists that divide the tasks": (
        {"r.json": {"easy": rows(task="ab", passed="11"), "hard": rows(task="c", passed="0")}},
        ["yyn"],
    ),
    "a summary beside the results": (
        {"r.json": {"rows": rows(id="abc", passed="110"), "models": {"m": {"resolved": 1}}}},
        ["yyn"],
    ),
    "a list of jobs beside the results": (
        {"r.csv": "task,resolved\na,1\nb,0\nc,0", "jobs.csv": "id,status\na,pass\nb,pass\nc,pass"},
        ["ynn"],
    ),
    "cases with a model and full_pass": (
        {"r.csv": "case,model,full_pass\na,m,1\nb,m,0\nc,m,1"},
        ["yny"],
    ),
    "a map beside settings": (
        {"m.json": {"a": True, "b": False, "c": None}, "c.json": {"debug": True}},
        ["ynm"],
    ),
    "reports under any name": (
        {
            "a/out.txt": JUNIT.format(""),
            "TEST-b.xml": JUNIT.format("<error/>"),
            "c.xml": "<testsuite/>",
        },
        ["yne"],
    ),
    "Inspect's partial credit": ({"log.json": inspect_log(["C", "P", None])}, ["yne"]),
    "Aider's crash": (aider("a", False, True) | aider("b", False, False) | aider("c"), ["yne"]),
}


@pytest.mark.parametrize(("files", "right"), READINGS.values(), ids=READINGS)
def test_the_outcomes_are_right(read, files, right):
    assert outcomes(read(files)) == right


TWO_SCORES = inspect_log([{"solved": 1, "refused": 0}] * 3)
REFUSALS = {
    "a retry of the failures": (job(REWARDS) | job({"b": 1, "c": 0}, "later"), "partial_repeat"),
    "points in a table": ({"r.csv": "task,score\na,100\nb,1\nc,0"}, "ambiguous_reward"),
    "a mistyped total": ({"r.csv": "task,passed,total\na,1,2\nb,1,4\nc,1,two"}, "invalid_field"),
    "two scores": ({"log.json": TWO_SCORES}, "ambiguous_reward"),
    "solved of several": ({"r.csv": "task,solved,total\na,1,5\nb,0,5\nc,1,5"}, "ambiguous_column"),
    "a run's own status": (
        {"r.csv": "task,status\na,success\nb,failed\nc,success"},
        "invalid_field",
    ),
    "a pending row": (
        {"r.csv": "task,resolved,status\na,1,done\nb,0,running\nc,,"},
        "unfinished_run",
    ),
    "a log still running": ({"log.json": inspect_log("CCC", status="started")}, "unfinished_run"),
    "an unscored log": ({"log.json": inspect_log([None] * 3)}, "no_results"),
    "two models' maps": ({f"{m}/r.json": dict.fromkeys("abc", True) for m in "xy"}, "several_runs"),
    "two runs' reports": (
        {f"{m}/{t}/r.xml": JUNIT.format("") for m in "xy" for t in "abc"},
        "several_runs",
    ),
    "a cut report": ({"a.xml": JUNIT.format(""), "b.xml": JUNIT[:30]}, "invalid_report"),
}


@pytest.mark.parametrize(("files", "code"), REFUSALS.values(), ids=REFUSALS)
def test_what_is_in_doubt_is_refused(read, files, code):
    with pytest.raises(InvalidInput) as refusal:
        read(files)
    assert refusal.value.problems[0].code == code


def test_numbered_rows_of_published_figures_are_no_tasks(read):
    assert read({"r.csv": "id,model,full_pass\n1,m,20.5"}).format == "published"


def test_with_no_task_list_a_summary_beside_the_results_is_asked_about(tmp_path):
    file, summary = tmp_path / "r.json", {"m": {"resolved": 1}}
    file.write_text(json.dumps({"rows": rows(id="abc", passed="110"), "models": summary}))
    with pytest.raises(InvalidInput, match="--column task=HEADER"):
        read_as_listed(file, None)
    assert outcomes(read_as_listed(file, None, choices=Choices({"task": "id"}))) == ["yyn"]


def test_one_of_several_scores_can_be_chosen(read):
    assert outcomes(read({"log.json": TWO_SCORES}, columns={"resolved": "s.solved"})) == ["yyy"]


def test_an_unfinished_job_gets_no_advice_to_count_zeros(read):
    with pytest.raises(InvalidInput, match="trials that did not end") as refusal:
        read(job({"a": 1, "b": 0}) | {"job/c__1/config.json": {}})
    assert "zero" not in str(refusal.value)


def test_a_time_limit_makes_a_row_and_other_options_a_warning(read):
    def configured(name, multiplier, prompt):
        agent = {"kwargs": {"prompt": prompt, "api_key": name}}
        return job(REWARDS, name, config={"timeout_multiplier": multiplier, "agent": agent})

    results = read(configured("x", 1.0, "A") | configured("y", 1, "B") | configured("z", 3.0, "A"))
    assert [run.claim.conditions for run in results.runs] == [
        (),
        (),
        (("timeout_multiplier", "3"),),
    ]
    assert [warning.code for warning in results.warnings] == ["unlike_runs"]


@pytest.mark.parametrize(
    "given",
    [
        {"skills": ["/v2/review"]},
        {"mcp_servers": [{"name": "search", "headers": {"Authorization": "hunter2"}}]},
        {"env": {"THINKING": "0", "API_KEY": "hunter2"}},
    ],
)
def test_what_an_agent_was_given_makes_a_row_and_shows_no_secret(read, given):
    usual = {"skills": ["/v1/review"]}
    files = job(REWARDS, "x", config={"agent": usual})
    first, second = read(files | job(REWARDS, "y", config={"agent": usual | given})).runs
    assert first.claim != second.claim
    assert "hunter2" not in str(second.claim)


def test_agents_that_differ_only_in_a_key_are_repeats(read):
    def configured(name):
        return job(REWARDS, name, config={"agent": {"env": {"API_KEY": name}}})

    first, second = read(configured("x") | configured("y")).runs
    assert first.claim == second.claim


@pytest.mark.parametrize(
    ("headers", "cells", "tokens"),
    [
        ("cache_read_tokens,cache_creation_tokens", "900,50", 1060),
        ("cached_input_tokens", "60", 110),
        ("cache_read_tokens,total_tokens", "60,170", 170),
        ("cache_read_tokens,total_tokens", "60,110", 110),
        ("reasoning_tokens", "5", 110),
        ("reasoning_tokens", "50", 160),
        ("thoughts_tokens", "5", None),
        ("thoughts_tokens,total_tokens", "5,115", 115),
        ("max_tokens", "4096", 110),
        ("tool_tokens,total_tokens", "5,110", 110),
        ("cache_read_tokens", "60", None),
        ("total_tokens", "5000", None),
        ("reused_tokens", "5000", None),
    ],
)
def test_tokens_are_whole_or_unknown(read, headers, cells, tokens):
    lines = "".join(f"{task},1,3,100,10,{cells}\n" for task in "abc")
    results = read({"r.csv": f"task,resolved,turns,input_tokens,output_tokens,{headers}\n{lines}"})
    assert results.runs[0].tasks[0].effort.tokens == tokens
    assert ("tokens_unknown" in [warning.code for warning in results.warnings]) == (tokens is None)


def test_a_row_that_lacks_its_cached_tokens_has_no_total(read):
    header = "task,resolved,turns,input_tokens,output_tokens,cache_read_tokens"
    (run,) = read({"r.csv": f"{header}\na,1,1,4,6,90\nb,1,1,4,6,\nc,1,1,4,6,0"}).runs
    assert [task.effort.tokens for task in run.tasks] == [100, None, 10]


@pytest.mark.parametrize("mark", "/-")
def test_tasks_nested_by_language_get_it_in_their_ids(read, mark):
    nested = {"go": {"a": {"passed": True}}, "rust": {"a": {"passed": False}}}
    cases = {f"go{mark}a": (), f"rust{mark}a": ()}
    assert outcomes(read({"r.json": nested}, cases)) == ["yn"]


@pytest.mark.parametrize(("listed", "given"), ["/-", "-/"])
def test_a_slash_in_an_id_matches_a_hyphen(read, listed, given):
    table = f"task,resolved\ngo{given}a,yes\nrust{given}a,no\n"
    cases = {f"go{listed}a": (), f"rust{listed}a": ()}
    assert outcomes(read({"r.csv": table}, cases)) == ["yn"]


@pytest.mark.parametrize(
    ("table", "verdicts"),
    [
        ("task,resolved,passed,total\na,yes,2,2\nb,no,1,3\nc,no,0,1", ["PP", "PFF", "F"]),
        ("task,passed,total\na,1,1\nb,0,1\nc,0,1", ["P", "F", "F"]),
    ],
)
def test_counts_of_tests_give_coverage(read, table, verdicts):
    (run,) = read({"r.csv": table}).runs
    assert [encode(task.verdicts) for task in run.tasks] == verdicts


def test_counts_that_cannot_give_coverage_say_why(read):
    results = read({"r.csv": "task,passed,total\na,1,2"}, {"a": ("First", "Second")})
    assert [warning.code for warning in results.warnings] == ["counts_not_criteria"]


def test_a_bad_cell_and_a_misspelt_task_are_refused_together(read):
    with pytest.raises(InvalidInput) as refusal:
        read({"r.csv": "task,resolved\na,perhaps\nbb,1\nc,0"})
    assert [problem.code for problem in refusal.value.problems] == ["invalid_field", "unknown_task"]


def test_a_trials_tests_are_found_by_their_content(read):
    reports = {
        "job/b__1/verifier/out.log": JUNIT.format("<failure/>"),
        "job/b__1/verifier/x.json": {},
    }
    (run,) = read(job(REWARDS) | reports).runs
    assert [encode(task.verdicts) for task in run.tasks] == ["P", "PF", "F"]


def test_a_reward_just_under_one_is_not_full_coverage(read):
    (run,) = read(job({"a": 0.9999, "b": 1 / 3, "c": 0})).runs
    assert [task.partial_reward for task in run.tasks] == [0.9999, 1 / 3, None]


def test_an_eval_file_may_be_compressed_with_zstandard(tmp_path):
    log = inspect_log("CIC")
    usage = {"m": {"input_tokens": 10, "output_tokens": 2, "input_tokens_cache_read": 5}}
    with zipfile.ZipFile(tmp_path / "log.eval", "w", zipfile.ZIP_ZSTANDARD) as archive:
        for sample in log.pop("samples"):
            archive.writestr(
                f"samples/{sample['id']}.json", json.dumps(sample | {"model_usage": usage})
            )
        archive.writestr("header.json", json.dumps(log))
    results = read_results(tmp_path / "log.eval", CASES)
    assert outcomes(results) == ["yny"]
    assert results.runs[0].tasks[0].effort.tokens == 17


def test_packed_results_are_not_limited_in_entries(tmp_path):
    files = samples.harbor_job("one") | samples.harbor_job("two") | samples.harbor_job("three")
    pack_results(write_files(tmp_path / "jobs", files), tmp_path / "packed.zip")
    limits = replace(UPLOADED, files=Limits(entries=2))
    assert len(read_results(tmp_path / "packed.zip", CASES, limits=limits).runs) == 3


@pytest.mark.parametrize(
    ("files", "limit"),
    [
        ({"r.csv": "task,resolved\n" + "a,1\n" * 20}, {"details": 10}),
        ({"r.csv": "task,passed,total\na,1,999"}, {"details": 10}),
        ({"r.json": [{}] * 20}, {"json_values": 50}),
        (job(REWARDS), {"results": 1}),
    ],
)
def test_too_much_is_refused_while_it_is_read(read, files, limit):
    with pytest.raises(InvalidInput, match="the limit on one"):
        read(files, limits=replace(UPLOADED, **limit))


def test_too_many_json_rows_are_refused_before_their_cells_are_read(read):
    rows = [{"task": "a", "resolved": 1}] + [{"task": "a", "resolved": "perhaps"}] * 6
    with pytest.raises(InvalidInput, match="more than 3 task results"):
        read({"r.json": rows}, limits=replace(UPLOADED, results=3))


def test_json_rows_of_criteria_do_not_each_count_as_a_result(read):
    rows = [
        {"task": task, "criterion": number, "verdict": "pass"}
        for task in CASES
        for number in range(1, 4)
    ]
    assert outcomes(read({"r.json": rows}, limits=replace(UPLOADED, results=3))) == ["yyy"]


@pytest.mark.parametrize(
    "stated",
    [
        {
            "run_metadata.json": {"task_ids": ["a"], "dataset_size": 3},
            "results.json": {"results": TB1},
        },
        {"r.json": {"total_instances": 3, "resolved_ids": ["a"], "unresolved_ids": ["b"]}},
        job(REWARDS) | {"job/result.json": {"n_total_trials": 4}},
    ],
)
def test_a_part_of_a_dataset_is_no_task_list(tmp_path, stated):
    write_files(tmp_path, {name: json.dumps(value) for name, value in stated.items()})
    with pytest.raises(InvalidInput, match="whole task list"):
        stated_tasks(tmp_path)
