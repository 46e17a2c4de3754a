"""`fullpass grade` and `fullpass score` as processes, with the real sandbox and browser."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

from tests.factories import zip_bytes

CHECKS = """
def criterion_1(page):
    assert page.inner_text("#total") == "12"

def refute_1(page):
    assert page.inner_text("#total") == "99", "The total ignores the data."
"""
PAGE = '<p>The total of all rows is <b id="total">12</b></p><script src="data.js"></script>'


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def add_task(folder, task_id, checks=CHECKS, page=PAGE):
    files = {
        "project/index.html": PAGE,
        "project/data.js": "total.textContent = 12",
        "flip/data.js": "total.textContent = 99",
        "user_queries.json": '[{"text": "Show the total."}]',
        "rubric.json": '{"criteria": ["The total is right."]}',
        "checks.py": checks,
    }
    write(folder / "bench/cases" / task_id, files)
    if page:
        write(folder / "run" / task_id, {"index.html": page})


@pytest.fixture
def start(tmp_path):
    def start(line):
        return subprocess.Popen(
            # A shell's background job ignores SIGINT, and so would the command.
            ["env", "--default-signal=INT", sys.executable, "-m", "fullpass", *line.split()],
            cwd=tmp_path,
            env=os.environ | {"FULLPASS_DATA": str(tmp_path / "data")},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    return start


def finish(process):
    output, errors = process.communicate(timeout=300)
    assert "execute_from_command_line" not in errors, "The command crashed."
    return process.returncode, output, errors


def journal_ids(folder):
    lines = (folder / "out/journal.jsonl").read_text().splitlines()
    return [json.loads(line)["value"]["uuid"] for line in lines]


def test_grading_an_archive_and_scoring_its_journal_agree(tmp_path, start):
    add_task(tmp_path, "honest")
    add_task(tmp_path, "hard-coded", page=PAGE.partition("<script")[0])
    add_task(tmp_path, "absent", page=None)
    manifest = {"harness": "Example", "harness_version": "1.0", "delta": True}
    write(tmp_path, {"run/run.json": json.dumps(manifest)})
    shutil.make_archive(tmp_path / "run", "zip", tmp_path, "run")

    code, output, _ = finish(start("grade bench run.zip --out out --missing zero"))
    assert code == 0
    table = [" ".join(line.split()) for line in output.splitlines()]
    assert table[-4:] == [
        "Harness: Example 1.0",
        "Full-task completion Criterion coverage Graded",
        "Before refutation 66.7% 66.7% 66.7%",
        "Final 33.3% 33.3% 33.3%",
    ]
    assert "hard-coded, criterion 1: PASS to FAIL" in output
    assert "Missing from the run (1): absent" in output
    assert any((tmp_path / "out/evidence/honest").iterdir())

    for cases in ("out/cases.json", "bench"):
        _, output, _ = finish(start(f"score --cases {cases} --results out/journal.jsonl"))
        assert json.loads(output)["summary"]["full_pass"] == pytest.approx(100 / 3)


def test_json_is_all_that_standard_output_holds(tmp_path, start):
    add_task(tmp_path, "a", page=None)
    add_task(tmp_path, "b", page=None)
    write(tmp_path, {"run/a/README.md": "No app."})
    code, output, errors = finish(start("grade bench run --json"))
    assert (code, output) == (1, "")
    assert 'Task "b" is missing' in errors

    code, output, errors = finish(start("grade bench run --json --missing zero"))
    assert [task["n_fail"] for task in json.loads(output)["per_task"]] == [1, 1]
    assert "Warning: a: There is no index.html" in errors


def test_our_fault_gives_no_score_and_keeps_finished_tasks(tmp_path, start):
    add_task(tmp_path, "a", page=None)
    add_task(tmp_path, "b", checks="def criterion_1(page): 1 / 0")
    code, output, errors = finish(start("grade bench run --out out --jobs 1 --missing zero"))
    assert (code, output, journal_ids(tmp_path)) == (1, "", ["a"])
    assert "Trying again" not in errors
    assert "task b could not be graded" in errors
    assert "ZeroDivisionError" in errors


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_stopping_ends_the_tasks_under_way(tmp_path, start, stop):
    add_task(tmp_path, "a", page=None)
    add_task(tmp_path, "b", checks="import time\ndef criterion_1(page): time.sleep(600)")
    process = start("grade bench run --out out --jobs 1 --missing zero")
    assert process.stderr.readline().startswith("[1/2] a")
    while not (tmp_path / "out/evidence/b").exists() and process.poll() is None:
        time.sleep(0.05)
    process.send_signal(stop)
    code, output, errors = finish(process)
    assert (code, output, journal_ids(tmp_path)) == (130, "", ["a"])
    assert "Trying again" not in errors


def test_all_problems_of_an_archive_are_reported_at_once(tmp_path, start):
    add_task(tmp_path, "a")
    (tmp_path / "run.zip").write_bytes(zip_bytes({"../x": "", "other/index.html": PAGE}))
    code, _, errors = finish(start("grade bench run.zip"))
    assert (code, "../x" in errors, "other" in errors) == (1, True, True)


@pytest.mark.long
def test_one_task_is_graded_alone_and_its_failure_is_explained(tmp_path, start):
    add_task(tmp_path, "a", page=PAGE.replace("12", "11").partition("<script")[0])
    add_task(tmp_path, "absent", page=None)
    code, output, errors = finish(start("grade bench run --task A --out out"))
    assert code == 0
    assert journal_ids(tmp_path) == ["a"]
    assert "The figures cover 1 of the 2 tasks." in errors
    assert output.splitlines()[:4] == [
        "a",
        "  Criterion 1 is FAIL: The total is right.",
        "      Failed: assert page.inner_text('#total') == '12'",
        "      page.inner_text('#total') is '11'",
    ]

    code, _, errors = finish(start("grade bench run --task absent"))
    assert code == 1
    assert 'Task "absent" is missing' in errors
