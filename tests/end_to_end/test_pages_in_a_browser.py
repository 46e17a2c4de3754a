"""Every kind of page in Chromium: accessible, quiet under the CSP, and no wider than a phone."""

import sys
from pathlib import Path

import pytest
from django.db import transaction
from playwright.sync_api import expect

from fullpass.startup.bundled import load_paper
from tests import factories
from tests.factories import graded_run
from tests.live import browser_page

AXE = Path(sys.prefix, "axe/node_modules/axe-core/axe.min.js")
SERIOUS = """axe.run({resultTypes: ["violations"]}).then(found => found.violations
    .filter(violation => ["serious", "critical"].includes(violation.impact))
    .map(violation => `${violation.id}: ${violation.nodes[0].html}`))"""


@pytest.fixture
def paths(live_server, tmp_path, maintainer, submitter):
    with transaction.atomic():
        load_paper()
        version = factories.benchmark(tmp_path, public=True)
        run = graded_run(version, maintainer, ["PP", "PH", "FF"], first=["PP"] * 3)
        graded_run(version, maintainer, ["PP", "PP", "PF"])
        graded_run(version, maintainer, ["PF"] * 3, harness="A harness with a rather long name")
        graded_run(version, submitter)
    a, b = version.task_sets.first().entries.filter(retired_at=None)
    of_a_board = ("", "map/", "grid/", "charts/", "about/")
    return [
        *(f"/b/{slug}/{page}" for slug in ("co-design-bench", "demo") for page in of_a_board),
        *("/b/demo/tasks/a/", "/b/demo/embed/", "/models/model-a/", "/harnesses/claude-code/"),
        *(f"/compare/?a={a.row_id}&b={b.row_id}", f"/cite/{a.id}/", run.get_absolute_url()),
        f"{run.assessment.get_absolute_url()}tasks/b/",
        *("/boards/", "/methodology/", "/api/docs/", "/graders/checks/", "/submit/", "/import/"),
        *("/account/", "/account/tokens/", "/accounts/password/change/", "/maintain/"),
        *(f"/maintain/{page}/" for page in ("queue", "benchmarks", "names", "events", "review")),
        *("/maintain/people/", f"/maintain/people/{submitter.id}/", "/maintain/benchmarks/demo/"),
        f"{run.get_absolute_url()}withdraw/",
    ]


@pytest.mark.parametrize(
    ("width", "scheme"),
    [
        (1280, "light"),
        (390, "dark"),
        pytest.param(1280, "dark", marks=pytest.mark.slow),
        pytest.param(390, "light", marks=pytest.mark.slow),
    ],
)
def test_each_page(live_server, paths, maintainer, client_of, width, scheme):
    session = client_of(maintainer).cookies["sessionid"].value
    faults = []
    with browser_page(viewport={"width": width, "height": 900}, color_scheme=scheme) as page:
        page.context.add_cookies([{"name": "sessionid", "value": session, "url": live_server.url}])
        page.on(
            "console", lambda said: said.type == "error" and faults.append((page.url, said.text))
        )
        page.on("pageerror", lambda error: faults.append((page.url, error.message)))
        page.on("request", lambda sent: live_server.url in sent.url or faults.append(sent.url))
        for path in paths:
            assert page.goto(live_server.url + path).status == 200, path
            for chart in page.locator(".plot:visible").all():
                chart.scroll_into_view_if_needed()
                chart.locator(".main-svg").first.wait_for()
            if page.evaluate("document.documentElement.scrollWidth") > width:
                faults.append((path, "scrolls sideways"))
            page.evaluate(AXE.read_text())
            faults += [(path, violation) for violation in page.evaluate(SERIOUS)]
    assert faults == []


def test_a_board_works_by_keyboard_with_no_javascript(live_server, paths):
    def tab_to(selector):
        for _ in range(80):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab never reaches {selector}")

    with browser_page(java_script_enabled=False) as page:
        page.goto(live_server.url)
        tab_to("[name=q]")
        page.keyboard.type("opus\n")
        expect(page.locator("[data-row]")).to_have_count(2, timeout=60_000)
        page.goto(f"{live_server.url}/b/demo/")
        for _ in range(2):
            tab_to("[name=row]")
            page.keyboard.press("Space")
        page.keyboard.press("Enter")
        verdict = page.locator(".verdict").last
        expect(verdict).to_contain_text("full-task completion", timeout=60_000)
