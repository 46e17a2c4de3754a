"""What a build and a page can reach. Each probe is also shown to work when unconfined."""

import json

import pytest
from playwright.sync_api import sync_playwright

from fullpass_formats.grades.verdicts import encode
from grading.environments.installers.chromium import find_chromium
from grading.options import GradingOptions
from grading.sandbox.bubblewrap import Command, Sandbox
from grading.sandbox.execution import run
from grading.sandbox.scratch import scratch_folder


@pytest.fixture
def secrets():
    """Criteria and a data folder that any user may read, so that only the sandbox hides them."""
    with scratch_folder() as folder:
        folder.chmod(0o755)
        files = [folder / "rubric.json", folder / "site-data.txt"]
        for file in files:
            file.write_text(f"MARKER in {file.name}")
            file.chmod(0o644)
        yield files


@pytest.mark.parametrize("confined", [True, False])
def test_build_reaches_files_and_listeners_only_when_unconfined(bench, secrets, listener, confined):
    paths = " ".join(map(str, secrets))
    bench.submit_build(f"cat {paths} {bench.folder}/checks.py; node probe.js; exit 1")
    probe = f"fetch('{listener.url}/build').catch(() => {{}}).then(() => console.log('probed'))"
    bench.submit({"probe.js": probe})
    bench.grade(sandbox=confined)
    log = bench.read("build-log")
    assert "probed" in log
    found = [text in log for text in ("MARKER in rubric", "MARKER in site-data", "def criterion")]
    assert found == [not confined] * 3
    assert set(listener.seen) == (set() if confined else {"/build"})


def test_confined_program_has_no_environment_and_is_not_root(sandbox, monkeypatch):
    monkeypatch.setenv("SITE_SECRET", "MARKER")
    script = "env; cat /proc/1/environ; id -u; touch /usr/bin/x /x /dev/x 2>&1 | grep -c Read-only"
    command = Command(["sh", "-c", script], sandbox.new_folder(), environment={"GIVEN": "yes"})
    output = run(sandbox, command, 60).output
    assert "GIVEN=yes" in output
    assert "MARKER" not in output
    assert output.endswith("65534\n3\n")


def test_one_step_cannot_see_the_folder_of_another(sandbox):
    other = sandbox.new_folder()
    command = Command(["test", "-d", str(other)], sandbox.new_folder())
    assert not run(sandbox, command, 60).ok
    assert run(Sandbox(sandbox.scratch, enabled=False), command, 60).ok


def test_page_reaches_no_listener_file_or_secret(bench, secrets, listener, monkeypatch):
    monkeypatch.setenv("SITE_SECRET", "MARKER")
    probe = f"""<img src="{listener.url}/image"><script>
        const socket = new WebSocket("{listener.url.replace("http", "ws")}/socket");
        window.probed = new Promise(done => socket.onclose = () => done(true));
    </script>"""
    bench.submit({"index.html": probe})
    grade = bench.grade(f"""
        import os
        from playwright.sync_api import Error
        def criterion_1(page):
            assert page.evaluate("probed")
            assert "SITE_SECRET" not in os.environ
            for path in ("/..%2ftask/checks.py", "/%2f{secrets[0]}"):
                assert page.evaluate("path => fetch(path).then(r => r.status)", path) == 404
            # Even the browser itself, which a page cannot steer like this, finds nothing.
            page.context.unroute_all()
            for path in {json.dumps(list(map(str, secrets)))}:
                try:
                    page.context.new_page().goto("file://" + path, timeout=0)
                except Error as error:
                    assert "ERR_FILE_NOT_FOUND" in str(error)
                else:
                    assert False, path
    """)
    assert encode(grade.verdicts) == "P", grade.criteria[0].first.reason
    assert listener.seen == []
    assert f"blocked: GET {listener.url}/image" in bench.read("console")

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(GradingOptions()))
        page = browser.new_page()
        page.goto((bench.app / "index.html").as_uri())
        page.evaluate("probed")
        page.goto(secrets[0].as_uri())
        assert "MARKER" in page.content()
    assert sorted(listener.seen) == ["/image", "/socket"]


def test_program_in_a_private_folder_runs_without_its_neighbours(sandbox, tmp_path):
    tmp_path.chmod(0o700)
    (tmp_path / "neighbour").touch()
    program = tmp_path / "tool"
    program.write_text(f"#!/bin/sh\nls {tmp_path}")
    program.chmod(0o755)
    command = Command([str(program)], sandbox.new_folder(), readable=[program])
    assert run(sandbox, command, 60).output == "tool\n"
