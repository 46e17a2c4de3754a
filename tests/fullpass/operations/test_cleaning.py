import threading
from datetime import timedelta
from io import BytesIO

import pytest
from django.contrib.sessions.models import Session
from django.core.files.storage import default_storage, storages
from django.core.management import CommandError, call_command
from django.db import connection
from django.urls import reverse
from django.utils import timezone

from fullpass.operations import cleaning
from fullpass.operations.cleaning import clean, clean_when_due
from leaderboard import blobs
from leaderboard.benchmarks.upkeep import remove_version
from leaderboard.models import Assessment, Solution, TaskResult, UnusedFile
from leaderboard.reviews.disputes import open_dispute
from submissions.models import Chore
from tests import factories, judged_runs
from tests.services import S3

pytestmark = pytest.mark.usefixtures("stored_files", "db")


def days_ago(days):
    return timezone.now() - timedelta(days=days)


def note_and_wait_a_day():
    clean()
    UnusedFile.objects.update(found_at=days_ago(2))


@pytest.fixture(scope="module")
def bucket():
    with S3() as server:
        yield server


@pytest.fixture(params=["files", "s3"])
def _each_storage(request, settings, monkeypatch, stored_files):
    if request.param == "s3":
        server = request.getfixturevalue("bucket")
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        storage = {
            "BACKEND": "fullpass.backends.s3.Bucket",
            "OPTIONS": {"bucket_name": server.bucket},
        }
        settings.STORAGES = {**settings.STORAGES, "default": storage}
        default_storage.delete(cleaning.OWNER_FILE)
    request.getfixturevalue("version")


@pytest.mark.django_db(transaction=True)
def test_only_what_no_record_names_goes_and_only_after_a_day(version, maintainer, stored_files):
    factories.graded_run(version, maintainer)
    factories.submit(maintainer, version)
    factories.work("validation")
    Solution.objects.update(log=blobs.put_bytes(b"A log, and not a tree."))
    factories.submit(maintainer, version, model="Still in parts")
    clean()
    needed = stored_files()
    blobs.put_tree({"file": blobs.put_bytes(b"unused")})
    for name in ("uploads/orphan", "blobs/00/crash.draft"):
        default_storage.save(name, BytesIO(b"left"))
    Session.objects.create(session_key="old", expire_date=days_ago(1))
    Session.objects.create(session_key="new", expire_date=days_ago(-1))

    assert clean(dry_run=True) == cleaning.Cleaned(1, 0, 0, 4)
    assert (UnusedFile.objects.count(), Session.objects.count()) == (0, 2)
    clean()
    assert clean().files_deleted == 0
    note_and_wait_a_day()
    assert clean(dry_run=True).files_deleted == len(stored_files() - needed) == 4
    assert clean().files_deleted == 4
    assert stored_files() == needed
    assert Session.objects.get().session_key == "new"


def test_nothing_goes_if_a_tree_cannot_be_read(version, maintainer, stored_files):
    factories.graded_run(version, maintainer)
    blobs.put_bytes(b"unused")
    note_and_wait_a_day()
    tree = blobs.storage_name(TaskResult.objects.first().evidence)
    default_storage.delete(tree)
    before = stored_files()
    with pytest.raises(CommandError, match=tree):
        call_command("clean")
    assert stored_files() == before


@pytest.mark.usefixtures("_each_storage")
def test_a_writer_that_comes_after_the_marking_keeps_its_blob(monkeypatch):
    digest, other = blobs.put_bytes(b"wanted again"), blobs.put_bytes(b"never wanted")
    note_and_wait_a_day()
    delete = cleaning._delete

    def delete_after_a_writer(name, cutoff):
        blobs.put_bytes(b"wanted again")
        return delete(name, cutoff)

    monkeypatch.setattr(cleaning, "_delete", delete_after_a_writer)
    clean()
    assert blobs.read_bytes(digest) == b"wanted again"
    assert not default_storage.exists(blobs.storage_name(other))


def test_storing_a_folder_calls_off_the_deletion_of_each_file(version, tmp_path, monkeypatch):
    monkeypatch.setattr(blobs, "_BATCH", 2)
    folder = factories.write_files(tmp_path / "again", {name: name for name in "abcde"})
    files = {file.name: file for file in folder.iterdir()}
    blobs.put_files(files)
    note_and_wait_a_day()
    blobs.put_files(files)
    assert clean().files_deleted == 0


@pytest.mark.django_db(transaction=True)
@pytest.mark.usefixtures("_each_storage")
def test_a_writer_that_comes_during_the_deletion_writes_it_anew(monkeypatch):
    digest = blobs.put_bytes(b"contested")
    note_and_wait_a_day()
    writer = threading.Thread(target=lambda: (blobs.put_bytes(b"contested"), connection.close()))
    delete = default_storage.delete

    def delete_slowly(name):
        if name.endswith(digest):
            writer.start()
            writer.join(0.5)
        delete(name)

    monkeypatch.setattr(storages["default"], "delete", delete_slowly)
    assert clean().files_deleted
    writer.join()
    assert blobs.read_bytes(digest) == b"contested"


def test_old_evidence_goes_and_verdicts_reasons_and_scores_stay(
    version, maintainer, client_of, settings
):
    old, disputed, recent = (
        factories.graded_run(version, maintainer, model=name) for name in "ABC"
    )
    open_dispute(disputed, maintainer, "b", "It works.")
    Assessment.objects.exclude(run=recent).update(finished_at=days_ago(31))
    keeper = client_of(maintainer)
    scores = keeper.get(f"/api/v1/runs/{old.id}/tasks/").json()
    assert clean().assessments == 0
    settings.EVIDENCE_DAYS = 30
    assert [clean().assessments, clean().assessments] == [1, 0]

    for run, status in ((old, 404), (disputed, 200), (recent, 200)):
        file = reverse("evidence", args=[run.assessment_id, "b", "dom"])
        assert keeper.get(file).status_code == status
        page = keeper.get(reverse("task-result", args=[run.assessment_id, "b"])).text
        assert ("deleted because of their age" in page) == (run == old)
    assert keeper.get(f"/api/v1/runs/{old.id}/tasks/").json() == scores
    review = judged_runs.review(maintainer, old.assessment, "b", 1)
    page = keeper.get(review.get_absolute_url()).text
    assert "deleted because of their age" in page
    assert page.count(factories.SECRET) >= 2, "The criterion, and the grader's reason."
    judged_runs.correct(maintainer, old.assessment, "b", 2, seen="PARTIAL")


@pytest.mark.django_db(transaction=True)
def test_the_sweep_cleans_once_an_hour(version):
    blobs.put_bytes(b"unused")
    assert clean_when_due() is None
    Chore.objects.update(ran_at=timezone.now() - timedelta(minutes=61))
    clean_when_due().join()
    assert UnusedFile.objects.count() == 1
    assert clean_when_due() is None


@pytest.mark.parametrize("marked", [True, False])
def test_with_the_wrong_database_nothing_is_deleted(stored_files, marked):
    blobs.put_bytes(b"Another site needs this.")
    if marked:
        default_storage.save(cleaning.OWNER_FILE, BytesIO(b"another site"))
    with pytest.raises(CommandError, match="DATABASE_URL"):
        call_command("clean")
    assert not UnusedFile.objects.exists()


@pytest.mark.parametrize("marked_by_first_release", [False, True])
def test_cleaning_goes_on_after_the_first_benchmark_is_removed(
    version, maintainer, marked_by_first_release
):
    if marked_by_first_release:
        stamp = f"{version.created_at.isoformat()} {version.digest}"
        default_storage.save(cleaning.OWNER_FILE, BytesIO(stamp.encode()))
    assert clean().files_waiting == 0
    remove_version(version, maintainer)
    assert clean().files_waiting > 0
