"""Loading, closing, editing and removing benchmarks, through the maintainers' pages."""

import html
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command

from leaderboard.models import Benchmark, BenchmarkVersion, Event, Task
from tests import factories

PAGE, DEMO = "/maintain/benchmarks/", "/maintain/benchmarks/demo/"
TAGS = {"benchmark": "demo", "model": "M", "harness": "H", "harness_version": "1"}


@pytest.fixture
def keeper(maintainer, client_of):
    return client_of(maintainer)


@pytest.fixture
def zipped(tmp_path_factory):
    def zipped(files=None, **options):
        folder = factories.benchmark_folder(tmp_path_factory.mktemp("b"), **options)
        paths = [path for path in folder.rglob("*") if path.is_file()]
        contents = {str(path.relative_to(folder)): path.read_text() for path in paths}
        return SimpleUploadedFile("next.zip", factories.zip_bytes(contents | (files or {})))

    return zipped


def preview(keeper, file, slug="demo"):
    return html.unescape(keeper.post(PAGE, {"slug": slug, "archive": file}).text)


def confirm(keeper, page):
    return keeper.post(PAGE, {"upload": re.search(r'name="upload" value="([^"]+)"', page)[1]})


def current():
    return Benchmark.objects.get().current_version.label


def notes():
    return SimpleUploadedFile("notes.txt", b"todo\n")


def test_a_stray_file_changes_nothing_and_its_preview_warns(keeper, version, maintainer):
    factories.graded_run(version, maintainer)
    before = Benchmark.objects.values().get(), Event.objects.count()
    page = preview(keeper, notes())
    assert "A new version 2 replaces 1" in page
    assert "Tasks removed: 3 (a, b, c)" in page
    assert "no task in common" in page
    assert "task ids only" in page
    assert "has 0 rows, against 1 on version 1" in page
    assert (Benchmark.objects.values().get(), Event.objects.count()) == before
    assert BenchmarkVersion.objects.count() == 1


def test_a_version_loads_as_previewed(keeper, version, zipped):
    changed = {"cases/b/project/more.js": ""}
    page = preview(keeper, zipped(changed, tracks={"a": "X", "b": "X", "c": "Y", "d": "Y"}))
    assert "Tasks added: 1 (d)" in page
    assert "Tasks changed: 1 (b)" in page
    assert "Check that you mean this" not in page
    assert confirm(keeper, page).url == DEMO
    assert current() == "2"


def test_the_preview_tells_of_criteria_that_would_go_public(keeper, version, zipped):
    assert "criteria are public, and were hidden" in preview(keeper, zipped(public=True))
    assert "version 1, which stays current" in preview(keeper, zipped())


def test_a_preview_that_is_out_of_date_is_shown_again(keeper, version, zipped):
    page = preview(keeper, notes())
    confirm(keeper, preview(keeper, zipped(tracks={"z": ""})))
    assert "has changed since that preview" in confirm(keeper, page).text
    assert current() == "2"


def test_bad_loads_are_refused(keeper, submitter, client_of):
    assert client_of(submitter).post(PAGE, {"slug": "demo", "archive": notes()}).status_code == 403
    assert keeper.post(PAGE, {"slug": "No!", "archive": notes()}).status_code == 400
    assert keeper.post(PAGE, {"upload": "not signed"}).status_code == 400
    assert not Benchmark.objects.exists()


def test_a_closed_benchmark_takes_no_run_until_it_is_reopened(keeper, version, submitter):
    api = factories.api_client(submitter)

    def codes():
        results = SimpleUploadedFile("r.csv", b"task,outcome\na,pass\nb,pass\nc,fail\n")
        replies = [
            api.post("/api/v1/runs/", TAGS | {"archive": factories.archive()}),
            api.post("/api/v1/uploads/", TAGS | {"size": 4, "key": "k"}),
            api.post("/api/v1/imports/", TAGS | {"file": results}),
        ]
        return {r.json()["errors"][0]["code"] if r.status_code >= 400 else None for r in replies}

    keeper.post(f"{DEMO}close/", {"reason": "The round is over."})
    assert codes() == {"benchmark_closed"}
    assert "No benchmark here takes runs" in keeper.get("/submit/").text
    assert Event.objects.get(tag="benchmark.closed").reason == "The round is over."
    keeper.post(f"{DEMO}reopen/")
    assert codes() == {None}


def test_wording_is_edited_without_a_new_version(keeper, version, maintainer, client):
    factories.graded_run(version, maintainer)
    client.get("/b/demo/about/")
    wording = {"name": "<Ours>", "description": "Our tasks.", "caveats": "One.\r\n\r\nTwo."}
    assert keeper.post(DEMO, wording | {"name": " "}).status_code == 400
    keeper.post(DEMO, wording)
    assert BenchmarkVersion.objects.get().caveats == ["One.", "Two."]
    page = client.get("/b/demo/about/").text
    assert "&lt;Ours&gt;" in page
    assert "Our tasks." in page


def test_an_earlier_version_becomes_current_again(keeper, version, maintainer):
    factories.graded_run(version, maintainer)
    confirm(keeper, preview(keeper, notes()))
    assert keeper.get("/b/demo/tasks.zip").status_code == 404
    keeper.post(f"/maintain/versions/{version.id}/current/")
    assert current() == "1"
    assert keeper.get("/b/demo/tasks.zip").status_code == 200


def test_only_what_has_no_runs_is_removed(keeper, version, maintainer):
    factories.graded_run(version, maintainer)
    confirm(keeper, preview(keeper, notes()))
    for url in (f"/maintain/versions/{version.id}/remove/", f"{DEMO}remove/"):
        assert "has runs" in keeper.post(url, follow=True).text
    assert current() == "2"
    stray = f"/maintain/versions/{Benchmark.objects.get().current_version_id}/remove/"
    assert "current version will be 1" in keeper.get(stray).text
    keeper.post(stray)
    assert current() == "1"
    assert Task.objects.count() == 3


def test_a_label_is_free_after_a_removal(keeper, version, zipped):
    confirm(keeper, preview(keeper, notes()))
    keeper.post(f"/maintain/versions/{version.id}/remove/")
    confirm(keeper, preview(keeper, zipped()))
    assert current() == "3"


def test_an_unused_slug_goes_and_the_log_remembers_it(keeper, version, client):
    confirm(keeper, preview(keeper, notes()))
    assert keeper.post(f"{DEMO}remove/").url == PAGE
    assert client.get("/b/demo/").status_code == 404
    assert Event.objects.first().reason == "demo: Version 1"
    assert Event.objects.last().tag == "benchmark.removed"


def test_the_command_says_what_would_change(version, tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("todo\n")
    call_command("benchmark", "add", str(tmp_path / "notes.txt"), "--slug=demo", "--dry-run")
    assert "Warning: Tasks removed: 3 (a, b, c)." in capsys.readouterr().err
    assert current() == "1"
