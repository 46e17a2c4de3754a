"""Serving an app to Chromium, and whose fault an error in a check is."""

from contextlib import suppress

import pytest
from playwright.sync_api import Error, expect

from fullpass_formats.grades.verdicts import Verdict
from grading.browser.chromium import open_chromium
from grading.checks.actions import Recorder
from grading.checks.program import call_check
from grading.faults import BrowserFailed
from grading.options import GradingOptions
from grading.sandbox.bubblewrap import Sandbox
from grading.sandbox.processes import kill_group
from grading.sandbox.scratch import scratch_folder
from grading.sites.static import StaticSite, answer
from tests.grading.conftest import check_in_this_process

FILES = {
    "index.html": """<h1></h1><p>a</p><p>b</p><a download="a.txt" href="data:,saved">Save</a>
        <script type="module" src="/app.mjs"></script>""",
    "app.mjs": "document.querySelector('h1').textContent = location.pathname",
    "about.html": "About",
    "clip.mp4": "0123456789",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return StaticSite(folder)


@pytest.fixture(scope="module")
def chromium():
    options = GradingOptions(page_seconds=120)
    with scratch_folder() as scratch, open_chromium(Sandbox(scratch), options) as chromium:
        yield chromium


@pytest.fixture
def check(chromium, site):
    return lambda function: check_in_this_process(chromium, site, function)


def test_routes_get_the_app_and_missing_assets_stay_missing(chromium, site):
    with chromium.visit(site) as visit:
        page = visit.page
        page.set_default_timeout(60_000)
        assert page.url == "http://app.localhost/"
        page.goto("/users/j.doe")
        assert page.inner_text("h1") == "/users/j.doe"
        for path in ("/absent.js", "/api/items"):
            assert page.evaluate("path => fetch(path).then(reply => reply.status)", path) == 404
        ranged = "fetch('/clip.mp4', {headers: {range: 'bytes=2-4'}}).then(reply => reply.text())"
        assert page.evaluate(ranged) == "234"
        with page.expect_download() as download:
            page.click("a")
        assert download.value.path().read_text() == "saved"
        assert page.goto("/absent.png").status == 404
        assert page.goto("/about").text() == "About"


def test_page_is_told_that_it_is_online_until_a_check_says_otherwise(chromium, site):
    with chromium.visit(site) as visit:
        assert visit.page.evaluate("navigator.onLine") is True
        visit.page.context.set_offline(True)
        visit.page.wait_for_function("navigator.onLine === false")


@pytest.mark.parametrize(
    ("wanted", "status", "body"),
    [
        ("bytes=7-", 206, b"789"),
        ("bytes=-2", 206, b"89"),
        ("bytes=8-99", 206, b"89"),
        ("bytes=10-", 416, b""),
        ("lines=1", 200, b"0123456789"),
    ],
)
def test_ranges(site, wanted, status, body):
    reply = answer(site.folder, "/clip.mp4", navigation=False, byte_range=wanted)
    assert reply.status == status
    assert bytes(FILES["clip.mp4"].encode()[at] for at in reply.span) == body


@pytest.mark.parametrize("path", ["/%00", "/" + "a" * 5000, "/..%2f" * 9 + __file__])
def test_paths_that_name_no_file_of_the_app_are_missing(site, path):
    assert answer(site.folder, path, navigation=False).status == 404


def test_errors_are_blamed_on_the_page_or_the_check(chromium, site):
    by_page = [
        lambda page: page.click("#absent", timeout=50),
        lambda page: page.locator("p").click(),
        lambda page: page.fill("h1", "text"),
        lambda page: page.check("h1"),
        lambda page: page.select_option("h1", "a"),
        lambda page: page.input_value("h1"),
        lambda page: page.evaluate("document.querySelector('#absent').id"),
        lambda page: page.evaluate("JSON.parse('{')"),
        lambda page: expect(page.locator("p")).to_have_text("a"),
        lambda page: expect(page.locator("h1")).to_have_text("Unknown engine", timeout=50),
        lambda page: expect(page.locator("pre")).to_have_js_property("innerText", "", timeout=999),
        lambda page: int(page.inner_text("h1")),
        lambda page: page.locator("li").all()[0],
        lambda page: 1 / page.locator("li").count(),
        lambda page: page.query_selector("#absent").click(),
        lambda page: page.get_attribute("h1", "id") + "s",
        lambda page: page.url.split("#")[1],
        lambda page: page.request.get("/about").json(),
        lambda page: page.click(page.inner_text("pre")),
    ]
    by_check = [
        lambda page: int("twelve"),
        lambda page: page.locator("p").first.click() or [][0],
        lambda page: page.title() + misspelt,  # noqa: F821
        lambda page: page.title() + page.nonsense(),
        lambda page: page.title() + page.inner_text(nonsense=1),
        lambda page: page.click("p[["),
        lambda page: page.click("p:nonsense"),
        lambda page: page.click("nonsense=p"),
        lambda page: expect(page.locator("p[[")).to_be_visible(),
        lambda page: expect(page.locator("p:nonsense")).to_be_visible(),
        lambda page: expect(page.locator("//p[")).to_have_count(1),
        lambda page: page.evaluate("() => {"),
        lambda page: page.keyboard.press("Nonsense"),
        lambda page: page.fill("h1", 7),
        lambda page: page.nonsense(),
    ]
    misjudged = []
    with chromium.visit(site) as visit:
        visit.page.set_default_timeout(60_000)
        shown = "<pre>The app crashed.\nSyntaxError: '#1' is not a valid selector.</pre>"
        visit.page.evaluate("html => document.body.insertAdjacentHTML('beforeend', html)", shown)
        for action in by_page + by_check:
            result = call_check("c", action, visit.page, Recorder())
            if (result.get("verdict"), "broken" in result) != (
                ("FAIL", False) if action in by_page else (None, True)
            ):
                misjudged.append(repr(result))
    assert not misjudged, "\n".join(misjudged)


def test_tab_that_crashes_fails_the_check(check):
    def crash(page):
        with suppress(Error):
            page.goto("chrome://crash")
        page.click("#absent", timeout=0)

    finding = check(crash)
    assert finding.verdict == Verdict.FAIL
    assert "crashed" in finding.reason


def test_check_that_returns_a_boolean_is_broken(check):
    assert "returned False" in check(lambda page: False).broken


def test_browser_that_dies_is_our_fault(check, chromium):
    def lose_browser(page):
        kill_group(chromium._process.pid)
        page.click("#absent", timeout=0)

    with pytest.raises(BrowserFailed):
        check(lose_browser)
    chromium.kill()
