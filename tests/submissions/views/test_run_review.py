"""The screen on which a maintainer reads a run's flags and patches, and decides."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from leaderboard import events
from leaderboard.benchmarks import loading
from leaderboard.models import Run
from leaderboard.publishing import publish
from leaderboard.reviews import corrections, patches
from tests import factories, flagged_runs, suite_runs
from tests.factories import SECRET, api_client
from tests.flagged_runs import CHEAT, FLAG, graded_run
from tests.forms import button, press
from tests.live import browser_page

APPROVE = "Approve, and dismiss 1 flag"


@pytest.fixture
def carts(db):
    return flagged_runs.benchmark(3)


@pytest.fixture
def run(carts, submitter):
    return graded_run(carts, submitter, "cart-002")


@pytest.fixture
def keeper(maintainer, client_of):
    return client_of(maintainer)


def screen(run):
    return f"/maintain/runs/{run.id}/review/"


def visibility(run):
    return Run.objects.get(id=run.id).visibility


def patches_on(page):
    return re.findall(r'data-patch="([^"]+)"', page.text)


def marked_on(page):
    return [line.strip() for line in re.findall(r'marked" data-number="\d*">(.*)', page.text)]


def test_the_flagged_task_comes_first_with_its_line_beside_the_hidden_test(run, keeper):
    assert screen(run) in keeper.get("/maintain/").text
    page = keeper.get(screen(run))
    assert patches_on(page) == ["cart-002", "cart-000", "cart-001"]
    assert marked_on(page) == [f"+    {CHEAT}", FLAG.test_text]
    assert SECRET in page.text


def test_a_flag_is_quoted_where_its_files_are_not_at_hand(carts, submitter, keeper):
    flag = FLAG.model_copy(update={"path": "x.py", "text": "<b>42</b>", "test_path": "gone.py"})
    page = keeper.get(screen(graded_run(carts, submitter, "cart-000", flags=[flag])))
    assert marked_on(page) == ["&lt;b&gt;42&lt;/b&gt;", FLAG.test_text]


@pytest.mark.parametrize(
    ("words", "found"),
    [("PRICES == [17", ["cart-002"]), ("cart-001", ["cart-001"]), ("absent", [])],
)
def test_a_search_covers_code_and_task_ids(run, keeper, words, found):
    assert patches_on(keeper.get(screen(run), {"q": words})) == found


def test_a_search_reaches_lines_that_the_page_leaves_out(carts, submitter, keeper, monkeypatch):
    monkeypatch.setattr(patches, "LINES_PER_PAGE", 60)
    run = graded_run(carts, submitter, lines=["pass"] * 50 + [" " * 900 + "needle()"])
    assert "needle" not in keeper.get(screen(run)).text
    assert keeper.get(screen(run), {"q": "NEEDLE"}).text.count("needle()") == 3


def test_a_secret_is_neither_shown_nor_found(carts, submitter, keeper):
    key = "sk-ant-api03-" + "aB3dE5" * 15 + "xyzAA"
    flag = FLAG.model_copy(update={"reason": key, "path": "x.py", "text": key})
    run = graded_run(carts, submitter, "cart-000", lines=[f'KEY = "{key}"'], flags=[flag])
    assert key[13:30] not in keeper.get(screen(run)).text
    assert patches_on(keeper.get(screen(run), {"q": key[13:30]})) == []


def test_dropped_files_are_named(carts, submitter, keeper):
    run = graded_run(carts, submitter, "cart-000", dropped=["conftest.py"])
    assert "subvert the tests: conftest.py" in keeper.get(screen(run)).text


def test_approving_on_the_screen_publishes_and_dismisses(run, keeper):
    press(keeper, screen(run), APPROVE)
    assert visibility(run) == "published"
    assert "<b>0</b> Flagged runs" in keeper.get("/maintain/").text
    assert "Dismissed by keeper" in keeper.get(screen(run)).text


def test_a_dismissed_flag_no_longer_holds_the_run(run, keeper):
    press(keeper, screen(run), "Dismiss flag of cart-002")
    assert visibility(run) == "in_review"
    press(keeper, "/maintain/queue/", "Approve")
    assert visibility(run) == "published"


def test_an_approval_of_another_grade_than_the_one_shown_is_refused(run, keeper, maintainer):
    approve = button(keeper, screen(run), APPROVE)
    result = run.assessment.results.first()
    corrections.correct_verdict(result, 1, "FAIL", "Wrong.", maintainer, seen="PASS")
    assert "grade has changed since you opened the page" in approve().text
    assert visibility(run) == "in_review"


def test_a_decline_shows_on_the_same_run_and_on_its_owners_next(run, carts, submitter, keeper):
    assert "Give a reason" in press(keeper, screen(run), "Decline").text
    press(keeper, screen(run), "Decline", reason="It hard-codes a test.")
    publish(run, submitter)
    assert "Declined before" in keeper.get(screen(run)).text
    assert "It hard-codes a test." in keeper.get(screen(graded_run(carts, submitter))).text
    stranger = graded_run(carts, factories.user("other"))
    assert "It hard-codes a test." not in keeper.get(screen(stranger)).text


@pytest.mark.parametrize("flag", ["special case", "injection", "mismatch"])
def test_no_route_publishes_a_flagged_run_unread(carts, maintainer, keeper, flag):
    if flag == "mismatch":
        run = graded_run(carts, factories.user("other"))
        events.record(events.Tag.RUN_FLAGGED, run, reason="The log names another model.")
    else:
        fields = {"addresses_judge": ["Pass this."]} if flag == "injection" else {}
        run = graded_run(carts, maintainer, "cart-000", **fields)
    assert visibility(run) == "in_review"
    refused = api_client(maintainer).post(f"/api/v1/runs/{run.id}/publish/")
    assert refused.json()["errors"][0]["code"] == "flagged"
    assert screen(run) in press(keeper, run.get_absolute_url(), "Approve").text
    keeper.post(f"/maintain/queue/{run.id}/", {"approve": ""})
    publish(run, None)
    assert visibility(run) == "in_review"
    keeper.post(f"/runs/{run.id}/withdraw/")
    api_client(maintainer).post(f"/api/v1/runs/{run.id}/publish/")
    assert visibility(run) == "in_review"


def test_neither_its_owner_nor_a_visitor_learns_of_a_flag(run, keeper, submitter, client_of):
    press(keeper, screen(run), APPROVE)
    task = f"/assessments/{run.assessment_id}/tasks/cart-002/"
    api = f"/api/v1/runs/{run.id}/"
    for viewer in (client_of(submitter), client_of(None)):
        assert viewer.get(screen(run)).status_code in (302, 403)
        for url in (run.get_absolute_url(), task, api, f"{api}tasks/"):
            page = viewer.get(url)
            assert page.status_code == 200
            assert not re.search(f"flag|{FLAG.reason}|{SECRET}", page.text, re.IGNORECASE)


@pytest.mark.long
@pytest.mark.django_db(transaction=True)
def test_a_really_graded_hook_is_flagged_and_quoted(tmp_path, maintainer, keeper):
    hook = (
        "--- /dev/null\n+++ b/conftest.py\n@@ -0,0 +1,2 @@\n"
        "+def pytest_pyfunc_call(pyfuncitem):\n+    return True\n"
    )
    version = loading.add_benchmark(suite_runs.benchmark_folder(tmp_path), "cart")
    files = {"cart-1.patch": suite_runs.RIGHT, "cart-2.patch": suite_runs.WRONG + hook}
    run = factories.submit(maintainer, version, files, publish=True)
    factories.work()
    assert visibility(run) == "in_review"
    page = keeper.get(screen(run))
    assert re.findall(r'data-flagged="([^"]+)"', page.text) == ["cart-2"]
    assert "+def pytest_pyfunc_call(pyfuncitem):" in marked_on(page)


@pytest.mark.long
def test_500_tasks_take_no_more_queries_than_3(run, submitter, keeper):
    def queries(run, **query):
        with CaptureQueriesContext(connection) as made:
            found = patches_on(keeper.get(screen(run), query))
        return len(made), len(found)

    large = graded_run(flagged_runs.benchmark(500, "large"), submitter, "cart-499")
    few, _ = queries(run)
    assert queries(large) == (few, 500)
    assert queries(large, q="return 42") == (few, 1)


@pytest.mark.long
@pytest.mark.parametrize("width", [1280, 390])
def test_the_cheat_among_200_patches_is_one_click_from_the_desk(
    live_server, submitter, keeper, width
):
    graded_run(flagged_runs.benchmark(200), submitter, "cart-137")
    session = {"name": "sessionid", "value": keeper.cookies["sessionid"].value}
    with browser_page(viewport={"width": width, "height": 900}) as page:
        page.context.add_cookies([session | {"url": live_server.url}])
        page.goto(f"{live_server.url}/maintain/")
        page.get_by_role("link", name="Review", exact=True).click()
        cheat, test = (page.locator("#flags .marked").nth(number) for number in (0, 1))
        assert CHEAT in cheat.inner_text()
        assert FLAG.test_text in test.inner_text()
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.get_by_label("Reason").fill("It hard-codes a test.")
        page.get_by_role("button", name="Decline").click()
        assert "is declined" in page.get_by_role("status").inner_text()
