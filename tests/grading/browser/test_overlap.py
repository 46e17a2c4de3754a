"""Checks that run at the same time give the verdicts and evidence that they give alone."""

import textwrap

import pytest

from fullpass_formats.grades.verdicts import Verdict, encode
from grading.browser import overlap
from grading.browser.chromium import open_chromium
from grading.checks.independence import are_independent
from grading.checks.runner import Check, Checks
from grading.evidence import Evidence
from grading.options import GradingOptions
from grading.sandbox.clock import Span
from grading.sites.static import StaticSite


@pytest.fixture
def run_together(bench, sandbox, monkeypatch):
    # Overlap even if this machine is busy.
    monkeypatch.setattr(overlap, "_CALM_LOSS", 2)
    bench.submit({"index.html": "<h1>Title</h1>"})

    def run(*functions, page_seconds=30):
        checks = {k: Check(f"criterion_{k}", function) for k, function in enumerate(functions, 1)}
        site, evidence = StaticSite(bench.app), Evidence(bench.evidence)
        with open_chromium(sandbox, GradingOptions(page_seconds=page_seconds)) as chromium:
            return list(Checks(bench.task()).run(checks, site, chromium, evidence).values())

    return run


def wait_for(page, condition):
    for _ in range(100):
        if condition():
            return
        page.wait_for_timeout(100)
    pytest.fail("The other check never ran.")


@pytest.mark.long
def test_checks_overlap_and_keep_their_own_storage_and_evidence(bench, run_together):
    arrived = set()

    def check_named(name):
        def check(page):
            page.evaluate("name => localStorage.name = name", name)
            arrived.add(name)
            wait_for(page, lambda: len(arrived) == 2)
            assert page.evaluate("localStorage.name") == name

        return check

    findings = run_together(check_named("first"), check_named("second"))
    assert encode(finding.verdict for finding in findings) == "PP"
    assert "'first'" in bench.read("criterion-1-actions")
    assert "'second'" not in bench.read("criterion-1-actions")
    assert findings[1].observations == ["criterion-2", "criterion-2-actions"]


@pytest.mark.long
def test_page_that_crashes_beside_another_fails_its_own_check_alone(run_together):
    events = []

    def crashing(page):
        wait_for(page, lambda: events)
        events.append("crash")
        page.goto("chrome://crash")

    def bystander(page):
        events.append("bystander")
        wait_for(page, lambda: "crash" in events)
        page.wait_for_timeout(500)
        assert page.inner_text("h1") == "Title"

    crashed, other = run_together(crashing, bystander)
    assert crashed.reason == "The page crashed its browser tab."
    assert other.verdict == Verdict.PASS


@pytest.mark.long
def test_failure_that_company_slowed_is_repeated_without_waiting_for_the_rest(
    run_together, monkeypatch
):
    monkeypatch.setattr(Span, "slowed", True)
    attempts, waits = [], []

    def fails_at_first(page):
        attempts.append(page.url)
        assert len(attempts) > 1

    def bystander(page):
        waits.append(page.url)
        wait_for(page, lambda: len(attempts) > 1)

    findings = run_together(fails_at_first, bystander)
    assert encode(finding.verdict for finding in findings) == "PP"
    assert (len(attempts), len(waits)) == (2, 1)


@pytest.mark.long
def test_check_that_only_waits_leaves_a_place_for_the_next(run_together, monkeypatch):
    worked, waits = [], []

    def waiting(page):
        waits.append(page.url)
        wait_for(page, lambda: len(worked) == 4)

    def working(page):
        page.wait_for_timeout(600)
        # From here on no tick is calm.
        monkeypatch.setattr(overlap, "_CALM_LOSS", -1)
        page.wait_for_timeout(0 if worked else 1500)
        worked.append(page.url)

    monkeypatch.setattr(overlap, "MOST_AT_ONCE", 2)
    findings = run_together(waiting, *[working] * 4)
    assert encode(finding.verdict for finding in findings) == "PPPPP"
    assert len(waits) == 1


@pytest.mark.parametrize(
    ("source", "independent"),
    [
        ("ITEMS = [1]\ndef criterion_1(page):\n  seen = []\n  seen.append(ITEMS[0])", True),
        ("def criterion_1(page):\n  seen = {}\n  def note(x): seen[x] = 1", True),
        ("def criterion_1(page): page.locator('input').clear()", True),
        ("def criterion_1(page):\n  global total\n  total = 1", False),
        ("SEEN = []\ndef criterion_1(page): SEEN.append(1)", False),
        ("SEEN = {}\ndef criterion_1(page): SEEN['a']['b'] = 1", False),
        ("import time\ndef criterion_1(page): time.sleep(1)", False),
        ("def criterion_1(page): page.evaluate('navigator.clipboard.readText()')", False),
        ("def criterion_1(page): page.keyboard.press('ControlOrMeta+V')", False),
    ],
)
def test_only_checks_that_share_nothing_overlap(tmp_path, source, independent):
    (tmp_path / "checks.py").write_text(textwrap.dedent(source))
    assert are_independent([tmp_path / "checks.py"]) is independent
