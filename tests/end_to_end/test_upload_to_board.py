"""The main job, with real parts: server, broker, worker, sandbox and two browsers."""

from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect
from redis import Redis

from tests import factories, services
from tests.live import Site, browser_page, sign_in
from tests.services import listens


def processes_of(site):
    marker = f"FULLPASS_DATA={site.folder / 'data'}".encode()
    found = []
    for environment in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if marker in environment.with_name("environ").read_bytes():
                found.append(environment.read_bytes())
        except OSError:
            continue
    return found


@pytest.mark.parametrize("broker", ["embedded", "redis"])
def test_sign_in_upload_watch_and_find_it_ranked(tmp_path, broker):
    archive = tmp_path / "run.zip"
    files = factories.run_files(["a", "b"]) | factories.run_files(["c"], says="one")
    archive.write_bytes(factories.zip_bytes(files))
    with ExitStack() as stack:
        redis_url = stack.enter_context(services.Redis()).url if broker == "redis" else ""
        site = Site.at(tmp_path, REDIS_URL=redis_url)
        site.run("benchmark", "add", factories.benchmark_folder(tmp_path / "demo"), "--slug=demo")
        server = stack.enter_context(site.serving("--empty"))
        page = stack.enter_context(browser_page())

        sign_in(page, site, "maintainer", site.password)
        page.goto(f"{site.url}/submit/")
        page.get_by_label("Model", exact=True).fill("Test model")
        page.get_by_label("Harness", exact=True).fill("Test harness")
        page.get_by_label("Harness version", exact=True).fill("1.2")
        page.set_input_files("[name=archive]", archive)
        page.check("[name=publish]")
        page.get_by_role("button", name="Upload run").click()
        expect(page.locator("[data-status=graded]")).to_be_visible(timeout=240_000)

        page.goto(f"{site.url}/b/demo/")
        shown = page.get_by_role("row").filter(has_text="Test model").first
        for text in ("Test harness", "66.7", "83.3"):
            expect(shown).to_contain_text(text)
        [row] = site.api().get("benchmarks/demo/leaderboard/").json()["results"]
        assert (row["full_pass"], row["strict"]) == pytest.approx((200 / 3, 250 / 3))
        assert row["harness"] == {"slug": "test-harness", "name": "Test harness", "version": "1.2"}
        if redis_url:
            # A board is kept in each process, and its charts in the shared cache.
            page.goto(f"{site.url}/b/demo/charts/")
            assert Redis.from_url(redis_url).keys("*benchmark:*"), "Redis is the cache"
            assert Redis.from_url(redis_url).keys("_kombu.binding.*"), "Redis is the broker"

        assert len(processes_of(site)) >= 4
        server.terminate()
        assert server.wait(30) == 0
        assert (listens(site.port), processes_of(site)) == (False, [])
    assert "Traceback" not in site.log
