import shutil

import pytest

from fullpass.startup.bundled import load_paper
from fullpass_formats.problems import InvalidInput
from leaderboard.benchmarks.downloads import tasks_zip
from leaderboard.benchmarks.loading import add_benchmark
from tests import factories


def test_the_same_contents_are_the_same_version_from_a_folder_or_an_archive(version, tmp_path):
    archive = shutil.make_archive(tmp_path / "packed", "gztar", tmp_path, "demo")
    assert add_benchmark(tmp_path / archive, "demo") == version


def test_a_changed_criterion_makes_a_new_version_and_leaves_the_old(version, tmp_path):
    rubric = tmp_path / "demo/cases/a/rubric.json"
    rubric.write_text(rubric.read_text().replace("says one", "says uno"))
    newer = add_benchmark(tmp_path / "demo", "demo")
    assert newer.benchmark.current_version == newer != version
    assert "says one" in version.tasks.first().criteria.first().text
    assert "says uno" in newer.tasks.first().criteria.first().text


def test_a_label_never_names_two_contents(db, tmp_path):
    first = factories.benchmark(tmp_path / "1", toml='version = "1.0"')
    second = factories.benchmark(tmp_path / "2", toml='version = "1.0"', tracks={"a": ""})
    assert (first.label, second.label) == ("1.0", "1.0-r2")


def test_a_list_of_ids_is_a_benchmark_for_imports(db, tmp_path):
    (tmp_path / "tasks.txt").write_text("one\ntwo\n")
    version = add_benchmark(tmp_path / "tasks.txt", "ids")
    assert (version.contents, version.task_sets.get().size) == ("task_ids", 2)


def test_a_slug_must_fit_in_a_url(db, tmp_path):
    with pytest.raises(InvalidInput, match="slug"):
        factories.benchmark(tmp_path, slug="a/b")


def test_tasks_with_no_settings_keep_the_benchmarks_name_and_caps(db, tmp_path):
    load_paper()
    (factories.benchmark_folder(tmp_path) / "benchmark.toml").unlink()
    version = add_benchmark(tmp_path, "co-design-bench")
    assert (version.benchmark.name, version.cap_turns) == ("Co-Design Bench", 120)
    assert add_benchmark(tmp_path, "co-design-bench") == version


def test_the_front_page_keeps_its_rows_until_a_new_version_has_some(client, maintainer, tmp_path):
    load_paper()
    version = factories.benchmark(tmp_path, slug="co-design-bench")
    front = client.get("/").text
    assert "gpt-6-astra" in front
    assert "/b/co-design-bench/?version=paper&amp;track=ME" in front
    assert "gpt-6-astra" in client.get("/b/co-design-bench/").text
    assert "gpt-6-astra" not in client.get(f"/b/co-design-bench/?version={version.label}").text
    factories.graded_run(version, maintainer)
    front = client.get("/").text
    assert ("Model A" in front, "gpt-6-astra" in front) == (True, False)


def test_criteria_that_were_loaded_as_public_can_be_hidden(db, tmp_path):
    mistaken = factories.benchmark(tmp_path, public=True)
    assert factories.SECRET.encode() in b"".join(tasks_zip(mistaken))
    factories.benchmark(tmp_path, public=False)
    mistaken.refresh_from_db()
    assert factories.SECRET.encode() not in b"".join(tasks_zip(mistaken))
    assert factories.benchmark(tmp_path, public=True).criteria_public
