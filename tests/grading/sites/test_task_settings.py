"""A task's entry page, output folder, viewport and helper modules."""

import pytest

from fullpass_formats.benchmarks.task_settings import Viewport
from fullpass_formats.grades.verdicts import encode
from grading.build.builder import Builder
from grading.faults import BuildFailed
from grading.options import GradingOptions


def site_of(bench, sandbox):
    return Builder(sandbox, GradingOptions(), bench.task()).site(bench.app, print)


@pytest.mark.long
def test_entry_output_viewport_and_helpers_apply_to_checks(bench):
    viewport = Viewport(width=390, height=700)
    bench.settings = {"entry": "admin.html?tab=2", "output": "public", "viewport": viewport}
    bench.submit({"public/admin.html": "<h1>Admin</h1>"})
    helper = "def has_title(page, title): assert page.inner_text('h1') == title"
    bench.write(bench.folder, {"titles.py": helper, "project/public/admin.html": "Old"})
    grade = bench.grade("""
        from titles import has_title
        def criterion_1(page):
            assert page.url == "http://app.localhost/admin.html?tab=2"
            assert page.evaluate("innerWidth") == 390
            has_title(page, "Admin")
        def criterion_2(page): has_title(page, "Shop")
    """)
    assert encode(grade.verdicts) == "PF"
    assert "is 'Admin'" in grade.criteria[1].first.reason
    assert (bench.evidence / "before.png").exists()
    assert not (bench.folder / "__pycache__").exists()


def test_named_output_folder_wins_over_the_usual_ones(bench, sandbox):
    bench.settings = {"output": "site/www"}
    bench.submit_build("mkdir -p site/www dist; echo a >site/www/index.html; echo >dist/index.html")
    assert (site_of(bench, sandbox).folder / "index.html").read_text() == "a\n"


def test_entry_may_be_a_client_side_route(bench, sandbox):
    bench.settings = {"entry": "login"}
    bench.submit({"index.html": "App"})
    assert site_of(bench, sandbox).entry == "/login"


def test_missing_entry_page_is_named(bench, sandbox):
    bench.settings = {"entry": "admin.html", "output": "public"}
    bench.submit({"public/index.html": "App"})
    with pytest.raises(BuildFailed, match=r"neither public/admin\.html"):
        site_of(bench, sandbox)


def test_output_folder_may_not_be_a_link_out_of_the_app(bench, sandbox):
    bench.settings = {"output": "public"}
    bench.write(bench.folder, {"solution/index.html": "Hidden"})
    (bench.app / "public").symlink_to(bench.folder / "solution")
    with pytest.raises(BuildFailed):
        site_of(bench, sandbox)
