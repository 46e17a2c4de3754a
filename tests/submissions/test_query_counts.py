"""A longer list, or a larger site, takes no more queries."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from leaderboard.models import Review, TaskResult
from leaderboard.publishing import decline, publish
from leaderboard.reviews import assignment, disputes
from tests import factories


def queries_of(action):
    with CaptureQueriesContext(connection) as queries:
        action()
    return [query["sql"] for query in queries]


def add_runs(version, owner, maintainer, name):
    """One that was declined and asks again, and one that waits for a worker."""
    run = factories.graded_run(version, owner, model=f"Graded {name}", harness=f"Harness {name}")
    decline(run, maintainer, "Not yet.")
    publish(run, owner)
    factories.submit(owner, version, model=f"Waiting {name}")


@pytest.mark.parametrize("url", ["/api/v1/runs/", "/account/", "/maintain/queue/"])
def test_a_list_of_runs(url, version, submitter, maintainer, client_of):
    client = client_of(maintainer if "maintain" in url else submitter)
    add_runs(version, submitter, maintainer, "A")
    few = queries_of(lambda: client.get(url))
    for name in "BCD":
        add_runs(version, submitter, maintainer, name)
    assert len(queries_of(lambda: client.get(url))) == len(few)
    assert "Graded D" in client.get(url).text


@pytest.mark.parametrize("url", ["/api/v1/launches/", "/launches/"])
def test_a_list_of_launches(url, version, submitter, client_of):
    def add_launch(model):
        launch = version.launches.create(
            owner=submitter, started_by=submitter, repeats=1, follow_ups=0, budget=1
        )
        run = factories.submit(submitter, version, model=model)
        launch.runs.create(run=run, model=model, harness="h", repeat=1)
        return launch

    client = client_of(submitter)
    add_launch("A")
    few = queries_of(lambda: client.get(url))
    added = [add_launch(model) for model in "BC"]
    assert len(queries_of(lambda: client.get(url))) == len(few)
    assert str(added[0].id) in client.get(url).text


def test_picking_a_verdict_reads_only_a_few_runs(version, submitter, maintainer, monkeypatch):
    monkeypatch.setattr(assignment, "RUNS_PER_DRAW", 2)

    def add_disputed_run(name):
        run = factories.graded_run(version, submitter, model=name)
        dispute = disputes.open_dispute(run, submitter, "a", "Look again.")
        while review := assignment.next_in_dispute(maintainer, dispute):
            assignment.answer(review, "PASS")

    def pick():
        queries = queries_of(lambda: assignment.next_review(maintainer))
        Review.objects.get(answer="").delete()
        return queries

    add_disputed_run("A")
    few = pick()
    for name in "BCDE":
        add_disputed_run(name)
    many = pick()
    assert len(many) == len(few)
    [reading_verdicts] = [sql for sql in many if '"sources"' in sql]
    with connection.cursor() as cursor:
        cursor.execute(reading_verdicts)
        assert len(cursor.fetchall()) == 6
    assert TaskResult.objects.count() == 15
