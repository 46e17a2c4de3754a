"""Trouble with the data folder or the database is named, and a bug is not taken for it."""

import sqlite3
import subprocess

import pytest
from django.core.management import call_command
from django.db import DatabaseError, connection
from django.db.migrations.recorder import MigrationRecorder

from leaderboard.outages import Outage, outage_behind
from submissions.uploads import parts
from tests.live import Site
from tests.services import free_port

BUGS = ["SELECT no_such_column FROM leaderboard_run", "SELECT FROM FROM", "SELECT no_such(1)"]


def running(query):
    def run(*_):
        with connection.cursor() as cursor:
            cursor.execute(query)

    return run


@pytest.mark.django_db
@pytest.mark.parametrize("query", BUGS)
@pytest.mark.parametrize("path", ["/api/v1/limits/", "/healthz"])
def test_a_bug_in_a_query_is_a_500(client, monkeypatch, query, path):
    monkeypatch.setattr(parts, "limits", running(query))
    monkeypatch.setattr(MigrationRecorder, "applied_migrations", running(query))
    client.raise_request_exception = False
    assert client.get(path).status_code == 500


@pytest.mark.django_db
def test_a_bug_in_a_commands_query_keeps_its_traceback(monkeypatch):
    monkeypatch.setattr("fullpass.management.base.prepare_site", running(BUGS[0]))
    with pytest.raises(DatabaseError, match="no_such_column"):
        call_command("sweep")


@pytest.mark.django_db
@pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has other limits.")
def test_a_query_past_postgresqls_limits_is_a_bug():
    with pytest.raises(DatabaseError, match="at most 1664") as raised:
        running("SELECT " + ", ".join(2000 * "1"))()
    assert outage_behind(raised.value) is None


@pytest.mark.parametrize(
    ("cause", "outage"),
    [
        ("PRAGMA max_page_count = 1", Outage.DISK_FULL),
        ("PRAGMA query_only = 1", Outage.READ_ONLY),
    ],
)
def test_sqlites_own_errors_are_told_apart(tmp_path, cause, outage):
    database = sqlite3.connect(tmp_path / "db")
    database.execute(cause)
    with pytest.raises(sqlite3.OperationalError) as raised:
        database.execute("CREATE TABLE t (c)")
    assert outage_behind(raised.value) is outage


def test_another_file_that_may_not_be_written_is_not_blamed_on_the_data_folder():
    assert outage_behind(PermissionError(13, "Permission denied", "/etc/backup.tar.gz")) is None


def run_with(site, mount, *arguments):
    """The mount is in a namespace of its own. Unlike a file's mode, it binds root too."""
    command = ["bwrap", "--dev-bind", "/", "/", *mount, site.program, *arguments]
    return subprocess.run(command, env=site.environment, capture_output=True, text=True)


@pytest.mark.long
@pytest.mark.parametrize("command", ["serve", "token", "doctor"])
@pytest.mark.parametrize("trouble", ["read-only", "full"])
def test_a_data_folder_that_takes_no_write_is_named(tmp_path, trouble, command):
    site, data = Site.at(tmp_path, DATABASE_URL=""), tmp_path / "data"
    data.mkdir()
    mount = (
        ["--ro-bind", data, data] if trouble == "read-only" else ["--size", "4096", "--tmpfs", data]
    )
    arguments = {"serve": [f"--port={site.port}"], "token": ["me"], "doctor": []}[command]
    done = run_with(site, mount, command, *arguments)
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1, done.stderr
    [line] = [line for line in (done.stdout + done.stderr).splitlines() if str(data) in line]
    assert f" is {trouble}" in line


@pytest.mark.long
def test_a_database_that_is_down_is_named_without_its_password(tmp_path):
    site = Site.at(tmp_path, DATABASE_URL=f"postgres://me:hunter2@127.0.0.1:{free_port()}/site")
    said = site.run("token", "me", check=False).stderr
    assert "The database does not answer" in said
    assert "hunter2" not in said
