import json

import pytest

from fullpass_formats.logs.run_effort import read_turns
from fullpass_formats.problems import InvalidInput
from fullpass_formats.runs.run_folder import read_run
from fullpass_formats.runs.submitted_apps import AppShape

IDS = ["budget", "gallery"]
CLEAN = ["budget/index.html", "gallery/package.json"]


def read(folder, paths, manifest=None, **options):
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text("{}")
    if manifest is not None:
        (folder / "run.json").write_text(json.dumps(manifest))
    return read_run(folder, IDS, **options)


def problems(*args):
    with pytest.raises(InvalidInput) as caught:
        read(*args)
    return caught.value.problems


@pytest.mark.parametrize(
    "paths",
    [
        CLEAN,
        [f"a/b/submissions/{path}" for path in CLEAN] + ["a/README.md", "a/notes/plan.md"],
        [f"budget/{path}" for path in CLEAN],
        ["BUDGET/index.html", "Gallery/package.json", "README.md", ".idea/x", "__MACOSX/x"],
        ["cases/budget/project/index.html", "cases/budget/x.json", "cases/gallery/package.json"],
        [f"run/{path}" for path in CLEAN] + ["shots/budget/a.png", "shots/gallery/a.png"],
        [*CLEAN, "budget/node_modules/x/index.js"],
        [f"logs/run1/{path}" for path in CLEAN] + ["logs/README.md"],
        [f"out/Logs/{path}" for path in [*CLEAN, "run.json"]],
    ],
)
def test_ordinary_layouts_give_the_clean_result(tmp_path, paths):
    run = read(tmp_path, paths)
    files = {task_id: list(app.files) for task_id, app in run.apps.items()}
    assert files == {"budget": ["index.html"], "gallery": ["package.json"]}
    assert (run.missing, run.warnings) == ([], [])


def test_an_apps_own_folders_are_left_alone(tmp_path):
    run = read(tmp_path, [*CLEAN, "budget/project/index.html", "budget/gallery/index.html"])
    assert set(run.apps["budget"].files) == {
        "index.html",
        "project/index.html",
        "gallery/index.html",
    }


def test_manifest_and_logs_may_be_in_a_wrapper(tmp_path):
    manifest = {"Model": " m ", "Harness Version": 2, "settings": {"effort": "High"}, "detla": True}
    paths = [f"apps/{path}" for path in CLEAN] + ["logs/BUDGET.jsonl", "logs/other.json"]
    run = read(tmp_path, paths, manifest)
    assert (run.manifest.model, run.manifest.harness, run.manifest.harness_version) == (
        "m",
        "",
        "2",
    )
    assert run.manifest.settings == {"effort": "high"}
    assert run.logs == {"budget": tmp_path / "logs/BUDGET.jsonl"}
    assert [warning.code for warning in run.warnings] == ["unknown_key", "log_ignored"]


@pytest.mark.parametrize("wrapper", ["", "logs/", "logs/run1/"])
def test_a_log_in_a_folder_of_its_own_gets_a_warning(tmp_path, wrapper):
    paths = [*CLEAN, "budget/logs/app.json", "logs/budget/trajectory.json", "logs/gallery.json"]
    run = read(tmp_path, [wrapper + path for path in paths])
    assert list(run.logs) == ["gallery"]
    assert [(w.code, w.path) for w in run.warnings] == [("log_ignored", wrapper + paths[3])]


def test_folders_of_logs_are_not_taken_for_tasks(tmp_path):
    paths = ["logs/budget/trajectory.json"]
    assert problems(tmp_path, paths)[0].code == "no_tasks"
    assert read(tmp_path, paths, {"delta": True, "tasks": IDS}).apps["budget"].files == {}


def test_all_problems_come_at_once(tmp_path):
    paths = ["budget/index.html", "Budget/index.html", "galery/index.html"]
    found = problems(tmp_path, paths, {"format": 2})
    codes = [problem.code for problem in found]
    assert codes == ["invalid_field", "duplicate_task", "unknown_task", "missing_task"]
    assert "only format 1" in found[0].message
    assert 'Did you mean "gallery"?' in found[2].message
    assert '"gallery" is missing' in found[3].message


def test_missing_tasks_may_count_as_zero_but_not_all_of_them(tmp_path):
    with pytest.raises(InvalidInput, match="No task of this benchmark"):
        read(tmp_path, ["README.md"], missing_as_zero=True)
    assert read(tmp_path, CLEAN[:1], missing_as_zero=True).missing == ["gallery"]


def test_another_benchmarks_tasks_are_named(tmp_path):
    assert problems(tmp_path, ["run/other/index.html"])[0].path == "run/other"


def test_two_runs_in_one_folder(tmp_path):
    paths = [f"{model}/{path}" for model in "ab" for path in CLEAN]
    assert [problem.code for problem in problems(tmp_path, paths)] == ["several_runs"]


def test_a_task_with_no_app_is_only_a_warning(tmp_path):
    (tmp_path / "gallery").mkdir()
    run = read(tmp_path, CLEAN[:1])
    assert run.apps["gallery"].files == {}
    assert [(warning.code, warning.path) for warning in run.warnings] == [("no_app", "gallery")]


def finished(app, starting):
    return app.over(dict.fromkeys(starting, "old"), dict.fromkeys(app.files, "new"))


def test_a_delta_is_laid_over_the_starting_app(tmp_path):
    manifest = {"delta": True, "tasks": IDS, "deleted": {"BUDGET": ["img", ".\\old.js"]}}
    run = read(tmp_path, ["budget/app.js", "budget/data/a.json"], manifest)
    starting = ["index.html", "app.js", "old.js", "img/a.png", "img2", "data"]
    assert finished(run.apps["budget"], starting) == {
        "index.html": "old",
        "img2": "old",
        "app.js": "new",
        "data/a.json": "new",
    }
    assert finished(run.apps["gallery"], ["index.html"]) == {"index.html": "old"}
    assert run.warnings == []


def test_a_task_that_a_delta_does_not_list_is_whole(tmp_path):
    run = read(tmp_path, CLEAN, {"delta": True, "tasks": ["gallery"]})
    assert finished(run.apps["budget"], ["old.js"]) == {"index.html": "new"}


def test_a_deltas_project_level_is_kept_only_if_the_app_has_one(tmp_path):
    app = read(tmp_path, ["budget/project/a"], {"delta": True, "tasks": IDS}).apps["budget"]
    assert finished(app, ["a"]) == {"a": "new"}
    assert finished(app, ["project/a"]) == {"project/a": "new"}


@pytest.mark.parametrize(
    ("manifest", "code"),
    [
        ([], "invalid_field"),
        ({"harness_version": 1.1}, "invalid_field"),
        ({"model": "a", "Model": "b"}, "invalid_field"),
        ({"deleted": {"budget": ["a"]}}, "invalid_field"),
        ({"delta": True, "tasks": ["other"]}, "unknown_task"),
        ({"delta": True, "deleted": {"budget": ["../a"]}}, "escaping_path"),
    ],
)
def test_bad_manifests(tmp_path, manifest, code):
    assert [(p.code, p.path) for p in problems(tmp_path, CLEAN, manifest)] == [(code, "run.json")]


def test_a_readme_beside_a_deltas_project_level_changes_nothing(tmp_path):
    paths = ["budget/project/index.html", "budget/README.md"]
    app = read(tmp_path, paths, {"delta": True, "tasks": IDS}).apps["budget"]
    assert app.over({"index.html": "old"}, app.files) == {"index.html": tmp_path / paths[0]}


@pytest.mark.parametrize(
    "paths",
    [
        ["budget/my-app/index.html", "gallery/my-app/package.json"],
        ["budget/budget/index.html", "gallery/gallery/package.json"],
        ["budget/out/site/index.html", "budget/NOTES.md", "budget/.env", "gallery/package.json"],
    ],
)
def test_a_lone_wrapper_folder_inside_a_task_is_the_app(tmp_path, paths):
    run = read(tmp_path, paths)
    files = {task_id: list(app.files) for task_id, app in run.apps.items()}
    assert files == {"budget": ["index.html"], "gallery": ["package.json"]}
    assert run.warnings == []


@pytest.mark.parametrize("beside", ["budget/server/package.json", "budget/main.js"])
def test_a_folder_with_code_beside_it_is_no_wrapper(tmp_path, beside):
    run = read(tmp_path, ["budget/public/index.html", beside, CLEAN[1]])
    assert [(warning.code, warning.path) for warning in run.warnings] == [("no_app", "budget")]


@pytest.mark.parametrize("wrapper", ["", "checkout/"])
def test_a_project_with_its_own_tests_is_found_by_its_starting_files(tmp_path, wrapper):
    shape = AppShape(entry_files=(), starting_files=["src/cart.py"])
    paths = [f"{task}/{wrapper}src/cart.py" for task in IDS]
    run = read(tmp_path, paths, shape_of=lambda _: shape)
    assert list(run.apps["budget"].files) == ["src/cart.py"]
    assert run.warnings == []


@pytest.mark.parametrize("value", [1.1, {"tag": "v1"}])
def test_a_run_of_the_first_release_may_hold_anything_as_its_benchmark_version(tmp_path, value):
    assert read(tmp_path, CLEAN, {"benchmark_version": value}).manifest.benchmark_version == ""


SECOND = "turns/2/budget/index.html"


@pytest.mark.parametrize("wrapper", ["", "out/turns/"])
def test_later_turns_are_runs_of_their_own(tmp_path, wrapper):
    read(tmp_path / wrapper, [*CLEAN, SECOND, "turns/2/logs/budget.jsonl"], {"follow_ups": 2})
    run = read_run(tmp_path, IDS)
    assert [list(turn.apps) for turn in run.turns] == [IDS, ["budget"], []]
    assert [list(turn.logs) for turn in run.turns] == [[], ["budget"], []]
    assert run.warnings == []


def test_a_wrapper_may_be_named_turns(tmp_path):
    run = read(tmp_path, [f"turns/2/{path}" for path in CLEAN], {"feedback": ["of", "0.2.0"]})
    assert list(run.apps) == IDS
    assert run.later == []


@pytest.mark.parametrize(
    ("path", "follow_ups", "code", "place"),
    [
        (SECOND, 0, "several_runs", "turns/2"),
        (SECOND, 11, "invalid_field", "run.json"),
        ("turns/1/budget/index.html", 1, "unknown_turn", "turns/1"),
        ("turns/3/budget/index.html", 1, "unknown_turn", "turns/3"),
        ("turns/3/budget/index.html", 2, "missing_turn", "turns/3"),
        ("turns/2/other/index.html", 1, "unknown_task", "turns/2/other"),
    ],
)
def test_turns_that_do_not_fit_are_refused(tmp_path, path, follow_ups, code, place):
    found = problems(tmp_path, [*CLEAN, path], {"follow_ups": follow_ups})
    assert (code, place) in [(problem.code, problem.path) for problem in found]


def session_log(total):
    """Claude Code's stream for one call of 100 tokens and $1. Its totals are of `total` calls."""
    message = {"id": "m", "content": "Done.", "usage": {"input_tokens": 100, "output_tokens": 1}}
    lines = [{"type": "assistant", "message": message}]
    if total:
        usage = {"m": {"inputTokens": 100 * total, "outputTokens": total}}
        lines += [{"type": "result", "total_cost_usd": total, "modelUsage": usage}]
    return "\n".join(json.dumps(line | {"session_id": "s"}) for line in lines)


@pytest.mark.parametrize("totals", [(1, 2, 3), (1, 1, 1), (1, None, 2), (1, None, 3), (None, 2, 3)])
def test_a_resumed_session_counts_each_turns_tokens_once(tmp_path, totals):
    tops = ("", "turns/2/", "turns/3/")
    logs = [f"{top}logs/budget.jsonl" for top in tops]
    read(tmp_path, [*CLEAN, SECOND, "turns/3/budget/index.html", *logs], {"follow_ups": 2})
    for log, total in zip(logs, totals, strict=True):
        (tmp_path / log).write_text(session_log(total))
    efforts = [turn.efforts["budget"] for turn in read_turns(read_run(tmp_path, IDS))]
    assert [effort.tokens for effort in efforts] == [101] * 3
    assert sum(effort.cost_usd or 0 for effort in efforts) == (2 if totals[-1] == 2 else 3)
