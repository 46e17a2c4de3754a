"""What only a browser can tell: what the first screen holds, whether an embed fits, and Copy."""

import html
import re

import pytest
from django.db import transaction
from playwright.sync_api import expect

from fullpass.startup.bundled import load_paper
from leaderboard.models import Entry
from tests.live import browser_page

pytestmark = pytest.mark.long

EXPLAINED = (
    "the program that gives a model its tools",
    "Tasks with every requirement met",
    "Requirements met in an average task",
)


@pytest.fixture
def page(live_server):
    with transaction.atomic():
        load_paper()
    entry = Entry.objects.first()
    with browser_page(base_url=live_server.url) as opened:
        opened.cite = f"/cite/{entry.id}/"
        yield opened


def test_the_first_screen_has_whole_rows_and_explains_them(page):
    for width, height, rows in ((390, 664, 1), (1280, 800, 6)):
        page.set_viewport_size({"width": width, "height": height})
        page.goto("/")
        expect(page.locator("[data-row]").nth(rows - 1)).to_be_in_viewport(ratio=1)
        expect(page.locator(".headline")).to_contain_text("26.4% of the tasks")
        for words in EXPLAINED:
            expect(page.get_by_text(words)).to_be_in_viewport(ratio=1)


def test_an_embed_fits_the_frame_of_its_snippet_at_any_width(page):
    snippet = html.unescape(html.unescape(page.goto("/").text()))
    source, height = re.search(r'<iframe src="(.*?)".*? height="(\d+)"', snippet).groups()
    for width in (340, 900):
        page.set_viewport_size({"width": width, "height": int(height)})
        page.goto(source)
        needed = page.evaluate("document.querySelector('main > :last-child').offsetTop") + 36
        assert 0.75 * int(height) < needed <= int(height)
        assert page.evaluate("document.documentElement.scrollWidth") == width


def test_copy_puts_a_citation_on_the_clipboard(page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(page.cite)
    page.get_by_role("button", name="Copy BibTeX").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()").startswith("@misc{fullpass-")
