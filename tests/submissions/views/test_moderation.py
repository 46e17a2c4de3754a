import re

import pytest

from leaderboard.publishing import publish, withdraw
from leaderboard.reviews.disputes import open_dispute
from tests.factories import api_client, graded_run, submit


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


def test_a_decline_is_shown_as_one_to_the_owner_and_the_next_reviewer(
    version, submitter, maintainer, client_of
):
    run, keeper, owner = graded_run(version, submitter), client_of(maintainer), client_of(submitter)
    decide(keeper, run, decline="", reason="Wrong harness.")
    for url in ("/account/", run.get_absolute_url()):
        assert re.search(r"Declined</strong>.*Wrong harness", owner.get(url).text)
    assert owner.get(f"/api/v1/runs/{run.id}/").json()["declined_because"] == "Wrong harness."

    publish(run, submitter)
    assert re.search(r"Declined before.*keeper.*Wrong harness", keeper.get("/maintain/queue/").text)
    decide(keeper, run, approve="", reason="A private word.")
    for url in (run.get_absolute_url(), f"/api/v1/runs/{run.id}/"):
        assert not re.search("Wrong harness|private word", client_of(None).get(url).text)


def test_only_the_api_publishes_a_run_whose_owner_has_not_asked(
    version, submitter, maintainer, client_of
):
    run, keeper = graded_run(version, submitter, publish=False), client_of(maintainer)
    button = f"/runs/{run.id}/publish/"
    assert button not in keeper.get(run.get_absolute_url()).text
    keeper.post(button)
    run.refresh_from_db()
    assert run.visibility == "private"
    assert api_client(maintainer).post(f"/api/v1{button}").json()["visibility"] == "published"


def test_a_runs_page_approves_it_once_its_owner_has_asked(
    version, submitter, maintainer, client_of
):
    run, keeper = graded_run(version, submitter), client_of(maintainer)
    button = f"/runs/{run.id}/publish/"
    assert button in keeper.get(run.get_absolute_url()).text
    keeper.post(button)
    run.refresh_from_db()
    assert run.visibility == "published"


def test_steps_that_cannot_be_undone_first_say_what_they_do(
    version, submitter, maintainer, client_of
):
    public, other = (graded_run(version, maintainer, model=name) for name in "AB")
    unfinished, keeper = submit(submitter, version), client_of(maintainer)
    merge = f"/maintain/names/?kind=model&source={public.model_id}&target={other.model_id}"
    for url, effect in {
        f"/runs/{public.id}/withdraw/": "leaves the board at once",
        f"/runs/{unfinished.id}/cancel/": "It costs no quota",
        f"/maintain/runs/{unfinished.id}/refund/": "gets the quota back",
        f"/maintain/runs/{public.id}/regrade/": "No score changes until",
        merge: "1 run (1 public) will be shown as “B”",
    }.items():
        assert effect in keeper.get(url).text
    for run in (public, unfinished):
        page = keeper.get(run.get_absolute_url()).text
        assert not re.search(r'formaction="[^"]*(withdraw|cancel|regrade)', page)


def test_cancelling_says_when_the_quota_stays_spent(version, submitter, client_of):
    run = submit(submitter, version)
    assessment = run.assessments.create(provenance="graded")
    assessment.results.create(task=version.tasks.first(), outcome="graded", full_pass=True)
    assert "It still counts against" in client_of(submitter).get(f"/runs/{run.id}/cancel/").text


def test_the_desk_counts_all_that_waits(version, submitter, maintainer, client_of):
    runs = [graded_run(version, submitter, model=name) for name in "AB"]
    open_dispute(runs[0], submitter, "a", "Look again.")
    desk = client_of(maintainer).get("/maintain/").text
    counts = {label: int(count) for count, label in re.findall(r"<b>(\d+)</b> ([^<]+)", desk)}
    assert {label: count for label, count in counts.items() if count} == {
        "Runs to publish": 2,
        "Open disputes": 1,
    }


@pytest.mark.parametrize(
    ("provenance", "badge"),
    [("graded", "Scored"), ("self_reported", "Imported"), ("published", "Quoted")],
)
def test_the_badge_says_where_a_score_came_from(version, maintainer, client_of, provenance, badge):
    run = graded_run(version, maintainer)
    run.assessments.update(provenance=provenance)
    for url in ("/account/", run.get_absolute_url()):
        assert f'"badge graded">{badge}<' in client_of(maintainer).get(url).text
