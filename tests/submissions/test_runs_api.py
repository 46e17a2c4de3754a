import pytest
from django.utils import timezone

from fullpass.startup.bundled import load_paper
from leaderboard.models import ApiToken, Run
from tests import factories
from tests.factories import SECRET, api_client, graded_run

TAGS = {"benchmark": "demo", "model": "M", "harness": "H", "harness_version": "1"}


def post(client, files=None, **fields):
    return client.post("/api/v1/runs/", {**TAGS, "archive": factories.archive(files), **fields})


def paths(response):
    return [error["path"] for error in response.json()["errors"]]


def test_a_run_is_accepted_for_validation(version, submitter):
    response = post(api_client(submitter), effort="high")
    run = response.json()
    assert response.status_code == 202
    assert (run["status"], run["scores"], run["errors"]) == ("validating", None, [])
    assert (run["visibility"], run["settings"]) == ("private", {"effort": "high"})


def test_no_harness_no_run(version, submitter):
    response = post(api_client(submitter), harness=" ", harness_version="")
    assert (response.status_code, paths(response)) == (400, ["harness", "harness_version"])
    assert not Run.objects.exists()


def test_a_benchmark_without_tasks_takes_no_run(version, submitter):
    load_paper()
    response = post(api_client(submitter), benchmark="co-design-bench")
    assert response.json()["errors"][0]["code"] == "not_gradable"


def test_an_upload_needs_a_token_that_is_not_revoked(version, submitter, client):
    assert post(client).status_code == 401
    revoked = api_client(submitter)
    ApiToken.objects.update(revoked_at=timezone.now())
    assert post(revoked).status_code == 401


def test_an_upload_past_the_limit_is_refused_unread(version, submitter, settings):
    settings.MAX_UPLOAD_BYTES = 1000
    response = post(api_client(submitter), {"a/index.html": "x" * 100_000})
    assert response.status_code == 413
    assert response.json()["errors"][0]["code"] == "archive_too_large"


def test_repeating_a_request_makes_no_second_run(stored_files, version, submitter):
    client = api_client(submitter)
    first, stored = post(client).json()["id"], stored_files()
    assert post(client).json()["id"] == first
    assert stored_files() == stored
    assert post(client, model="Another").json()["id"] != first


def test_a_cancelled_run_can_be_submitted_again(version, submitter):
    client = api_client(submitter)
    first = post(client).json()["id"]
    assert client.post(f"/api/v1/runs/{first}/cancel/").json()["status"] == "cancelled"
    assert post(client).json()["id"] != first


def test_a_private_run_is_its_owners_alone(version, submitter, maintainer, client):
    url = f"/api/v1/runs/{graded_run(version, submitter, publish=False).id}/"
    stranger = api_client(factories.user("stranger"))
    for path in (url, f"{url}tasks/"):
        viewers = (client, stranger, api_client(submitter), api_client(maintainer))
        assert [viewer.get(path).status_code for viewer in viewers] == [404, 404, 200, 200]
    assert stranger.get("/api/v1/runs/").json()["count"] == 0


@pytest.mark.parametrize("action", ["publish", "withdraw", "cancel", "retry"])
def test_only_its_owner_changes_a_published_run(version, submitter, maintainer, action):
    run = graded_run(version, maintainer)
    assert api_client(submitter).post(f"/api/v1/runs/{run.id}/{action}/").status_code == 403


def test_hidden_criteria_give_counts_to_all_and_verdicts_to_maintainers(
    version, submitter, maintainer, client
):
    run = graded_run(version, submitter, ["PP", "PH", "FF"], first=["PP", "PP", "FF"])
    api_client(maintainer).post(f"/api/v1/runs/{run.id}/publish/")
    url = f"/api/v1/runs/{run.id}/tasks/"
    for viewer in (client, api_client(submitter)):
        task = viewer.get(url).json()["results"][1]
        assert (task["n_pass"], task["n_partial"], task["n_overturned"]) == (1, 1, 1)
        assert (task["strict"], task["graded"], task["criteria"]) == (50, 75, None)
        assert SECRET not in viewer.get(url).text
    criterion = api_client(maintainer).get(url).json()["results"][1]["criteria"][1]
    assert (criterion["first_verdict"], criterion["verdict"]) == ("PASS", "PARTIAL")
    assert SECRET in criterion["text"]
