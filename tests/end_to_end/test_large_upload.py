"""700 MB, cut in the middle. Run with -s to see the memory figures."""

import json
import random
import re
import socket
from pathlib import Path

import pytest

from fullpass_client.packing import delta_of, write_archive
from fullpass_formats.files.trees import sha256_of
from fullpass_formats.limits import MIB
from fullpass_formats.runs.run_folder import read_run
from tests import factories
from tests.live import Site

TAGS = {"model": "Test model", "harness": "Test harness", "harness_version": "1"}
GROWTH_MIB = 100


def peaks(pid):
    """The most memory, in MiB, that each of the site's own processes has held so far."""
    found = {}
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in children.read_text().split():
            command = Path(f"/proc/{child}/cmdline").read_bytes()
            status = Path(f"/proc/{child}/status").read_text()
            if role := re.search(rb"granian|celery|multiprocessing-fork", command):
                peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) // 1024
                found |= {(role[0].decode(), child): peak} | peaks(child)
    return found


def send_half_a_part(site, token, path, content):
    head = (
        f"PUT /api/v1/{path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {token}\r\n"
        f"Content-Length: {2 * len(content)}\r\n\r\n"
    )
    with socket.create_connection(("127.0.0.1", site.port), timeout=60) as connection:
        connection.sendall(head.encode() + content)


@pytest.mark.slow
def test_a_large_upload_resumes_and_grades_in_flat_memory(tmp_path):
    run = factories.write_files(tmp_path / "run", factories.run_files(["a"]))
    (run / "run.json").write_text(json.dumps(TAGS))
    (run / "a/_attachments").mkdir()
    for number in range(7):
        noise = random.Random(number).randbytes(100_000_000)
        (run / f"a/_attachments/{number}.mp4").write_bytes(noise)
    archive = tmp_path / "run.zip"
    write_archive(delta_of(read_run(run, ["a"]), {"a": {}}), archive)
    size = archive.stat().st_size
    assert size > 700_000_000

    site = Site.at(tmp_path)
    benchmark = factories.benchmark_folder(tmp_path / "demo", {"a": "X"})
    site.run("benchmark", "add", benchmark, "--slug=demo")
    token = site.environment["FULLPASS_TOKEN"] = site.token()
    submit = ["--site", site.url, "--benchmark=demo", "--wait", "--json"]
    with site.serving("--empty") as server, site.api(token) as api, archive.open("rb") as content:
        # A small run first, so that code which is loaded on first use is in the baseline.
        small = factories.run_files(["a"]) | {"run.json": json.dumps(TAGS)}
        site.run("submit", factories.write_files(tmp_path / "small", small), *submit)
        before = peaks(server.pid)

        opening = TAGS | {"benchmark": "demo", "size": size, "sha256": sha256_of(archive)}
        run_id = api.post("uploads/", json=opening).json()["run"]["id"]
        # One huge part, which would show if the server held a request's body in memory.
        held = 300 * MIB
        api.put(f"uploads/{run_id}/parts/0/", content=content.read(held), timeout=300)
        send_half_a_part(site, token, f"uploads/{run_id}/parts/{held}/", content.read(34 * MIB))
        assert api.get(f"uploads/{run_id}/").json()["offset"] == held

        done = site.run("submit", run, *submit)
        after = peaks(server.pid)

    print({process: (before.get(process), peak) for process, peak in after.items()})
    assert "Resuming after 300 MiB" in done.stderr
    graded = json.loads(done.stdout)
    assert (graded["id"], graded["scores"]["full_pass"]) == (run_id, 100)
    assert {role for role, _ in before} >= {"granian", "celery"}
    assert {role for role, _ in after} >= {"granian", "celery"}
    assert max(after.values()) < 400
    assert all(after[process] - peak < GROWTH_MIB for process, peak in before.items())
    assert "Traceback" not in site.log
