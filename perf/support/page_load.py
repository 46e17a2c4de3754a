"""What Chromium fetches for a board, and whether the page moves."""

from collections.abc import Iterator

from playwright.sync_api import ViewportSize, sync_playwright

from grading.environments.installers.chromium import find_chromium
from grading.options import GradingOptions
from perf.support.report import Result

BUDGET_BYTES = 60_000
SCREENS = {
    "desktop": ViewportSize(width=1280, height=800),
    "phone": ViewportSize(width=390, height=844),
}
WATCH_SHIFTS = """
window.shift = 0;
new PerformanceObserver((list) => list.getEntries().forEach((entry) => shift += entry.value))
  .observe({ type: "layout-shift", buffered: true });
"""
# Compressed bodies, and the browser's allowance for headers.
FETCHED = """() => performance.getEntries().filter((entry) => "transferSize" in entry)
  .map((entry) => [entry.name, entry.transferSize])"""


def measure_page_load(url: str) -> Iterator[Result]:
    with sync_playwright() as playwright:
        chromium = find_chromium(GradingOptions.from_environment())
        browser = playwright.chromium.launch(executable_path=chromium)
        for screen, viewport in SCREENS.items():
            page = browser.new_page(viewport=viewport)
            page.add_init_script(WATCH_SHIFTS)
            page.goto(url, wait_until="networkidle")
            fetched = page.evaluate(FETCHED)
            size = sum(size for _, size in fetched)
            page.wait_for_timeout(500)
            shift = page.evaluate("() => shift")
            page.close()

            weight, budget = f"{size / 1000:.1f} KB", f"{BUDGET_BYTES // 1000} KB"
            yield Result(f"Page weight, {screen}", weight, budget, size / BUDGET_BYTES, at_most=1)
            yield Result(f"Layout shift, {screen}", f"{shift:.4f}", "none", shift, at_most=0)
