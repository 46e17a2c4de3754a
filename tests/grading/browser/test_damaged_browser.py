"""A browser that cannot open a page is not the page's fault."""

import time
from contextlib import contextmanager, suppress
from dataclasses import replace

import pytest
from playwright.sync_api import BrowserType

from grading.browser.chromium import open_chromium
from grading.faults import BrowserFailed
from grading.options import GradingOptions
from grading.sandbox.bubblewrap import Sandbox
from grading.sandbox.scratch import scratch_folder
from grading.sites.static import StaticSite
from tests.grading.trouble import kill_matching


@contextmanager
def fine_page(page_seconds):
    options = replace(GradingOptions.from_environment(), page_seconds=page_seconds)
    with scratch_folder() as scratch:
        sandbox = Sandbox(scratch, enabled=True)
        (folder := sandbox.new_folder()).joinpath("index.html").write_text("<h1>A fine page</h1>")
        with open_chromium(sandbox, options) as chromium:
            yield chromium, StaticSite(folder)


def kill_zygote():
    return kill_matching(lambda line: "--type=zygote" in line and "--no-zygote-sandbox" not in line)


def test_a_browser_that_lost_its_zygote_as_it_started_blames_no_page(monkeypatch):
    launch, killed = BrowserType.launch, []

    def launch_and_kill(*arguments, **options):
        browser = launch(*arguments, **options)
        killed.extend([] if killed else kill_zygote())
        return browser

    monkeypatch.setattr(BrowserType, "launch", launch_and_kill)
    blamed = None
    # Playwright may hang with the browser, and the whole task is then graded again.
    with suppress(BrowserFailed), fine_page(8) as (chromium, site):
        blamed = chromium.observe(site, lambda session: session.load().text()).fault
    assert killed
    assert blamed is None


def test_time_that_runs_out_before_the_app_is_asked_for_anything_is_ours():
    with fine_page(1) as (chromium, site):
        session = chromium.open(site)
        with pytest.raises(BrowserFailed), chromium.deadline(session):
            time.sleep(1.5)
