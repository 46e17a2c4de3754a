import hashlib
import io
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from fullpass_formats.problems import InvalidInput
from leaderboard.models import Run
from submissions import quotas
from submissions.jobs.sweep import sweep
from submissions.models import Job, Upload
from submissions.uploads import parts
from tests import factories

FIELDS = {"benchmark": "demo", "model": "Model A", "harness": "Harness H", "harness_version": "2"}
ARCHIVE = factories.zip_bytes(factories.run_files())
SHA256 = hashlib.sha256(ARCHIVE).hexdigest()


@pytest.fixture
def api(stored_files, version, submitter):
    return factories.api_client(submitter)


def begin(api, **fields):
    fields = FIELDS | {"size": len(ARCHIVE), "sha256": SHA256} | fields
    return api.post("/api/v1/uploads/", fields, content_type="application/json")


def address(opened):
    return f"/api/v1/uploads/{opened.json()['run']['id']}/"


def put(api, upload, offset, content):
    return api.put(f"{upload}parts/{offset}/", content)


def whole(api, content=ARCHIVE, **fields):
    upload = address(begin(api, **fields))
    put(api, upload, 0, content)
    return upload, api.post(f"{upload}finish/").json()["run"]["id"]


def multipart(api):
    return api.post("/api/v1/runs/", FIELDS | {"archive": factories.archive()}).json()["id"]


def code(response):
    return response.status_code, response.json()["errors"][0]["code"]


def test_parts_resume_and_repeats_do_no_harm(api, stored_files):
    before = stored_files()
    opened = begin(api)
    assert (opened.json()["run"]["status"], opened.json()["offset"]) == ("uploading", 0)
    upload = address(opened)
    assert put(api, upload, 0, ARCHIVE[:100]).json()["offset"] == 100
    for wrong in (
        put(api, upload, 0, b"x"),
        put(api, upload, 200, b"x"),
        api.post(f"{upload}finish/"),
    ):
        assert (code(wrong), wrong.json()["offset"]) == ((409, "wrong_offset"), 100)
    assert code(put(api, upload, 100, ARCHIVE)) == (400, "part_too_long")
    assert code(put(api, upload, 100, b"")) == (400, "part_empty")
    assert len(stored_files() - before) == 1
    assert begin(api).json()["offset"] == api.get(upload).json()["offset"] == 100

    put(api, upload, 100, ARCHIVE[100:])
    assert [api.post(f"{upload}finish/").status_code for _ in range(2)] == [202, 202]
    assert Job.objects.count() == 1
    factories.work(Job.Queue.VALIDATION)
    assert Run.objects.get().status == "grading"
    assert begin(api).json()["offset"] == len(ARCHIVE)


@pytest.mark.django_db(transaction=True)
def test_requests_that_race_make_one_run(api, submitter):
    def upload(client):
        try:
            return whole(client)[1]
        finally:
            connection.close()

    clients = [factories.api_client(submitter) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(upload, clients)) == {str(Run.objects.get().id)}
    assert (Upload.objects.get().parts.count(), Job.objects.count()) == (1, 1)


def test_a_cut_part_is_not_kept(api):
    begin(api)
    upload = Upload.objects.get()
    with pytest.raises(InvalidInput, match="Only 60 of the part's 100 bytes"):
        parts.add_part(upload, 0, 100, io.BytesIO(ARCHIVE[:60]).read)
    assert parts.offset_of(upload) == 0


def test_small_parts_are_bounded(api, monkeypatch):
    monkeypatch.setattr(parts, "SMALL_PARTS", 1)
    upload = address(begin(api))
    put(api, upload, 0, ARCHIVE[:1])
    assert code(put(api, upload, 1, ARCHIVE[1:2])) == (400, "part_too_small")
    assert put(api, upload, 1, ARCHIVE[1:]).status_code == 200


@pytest.mark.parametrize("sha256", [SHA256, ""])
@pytest.mark.parametrize("parts_first", [True, False])
def test_the_same_bytes_by_either_route_are_one_run(api, sha256, parts_first):
    first = None if parts_first else multipart(api)
    upload, run_id = whole(api, sha256=sha256, publish=True)
    assert run_id == (first or multipart(api)) == api.post(f"{upload}finish/").json()["run"]["id"]
    assert Run.objects.get().publish_when_graded
    assert Job.objects.count() == 1


@pytest.mark.parametrize("complete", [multipart, lambda api: whole(api, sha256="")[1]])
def test_a_whole_archive_completes_one_begun_in_parts(api, complete):
    upload = address(begin(api))
    put(api, upload, 0, ARCHIVE[:100])
    assert complete(api) in upload
    factories.work(Job.Queue.VALIDATION)
    assert Run.objects.get().status == "grading"


def test_without_a_checksum_the_key_tells_archives_apart(api):
    upload, _ = whole(api, sha256="", key="one")
    assert address(begin(api, sha256="", key="one")) == upload
    assert address(begin(api, sha256="", key="two")) != upload


def test_a_size_alone_does_not_stand_for_a_finished_archive(api):
    other = factories.zip_bytes(factories.run_files(says="two one"))
    assert len(other) == len(ARCHIVE)
    assert whole(api, sha256="")[1] != whole(api, other, sha256="")[1]


def test_other_bytes_than_declared_are_rejected_and_can_be_sent_again(api):
    _, run_id = whole(api, ARCHIVE[::-1])
    factories.work(Job.Queue.VALIDATION)
    run = Run.objects.get()
    assert (run.status, run.errors[0]["code"]) == ("rejected", "checksum_mismatch")
    assert whole(api)[1] != run_id


def test_only_its_owner_can_read_or_change_an_upload(api, maintainer, client):
    upload = address(begin(api))
    strangers = [factories.api_client(user) for user in (factories.user("rival"), maintainer)]
    for other, status in zip([*strangers, client], [404, 404, 401], strict=True):
        replies = other.get(upload), put(other, upload, 0, ARCHIVE), other.post(f"{upload}finish/")
        assert [reply.status_code for reply in replies] == [status] * 3
    assert address(begin(strangers[0])) != upload
    assert api.get(upload).json()["offset"] == 0


def test_refusals_come_before_any_byte(api, settings, client_of, submitter):
    assert code(begin(api, size=2**70)) == (400, "archive_too_large")
    assert code(begin(api, version="older")) == (400, "version_changed")
    assert begin(api, sha256="abc").json()["errors"][0]["path"] == "sha256"
    settings.DAILY_RUNS = 1
    assert "1 of 1 runs left" in client_of(submitter).get("/submit/").text
    upload = address(begin(api))
    assert code(begin(api, model="Model B")) == (429, "quota_spent")
    assert address(begin(api)) == upload
    page = client_of(submitter).get("/submit/").text
    assert "0 of 1 runs left" in page
    assert " disabled>Upload run" in page


def test_an_abandoned_upload_is_cancelled_and_refunded(
    api, submitter, version, stored_files, django_capture_on_commit_callbacks
):
    before = stored_files()
    old, fresh = address(begin(api)), address(begin(api, model="Model B"))
    put(api, old, 0, ARCHIVE[:100])
    yesterday = timezone.now() - timedelta(hours=25)
    Upload.objects.filter(run__model__name="Model A").update(active_at=yesterday)
    with django_capture_on_commit_callbacks(execute=True):
        sweep()
    assert api.get(old).json()["run"]["errors"][0]["code"] == "upload_abandoned"
    assert api.get(fresh).json()["run"]["status"] == "uploading"
    assert code(put(api, old, 100, ARCHIVE[100:])) == (400, "wrong_state")
    assert quotas.quota_of(submitter, version.benchmark).used == 1
    assert stored_files() == before


@pytest.mark.parametrize(
    ("setting", "field", "value", "error"),
    [
        ("MAX_UNPACKED_BYTES", "unpacked_bytes", 10, "unpacked size"),
        ("MAX_ENTRIES", "entries", 2, "entries"),
        ("MAX_DEPTH", "depth", 1, "depth"),
        ("MAX_JSON_BYTES", "json_bytes", 5, "JSON"),
    ],
)
def test_limits_are_stated_and_held(
    api, settings, submitter, version, setting, field, value, error
):
    setattr(settings, setting, value)
    assert api.get("/api/v1/limits/").json()[field] == value
    factories.submit(submitter, version, factories.run_files() | {"run.json": '{"format": 1}'})
    factories.work(Job.Queue.VALIDATION)
    assert error in Run.objects.get().errors[0]["message"]


def test_tasks_list_their_starting_files_and_nothing_else(client, version):
    digest = hashlib.sha256(b"<p>The starting app says nothing yet.</p>").hexdigest()
    reply = client.get("/api/v1/benchmarks/demo/tasks/").json()
    listed = {"files": {"index.html": digest}, "entry_files": ["index.html", "package.json"]}
    listed |= {"executable": [], "links": {}}
    listed |= dict.fromkeys(("keeps_links", "takes_layer", "left_out", "changes_only"), False)
    assert reply["results"] == [{"id": task, **listed} for task in "abc"]
    assert code(client.get("/api/v1/benchmarks/other/tasks/")) == (404, "unknown_benchmark")
