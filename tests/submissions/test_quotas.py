import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from hashlib import sha256

import pytest
from django.db import connection
from django.utils import timezone

from leaderboard.accounts.tokens import issue_token, use_token
from leaderboard.models import Run
from leaderboard.names.aliases import Tags
from leaderboard.refusals import TooMany
from submissions.quotas import quota_of
from submissions.uploads import intake
from tests import factories
from tests.factories import run_files, submit, work

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture(autouse=True)
def _small_quota(settings):
    settings.DAILY_RUNS, settings.DAILY_REFUNDS = 2, 3


def test_requests_at_the_same_moment_cannot_overdraw(version, submitter):
    def accepted(number):
        try:
            return bool(submit(submitter, version, run_files(says=number)))
        except TooMany:
            return False
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(accepted, range(6))) == Run.objects.count() == 2


def test_a_spent_quota_says_when_it_resets_and_then_does(version, submitter, client_of):
    first = submit(submitter, version, model="1")
    submit(submitter, version, model="2")
    tags = {"benchmark": "demo", "model": "3", "harness": "h", "harness_version": "1"}
    api = factories.api_client(submitter)
    refusal = api.post("/api/v1/runs/", {**tags, "archive": factories.archive()})
    assert refusal.status_code == 429
    assert 0 < int(refusal["Retry-After"]) <= 86400
    assert "00:00 UTC" in refusal.json()["errors"][0]["message"]
    assert "0 of 2 runs left" in client_of(submitter).get("/account/").text
    assert submit(submitter, version, model="1") == first

    Run.objects.update(created_at=timezone.now() - timedelta(days=1))
    assert api.post("/api/v1/runs/", {**tags, "archive": factories.archive()}).status_code == 202


def test_our_faults_rejections_and_early_cancels_are_refunded_up_to_their_own_cap(
    tmp_path, submitter
):
    version = factories.benchmark(tmp_path, checks=None)
    intake.cancel(submit(submitter, version, model="cancelled"), submitter)
    submit(submitter, version, model="stalls for lack of a judge")
    submit(submitter, version, run_files(["stranger"]))
    work()
    quota = quota_of(submitter, version.benchmark)
    assert (quota.used, quota.refunded) == (0, 3)
    with pytest.raises(TooMany, match="rejected"):
        submit(submitter, version)


def test_a_task_that_is_left_out_is_no_result_that_a_cancel_pays_for(version, submitter):
    version.tasks.filter(key="c").update(needs_running_process=True)
    run = submit(submitter, version, run_files(["a", "b"]))
    work("validation")
    intake.cancel(run, submitter)
    assert run.assessment.results.get().outcome == "left_out"
    assert quota_of(submitter, version.benchmark).used == 0


def test_maintainers_and_other_benchmarks_are_apart(version, maintainer, submitter, tmp_path):
    other = factories.benchmark(tmp_path / "other", slug="other")
    for model in "123":
        submit(maintainer, version, model=model)
    submit(submitter, other)
    assert quota_of(submitter, version.benchmark).remaining == 2


@pytest.mark.parametrize(
    ("public", "follow_ups", "status", "used"),
    [(False, 1, "grading", 2), (False, 2, "rejected", 0), (True, 2, "grading", 1)],
)
def test_each_turn_at_hidden_criteria_counts_as_a_run(
    tmp_path, submitter, public, follow_ups, status, used
):
    version = factories.benchmark(tmp_path / "turns", public=public)
    manifest = json.dumps({"follow_ups": follow_ups, "feedback": "count"})
    run = submit(submitter, version, run_files() | {"run.json": manifest})
    work("validation")
    run.refresh_from_db()
    assert run.status == status
    assert quota_of(submitter, version.benchmark).used == used


@pytest.mark.parametrize("for_team", [False, True])
@pytest.mark.parametrize(
    ("opens", "finishes", "status"),
    [
        ("maintain", "maintain", "grading"),
        ("submit", "maintain", "rejected"),
        ("maintain", "submit", "rejected"),
    ],
)
def test_a_maintainers_narrower_token_pays_for_its_turns(
    version, maintainer, for_team, opens, finishes, status
):
    owner = factories.team("crew", maintainer) if for_team else maintainer
    manifest = json.dumps({"follow_ups": 2, "feedback": "count"})
    archive = factories.archive(run_files() | {"run.json": manifest})

    def sent_with(scope):
        sender = use_token(issue_token(maintainer, scope=scope)).user
        return intake.Submission(owner, version, Tags("M", "H", "1"), sent_by=sender)

    intake.open_upload(sent_with(opens), archive.size, sha256(archive.read()).hexdigest())
    run = intake.submit(sent_with(finishes), archive)
    work("validation")
    run.refresh_from_db()
    assert run.status == status
