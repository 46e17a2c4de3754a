import json

import pytest

from fullpass_formats.limits import Limits
from fullpass_formats.problems import InvalidInput
from fullpass_formats.runs.run_files import opened_run
from fullpass_formats.runs.run_folder import read_run
from fullpass_formats.runs.submitted_apps import AppShape

IDS = ["shop__cart-1", "shop__cart-2"]
ONE, TWO = IDS
FIX = "diff --git a/cart.py b/cart.py\n--- a/cart.py\n+++ b/cart.py\n@@ -1 +1 @@\n-total = 1\n+total = '£2'\n"  # noqa: E501
EXPECTED = {ONE: FIX.encode(), TWO: b""}
ENTRIES = [
    {"instance_id": ONE, "model_name_or_path": "m", "model_patch": FIX},
    {"instance_id": TWO, "model_name_or_path": "m", "model_patch": None},
]
LINES = "".join(json.dumps(entry) + "\n" for entry in ENTRIES)
KEYED = json.dumps({entry["instance_id"]: entry for entry in ENTRIES})


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def read(folder, files=None, **options):
    shape = AppShape(entry_files=(), starting_files=["cart.py"])
    return read_run(write(folder, files or {}), IDS, shape_of=lambda _: shape, **options)


def patches(run):
    return {task: app.patch.read() for task, app in run.apps.items()}


def refusal(folder, files, **options):
    with pytest.raises(InvalidInput) as caught:
        read(folder, files, **options)
    return caught.value.problems[0]


@pytest.mark.parametrize(
    "files",
    [
        {f"{ONE}.patch": FIX, f"{TWO}.diff": ""},
        {f"run/out/{ONE.upper()}.PATCH": FIX, f"run/out/{TWO}.patch": "", "run/README.md": "x"},
        {f"patches/{ONE}.patch": FIX, f"patches/{TWO}.patch": "", f"trajs/{ONE}/steps.txt": "x"},
        {f"{ONE}/{ONE}.patch": FIX, f"{ONE}/{ONE}.traj": "x", f"{TWO}/patch.diff": ""},
        {"preds.jsonl": LINES},
        {"preds.json": LINES},
        {"preds.json": json.dumps(ENTRIES, indent=2)},
        {"preds.json": KEYED},
        {"preds.json": json.dumps({ONE: {"model_patch": FIX}, TWO: {"model_patch": ""}})},
        {"preds.json": json.dumps({TWO: "", ONE: FIX})},
        {"preds.json": LINES.replace("\n", "\r\n").encode("utf-16")},
        {"a/all_preds.jsonl": LINES, "a/preds.json": KEYED, "a/results.json": "{broken"},
        {"0.jsonl": json.dumps(ENTRIES[0]), "1.jsonl": json.dumps(ENTRIES[1])},
        {"preds.json": KEYED, f"{ONE}/{ONE}.patch": "older", "trajs/x.json": "{}"},
        {"preds.json": json.dumps([{**ENTRIES[0], "model_patch": FIX.strip()}, ENTRIES[1]])},
    ],
)
def test_every_way_to_hand_in_patches_gives_the_same_run(tmp_path, files):
    run = read(tmp_path, files)
    assert patches(run) == EXPECTED
    assert run.warnings == []


@pytest.mark.parametrize(
    "saved",
    [
        FIX.encode("utf-8-sig"),
        FIX.replace("\n", "\r\n"),
        FIX.replace("\n", "\r\n").encode("utf-16"),
    ],
)
def test_a_patch_that_windows_saved_again_is_the_one_that_git_wrote(tmp_path, saved):
    assert patches(read(tmp_path, {f"{ONE}.patch": saved, f"{TWO}.patch": ""})) == EXPECTED


def test_a_patch_keeps_the_encoding_and_line_ends_of_the_file_that_it_changes(tmp_path):
    exact = b"--- a/cart.py\n+++ b/cart.py\n@@ -1 +1 @@\n-old\r\n+caf\xe9\r\n"
    assert patches(read(tmp_path, {f"{ONE}.patch": exact, f"{TWO}.patch": ""}))[ONE] == exact


def test_folders_and_patches_may_be_mixed(tmp_path):
    run = read(tmp_path, {f"{ONE}.patch": FIX, f"{TWO}/cart.py": "x", f"{TWO}/old.diff": "x"})
    assert run.apps[ONE].patch.read() == FIX.encode()
    assert set(run.apps[TWO].files) == {"cart.py", "old.diff"}


@pytest.mark.parametrize(
    ("beside", "warnings"),
    [
        ({f"apps/{ONE}.patch": FIX, "apps/notes.diff": "x"}, ["patch_ignored"]),
        ({"preds.jsonl": LINES}, ["predictions_ignored"]),
        ({f"patches/{ONE}.patch": FIX, f"patches/{TWO}.patch": FIX}, []),
    ],
)
def test_finished_apps_are_graded_whatever_lies_beside_them(tmp_path, beside, warnings):
    files = {f"apps/{ONE}/index.html": "x", f"apps/{TWO}/index.html": "x", **beside}
    run = read_run(write(tmp_path, files), IDS)
    assert [list(app.files) for app in run.apps.values()] == [["index.html"]] * 2
    assert [warning.code for warning in run.warnings] == warnings


def test_trajectories_beside_predictions_are_the_logs(tmp_path):
    run = read(tmp_path, {"preds.json": KEYED, f"{ONE}/{ONE}.traj.json": "{}"})
    assert run.logs == {ONE: tmp_path / ONE / f"{ONE}.traj.json"}


def other(**changes):
    return LINES + json.dumps({**ENTRIES[0], **changes})


@pytest.mark.parametrize(
    ("files", "code", "words"),
    [
        ({"p.jsonl": other(model_patch="x")}, "duplicate_task", "two different patches"),
        ({"p.jsonl": other(instance_id="shop__carts-1")}, "unknown_task", "Did you mean"),
        ({"p.jsonl": other(instance_id=None)}, "invalid_field", 'Line 3 has no "instance_id"'),
        ({"p.jsonl": other(model_patch=[])}, "invalid_field", 'Line 3, "model_patch" should be'),
        ({"p.jsonl": LINES + '{"instance_id": "x"}'}, "invalid_field", 'no "model_patch"'),
        ({"p.jsonl": LINES + '{"instance_id": '}, "invalid_json", "Line 3"),
        ({"p.jsonl": json.dumps(ENTRIES[0])}, "missing_task", TWO),
        ({"p.json": json.dumps({TWO: ENTRIES[0]})}, "invalid_field", "Make the two ids agree"),
        ({f"{ONE}.patch": FIX, f"{ONE}.diff": FIX}, "duplicate_task", "two patches"),
        ({f"{ONE}/a.patch": FIX, f"{ONE}/b.patch": FIX}, "duplicate_task", "2 patches and no app"),
        ({f"{ONE}.patch": FIX, "shop__cart2.patch": FIX}, "unknown_task", TWO),
        ({f"a/{ONE}.patch": FIX, f"b/{ONE}.patch": FIX}, "several_runs", "one run at a time"),
    ],
)
def test_what_is_ambiguous_or_broken_is_refused_with_its_cause(tmp_path, files, code, words):
    problem = refusal(tmp_path, files)
    assert problem.code == code
    assert words in problem.message


@pytest.mark.parametrize("files", [{"p.jsonl": LINES}, {f"{ONE}.patch": FIX}])
def test_the_limit_on_text_holds(tmp_path, files):
    assert refusal(tmp_path, files, limits=Limits(json_bytes=50)).code == "json_too_large"


def test_predictions_of_two_models_get_a_warning(tmp_path):
    run = read(tmp_path, {"p.jsonl": other(model_name_or_path="another")})
    assert [warning.code for warning in run.warnings] == ["several_models"]


@pytest.mark.parametrize(("name", "content"), [("upload", LINES), (f"{ONE}.diff", FIX)])
def test_a_run_may_be_one_file(tmp_path, name, content):
    with opened_run(write(tmp_path, {name: content}) / name) as folder:
        assert patches(read(folder, missing_as_zero=True))[ONE] == FIX.encode()


def test_results_are_not_taken_for_predictions(tmp_path):
    results = write(tmp_path, {"r.json": json.dumps({"resolved": IDS})}) / "r.json"
    with pytest.raises(InvalidInput, match="nor a predictions file"), opened_run(results):
        pass


def test_a_subset_takes_the_predictions_for_the_whole_benchmark(tmp_path):
    whole = LINES + json.dumps({"instance_id": "shop__cart-3", "model_patch": FIX})
    assert refusal(tmp_path, {"preds.jsonl": whole}).code == "unknown_task"
    run = read(tmp_path, is_subset=True)
    assert patches(run) == EXPECTED
    assert [warning.code for warning in run.warnings] == ["predictions_ignored"]
    misspelled = {"preds.jsonl": LINES.replace(TWO, "shop__kart-2")}
    assert refusal(tmp_path, misspelled, is_subset=True).code == "missing_task"


def test_a_readme_beside_the_work_is_not_taken_for_the_project(tmp_path):
    files = {f"{ONE}/project/cart.py": "", f"{TWO}/model.patch": FIX}
    write(tmp_path, files | {f"{task}/README.md": "My notes." for task in IDS})
    shape = AppShape(entry_files=(), starting_files=["README.md", "cart.py"])
    run = read_run(tmp_path, IDS, shape_of=lambda _: shape)
    assert list(run.apps[ONE].files) == ["cart.py"]
    assert run.apps[TWO].patch.read() == FIX.encode()


def test_a_package_that_the_agent_made_is_not_taken_for_a_wrapper(tmp_path):
    names = ["README.md", "app/main.py", "requirements.txt"]
    write(tmp_path, {f"{task}/{name}": "" for task in IDS for name in names})
    shape = AppShape(entry_files=(), starting_files=["README.md", "main.py", "requirements.txt"])
    assert sorted(read_run(tmp_path, IDS, shape_of=lambda _: shape).apps[ONE].files) == names


def problems_in(folder, files, **options):
    with pytest.raises(InvalidInput) as caught:
        read(folder, files, **options)
    return caught.value.problems


@pytest.mark.parametrize(
    "entry",
    [
        lambda patch: {"prediction": patch},
        lambda patch: {"patch": patch, "prefix": "m"},
        lambda patch: {"test_result": {"git_patch": patch}, "instance": {"patch": "--- other"}},
    ],
)
def test_predictions_may_have_the_patch_under_another_tools_key(tmp_path, entry):
    entries = [{"instance_id": ONE} | entry(FIX), {"instance_id": TWO} | entry("")]
    write(tmp_path, {"output.jsonl": "\n".join(map(json.dumps, entries))})
    with opened_run(tmp_path / "output.jsonl") as folder:
        assert patches(read(folder)) == EXPECTED


def test_a_benchmarks_own_data_is_never_taken_for_predictions(tmp_path):
    data = json.dumps([{"instance_id": task, "patch": FIX, "test_patch": FIX} for task in IDS])
    assert 'no "model_patch"' in refusal(tmp_path, {"test.json": data}).message
    assert patches(read(tmp_path, {"run/preds.jsonl": LINES})) == EXPECTED


@pytest.mark.parametrize("position", [0, 1])
def test_a_damaged_line_hides_no_other_problem_and_makes_no_task_missing(tmp_path, position):
    lines = [json.dumps(ENTRIES[0]), json.dumps({"instance_id": "other", "model_patch": ""})]
    lines.insert(position, json.dumps(ENTRIES[1])[:-5])
    problems = problems_in(tmp_path, {"preds.jsonl": "\n".join(lines)})
    assert [problem.code for problem in problems] == ["invalid_json", "unknown_task"]
    assert problems[0].message.startswith(f"Line {position + 1},")


@pytest.mark.parametrize("sort_keys", [False, True])
def test_a_file_that_is_too_large_names_the_task_with_the_largest_patch(tmp_path, sort_keys):
    entries = [{"model_patch": FIX * n, "instance_id": task} for task, n in ((ONE, 1), (TWO, 50))]
    files = {"preds.json": json.dumps(entries, sort_keys=sort_keys)}
    (problem,) = problems_in(tmp_path, files, limits=Limits(json_bytes=1000))
    assert f'largest patch is that of task "{TWO}"' in problem.message
