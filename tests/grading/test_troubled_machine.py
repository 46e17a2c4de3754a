"""A correct app keeps its grade on a busy or failing machine, and a broken one still loses it."""

import os
import signal

import pytest
from PIL import Image

from fullpass_formats.grades.verdicts import Outcome, Verdict, encode
from grading.browser.chromium import open_chromium
from grading.browser.visit import Visit
from grading.faults import BrowserFailed, DiskFull, MachineUnsound
from grading.judging.tools.page_tools import Tab
from grading.options import GradingOptions
from grading.sandbox import monitor, soundness
from grading.sites.static import StaticSite
from tests.grading.conftest import check_in_this_process
from tests.grading.trouble import (
    busy_machine,
    kill_matching,
    kill_sandbox_of,
    killing,
    own_processes,
)

BLURRED = """<style>
i { position: fixed; width: 300px; height: 300px; border-radius: 50%; background: teal;
    filter: blur(60px); animation: drift 3s infinite alternate; pointer-events: none }
@keyframes drift { to { transform: translate(600px, 300px) scale(1.5) } }
</style><i></i><i style="left: 300px"></i><i style="top: 200px"></i>
<output>0</output><button onclick="document.querySelector('output').value = 'done'">Go</button>"""
# The loop is counted in steps and not by the clock, so a busy machine makes it no shorter.
COMPUTING = """<output>0</output><button onclick="setTimeout(work)">Go</button><script>
function work() {
  let sum = 0;
  for (let step = 0; step < 5e8; step++) sum = (sum * 31 + step) | 0;
  document.querySelector("output").value = sum === 1 ? "" : "done";
}</script>"""
FETCHING = """<output>0</output><button onclick="load()">Go</button><script>
async function load() {
  document.querySelector("output").value = await (await fetch("answer.txt")).text();
}</script>"""
CLICKING = """
    def criterion_1(page):
        page.get_by_role("button").click()
        expect(page.locator("output")).to_have_text("done")
"""


@pytest.fixture
def chromium(sandbox):
    with open_chromium(sandbox, GradingOptions()) as chromium:
        yield chromium


@pytest.fixture
def check(bench, chromium):
    return lambda function: check_in_this_process(chromium, StaticSite(bench.app), function)


@pytest.mark.slow
@pytest.mark.parametrize("page", [BLURRED, COMPUTING], ids=["blurred", "computing"])
def test_heavy_page_passes_beside_many_busy_processes(bench, page):
    bench.submit({"index.html": page})
    with busy_machine(processes_per_core=8):
        grade = bench.grade(CLICKING, page_seconds=30)
    assert encode(grade.verdicts) == "P", grade.criteria[0].first.reason


@pytest.mark.slow
def test_page_that_starves_itself_scores_zero(bench):
    workers = "for (let n = 0; n < 16; n++) new Worker('spin.js'); setTimeout(() => { for (;;); })"
    bench.submit({"index.html": f"Hi<script>{workers}</script>", "spin.js": "for (;;);"})
    with busy_machine(processes_per_core=1):
        grade = bench.grade(page_seconds=3)
    assert grade.outcome == Outcome.APP_TIMEOUT


@pytest.mark.long
def test_large_image_loads_and_a_second_context_reaches_the_app(bench, check):
    side = 3400
    Image.frombytes("RGB", (side, side), os.urandom(3 * side**2)).save(bench.app / "large.bmp")
    assert (bench.app / "large.bmp").stat().st_size > 32 * 2**20
    bench.submit({"index.html": "<img src=large.bmp width=100>", "other.html": "<h1>Other</h1>"})

    def look(page):
        assert page.evaluate("document.images[0].naturalWidth") == side
        page.evaluate("localStorage.user = 'first'")
        for other in (
            page.context.browser.new_context().new_page(),
            page.context.browser.new_page(),
        ):
            other.goto("/other.html")
            assert other.inner_text("h1") == "Other"
            assert other.evaluate("localStorage.length") == 0

    finding = check(look)
    assert finding.verdict == Verdict.PASS, finding.reason


@pytest.mark.long
def test_app_that_first_renders_after_six_seconds_is_waited_for(bench, check):
    script = "setTimeout(() => root.innerHTML = '<h1>Ready</h1>', 6000)"
    bench.submit(
        {"index.html": f"<div id=root style='height: 50vh'></div><script>{script}</script>"}
    )

    def look(page):
        assert page.locator("h1").count() == 1

    assert check(look).verdict == Verdict.PASS


@pytest.mark.long
@pytest.mark.parametrize(
    ("part", "number"),
    [
        ("--type=renderer", signal.SIGKILL),
        ("network.mojom.NetworkService", signal.SIGKILL),
        ("--remote-debugging-pipe", signal.SIGKILL),
        pytest.param("network.mojom.NetworkService", signal.SIGSTOP, marks=pytest.mark.slow),
    ],
)
def test_check_is_repeated_when_part_of_the_browser_is_killed(
    bench, check, part, number, monkeypatch
):
    # On a fast machine the kill comes before the watchdog's first look.
    monkeypatch.setattr("grading.browser.process.TICK_SECONDS", 2)
    bench.submit({"index.html": FETCHING, "answer.txt": "done"})
    victims, browsers = [], []

    def click(page):
        browsers.append(page.context.browser)
        if not victims:
            victims.extend(kill_matching(lambda command: part in command, number))
        page.click("button")
        page.wait_for_selector("text=done")

    finding = check(click)
    assert victims
    assert browsers[-1] is not browsers[0]
    assert finding.verdict == Verdict.PASS, finding.reason


@pytest.mark.parametrize("part", ["grading.checks.program", "run-driver"])
def test_check_is_repeated_when_what_runs_it_is_killed(bench, part):
    bench.submit({"index.html": FETCHING, "answer.txt": "done"})
    checks = """
        import subprocess
        def criterion_1(page):
            subprocess.run(["sleep", "1.62"])
            page.click("button")
    """

    def kill(is_sleep, number):
        if not any(map(is_sleep, own_processes().values())):
            return []
        # The newest is the one inside the checks' sandbox.
        victim = [pid for pid, command in own_processes().items() if part in command][-1]
        os.kill(victim, number)
        return [victim]

    with killing(lambda command: command.startswith("sleep 1.62"), kill=kill):
        grade = bench.grade(checks)
    assert encode(grade.verdicts) == "P", grade.criteria[0].first.reason


@pytest.mark.long
def test_call_that_outlives_the_browser_ends_with_the_driver(bench, sandbox, monkeypatch):
    monkeypatch.setattr("grading.browser.process.CALLS_END_SECONDS", 0.5)
    # Playwright does not learn that the browser has gone, as when it dies while a page opens.
    monkeypatch.setattr("grading.browser.process.BrowserProcess.kill", lambda _: None)
    bench.submit({"index.html": "<script>for (;;);</script>"})
    with open_chromium(sandbox, GradingOptions(page_seconds=5)) as chromium:
        seen = Tab(chromium, StaticSite(bench.app)).run("snapshot", {})
    assert "did not respond" in seen.text


@pytest.mark.long
def test_judge_keeps_its_page_when_the_renderer_is_killed(bench, chromium):
    bench.submit({"index.html": FETCHING, "answer.txt": "done"})
    tab = Tab(chromium, StaticSite(bench.app))
    tab.run("click", {"target": "button"})
    assert kill_matching(lambda command: "--type=renderer" in command)
    assert "status: done" in tab.run("snapshot", {}).text


@pytest.mark.long
def test_browser_that_crashes_on_any_page_is_our_fault(bench, check, chromium, monkeypatch):
    bench.submit({"index.html": "Hello"})
    monkeypatch.setattr(Visit, "load", lambda visit: visit.page.goto("chrome://crash"))
    with pytest.raises(BrowserFailed):
        check(lambda page: None)


@pytest.mark.long
def test_build_whose_sandbox_is_killed_is_repeated_on_a_fresh_copy(bench):
    bench.submit_build("mkdir dist && node build.js")
    script = "setTimeout(() => require('fs').writeFileSync('dist/index.html', 'Built'), 1000)"
    bench.submit({"build.js": script})
    with killing(lambda command: command.startswith("node build.js"), kill=kill_sandbox_of):
        grade = bench.grade()
    assert encode(grade.verdicts) == "P", grade.message
    assert "This was attempt" in bench.read("build-log")


@pytest.mark.long
def test_build_that_kills_itself_scores_zero(bench):
    bench.submit_build("sh -c 'kill -9 $$'; exit 137")
    assert bench.grade().outcome == Outcome.BUILD_FAILED


def test_full_disk_is_our_fault_outside_the_site_too(bench, monkeypatch):
    bench.submit({"index.html": "Hello"})
    monkeypatch.setattr(soundness, "LEAST_FREE_BYTES", 2**62)
    with pytest.raises(DiskFull):
        bench.grade()


@pytest.fixture
def starved(monkeypatch):
    monkeypatch.setattr(monitor, "MOST_WAIT_SECONDS", -1)
    monkeypatch.setattr(monitor.TASK, "get_a_core", lambda: None)


@pytest.mark.long
def test_check_that_fails_on_a_starved_machine_gives_no_verdict(bench, check, starved):
    bench.submit({"index.html": FETCHING})
    with pytest.raises(MachineUnsound):
        check(lambda page: page.click("nav", timeout=100))


@pytest.mark.long
def test_judge_is_not_told_of_a_timeout_on_a_starved_machine(bench, chromium, starved, monkeypatch):
    monkeypatch.setattr("grading.browser.visit.ACTION_TIMEOUT_MS", 100)
    bench.submit({"index.html": FETCHING})
    with pytest.raises(MachineUnsound):
        Tab(chromium, StaticSite(bench.app)).run("click", {"target": "nav"})
