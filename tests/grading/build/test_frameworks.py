"""Real frameworks from the real registry: built, served and clicked."""

import pytest

from fullpass_formats.grades.verdicts import Outcome, Verdict
from grading.options import GradingOptions

pytestmark = pytest.mark.slow

REACT = {"react": "18.3.1", "react-dom": "18.3.1"}
COUNTER = """
import React from "react";
export default function Counter() {
  const [count, setCount] = React.useState(0);
  const unused = "which is a warning";
  return <><button onClick={() => setCount(count + 1)}>{count}</button><a href="/about">Us</a></>;
}
"""
MOUNT = """
import React from "react";
import { createRoot } from "react-dom/client";
import Counter from "./Counter";
createRoot(document.getElementById("root")).render(<Counter />);
"""
COUNTS = """
def criterion_1(page):
    page.set_default_timeout(60_000)
    page.click("button")
    expect(page.locator("button")).to_have_text("1", timeout=60_000)
"""
AT_BASE = '    assert page.url == "http://app.localhost/shop/"\n'


def assert_passes(bench, checks, **options):
    registry = GradingOptions.from_environment().npm_registry
    # The second build, for the refutation, gets its dependencies from the cache.
    bench.write(bench.folder, {"flip/unused.txt": ""})
    grade = bench.grade(
        f"{checks}\nrefute_1 = criterion_1",
        npm_registry=registry,
        build_cache=str(bench.folder.parent / "cache/builds"),
        install_seconds=900,
        build_seconds=900,
        **options,
    )
    assert grade.outcome == Outcome.GRADED, bench.read("build-log")
    assert grade.verdicts == [Verdict.PASS], grade.criteria
    assert "installed earlier" in bench.read("flipped-build-log")


def test_vite_with_a_base(bench):
    bench.submit_build("vite build", dependencies={**REACT, "vite": "5.4.11"})
    bench.submit(
        {
            "vite.config.mjs": "export default { base: '/shop/' }",
            "index.html": '<div id="root"></div><script type="module" src="/main.jsx"></script>',
            "main.jsx": MOUNT,
            "Counter.jsx": COUNTER,
        }
    )
    assert_passes(bench, COUNTS + AT_BASE)


def test_create_react_app_with_a_homepage_and_a_warning(bench):
    bench.submit_build(
        "react-scripts build",
        dependencies={**REACT, "react-scripts": "5.0.1"},
        homepage="https://example.org/shop",
        eslintConfig={"extends": "react-app"},
        browserslist=["last 1 chrome version"],
    )
    bench.submit(
        {
            "public/index.html": '<html><head></head><body><div id="root"></div></body></html>',
            "src/index.js": MOUNT,
            "src/Counter.js": COUNTER,
        }
    )
    assert_passes(bench, COUNTS + AT_BASE)
    assert "no-unused-vars" in bench.read("build-log")


def test_next_static_export(bench):
    bench.submit_build("next build", dependencies={**REACT, "next": "^15.5"})
    bench.submit(
        {
            "next.config.js": "module.exports = { output: 'export' }",
            "app/layout.js": "export default (p) => <html><body>{p.children}</body></html>",
            "app/page.js": f'"use client";{COUNTER}',
            "app/about/page.js": "export default function About() { return <h1>Us</h1> }",
        }
    )
    assert_passes(bench, COUNTS + '    page.click("a")\n    assert page.inner_text("h1") == "Us"')
    assert "telemetry" not in bench.read("build-log")


@pytest.mark.parametrize("release", ["^14.2", "^15.5", "^16"])
def test_next_with_google_fonts(bench, google_fonts, release):
    bench.submit_build("next build", dependencies={**REACT, "next": release})
    bench.submit(
        {
            "next.config.js": "module.exports = { output: 'export' }",
            "app/layout.js": """
                import { Inter } from "next/font/google";
                const inter = Inter({ subsets: ["latin"] });
                export default (p) =>
                    <html><body className={inter.className}>{p.children}</body></html>""",
            "app/page.js": """
                import { Lobster } from "next/font/google";
                const lobster = Lobster({ subsets: ["latin"], weight: "400" });
                export default () => <p>Plain <b className={lobster.className}>fancy</b></p>""",
        }
    )
    cdn = google_fonts("Inter:wght@100..900", "Lobster:wght@400")
    assert_passes(bench, "def criterion_1(page): page.evaluate('document.fonts.ready')", cdn=cdn)
    for font in ("Inter", "Lobster"):
        assert f"served: https://fonts.gstatic.com/{font}.woff2" in bench.read("console")
    assert "Building again" not in bench.read("flipped-build-log")
