import gzip
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import pytest
from django.apps import apps
from django.core.files.storage import default_storage
from django.core.management import CommandError, call_command
from django.db import connection

from fullpass.operations import archive, backup
from leaderboard import blobs
from leaderboard.models import Benchmark, Run, TaskResult, User
from submissions.jobs.leases import Lease
from submissions.models import Job, UploadPart
from tests import factories

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.usefixtures("stored_files")]
BOARD = "/api/v1/benchmarks/demo/leaderboard/"


@pytest.fixture
def file(version, maintainer, tmp_path):
    factories.graded_run(version, maintainer)
    factories.submit(maintainer, version)
    return tmp_path / "backup.tar.gz"


def every_row():
    models = archive.kept_models(apps)
    return {name: list(model.objects.order_by("pk").values()) for name, model in models.items()}


def empty_the_site(file):
    call_command("flush", interactive=False)
    shutil.rmtree(file.parent / "files")


def contents(file):
    return {name: content.read() for name, content in archive.members(file)}


def rewrite(file, change):
    members = contents(file)
    change(members)
    with file.open("wb") as output, archive.writing(output) as writer:
        for name, content in members.items():
            writer.add(name, BytesIO(content))


def elsewhere(work):
    def then_close():
        try:
            work()
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(then_close).result()


def test_every_row_and_file_returns_and_no_cached_board_does(
    file, client, version, maintainer, stored_files, monkeypatch
):
    monkeypatch.setattr(archive, "ROWS_PER_CHUNK", 2)
    rows, files, board = every_row(), stored_files(), client.get(BOARD).json()
    job = Lease.claim(Job.objects.get().id).job
    call_command("backup", file)
    assert file.stat().st_mode & 0o777 == 0o600
    factories.graded_run(version, maintainer, model="Lost with the old site")
    assert "Lost with" in client.get(BOARD).text
    empty_the_site(file)

    call_command("restore", file)
    restored = every_row()
    assert [name for name in rows if rows[name] != restored[name]] == [
        "submissions.job",
        "leaderboard.benchmark",
    ]
    assert stored_files() == files
    assert client.get(BOARD).json() == board
    assert Lease.claim(job.id).job.attempt == 2
    # This takes the old site's next revision, unless the restore has left those behind.
    factories.graded_run(Benchmark.objects.get().current_version, maintainer, model="New")
    assert [word in client.get(BOARD).text for word in ("New", "Lost with")] == [True, False]


def test_a_backup_made_on_the_day_of_a_large_import_restores(file, version, maintainer):
    held = maintainer.import_jobs.create(version=version, options={}, is_large=True, state="done")
    held.jobs.create(queue=Job.Queue.VALIDATION, state=Job.State.DONE)
    call_command("backup", file)
    empty_the_site(file)
    call_command("restore", file)
    assert Run.objects.count() == 2
    assert Job.objects.get().run


def test_a_backup_of_an_earlier_schema_is_migrated_forward(file):
    call_command("migrate", "socialaccount", "0005", verbosity=0)
    call_command("backup", file)
    call_command("migrate", verbosity=0)
    manifest = json.loads(contents(file)["manifest.json"])
    assert dict(manifest["migrations"])["socialaccount"].startswith("0005")
    empty_the_site(file)
    call_command("restore", file)
    call_command("migrate", check_unapplied=True)
    assert Run.objects.count() == 2


def test_writers_carry_on_during_a_backup_and_are_not_in_it(file, monkeypatch):
    dump = archive.dump

    def dump_amid_writes(model):
        elsewhere(lambda: User.objects.create(username=f"late-{model._meta.label_lower}"))
        return dump(model)

    monkeypatch.setattr(archive, "dump", dump_amid_writes)
    call_command("backup", file)
    assert User.objects.count() > 10
    assert b"late-" not in gzip.decompress(file.read_bytes())


def test_an_upload_that_is_validated_meanwhile_starts_the_backup_again(file, monkeypatch):
    copy = backup._copy

    def copy_too_late(writer, name):
        if name.startswith("uploads/"):
            elsewhere(lambda: factories.work("validation"))
        return copy(writer, name)

    monkeypatch.setattr(backup, "_copy", copy_too_late)
    call_command("backup", file)
    assert not UploadPart.objects.exists()
    assert "tables/leaderboard.solution/0.json" in contents(file)


def test_a_damaged_blob_is_named_and_the_last_backup_is_kept(file):
    file.write_bytes(b"yesterday's")
    name = blobs.storage_name(blobs.read_tree(TaskResult.objects.first().evidence)["files/dom"])
    default_storage.save(name, BytesIO(b"rot"))
    with pytest.raises(CommandError, match=name):
        call_command("backup", file)
    assert file.read_bytes() == b"yesterday's"


def test_what_cannot_be_restored_leaves_the_site_empty(file):
    call_command("backup", file)
    whole = file.read_bytes()
    with pytest.raises(CommandError, match="not empty"):
        call_command("restore", file)
    assert Run.objects.count() == 2
    empty_the_site(file)

    altered = gzip.compress(gzip.decompress(whole).replace(b"Model A", b"Model Z"))
    for content in (b"", b"words", whole[: len(whole) // 2], altered):
        file.write_bytes(content)
        with pytest.raises(CommandError, match="not a whole Fullpass backup"):
            call_command("restore", file)
    later = json.dumps({"format": 1, "migrations": [["leaderboard", "9999_later"]]}).encode()
    for change, message in (
        (lambda members: members.update({"manifest.json": later}), "later release"),
        (lambda members: members.update({"manifest.json": b'{"format": 2}'}), "later release"),
        (lambda members: members.update({"../outside": b""}), "outside"),
        (lambda members: members.pop("tables/leaderboard.user/0.json"), "Nothing was restored"),
    ):
        file.write_bytes(whole)
        rewrite(file, change)
        with pytest.raises(CommandError, match=message):
            call_command("restore", file)
    file.write_bytes(whole)
    call_command("restore", file)
    assert Run.objects.count() == 2
