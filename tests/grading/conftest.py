"""Small tasks to grade, and servers on loopback for them to try."""

import json
import re
import tempfile
import textwrap
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from fullpass_formats.benchmarks.tasks import Task
from grading.cdn.cache import Cache, CdnAnswer
from grading.cdn.options import CdnOptions
from grading.options import GradingOptions
from grading.pipeline import grade_task
from grading.sandbox.bubblewrap import Sandbox
from grading.sandbox.scratch import scratch_folder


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


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


@pytest.fixture
def google_fonts(tmp_path):
    """CDN options whose cache already holds these families, so that nothing is fetched."""

    def cached(*families, status=200):
        cache = Cache(tmp_path / "cdn")
        for family in families:
            name = family.partition(":")[0]
            file = f"https://fonts.gstatic.com/{name}.woff2"
            sheet = f"/* latin */\n@font-face {{\n  font-family: '{name}';\n  src: url({file});\n}}"
            address = f"https://fonts.googleapis.com/css2?family={family}&display=swap"
            cache.keep(address, CdnAnswer(status, "text/css", body=sheet.encode()))
            cache.keep(file, CdnAnswer(200, "font/woff2", body=b"Not really a font."))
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
