import io
import shutil
import zipfile

from leaderboard.benchmarks.loading import add_benchmark
from tests import factories


def download(client):
    return client.get("/b/demo/tasks.zip").getvalue()


def test_hidden_criteria_checks_and_flipped_data_stay_here(db, tmp_path, client):
    folder = factories.benchmark_folder(tmp_path, tracks={"a": "X"})
    extras = {"cases/a/flip/data.json": "[]", "cases/a/notes.md": factories.SECRET}
    add_benchmark(factories.write_files(folder, extras), "demo")
    assert sorted(zipfile.ZipFile(io.BytesIO(download(client))).namelist()) == [
        "demo/benchmark.toml",
        "demo/cases/a/project/index.html",
        "demo/cases/a/task.json",
        "demo/cases/a/user_queries.json",
    ]


def test_a_public_benchmark_comes_whole(db, tmp_path, client):
    version = factories.benchmark(tmp_path / "demo", public=True, toml="[caps]\nturns = 9")
    (tmp_path / "tasks.zip").write_bytes(download(client))
    assert add_benchmark(tmp_path / "tasks.zip", "demo") == version


def test_a_maintainer_adds_a_version_by_form(version, maintainer, submitter, client_of, tmp_path):
    factories.benchmark_folder(tmp_path / "next", tracks={"z": ""})
    archive = tmp_path / shutil.make_archive(tmp_path / "next", "zip", tmp_path, "next")

    def post(user, slug):
        with archive.open("rb") as file:
            return client_of(user).post("/maintain/benchmarks/", {"slug": slug, "archive": file})

    assert [post(submitter, "demo").status_code, post(maintainer, "No!").status_code] == [403, 400]
    post(maintainer, "demo")
    assert "Demo, version 2" in client_of(maintainer).get("/maintain/benchmarks/").text
