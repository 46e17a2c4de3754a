"""What a benchmark's own Python can reach. Each probe is also shown to work when unconfined."""

import pytest

from fullpass_formats.grades.verdicts import encode
from grading.faults import BrokenCheck
from grading.sandbox.bubblewrap import Sandbox
from grading.suites.running import parse_log
from tests.grading.conftest import probe_source


@pytest.mark.parametrize("confined", [True, False])
def test_checks_reach_the_workers_secrets_only_when_unconfined(bench, worker_secrets, confined):
    bench.submit({"index.html": "Hello"})
    probe = probe_source(worker_secrets)
    grade = bench.grade(f"{probe}\ndef criterion_1(page): assert 0, reached()", sandbox=confined)
    assert grade.criteria[0].first.reason == ("nothing" if confined else "file, listener, variable")


@pytest.mark.parametrize("confined", [True, False])
def test_log_parser_reaches_the_workers_secrets_only_when_unconfined(
    sandbox, tmp_path, worker_secrets, confined
):
    parser = tmp_path / "parser.py"
    parser.write_text(f"{probe_source(worker_secrets)}\ndef parse(log): return {{reached(): log}}")
    (result,) = parse_log(parser, "PASSED", Sandbox(sandbox.scratch, enabled=confined))
    assert result.id == ("nothing" if confined else "file, listener, variable")


def test_checks_cannot_read_a_file_through_playwright(bench, worker_secrets):
    bench.submit({"index.html": "<input type=file>"})
    with pytest.raises(BrokenCheck) as raised:
        bench.grade(
            f"def criterion_1(page): page.set_input_files('input', '{worker_secrets.file}')"
        )
    assert "No such file" in raised.value.detail


def test_checks_keep_their_folder_helpers_packages_downloads_and_second_users(bench):
    bench.submit({"index.html": '<a download="a.txt" href="data:,saved">Save</a><input type=file>'})
    bench.write(bench.folder, {"helper.py": "WORD = 'saved'", "data/upload.txt": "sent"})
    grade = bench.grade("""
        from pathlib import Path
        import helper, PIL.Image
        def criterion_1(page):
            with page.expect_download() as download:
                page.click("a")
            assert download.value.path().read_text() == helper.WORD
        def criterion_2(page):
            page.set_input_files("input", Path(__file__).parent / "data/upload.txt")
            assert page.evaluate("document.querySelector('input').files[0].text()") == "sent"
        def criterion_3(page):
            assert "Save" in page.request.get("/").text()
            other = page.context.browser.new_page()
            other.goto("/")
            expect(other.locator("a")).to_have_text("Save")
    """)
    assert encode(grade.verdicts) == "PPP", [each.first.reason for each in grade.criteria]


def test_what_a_page_provokes_in_a_check_is_a_verdict(bench):
    bench.submit({"index.html": "<output>many</output>"})
    grade = bench.grade(
        """
        import time
        def criterion_1(page): assert int(page.inner_text("output")) == 3
        def criterion_2(page):
            text = page.inner_text("output")
            while text != "3": time.sleep(1)
        def criterion_3(page): pass
        """,
        page_seconds=6,
    )
    assert encode(grade.verdicts) == "FFP"
    assert "ValueError: invalid literal" in grade.criteria[0].first.reason


def test_checks_that_end_their_process_are_broken(bench, leftovers):
    bench.submit({"index.html": "Hello"})
    with pytest.raises(BrokenCheck) as raised:
        bench.grade("import os\nos.write(2, b'last words')\nos._exit(1)")
    assert "last words" in raised.value.detail
    assert leftovers() == []
