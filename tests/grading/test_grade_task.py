"""Grading a task from start to finish: verdicts, refutation and evidence."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from fullpass_formats.grades.verdicts import Outcome, encode
from grading.faults import BrokenCheck, BrowserUnavailable, JudgeNotConfigured, RegistryOutage
from grading.options import GradingOptions
from grading.pipeline import grade_task

VITE_REACT = Path(__file__).parents[1] / "fixtures/vite-react"
PRICES = """<h1>Price</h1><p id="live"></p><p id="fixed">4</p><button>Buy</button>
<script>
console.error("out of tea");
fetch("/where.json").then(r => r.json()).then(where => fetch(where)).then(r => r.json())
  .then(price => live.textContent = price);
</script>"""


def test_static_app_is_checked_refuted_and_evidenced(bench):
    bench.write(bench.folder, {"project/index.html": "<h1>Old</h1>", "flip/price.json": "9"})
    bench.submit({"index.html": PRICES, "price.json": "4", "where.json": '"/price.json"'})
    stages = []
    grade = bench.grade(
        """
        def criterion_1(page):
            print("not a report")
            assert page.inner_text("#live") == "4"
            assert page.viewport_size == {"width": 1280, "height": 800}
            page.get_by_role("button").click()
            expect(page.locator("h1")).to_have_text("Price")
            page.evaluate("localStorage.left = 1")
        def refute_1(page):
            assert page.inner_text("#live") == "9"
            assert page.evaluate("localStorage.length") == 0
        def criterion_2(page): assert page.inner_text("#fixed") == "4"
        def refute_2(page): assert page.inner_text("#fixed") == "9", "hard-coded"
        def criterion_3(page): return "PARTIAL"
        def refute_3(page): pass
        def criterion_4(page): page.click("#absent", timeout=50)
        def refute_4(page): raise RuntimeError("a failure is not refuted")
        """,
        on_stage=stages.append,
    )
    assert (encode(grade.first_verdicts), encode(grade.verdicts)) == ("PPHF", "PFHF")
    assert grade.criteria[1].refutation.reason == "hard-coded"
    assert stages == list(grade.seconds_by_stage) == ["browsing", "checking", "refuting"]
    saved = {observation.id: observation for observation in grade.observations}
    safe = {name for name, observation in saved.items() if observation.safe_for_submitter}
    assert safe == {"build-log", "before", "after"}
    assert {"criterion-1", "criterion-1-actions"} <= set(grade.criteria[0].first.observations)
    assert {path.name for path in bench.evidence.iterdir()} == {o.file for o in saved.values()}
    assert (bench.evidence / "after.png").read_bytes().startswith(b"\x89PNG")
    assert "-<h1>Old</h1>" in bench.read("diff")
    assert '<p id="live">4</p>' in bench.read("dom")
    assert "Price" in bench.read("text")
    assert "out of tea" in bench.read("console")
    assert "role=button').click()" in bench.read("criterion-1-actions")
    assert "expect(locator('h1')).to_have_text('Price')" in bench.read("criterion-1-actions")
    assert (bench.app / "price.json").read_text() == "4"


def test_vite_and_react_app_is_rebuilt_for_refutation(bench):
    shutil.copytree(VITE_REACT, bench.app, dirs_exist_ok=True)
    bench.write(bench.folder, {"flip/src/items.json": [{"name": "Jam", "price": 5}]})
    stages = []
    try:
        grade = bench.grade(
            """
            def criterion_1(page):
                page.get_by_role("button").click()
                expect(page.locator("output")).to_have_text("14")
            def refute_1(page): expect(page.locator("output")).to_have_text("5")
            def criterion_2(page): assert page.inner_text("h1") == "2 items"
            def refute_2(page): assert page.inner_text("h1") == "1 item"
            """,
            on_stage=stages.append,
            npm_registry=GradingOptions.from_environment().npm_registry,
        )
    except RegistryOutage as outage:
        pytest.fail(f"This test needs the npm registry: {outage.detail}")
    assert (encode(grade.first_verdicts), encode(grade.verdicts)) == ("PP", "PF"), grade.message
    assert stages == ["installing", "building", "browsing", "checking", "refuting"]
    assert "vite v" in bench.read("build-log")
    assert not (bench.app / "node_modules").exists()


def test_build_that_fails_on_other_data_loses_only_refuted_criteria_and_tells_nothing(bench):
    bench.submit_build("cat data && grep -q usual data && mkdir out && cp data out/index.html")
    bench.submit({"data": "usual"})
    bench.write(bench.folder, {"flip/data": "HIDDEN", "project/package.json": "{broken"})
    grade = bench.grade("""
        def criterion_1(page): pass
        def refute_1(page): pass
        def criterion_2(page): pass
    """)
    assert (grade.outcome, encode(grade.verdicts), grade.message) == (Outcome.GRADED, "FP", "")
    assert "HIDDEN" in bench.read("flipped-build-log")
    assert "HIDDEN" not in bench.read("build-log")
    assert [o.id for o in grade.observations if o.safe_for_submitter] == ["build-log", "after"]


def test_failed_build_scores_zero_with_its_log(bench):
    bench.submit_build("echo no such import; exit 3")
    bench.submit({"index.html": "A build script wins over this."})
    grade = bench.grade()
    assert (grade.outcome, encode(grade.verdicts)) == (Outcome.BUILD_FAILED, "F")
    assert "status 3" in grade.message
    assert "no such import" in bench.read("build-log")


def test_broken_check_is_our_fault_and_its_text_stays_out_of_the_message(bench):
    bench.submit({"index.html": "Hello"})
    with pytest.raises(BrokenCheck) as raised:
        bench.grade("def criterion_1(page): {}['hidden words']")
    assert "hidden words" in raised.value.detail
    assert "hidden words" not in str(raised.value)


def test_missing_browser_is_our_fault(bench):
    with pytest.raises(BrowserUnavailable):
        bench.grade(chromium=str(bench.app / "chromium"))


def test_criteria_without_checks_wait_for_a_judge(bench):
    task = replace(bench.task(), criteria=("a", "b", "c"))
    with pytest.raises(JudgeNotConfigured, match=r"2 of the 3 criteria .* model judge"):
        grade_task(task, bench.app, bench.evidence, GradingOptions())
    assert not bench.evidence.exists()


def test_webgl_draws(bench):
    bench.submit({"index.html": "<canvas></canvas>"})
    grade = bench.grade('''
        def criterion_1(page):
            assert [255, 0, 0, 255] == page.evaluate("""() => {
                const gl = document.querySelector("canvas").getContext("webgl2");
                const pixel = new Uint8Array(4);
                gl.clearColor(1, 0, 0, 1);
                gl.clear(gl.COLOR_BUFFER_BIT);
                gl.readPixels(0, 0, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, pixel);
                return [...pixel];
            }""")
    ''')
    assert encode(grade.verdicts) == "P", grade.criteria[0].first.reason
