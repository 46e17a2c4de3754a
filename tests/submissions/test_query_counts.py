"""A longer list, or a larger site, takes no more queries."""

from collections import Counter
from functools import partial
from itertools import product

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext

from fullpass.accounts import people
from fullpass.accounts.deletion import delete_account
from leaderboard.models import Entry, Event, Review, Run, TaskResult
from leaderboard.publishing import decisions, decline, publish
from leaderboard.reviews import assignment, disputes
from submissions.launches import launching
from submissions.regrading import regrades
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


def count_queries(action):
    return len(queries_of(action))


def with_solutions(run, keys):
    for task in run.version.tasks.filter(key__in=keys):
        run.solutions.create(task=task, tree=task.tree)
    return run


def test_regrading_a_board(version, maintainer):
    def regrade(*handed_in):
        for keys in handed_in:
            with_solutions(factories.graded_run(version, maintainer, model=keys), keys)
        count = count_queries(lambda: regrades.start(version, maintainer))
        return count, regrades.under_way(version)

    few, first = regrade("ab")
    regrades.discard(first, maintainer)
    many, second = regrade("abc", "bc", "a")
    assert many == few
    for draft in second.drafts.all():
        queued = draft.jobs.filter(run=draft.run).values_list("task__key", flat=True)
        zeroed = draft.results.filter(outcome="missing").values_list("task__key", flat=True)
        assert set(queued) == set(draft.run.model.name)
        assert set(zeroed) == set("abc") - set(queued)


def test_a_board_too_large_to_queue_at_once_is_queued_whole(version, maintainer, monkeypatch):
    monkeypatch.setattr(regrades, "_JOBS_AT_ONCE", 6)
    runs = [with_solutions(factories.graded_run(version, maintainer), "abc") for _ in range(3)]
    drafts = regrades.start(version, maintainer).drafts.all()
    assert {draft.run: draft.jobs.count() for draft in drafts} == dict.fromkeys(runs, 3)


@pytest.mark.parametrize("url", ["/import/", "/api/v1/imports/", "/api/v1/imports/jobs/"])
def test_importing(url, version, maintainer, client_of):
    client = factories.api_client(maintainer) if "api" in url else client_of(maintainer)

    def send(*names):
        # Each run has a model, a harness and a version that are new, and a cost of its own.
        lines = [f"M{n},H{n},{n}.0,{task},{n % 2},{n}" for n in names for task in "abc"]
        table = "\n".join(["model,harness,harness_version,task,resolved,cost_usd", *lines])
        file = SimpleUploadedFile("results.csv", table.encode())
        reply = client.post(url, {"benchmark": "demo", "file": file, "publish": True})
        if url == "/import/":
            client.post(reply.context["job"].get_absolute_url())

    # The first import notes the token's use.
    send(1)
    few = count_queries(lambda: send(2, 3))
    assert count_queries(lambda: send(4, 5, 6, 7, 8)) == few
    rows = Entry.objects.filter(task_set__key="all")
    shown = {str(row.model): (row.full_pass, row.effort["cost_per_task"]) for row in rows}
    assert shown == {f"M{n}": (100 * (n % 2), n) for n in range(1, 9)}


@pytest.mark.parametrize(("is_maintainer", "becomes"), [(False, "in_review"), (True, "published")])
def test_publishing_a_launch(is_maintainer, becomes, version, maintainer):
    owner = maintainer if is_maintainer else factories.user("lab")

    def publish_launch(models, repeats):
        launch = version.launches.create(
            owner=owner, started_by=owner, repeats=repeats, follow_ups=0, budget=1
        )
        for model, repeat in product(models, range(1, repeats + 1)):
            fields = factories.run_by_site()
            run = factories.graded_run(version, owner, model=model, publish=False, **fields)
            launch.runs.create(run=run, model=model, harness="h", repeat=repeat)
        return count_queries(lambda: launching.publish(launch, owner))

    # The first row on a board settles its grader.
    factories.graded_run(version, maintainer)
    few = publish_launch("A", 2)
    assert publish_launch("BC", 3) == few
    assert Run.objects.filter(run_by_site=True, visibility=becomes).count() == 8
    assert decisions().filter(run__run_by_site=True).count() == 8
    assert not Entry.objects.exclude(retired_at=None).exists()


@pytest.mark.parametrize(
    "end",
    [partial(people.suspend, reason="Spam.", withdraw_public_runs=True), delete_account],
    ids=["suspending", "deleting"],
)
def test_ending_an_account(end, version, maintainer):
    def end_owner_of(models):
        person = factories.user(f"lab-{models}")
        for model in models:
            publish(factories.graded_run(version, person, model=model), maintainer)
            factories.graded_run(version, person, model=model)
        return count_queries(lambda: end(person, maintainer))

    few = end_owner_of("A")
    assert end_owner_of("BCD") == few
    assert Counter(Run.objects.values_list("visibility", flat=True)) == {
        "withdrawn": 4,
        "private": 4,
    }
    assert Event.objects.filter(tag="run.withdrawn", actor=maintainer).count() == 8
    assert not Entry.objects.filter(retired_at=None).exists()
