"""The default site, with SQLite and files, under SIGKILL and on a full disk."""

import shlex
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from grading.sandbox.processes import descendants
from tests.faults.batch import (
    Batch,
    assert_graded_once,
    assert_unavailable,
    benchmark_folder,
    serving_judge,
)
from tests.faults.deployment import signal_tree
from tests.live import Site, process
from tests.services import listens, wait_for


@pytest.fixture
def judge():
    with serving_judge() as judge:
        yield judge


@pytest.fixture
def site(tmp_path, judge):
    benchmark_folder(tmp_path / "demo")
    quick = {"FULLPASS_LEASE_SECONDS": "20", "FULLPASS_SWEEP_SECONDS": "1"}
    return Site.at(tmp_path, DATABASE_URL="", FULLPASS_WEB_WORKERS="1", **quick | judge.environment)


def reader(database):
    def query(sql):
        with closing(sqlite3.connect(database, timeout=30)) as connection:
            return connection.execute(sql).fetchall()

    return query


@pytest.mark.slow
def test_it_survives_sigkill_of_everything(site, judge):
    site.run("benchmark", "add", "demo", "--slug=demo")
    batch, query = Batch(site.api(site.token())), reader(site.folder / "data/db.sqlite3")
    with site.serving("--empty") as server, judge.holding():
        batch.submit()
        judge.await_calls(1)
        signal_tree(server, signal.SIGKILL)
        server.wait()
    assert query("SELECT id FROM submissions_job WHERE state = 'running'")
    # As a power cut may leave one.
    (site.folder / "data/queue/messages/0_cut.grading.msg").write_text('{"body": ')
    wait_for(lambda: not listens(site.port), what="the port to be free")
    with site.serving("--empty"):
        batch.finish()
    assert_graded_once(query, 1)
    assert "damaged message" in site.log
    assert "starting it again" not in site.log


def fill(file):
    with file.open("ab", buffering=0) as filler, pytest.raises(OSError, match="No space"):
        filler.writelines([bytes(4096)] * 20_000)


@pytest.mark.slow
def test_a_full_disk_loses_nothing(site, judge):
    data, fullpass = site.folder / "data", shlex.quote(site.program)
    data.mkdir()
    script = (
        f"{fullpass} benchmark add demo --slug=demo && {fullpass} token keeper --maintainer >token"
        f" && exec {fullpass} serve --empty --port={site.port}"
    )
    # The tmpfs is in a mount namespace of its own, and so ends with the site.
    mount = ["--dev-bind", "/", "/", "--size", str(64 * 1024**2), "--tmpfs", data]
    command = ["bwrap", *mount, "--die-with-parent", "sh", "-c", script]
    log = site.folder / "serve.log"
    with process(command, log, env=site.environment, cwd=site.folder) as server:
        wait_for(lambda: "Data: " in site.log or server.poll() is not None, what="the site")
        assert server.poll() is None, site.log
        inside = Path(f"/proc/{descendants(server.pid)[0]}/root{data}")
        batch = Batch(site.api((site.folder / "token").read_text().strip()))
        with judge.holding():
            batch.submit()
            judge.await_calls(1)
            fill(inside / "filler")

        def a_job_failed():
            # SQLite gives back its journal's room whenever its last connection closes.
            fill(inside / "filler")
            return any(sign in site.log for sign in ("Unexpected failure", "Waiting for the data"))

        wait_for(a_job_failed, what="a job to meet the full disk")
        assert_unavailable(batch.offer(1), "disk|database")
        (inside / "filler").unlink()
        batch.submit(1)
        batch.finish()
        for name in inside.glob("db.sqlite3*"):
            (site.folder / name.name).write_bytes(name.read_bytes())
    assert_graded_once(reader(site.folder / "db.sqlite3"), 2)
    print("a full disk: an upload got 503, and both runs were graded once it was freed")
