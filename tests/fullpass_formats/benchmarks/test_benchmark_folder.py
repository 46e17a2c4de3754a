import json

import pytest

from fullpass_formats.benchmarks.benchmark_folder import read_benchmark, read_task_ids
from fullpass_formats.benchmarks.tasks import Caps
from fullpass_formats.problems import InvalidInput

BARE = {
    "cases/t1/project/index.html": "<p>Hello</p>",
    "cases/t1/user_queries.json": [{"text": "Do this."}, {"text": "Then that."}],
    "cases/t1/rubric.json": {
        "uuid": "t1",
        "task_id": "x",
        "criteria": ["A", "B"],
        "total_points": 2,
    },
}


def benchmark(folder, changes=None):
    for name, content in (BARE | (changes or {})).items():
        if content is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return folder


def test_co_design_benchs_layout_under_wrappers(tmp_path):
    benchmark(tmp_path / "a/eval", {"cases/README.md": "", "cases/__MACOSX/x": ""})
    result = read_benchmark(tmp_path)
    [task] = result.tasks
    assert (result.name, result.criteria_public) == ("eval", False)
    assert (task.id, task.criteria, task.checked) == ("t1", ("A", "B"), frozenset())
    assert task.request == "Do this.\n\nThen that."


def test_our_own_files_are_read_and_checks_are_not_run(tmp_path):
    changes = {
        "benchmark.toml": '\ufeffname = "Mine"\r\nversion = 2\r\ncriteria = "Public"\r\n'
        'caveats = ["Small."]\r\n[caps]\r\nturns = 120\r\n[tracks]\r\nME = "Editing"\r\n',
        "cases/t1/task.json": {"Track": "me", "labels": {"capability": "layout"}},
        "cases/t1/checks.py": "raise SystemExit\ndef criterion_2(page): ...\ndef refute_1(p): ...",
    }
    result = read_benchmark(benchmark(tmp_path, changes))
    assert (result.name, result.version, result.criteria_public) == ("Mine", "2", True)
    assert (result.caps, result.caveats) == (Caps(turns=120), ("Small.",))
    assert result.track_names == {"ME": "Editing"}
    [task] = result.tasks
    assert (task.checked, task.track, task.labels) == ({2}, "ME", {"capability": "layout"})


@pytest.mark.parametrize(
    ("name", "content", "code"),
    [
        ("benchmark.toml", "name = ", "invalid_toml"),
        ("benchmark.toml", 'critera = "public"', "invalid_field"),
        ("benchmark.toml", "version = 1.10", "invalid_field"),
        ("benchmark.toml", "[caps]\nturns = 0", "invalid_field"),
        ("cases/t1/rubric.json", None, "not_found"),
        ("cases/t1/rubric.json", {"criteria": []}, "invalid_field"),
        ("cases/t1/rubric.json", {"criteria": [" "]}, "invalid_field"),
        ("cases/t1/rubric.json", {"uuid": "t2", "criteria": ["A"]}, "rubric_mismatch"),
        ("cases/t1/rubric.json", {"criteria": ["A"], "total_points": 2}, "rubric_mismatch"),
        ("cases/t1/user_queries.json", [], "invalid_field"),
        ("cases/t1/checks.py", "def criterion_3(page): ...", "unknown_criterion"),
        ("cases/t1/checks.py", "def refute_0(page): ...", "unknown_criterion"),
        ("cases/t1/checks.py", "async def criterion_1(page): ...", "invalid_checks"),
        ("cases/t1/checks.py", "def criterion_1(page): ...\n" * 2, "invalid_checks"),
        ("cases/t1/checks.py", "def (", "invalid_checks"),
    ],
)
def test_refusals(tmp_path, name, content, code):
    with pytest.raises(InvalidInput) as caught:
        read_benchmark(benchmark(tmp_path, {name: content}))
    assert [(problem.code, problem.path) for problem in caught.value.problems] == [(code, name)]


def test_every_task_is_checked_before_refusing(tmp_path):
    changes = {f"cases/{name}/README": "" for name in ("T1", "logs", "x" * 201)}
    with pytest.raises(InvalidInput) as caught:
        read_benchmark(benchmark(tmp_path, changes))
    codes = sorted(problem.code for problem in caught.value.problems)
    assert codes == ["bad_task_id"] * 2 + ["duplicate_task"] + ["not_found"] * 9


def test_there_must_be_one_benchmark(tmp_path):
    with pytest.raises(InvalidInput, match="no cases/ folder"):
        read_benchmark(tmp_path)
    benchmark(tmp_path / "a")
    benchmark(tmp_path / "b")
    with pytest.raises(InvalidInput, match="a, b"):
        read_benchmark(tmp_path)


def test_task_ids(tmp_path):
    file = tmp_path / "ids.txt"
    file.write_text("# Verified\r\n b \r\n\r\na__a-1\r\n", encoding="utf-16")
    assert read_task_ids(file) == ["b", "a__a-1"]
    file.write_text("a\nA\nb,c\n")
    with pytest.raises(InvalidInput) as caught:
        read_task_ids(file)
    assert [problem.path for problem in caught.value.problems] == ["ids.txt:2", "ids.txt:3"]
