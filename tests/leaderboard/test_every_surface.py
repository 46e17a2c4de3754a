"""Wherever a score appears, completion, coverage and the harness appear together."""

import re

import pytest
from django.core.cache import cache
from django.urls import resolve
from PIL import ImageDraw

from leaderboard.models import Entry
from tests import factories
from tests.crawl import crawl

COMPLETION, COVERAGE, HARNESS = r"42\.(9|857)", r"64\.(3|2857)", "Zeta"
SURFACES = {
    *("home", "board", "api-board", "export", "embed", "badge", "cite", "feed", "board-feed"),
    *("grid", "charts", "compare", "api-compare", "model", "harness", "run", "api-run", "task"),
    *("my-runs", "api-runs", "boards", "task-map"),
}
# A table's row, a feed's entry, a tag for link previews, or a line of an export.
PIECE = re.compile(r"<tr.*?</tr>|<entry>.*?</entry>|<meta [^>]*>|^\|.*?$", re.DOTALL | re.MULTILINE)


def lacking(text, required=(COMPLETION, COVERAGE, HARNESS)):
    if not re.search(f"{COMPLETION}|{COVERAGE}", text):
        return []
    return [pattern for pattern in required if not re.search(pattern, text)]


def test_the_check_can_fail():
    assert lacking("42.9% in Zeta") == [COVERAGE]
    assert lacking("42.9% and 64.3%") == [HARNESS]


@pytest.fixture
def pages(db, tmp_path, maintainer, client_of):
    version = factories.benchmark(tmp_path, tracks=dict.fromkeys("abcdefg", ""))
    runs = [
        factories.graded_run(version, maintainer, ["PP"] * 3 + ["PF"] * 3 + ["FF"], harness="Zeta"),
        factories.graded_run(version, maintainer, ["PP"] + ["FF"] * 6, harness="Other"),
    ]
    a, b = (run.assessment.entries.get().row_id for run in runs)
    unlinked = [f"/api/v1/runs/{runs[0].id}/", "/api/v1/runs/", f"/compare/?row={a}&row={b}"]
    unlinked.append(f"/api/v1/compare/?a={a}&b={b}")
    return {
        url: content.decode()
        for url, (reply, content) in crawl(client_of(maintainer), ["/", *unlinked]).items()
        if not reply["Content-Type"].endswith(("png", "zip"))
    }


def test_no_surface_shows_a_score_alone(pages):
    scored = {url: text for url, text in pages.items() if re.search(COMPLETION, text)}
    assert SURFACES - {resolve(url.partition("?")[0]).url_name for url in scored} == set()
    assert {url: lacking(text) for url, text in pages.items() if lacking(text)} == {}
    # A table may name the harness once, in its caption or a column's heading.
    metrics = (COMPLETION, COVERAGE)
    pieces = [(url, piece) for url, text in scored.items() for piece in PIECE.findall(text)]
    assert [(url, piece) for url, piece in pieces if lacking(piece, metrics)] == []
    assert [(url, piece) for url, piece in pieces if "data-row" in piece and lacking(piece)] == []


def test_preview_cards_draw_all_three(pages, client, monkeypatch):
    drawn = []
    monkeypatch.setattr(ImageDraw.ImageDraw, "text", lambda _, at, text, *rest: drawn.append(text))
    cache.clear()
    entry = Entry.objects.get(harness_version__harness__name=HARNESS)
    for path in ("/b/demo/card.png", f"/cite/{entry.id}/card.png"):
        drawn.clear()
        client.get(path)
        assert re.search(COMPLETION, " ".join(drawn))
        assert lacking(" ".join(drawn)) == []
