"""Logs and benchmarks inside a project stay out of the starting app."""

import json
import os
import shutil
import subprocess

import pytest

from authoring.curate.curation import CurationOptions, curate
from fullpass_formats.files.trees import read_tree
from grading.options import GradingOptions
from tests.factories import write_files
from tests.harness_logs import lines

APP = {"index.html": "<h1>An app</h1>", "src/cases/first/story.json": "{}"}
BENCHMARK = {"older/cases/a/rubric.json": '{"criteria": ["Hidden"]}', "older/notes.md": "Hidden"}


@pytest.fixture(autouse=True)
def no_gate(monkeypatch):
    monkeypatch.setattr("authoring.curate.curation.gate", lambda *_: None)


@pytest.fixture
def app(tmp_path):
    return write_files(tmp_path / "app", APP)


def turn(project, text="make the header blue"):
    return {"conversation": "c", "text": text, "project": project}


def new_drafts(logs, out):
    """By request, the files of the starting app and the notes."""
    before = set(out.glob("cases/*/draft.json"))
    curate([logs], out, CurationOptions(GradingOptions()), print)
    return {
        json.loads(draft.with_name("user_queries.json").read_text())[0]["text"]: (
            set(read_tree(draft.with_name("project"))),
            json.loads(draft.read_text())["notes"],
        )
        for draft in set(out.glob("cases/*/draft.json")) - before
    }


@pytest.mark.parametrize("out", ["ours", "."])
def test_the_log_and_the_output_are_left_out_of_each_run(app, out):
    for text in ("make the header blue", "hide the logo"):
        write_files(app, {"log.jsonl": lines(turn(".", text))})
        files, notes = new_drafts(app / "log.jsonl", app / out)[text]
        assert files == set(APP)
        assert "log.jsonl was left out, as it belongs to conversation logs." in notes
        assert any(note.endswith("belongs to this benchmark.") for note in notes)


def test_a_folder_of_logs_another_benchmark_and_links_to_them_are_left_out(app, tmp_path):
    write_files(app, BENCHMARK | {"logs/a.jsonl": lines(turn("..")), "logs/result.txt": "Said"})
    (app / "peek.json").symlink_to("older/cases/a/rubric.json")
    [(files, notes)] = new_drafts(app / "logs", tmp_path / "out").values()
    assert files == set(APP)
    assert notes == [
        "logs was left out, as it belongs to conversation logs.",
        "older was left out, as it belongs to a benchmark.",
    ]


def test_where_the_app_is_the_folder_of_logs_only_the_logs_are_left_out(app, tmp_path):
    write_files(app, {"log.jsonl": lines(turn("."))})
    [(files, _)] = new_drafts(app, tmp_path / "out").values()
    assert files == set(APP)


def test_an_archive_is_cleaned_and_a_like_app_gets_no_notes_of_it(app, tmp_path):
    log = {"log.jsonl": lines(turn("app"), turn("packed.zip", "hide the logo"))}
    packed = write_files(tmp_path / "packed", APP | BENCHMARK | log)
    shutil.make_archive(str(packed), "zip", packed)
    drafts = new_drafts(write_files(tmp_path, log) / "log.jsonl", tmp_path / "out")
    assert drafts["make the header blue"] == (set(APP), [])
    files, notes = drafts["hide the logo"]
    assert (files, len(notes)) == (set(APP), 2)


def test_a_commit_is_cleaned(app, tmp_path):
    def git(*arguments):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
        only = {"PATH": os.environ["PATH"]}
        return subprocess.check_output(command, cwd=tmp_path, env=only, text=True).strip()

    write_files(app, BENCHMARK | {"log.jsonl": "Earlier turns", "ours/dropped.jsonl": "{}"})
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "Start")
    session = {"id": "s", "cwd": str(app), "git": {"commit_hash": git("rev-parse", "HEAD")}}
    rollout = lines(
        {"type": "session_meta", "payload": session},
        {"type": "event_msg", "payload": {"type": "user_message", "message": "hide the logo"}},
        {
            "type": "response_item",
            "payload": {"type": "custom_tool_call", "name": "apply_patch", "input": "A patch"},
        },
    )
    write_files(app, {"log.jsonl": rollout})
    [(files, notes)] = new_drafts(app / "log.jsonl", app / "ours").values()
    assert files == set(APP)
    assert [note.split()[0] for note in notes] == ["log.jsonl", "older", "ours"]
