"""What a model can do to a page, and what happens when the page misbehaves."""

import time

import pytest

from grading.browser.chromium import open_chromium
from grading.judging.tools.page_tools import Tab
from grading.judging.tools.source_tools import ToolError
from grading.options import GradingOptions
from grading.sites.static import StaticSite

PAGE = """<p id="out">Nothing has happened here yet</p>
<input onkeyup="out.textContent = 'key ' + event.key + ' in ' + this.value">
<select onchange="out.textContent = this.value"><option>A<option>Bee</select>
<button id="ask" onclick="out.textContent = 'sure: ' + confirm('Sure?')">Ask</button>
<button id="hang" onclick="while (true);">Hang</button>
<b draggable="true">Card</b> <i ondragover="return false" ondrop="out.textContent='dropped'">Bin</i>
<a href="http://elsewhere.invalid/">Away</a><div style="height: 3000px"></div>"""
CANVAS = """<canvas id="c"></canvas><script>c.getContext('2d').fillRect(0, 0, 50, 50)</script>"""


def test_every_tool_drives_one_page_of_one_origin(bench, sandbox):
    blank = "<body style='background: linear-gradient(red, blue)'><div id='root'></div>"
    bench.submit({"index.html": PAGE, "canvas.html": CANVAS, "blank.html": blank})
    with open_chromium(sandbox, GradingOptions(page_seconds=120)) as chromium:
        tab = Tab(chromium, StaticSite(bench.app))

        def use(name, **arguments):
            return tab.run(name, arguments)

        assert "key i in hi" in use("type", target="input", text="hi").text
        assert "key Enter in hi" in use("press", key="Enter").text
        assert "paragraph: Bee" in use("type", target="select", text="Bee").text
        assert "sure: true" in use("click", target="#ask").text
        assert "dropped" in use("drag", target="b", to="i").text
        assert "Nothing has happened" in use("reload").text
        use("resize", width=400, height=500)
        assert '"width": 384' in use("computed_style", target="p", properties=["color"]).text
        use("scroll", pixels=700)
        use("wait", ms=300)
        assert '"y": -' in use("computed_style", target="p", properties=[]).text
        assert len(use("frames", count=2, interval_ms=20).images) == 2
        assert "left the app" in use("click", target="a").text
        for path in ("//elsewhere.invalid/", "http://elsewhere.invalid/", "@elsewhere.invalid"):
            with pytest.raises(ToolError, match="one slash"):
                use("go", path=path)
        assert use("go", path="/canvas.html").rendered
        assert not use("go", path="/blank.html").rendered


@pytest.mark.slow
def test_the_deadline_is_per_action_and_a_hung_page_is_reopened(bench, sandbox):
    bench.submit({"index.html": PAGE})
    with open_chromium(sandbox, GradingOptions(page_seconds=12)) as chromium:
        tab, other = Tab(chromium, StaticSite(bench.app)), Tab(chromium, StaticSite(bench.app))
        other.run("snapshot", {})
        tab.run("click", {"target": "#ask"})
        time.sleep(13)
        assert "sure: true" in tab.run("snapshot", {}).text
        hung = tab.run("click", {"target": "#hang"})
        assert "did not respond" in hung.text
        assert (hung.shows, hung.rendered) == ("page", False)
        for reopened in (tab, other):
            text = reopened.run("snapshot", {}).text
            assert "opened afresh" in text
            assert "Nothing has happened" in text
