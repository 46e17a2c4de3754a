from leaderboard.publishing import publish, withdraw
from tests.factories import graded_run


def decide(client, run, **fields):
    client.post(f"/maintain/queue/{run.id}/", fields)
    run.refresh_from_db()
    return run.visibility


def test_a_run_is_declined_with_a_reason_and_later_approved(
    version, submitter, maintainer, client_of
):
    run, keeper = graded_run(version, submitter), client_of(maintainer)
    assert run.get_absolute_url() in keeper.get("/maintain/queue/").text
    assert decide(client_of(submitter), run, approve="") == "in_review"
    assert decide(keeper, run, decline="") == "in_review"
    assert decide(keeper, run, decline="", reason="<b>Wrong</b> harness") == "private"
    for page in (client_of(submitter).get("/account/"), keeper.get("/maintain/events/")):
        assert "&lt;b&gt;Wrong&lt;/b&gt; harness" in page.text

    publish(run, submitter)
    assert decide(keeper, run, approve="") == "published"


def test_a_request_that_was_taken_back_is_not_approved(version, submitter, maintainer, client_of):
    run = graded_run(version, submitter)
    withdraw(run, submitter)
    assert decide(client_of(maintainer), run, approve="") == "private"


def test_my_runs_lists_only_mine_and_acts_on_them(version, submitter, maintainer, client_of):
    mine = graded_run(version, submitter, publish=False)
    other = graded_run(version, maintainer)
    owner = client_of(submitter)
    page = owner.get("/account/").text
    assert (str(mine.id) in page, str(other.id) in page) == (True, False)
    after = owner.post(f"/runs/{mine.id}/publish/", {"back": "my-runs"}, follow=True)
    assert (after.request["PATH_INFO"], "Waiting for review" in after.text) == ("/account/", True)
