"""A browser that can start no renderer is not the page's fault."""

import os
import signal
from contextlib import suppress
from dataclasses import replace

import pytest

from grading.browser.chromium import open_chromium
from grading.faults import BrowserFailed
from grading.options import GradingOptions
from grading.sandbox.bubblewrap import Sandbox
from grading.sandbox.processes import ProcessTree, read_proc
from grading.sandbox.scratch import scratch_folder
from grading.sites.static import StaticSite


@pytest.mark.long
def test_a_page_is_not_blamed_when_the_zygote_was_killed():
    options = replace(GradingOptions.from_environment(), page_seconds=10)
    with scratch_folder() as scratch:
        sandbox = Sandbox(scratch, enabled=True)
        (folder := sandbox.new_folder()).joinpath("index.html").write_text("<h1>A fine page</h1>")
        sessions = []

        def look(session):
            if not sessions:
                for pid in ProcessTree(session.process.pid).members():
                    with suppress(OSError):
                        line = read_proc(f"{pid}/cmdline")
                        if b"--type=zygote" in line and b"--no-zygote-sandbox" not in line:
                            os.kill(pid, signal.SIGKILL)
            sessions.append(session)
            return session.load().text()

        # Playwright may hang with the browser, and the whole task is then graded again.
        blamed = None
        with suppress(BrowserFailed), open_chromium(sandbox, options) as chromium:
            blamed = chromium.observe(StaticSite(folder), look).fault
    assert sessions
    assert blamed is None
