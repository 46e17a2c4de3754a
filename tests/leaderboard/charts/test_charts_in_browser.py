from itertools import combinations

import pytest

from tests import factories
from tests.live import browser_page

LONG = "A-Rather-Long-Name-With-Many-Wide-Words-" * 2
LABEL_BOXES = """plot => {
  const frame = plot.getBoundingClientRect();
  return [...plot.querySelectorAll(".annotation-text")].map((label) => {
    const { left, right, top, bottom } = label.getBoundingClientRect();
    return [left - frame.left, right - frame.left, top - frame.top, bottom - frame.top];
  });
}"""


def collide(a, b):
    return min(a[1], b[1]) - max(a[0], b[0]) > 1 and min(a[3], b[3]) - max(a[2], b[2]) > 1


@pytest.mark.slow
def test_labels_fit_a_phone_and_plotly_waits_until_seen(live_server, version, maintainer):
    version.tasks.update(labels={"capability": "Layout"})
    # Equal scores, so that every point lies on every other.
    for model in (LONG, "<a href='/x'>Link</a>", "Short"):
        factories.graded_run(version, maintainer, model=model, harness=LONG)
    errors = []
    with browser_page(viewport={"width": 390, "height": 200}) as page:
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", errors.append)
        for address, expected in (("/b/demo/charts/", 4),):
            page.goto(live_server.url + address)
            assert page.evaluate("typeof Plotly") == "undefined"
            height = page.evaluate("document.body.scrollHeight")
            counts = []
            for plot in page.locator(".plot").all():
                plot.scroll_into_view_if_needed()
                plot.locator(".annotation-text").first.wait_for()
                boxes, frame = plot.evaluate(LABEL_BOXES), plot.bounding_box()
                counts.append(len(boxes))
                for left, right, top, bottom in boxes:
                    assert -1 <= left < right <= frame["width"] + 1
                    assert -1 <= top < bottom <= frame["height"] + 1
                assert not any(collide(*pair) for pair in combinations(boxes, 2))
            assert len(counts) == expected
            assert all(counts)
            assert page.locator(".plot a").count() == 0
            assert page.evaluate("document.body.scrollHeight") == height
            assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert not errors
