"""Harbor tasks on a site, from loading to the board. Only the container's grade is scripted."""

import io
import os
import shutil
import subprocess
import zipfile
from types import SimpleNamespace

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from fullpass_client.checking import check_archive, checked_run, fetch_target
from fullpass_client.packing import delta_of, write_archive
from fullpass_formats.benchmarks.benchmark_folder import read_public_tasks
from fullpass_formats.limits import MIB
from fullpass_formats.problems import InvalidInput
from grading.faults import NeedsRunningProcess
from leaderboard import blobs
from leaderboard.benchmarks.loading import add_benchmark
from leaderboard.models import BenchmarkVersion, Entry, Run
from leaderboard.names.aliases import Tags
from leaderboard.reviews import assignment, corrections, disputes
from submissions.jobs import task_grading
from submissions.regrading import carry_over
from submissions.uploads import intake
from tests import factories, harbor_runs, suite_runs
from tests.containers import write_layer
from tests.factories import SECRET, api_client, work, write_files
from tests.harbor_runs import IMAGE, TASKS, layer, snapshot

pytestmark = pytest.mark.django_db(transaction=True)
LAYERS = {
    f"{task}.layer.tar{end}": layer(ending=end)
    for task, end in zip(TASKS, ("", ".gz", ".zst"), strict=True)
}


@pytest.fixture
def folder(tmp_path):
    return harbor_runs.benchmark_folder(tmp_path / "harbor")


@pytest.fixture
def harbor(db, folder):
    return add_benchmark(folder, "harbor")


@pytest.fixture
def grader(monkeypatch):
    """What each task's grading was given, and how it is to end."""
    found = SimpleNamespace(tasks={}, apps={}, image=IMAGE)
    found.grades = {
        "one": {"letters": "PPP", "rewards": {"reward": 1}},
        "two": {"letters": "PF", "rewards": {f"style_{SECRET}": 0.25, "items": 0}},
        "three": {"letters": "F", "partial_reward": 0.8765},
    }

    def grade_task(task, app, evidence, *arguments, **options):
        found.tasks[task.id] = snapshot(task.folder)
        found.apps[task.id] = snapshot(app) if app.is_dir() else (app.name, app.read_bytes())
        if isinstance(ending := found.grades.get(task.id, {"letters": "PP"}), Exception):
            raise ending
        return harbor_runs.grade(task.id, evidence, image=found.image, **ending)

    monkeypatch.setattr(task_grading, "grade_task", grade_task)
    return found


def finished(owner, version, files=LAYERS, **options):
    run = factories.submit(owner, version, files, **options)
    work()
    run.refresh_from_db()
    return run


def packed(folder, how):
    """As people pack a folder, or as `fullpass submit` packs a run."""
    archive = folder.with_name(f"{folder.name}.{how}")
    if how == "tar.gz":
        subprocess.run(["tar", "czf", archive, "-C", folder.parent, folder.name], check=True)
    elif how == "zip":
        with zipfile.ZipFile(archive, "w") as output:
            for path, (mode, held) in snapshot(folder).items():
                info = zipfile.ZipInfo(f"{folder.name}/{path}{'/' * mode.startswith('d')}")
                info.external_attr = (folder / path).lstat().st_mode << 16
                output.writestr(info, str(held) if mode.startswith("l") else held or b"")
    return archive if how != "folder" else folder


def upload(owner, version, run, how):
    if how == "submit":
        api = api_client(owner)

        def get(path, **query):
            return api.get(f"/api/v1/{path}", query).json()

        site = SimpleNamespace(whole_list=get, request=lambda _, path: get(path))
        target, archive = fetch_target(site, version.benchmark.slug), run.with_suffix(".zip")
        with checked_run(run, target, False, pytest.fail) as checked:
            write_archive(delta_of(checked, target.starting_apps), archive)
        check_archive(archive, target, False)
    else:
        archive = packed(run, how)
    submission = intake.Submission(owner, version, Tags("Model A", "Harness H", "1"))
    made = intake.submit(submission, SimpleUploadedFile(archive.name, archive.read_bytes()))
    work()
    made.refresh_from_db()
    assert (made.status, made.errors, made.warnings) == ("graded", [], [])


@pytest.mark.parametrize("how", ["folder", "zip", "tar.gz"])
def test_a_worker_gets_the_task_as_its_author_had_it(folder, how, submitter, grader):
    version = add_benchmark(packed(folder, how), "harbor")
    finished(submitter, version)
    assert grader.tasks["one"] == snapshot(folder / "one")
    assert add_benchmark(folder, "harbor") == version


def test_the_maintainers_form_loads_harbor_tasks(folder, maintainer, client_of):
    client, url = client_of(maintainer), reverse("maintain-benchmarks")
    with packed(folder, "tar.gz").open("rb") as archive:
        preview = client.post(url, {"slug": "harbor", "archive": archive})
    client.post(url, {"upload": preview.context["upload"]})
    assert BenchmarkVersion.objects.get().tasks.filter(needs_engine=True).count() == 3


def test_a_task_that_cannot_be_run_is_refused_by_name(db, folder):
    (folder / "two/task.toml").write_text("[environment]\ngpus = 1\n")
    with pytest.raises(InvalidInput, match=r"two/task\.toml.*GPU"):
        add_benchmark(folder, "harbor")


def test_a_link_that_we_would_follow_must_stay_in_its_task(db, folder):
    shutil.rmtree(folder / "two/tests")
    (folder / "two/tests").symlink_to("../one/tests")
    with pytest.raises(InvalidInput, match="two/tests: This link leads outside"):
        add_benchmark(folder, "harbor")


@pytest.mark.parametrize("how", ["zip", "tar.gz", "submit"])
def test_folders_patches_and_layers_arrive_unchanged(harbor, submitter, grader, tmp_path, how):
    files = {"one/.git/HEAD": "x", "one/project/run.sh": "#!/bin/sh\n", "one/key": "k"}
    run = write_files(tmp_path / "run", files | {"two.patch": suite_runs.RIGHT})
    (run / "one/key").chmod(0o600)
    (run / "one/empty").mkdir(0o700)
    (run / "one/python").symlink_to("/usr/bin/python3")
    (run / "three.layer.tar.zst").write_bytes(layer(ending=".zst"))
    upload(submitter, harbor, run, how)
    assert grader.apps["one"] == snapshot(run / "one")
    assert grader.apps["two"][1] == suite_runs.RIGHT.encode()
    assert grader.apps["three"] == ("app.layer.tar", layer(ending=".zst"))


def add_program_and_links(folder):
    (folder / "tool").write_bytes(b"\x7fELF")
    (folder / "tool").chmod(0o755)
    (folder / "alias").symlink_to("tool")
    (folder / "later").symlink_to("build/output")


@pytest.mark.parametrize("how", ["zip", "tar.gz", "submit"])
def test_a_suite_and_its_submission_keep_modes_and_links(submitter, grader, tmp_path, how):
    folder = suite_runs.benchmark_folder(tmp_path / "cart")
    case, run = folder / "cases/cart-1", tmp_path / "run"
    add_program_and_links(case / "hidden")
    add_program_and_links(case / "project")
    for task in suite_runs.TASKS:
        shutil.copytree(case / "project", run / task, symlinks=True)
    (run / "cart-1/cart.py").chmod(0o755)
    (run / "cart-1/alias").unlink()
    (run / "cart-1/alias").symlink_to("cart.py")
    version = add_benchmark(packed(folder, how.replace("submit", "folder")), "cart")
    upload(submitter, version, run, how)
    assert grader.tasks["cart-1"] == snapshot(case)
    assert grader.apps == {task: snapshot(run / task) for task in suite_runs.TASKS}


def test_modes_make_a_new_version_unless_an_earlier_release_loaded_it(db, tmp_path):
    folder = suite_runs.benchmark_folder(tmp_path / "cart")
    hidden = write_files(folder / "cases/cart-1/hidden", {"tool": "ELF", "alias": "ELF"})
    new, old = add_benchmark(folder, "new"), add_benchmark(folder, "old")
    BenchmarkVersion.objects.filter(id=old.id).update(digest_ignores_modes=True)
    (hidden / "tool").chmod(0o755)
    (hidden / "alias").unlink()
    (hidden / "alias").symlink_to("tool")
    assert add_benchmark(folder, "new") != new
    assert add_benchmark(folder, "old").digest == old.digest
    assert blobs.read_entries(old.tasks.first().tree)["hidden/tool"].mode == 0o755


@pytest.mark.parametrize(
    ("files", "code"),
    [
        ({"one.layer.tar": layer()[:600]}, "damaged_layer"),
        ({"one.layer.tar.gz": layer()}, "duplicate_task"),
        ({"onee.layer.tar": layer()}, "unknown_task"),
    ],
)
def test_a_bad_layer_rejects_the_run(harbor, submitter, files, code):
    [error] = finished(submitter, harbor, LAYERS | files).errors
    assert (error["code"], error["path"]) == (code, *files)


def test_the_limit_on_size_holds_for_all_layers_together(harbor, submitter, monkeypatch):
    limits = intake.parts.limits()
    monkeypatch.setattr(intake.parts, "limits", lambda: type(limits)(unpacked_bytes=250_000))
    files = {f"{task}.layer.tar.gz": layer({"a": bytes(100_000)}, ".gz") for task in TASKS}
    [error] = finished(submitter, harbor, files).errors
    assert "The layers together" in error["message"]


def test_a_task_with_no_container_takes_no_layer(version, submitter):
    run = finished(submitter, version, factories.run_files("ab") | {"c.layer.tar": layer()})
    assert [error["code"] for error in run.errors] == ["layer_not_taken"]


def test_a_lone_layer_is_never_unpacked_as_a_run(harbor, submitter):
    submission = intake.Submission(submitter, harbor, Tags("Model A", "Harness H", "1"))
    with pytest.raises(InvalidInput, match="one task's layer"):
        intake.submit(submission, SimpleUploadedFile("one.layer.tar", layer()))


def test_tests_and_a_partial_reward_are_the_coverage(harbor, maintainer, grader):
    run = finished(maintainer, harbor, publish=True)
    entry = Entry.objects.get()
    assert entry.full_pass == pytest.approx(100 / 3)
    assert entry.strict == pytest.approx(100 * (1 + 0.5 + 0.8765) / 3)
    listed = api_client(maintainer).get(f"/api/v1/runs/{run.id}/tasks/").json()["results"]
    tasks = {task["task"]: task for task in listed}
    assert tasks["three"]["partial_reward"] == 0.8765
    assert tasks["two"]["rewards"] == grader.grades["two"]["rewards"]
    assert [c["text"] for c in tasks["two"]["criteria"]] == [f"test_{n}_{SECRET}" for n in (1, 2)]
    assert tasks["one"]["image"] == IMAGE


def test_only_maintainers_see_tests_and_nobody_sees_solutions(
    harbor, submitter, maintainer, grader, client_of, tmp_path
):
    run = finished(submitter, harbor)
    api_client(maintainer).post(f"/api/v1/runs/{run.id}/publish/")
    pages = [reverse("task-result", args=[run.assessment_id, task]) for task in TASKS]
    pages += [run.get_absolute_url(), f"/api/v1/runs/{run.id}/tasks/", "/b/harbor/tasks.zip"]
    pages += [f"/b/harbor/{page}" for page in ("", "about/", "map/", "charts/", "tasks/two/")]

    def seen_by(user):
        replies = [client_of(user).get(page) for page in pages]
        assert {reply.status_code for reply in replies} == {200}
        return b"".join(reply.getvalue() for reply in replies).decode(errors="replace")

    visitor, owner, keeper = seen_by(None), seen_by(submitter), seen_by(maintainer)
    assert SECRET not in visitor + owner
    assert "SOLUTION-MARKER" not in keeper
    for shown in (f"test_2_{SECRET}", f"style_{SECRET}", "reward of 0.8765", IMAGE):
        assert shown in keeper
    assert "+hello" in owner
    assert "+hello" not in visitor
    diff = api_client(submitter).get(f"/api/v1/runs/{run.id}/tasks/one/diff/")
    assert b"+hello" in diff.getvalue()


@pytest.mark.parametrize("criteria", ["hidden", "public"])
def test_the_download_is_a_folder_of_harbor_tasks(db, folder, client, tmp_path, criteria):
    (folder / "benchmark.toml").write_text(f'criteria = "{criteria}"')
    add_benchmark(folder, "harbor")
    content = client.get("/b/harbor/tasks.zip").getvalue()
    assert b"SOLUTION-MARKER" not in content
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        assert ("harbor/one/tests/test.sh" in archive.namelist()) == (criteria == "public")
        assert archive.getinfo("harbor/one/environment/key").external_attr >> 16 == 0o100600
        archive.extractall(tmp_path / "out")
    assert len(read_public_tasks(tmp_path / "out").tasks) == 3


def test_a_result_with_its_own_criteria_is_disputed_and_corrected(
    harbor, submitter, maintainer, grader, client_of
):
    run = finished(submitter, harbor)
    disputes.open_dispute(run, submitter, "three", "Please look again.")
    review = assignment.next_review(maintainer)
    assert f"test_1_{SECRET}" in client_of(maintainer).get(f"/maintain/review/{review.id}/").text
    assignment.answer(review, "PASS")
    corrected = corrections.correct(review, "PASS", "It is right.", seen="FAIL")
    assert corrected.scores.get().strict == pytest.approx(100 * 2.5 / 3)


def imported(owner, rewards=(1, 0, 0.8765)):
    table = "task,reward\n" + "".join(f"{t},{r}\n" for t, r in zip(TASKS, rewards, strict=True))
    form = {"benchmark": "harbor", "model": "Model B", "harness": "Harness H", "publish": True}
    form["file"] = SimpleUploadedFile("results.csv", table.encode())
    return api_client(owner).post("/api/v1/imports/", form).json()["runs"][0]


def test_an_imported_reward_is_kept_as_it_is(harbor, maintainer):
    assert imported(maintainer)["scores"]["strict"] == pytest.approx(100 * 1.8765 / 3)


def test_container_tasks_wait_for_a_worker_with_an_engine(harbor, submitter, client_of):
    run = factories.submit(submitter, harbor, LAYERS)
    work("validation")
    work("grading")
    waiting = run.jobs.filter(queue="containers", state="waiting")
    assert waiting.update(due_at="2020-01-01T00:00Z") == 3
    page = client_of(submitter).get(run.get_absolute_url())
    assert "waits for a worker with a container engine" in page.text


def test_a_maintainer_sees_when_a_board_mixes_images(harbor, maintainer, grader, client_of):
    def page():
        return client_of(maintainer).get(reverse("maintain-benchmark", args=["harbor"])).text

    finished(maintainer, harbor, publish=True)
    assert "more than one image" not in page()
    grader.image = "sha256:" + "cd" * 32
    finished(maintainer, harbor, LAYERS | {"one.layer.tar": layer({})}, publish=True)
    assert grader.image in page()


def test_only_an_empty_layer_needs_no_log(harbor, maintainer, tmp_path):
    BenchmarkVersion.objects.update(require_logs=True)
    write_layer(empty := tmp_path / "two.layer.tar.gz", {})
    run = finished(maintainer, harbor, LAYERS | {empty.name: empty.read_bytes()})
    assert {error["path"] for error in run.errors} == {"logs/one.jsonl", "logs/three.jsonl"}


@pytest.mark.parametrize(
    ("files", "code"),
    [({}, None), ({"a": "a"}, "missing_log"), ({"a": os.urandom(MIB).hex()}, "missing_log")],
    ids=["empty", "small", "large"],
)
def test_only_an_empty_layer_is_carried_over_with_no_log(
    harbor, folder, maintainer, grader, tmp_path, files, code
):
    write_layer(unlogged := tmp_path / "two.layer.tar.gz", files)
    layers = {name: content for name, content in LAYERS.items() if not name.startswith("two")}
    run = finished(maintainer, harbor, layers | {unlogged.name: unlogged.read_bytes()})
    run.solutions.exclude(task__key="two").update(log=blobs.put_bytes(b"Done."))
    (folder / "benchmark.toml").write_text("require_logs = true")
    add_benchmark(folder, "harbor")
    assert getattr(carry_over.obstacle(Run.objects.get()), "code", None) == code


def test_a_task_that_needs_a_running_process_counts_for_no_upload(
    harbor, maintainer, grader, client
):
    imported(maintainer)
    without = {name: content for name, content in LAYERS.items() if not name.startswith("two")}
    earlier = finished(maintainer, harbor, without, publish=True, missing_as_zero=True)
    quoted = Entry.objects.get(provenance="graded")
    grader.grades["two"] = NeedsRunningProcess("It starts a server.")
    runs = [earlier, finished(maintainer, harbor, model="Model C", publish=True)]
    del grader.grades["two"], grader.apps["two"]
    runs.append(finished(maintainer, harbor, model="Model D", publish=True))
    runs.append(finished(maintainer, harbor, without, model="Model E", publish=True))
    assert "two" not in grader.apps
    assert {run.assessment.results.get(task__key="two").outcome for run in runs} == {"left_out"}

    board = client.get("/api/v1/benchmarks/harbor/leaderboard/").json()
    assert board["left_out"] == ["two"]
    assert [(row["full_pass"], row["tasks"]) for row in board["results"]] == [(50, 2)] * 4
    assert {row["missing_results"] for row in board["results"]} == {0}
    assert "1 task is left out of every figure" in client.get("/b/harbor/").text
    assert "completed 1 of 3 tasks" in client.get(f"/cite/{quoted.id}/").text

    [row] = client.get("/api/v1/benchmarks/harbor/leaderboard/?provenance=self_reported").json()[
        "results"
    ]
    assert row["tasks"] == 3
    assert (
        "do not compare with those graded" in client.get("/b/harbor/?provenance=self_reported").text
    )

    rows = [row["id"] for row in board["results"]]
    pages = [
        f"/b/harbor/{page}" for page in ("about/", "map/", "charts/", "tasks/two/", "tasks/three/")
    ]
    pages += [f"/compare/?a={rows[0]}&b={rows[1]}", earlier.get_absolute_url()]
    pages += [reverse("task-result", args=[earlier.assessment_id, "two"])]
    assert {page: client.get(page).status_code for page in pages} == dict.fromkeys(pages, 200)


def test_a_run_with_no_task_that_counts_gets_no_score(harbor, submitter, grader):
    grader.grades = dict.fromkeys(TASKS, NeedsRunningProcess("It starts a server."))
    run = finished(submitter, harbor)
    assert (run.status, run.errors[0]["code"]) == ("cancelled", "not_gradable")
