import pytest
from playwright.sync_api import expect

from tests import factories
from tests.live import browser_page


def test_only_runs_that_need_no_review_are_counted(client, version, maintainer, submitter):
    factories.submit(maintainer, version, publish=True)
    factories.submit(maintainer, version, model="Kept private")
    factories.submit(submitter, version, publish=True)
    assert client.get("/b/demo/progress/").json() == {"runs": 1, "tasks": 3, "tasks_graded": 0}


@pytest.mark.long
def test_an_empty_board_shows_the_progress(live_server, version, maintainer):
    factories.submit(maintainer, version, publish=True)
    with browser_page() as page:
        page.goto(f"{live_server.url}/b/demo/")
        expect(page.get_by_text("1 run is being graded: 0 of 3 tasks")).to_be_visible(
            timeout=60_000
        )
