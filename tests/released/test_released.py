"""Today's code opens what each release wrote, and what today's code writes."""

import json
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tests.live import Site
from tests.services import S3, PostgreSQL

HERE = Path(__file__).parent
ARCHIVES = sorted(HERE.glob("*.tar.gz"))


def unpack(archive, folder):
    with tarfile.open(archive) as released:
        released.extractall(folder, filter="data")
    return folder


def site_at(folder, **variables):
    folder.mkdir(exist_ok=True)
    return Site.at(folder, PYTHONPATH=str(HERE.parents[1]), **variables)


def differences(recorded, found, place=""):
    """A later release may add fields, and nothing else."""
    if isinstance(recorded, dict) and isinstance(found, dict):
        for key, value in recorded.items():
            yield from differences(value, found.get(key, "(absent)"), f"{place} {key}")
    elif isinstance(recorded, list) and isinstance(found, list) and len(recorded) == len(found):
        for index, pair in enumerate(zip(recorded, found, strict=True)):
            yield from differences(*pair, f"{place} {index}")
    elif recorded != found:
        yield f"{place}: {recorded!r} became {found!r}"


def assert_as_recorded(site, folder):
    expected = folder / "expected.json"
    script = f"from tests.released.replies import print_findings; print_findings({str(expected)!r})"
    findings = json.loads(site.run("shell", "--no-imports", "--command", script).stdout)
    recorded = json.loads(expected.read_text())["replies"]
    assert list(differences(recorded, findings["replies"])) == []
    assert findings["signs_in"]
    assert findings["waiting_run"] == "grading"


def test_only_a_new_field_passes_for_no_difference():
    assert ARCHIVES
    assert not list(differences({"a": [{"b": 1}]}, {"a": [{"b": 1, "new": 2}]}))
    for changed in ({}, {"a": []}, {"a": [{"b": 2}]}, {"a": [{}]}):
        assert list(differences({"a": [{"b": None}]}, changed))


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_a_released_data_folder_opens(archive, tmp_path):
    site = site_at(unpack(archive, tmp_path), DATABASE_URL="")
    # Like any command that uses the site, this upgrades it first.
    assert "and so kept: 0" in site.run("clean").stdout
    assert_as_recorded(site, tmp_path)


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_a_released_backup_restores(archive, tmp_path):
    site = site_at(tmp_path / "new")
    site.run("restore", unpack(archive, tmp_path) / "backup.tar.gz")
    assert_as_recorded(site, tmp_path)


@pytest.mark.slow
def test_a_site_moves_to_postgresql_and_s3_and_back(tmp_path):
    subprocess.run([sys.executable, HERE / "make.py", tmp_path / "today.tar.gz"], check=True)
    unpack(tmp_path / "today.tar.gz", tmp_path)
    with PostgreSQL() as database, S3() as bucket:
        large = site_at(tmp_path / "large", DATABASE_URL=database.url, **bucket.environment)
        large.run("restore", tmp_path / "backup.tar.gz")
        large.run("backup", tmp_path / "again.tar.gz")
        assert_as_recorded(large, tmp_path)
        assert not (tmp_path / "large/data/files").exists()
    small = site_at(tmp_path / "small", DATABASE_URL="")
    small.run("restore", tmp_path / "again.tar.gz")
    assert_as_recorded(small, tmp_path)
