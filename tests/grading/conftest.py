"""Small tasks to grade, and servers on loopback for them to try."""

import json
import re
import subprocess
import tempfile
import textwrap
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from fullpass_formats.benchmarks.tasks import Task
from grading.cdn import CdnAnswer, first_answer
from grading.checks.actions import Recorder
from grading.checks.program import call_check
from grading.checks.runner import CheckResult
from grading.options import GradingOptions
from grading.pipeline import grade_task
from grading.sandbox.bubblewrap import Sandbox
from grading.sandbox.scratch import scratch_folder
from grading.settings.cdn import CdnOptions


class Bench:
    """One task and one submission. The starting app is empty unless a test writes it."""

    def __init__(self, root):
        self.folder, self.app, self.evidence = root / "task", root / "app", root / "evidence"
        (self.folder / "project").mkdir(parents=True)
        self.app.mkdir()
        # What task.json would set, as fields of the task.
        self.settings = {}

    def write(self, folder, files):
        for name, content in files.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content if isinstance(content, str) else json.dumps(content))

    def submit(self, files):
        self.write(self.app, files)

    def submit_build(self, script, **manifest):
        self.submit({"package.json": {"scripts": {"build": script}, **manifest}})

    def task(self, checks="def criterion_1(page): pass"):
        source = "from playwright.sync_api import expect\n" + textwrap.dedent(checks)
        (self.folder / "checks.py").write_text(source)
        numbers = frozenset(map(int, re.findall(r"def criterion_(\d+)", source)))
        return Task(
            "t", self.folder, "Do it.", ("A criterion.",) * len(numbers), numbers, **self.settings
        )

    def grade(self, *checks, on_stage=None, should_stop=None, **options):
        # Generous, as the machine may be busy.
        options = GradingOptions(**{"page_seconds": 120, **options})
        return grade_task(
            self.task(*checks), self.app, self.evidence, options, on_stage, should_stop
        )

    def read(self, observation):
        return (self.evidence / f"{observation}.txt").read_text()


def check_in_this_process(chromium, site, function):
    """As a check is run, but with no sandbox around it, so that it can be a test's own closure."""

    def look(session):
        visit = session.load()
        visit.lend_browser()
        return CheckResult(**call_check("c", function, visit.page, Recorder()))

    observed = chromium.observe(site, look, lambda result: result.verdict != "PASS")
    return CheckResult(reason=str(observed.fault)) if observed.fault else observed.seen


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


@pytest.fixture
def google_fonts(tmp_path):
    """CDN options whose cache already holds these families, so that nothing is fetched."""

    def cached(*families, status=200):
        def keep(address, answer):
            first_answer(tmp_path / "cdn", address, lambda: answer)

        for family in families:
            name = family.partition(":")[0]
            file = f"https://fonts.gstatic.com/{name}.woff2"
            sheet = f"/* latin */\n@font-face {{\n  font-family: '{name}';\n  src: url({file});\n}}"
            address = f"https://fonts.googleapis.com/css2?family={family}&display=swap"
            keep(address, CdnAnswer(status, "text/css", body=sheet.encode()))
            keep(file, CdnAnswer(200, "font/woff2", body=b"Not really a font."))
        return CdnOptions(("fonts.googleapis.com", "fonts.gstatic.com"), str(tmp_path / "cdn"))

    return cached


@pytest.fixture
def sandbox():
    with scratch_folder() as scratch:
        yield Sandbox(scratch)


@pytest.fixture
def leftovers(monkeypatch):
    """Lists the scratch files and processes that this test's grading still has."""

    def mentions(process, folder):
        try:
            return str(folder).encode() in b"".join(
                (process / name).read_bytes() for name in ("cmdline", "environ")
            )
        except OSError:
            return False

    with scratch_folder() as folder:
        folder.chmod(0o711)
        monkeypatch.setattr(tempfile, "tempdir", str(folder))
        yield lambda: [
            *folder.iterdir(),
            *(process for process in Path("/proc").glob("[0-9]*") if mentions(process, folder)),
        ]


@pytest.fixture
def listener():
    with listening() as server:
        yield server


@contextmanager
def listening():
    """Records each path asked for, and answers from `replies` or with `status`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.seen.append(self.path)
            server.headers.append(dict(self.headers))
            time.sleep(server.delay)
            status, body, *headers = server.replies.get(self.path, (server.status, b"{}"))
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.replies, server.status = [], {}, 200
        server.headers, server.delay = [], 0
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def worker_secrets(listener, monkeypatch):
    """Stand-ins for a worker's data folder, its database and the key in its environment."""
    monkeypatch.setenv("SITE_SECRET", "MARKER")
    with scratch_folder() as folder, subprocess.Popen(["sleep", "300"]) as worker:
        # Any user may read it, so that only the sandbox hides it.
        folder.chmod(0o755)
        (file := folder / "site-data.txt").write_text("MARKER")
        file.chmod(0o644)
        yield SimpleNamespace(file=file, url=listener.url, environ=f"/proc/{worker.pid}/environ")
        worker.kill()


def probe_source(secrets):
    """Python whose `reached()` names those of the `worker_secrets` that it can get at."""
    return f"""
import os, urllib.request
def reached():
    ways = dict(
        file=lambda: open("{secrets.file}").read(),
        listener=lambda: urllib.request.urlopen("{secrets.url}", timeout=20).read() and "MARKER",
        variable=lambda: os.environ.get("SITE_SECRET") or open("{secrets.environ}").read(),
    )
    found = []
    for name, way in ways.items():
        try:
            found += [name] * ("MARKER" in way())
        except OSError:
            pass
    return ", ".join(found) or "nothing"
"""
