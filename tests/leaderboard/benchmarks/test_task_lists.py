import json

import pytest

from fullpass_formats.problems import InvalidInput
from leaderboard.benchmarks.loading import read_candidate
from tests.factories import write_files

pytestmark = pytest.mark.django_db
ROWS = [{"instance_id": key, "task": "Fix it, please.", "id": n} for n, key in enumerate("ab")]


def ids(tmp_path, files):
    write_files(tmp_path / "given", files)
    path = tmp_path / "given" / (next(iter(files)) if len(files) == 1 else "")
    return [task.id for task in read_candidate(path, "demo").source.tasks]


@pytest.mark.parametrize(
    "files",
    [
        {"ids.txt": "# Two tasks, both easy\na\nb\n"},
        {"ids.json": '["a", "b"]'},
        {"data.json": json.dumps(ROWS)},
        {"data.jsonl": "\n".join(map(json.dumps, ROWS))},
        {"data.json": json.dumps({"name": "Demo", "tasks": [{"name": "a"}, {"name": "b"}]})},
        {"data.json": json.dumps({"a": {"repo": "r"}, "b": {"repo": "r"}})},
        {"data.csv": 'task,instance_id\n"Fix it,\nplease",a\nAgain,b\n'},
        {"results.csv": "model;task;resolved\nm;a;1\nm;b;0\nn;a;1\n"},
        {"one-column.csv": "task_id\na\nb\n"},
        {"a/task.toml": "", "a/tests/cases/x": "", "b/instruction.md": "", "docs/index.md": ""},
        {"repo/tasks/a/task.yaml": "", "repo/tasks/b/task.yaml": ""},
    ],
    ids=lambda files: next(iter(files)),
)
def test_a_benchmarks_own_files_give_its_task_list(tmp_path, files):
    assert ids(tmp_path, files) == ["a", "b"]


def test_an_exercise_in_two_languages_is_two_tasks(tmp_path):
    files = {f"{name}/exercises/practice/bowling/.meta/config.json": "" for name in ("go", "rust")}
    assert ids(tmp_path, files) == ["go/bowling", "rust/bowling"]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"results.json": '{"resolved": ["a"]}'}, "neither a task nor keyed by task"),
        ({"data.json": '[{"question": "Why?"}]'}, '"question"'),
        ({"data.json": '[{"id": "a"}, {}]'}, "task 2: This task has no id"),
        ({"cases/a/project/task.yaml": "", "benchmark.toml": ""}, "user_queries.json"),
    ],
)
def test_what_is_no_task_list_is_refused(tmp_path, files, words):
    with pytest.raises(InvalidInput, match=words):
        ids(tmp_path, files)
