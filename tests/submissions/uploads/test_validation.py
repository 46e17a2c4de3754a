import json

import pytest
from django.core.files.base import ContentFile

from fullpass_client.checking import Target, checked_run
from fullpass_formats.limits import Limits
from fullpass_formats.problems import InvalidInput
from leaderboard import blobs
from leaderboard.benchmarks.loading import add_benchmark
from leaderboard.names.aliases import Tags
from submissions.quotas import quota_of
from submissions.uploads import intake
from tests import suite_runs
from tests.factories import run_files, submit, work, zip_bytes

pytestmark = pytest.mark.django_db(transaction=True)


def validated(run):
    work("validation")
    run.refresh_from_db()
    return run


def test_all_problems_are_reported_at_once_and_nothing_is_left(stored_files, version, submitter):
    before = stored_files()
    run = validated(submit(submitter, version, run_files(["a", "stranger"])))
    assert run.status == "rejected"
    assert {error["code"] for error in run.errors} == {"unknown_task", "missing_task"}
    assert all(error["path"] for error in run.errors)
    assert stored_files() == before


@pytest.mark.parametrize(
    ("files", "codes"),
    [
        (run_files(["a", "b", "stranger"]), ["unknown_task", "missing_task"]),
        (run_files(), []),
        ({"run.json": json.dumps({"delta": True, "tasks": ["a", "b", "c"]})}, []),
        (run_files(["../a", "../b", "../c"]), ["escaping_path"] * 3),
    ],
)
def test_bad_entries_come_with_the_runs_problems_here_and_in_the_client(
    stored_files, version, submitter, tmp_path, files, codes
):
    files, before = {"../x": "x"} | files, stored_files()
    run = validated(submit(submitter, version, files))
    assert run.status == "rejected"
    assert [error["code"] for error in run.errors] == ["escaping_path", *codes]
    assert stored_files() == before

    (archive := tmp_path / "run.zip").write_bytes(zip_bytes(files))
    target = Target("1", {task: {} for task in "abc"}, False, Limits())
    with pytest.raises(InvalidInput) as refusal, checked_run(archive, target, False, print):
        pass
    assert [problem.as_json() for problem in refusal.value.problems] == run.errors


def test_what_is_not_an_archive_is_rejected(version, submitter):
    submission = intake.Submission(submitter, version, Tags("m", "h"))
    run = validated(intake.submit(submission, ContentFile(b"plain text")))
    assert run.status == "rejected"
    assert "zip" in run.errors[0]["message"]


def test_a_sound_run_gets_one_job_per_task_and_its_archive_goes(stored_files, version, submitter):
    run = validated(submit(submitter, version))
    assert run.status == "grading"
    assert sorted(job.task.key for job in run.jobs.filter(queue="grading")) == ["a", "b", "c"]
    assert not [path for path in stored_files() if "uploads" in path.parts]


def test_missing_tasks_score_zero_only_when_asked(version, submitter):
    run = validated(submit(submitter, version, run_files(["a"]), missing_as_zero=True))
    results = run.assessment.results.values_list("task__key", "outcome", "verdicts")
    assert sorted(results) == [("b", "missing", "FF"), ("c", "missing", "FF")]


def test_a_delta_is_laid_over_the_starting_app(version, submitter):
    manifest = {"format": 1, "delta": True, "tasks": ["a", "b", "c"], "settings": {"effort": "low"}}
    files = {"run.json": json.dumps(manifest), "a/app.js": "go()"}
    run = validated(submit(submitter, version, files))
    apps = {s.task.key: sorted(blobs.read_tree(s.tree)) for s in run.solutions.all()}
    assert apps == {"a": ["app.js", "index.html"], "b": ["index.html"], "c": ["index.html"]}
    assert run.settings == {"effort": "low"}


def test_a_wrapper_folder_inside_each_task_is_taken_off(version, submitter):
    run = validated(submit(submitter, version, run_files([f"{task}/my-app" for task in "abc"])))
    assert [list(blobs.read_tree(s.tree)) for s in run.solutions.all()] == [["index.html"]] * 3
    assert run.warnings == []


def test_a_run_with_nothing_to_grade_is_rejected_at_no_cost(version, submitter):
    run = validated(submit(submitter, version, {f"{task}/main.js": "go()" for task in "abc"}))
    assert run.status == "rejected"
    assert run.errors[0]["code"] == "no_app"
    assert quota_of(submitter, version.benchmark).used == 0


def test_a_predictions_file_needs_no_archive(tmp_path, submitter):
    version = add_benchmark(suite_runs.benchmark_folder(tmp_path), "cart")
    upload = ContentFile(suite_runs.predictions(suite_runs.RIGHT, None).encode())
    run = validated(intake.submit(intake.Submission(submitter, version, Tags("m", "h")), upload))
    assert run.status == "grading"
    patches = {s.task.key: blobs.read_bytes(s.patch).decode() for s in run.solutions.all()}
    assert patches == {"cart-1": suite_runs.RIGHT, "cart-2": ""}


def test_a_project_with_its_own_tests_needs_no_page(tmp_path, submitter):
    version = add_benchmark(suite_runs.benchmark_folder(tmp_path), "cart")
    run = validated(submit(submitter, version, {f"{t}/cart.py": "" for t in suite_runs.TASKS}))
    assert run.status == "grading"
    assert run.warnings == []
