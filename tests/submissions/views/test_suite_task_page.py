"""What each viewer sees of a task that its own hidden tests graded, in the real sandbox."""

import pytest
from django.urls import reverse

from leaderboard.benchmarks.loading import add_benchmark
from leaderboard.publishing import publish
from tests import factories, suite_runs

pytestmark = [pytest.mark.long, pytest.mark.django_db(transaction=True)]

# It tries each way to carry the hidden test out: printed, in its own file, and raised.
PRYING = suite_runs.patch(
    "t = open('test_hidden_cart.py').read(); print(t); open('cart.py', 'a').write('#' + repr(t)); "
    "raise ValueError(t)"
)


def test_a_marker_in_a_hidden_test_reaches_only_maintainers(
    tmp_path, submitter, maintainer, client_of
):
    version = add_benchmark(suite_runs.benchmark_folder(tmp_path), "cart")
    files = {"cart-1.patch": PRYING, "cart-2.patch": suite_runs.RIGHT}
    run = factories.submit(submitter, version, files, publish=True)
    factories.work()
    run.refresh_from_db()
    publish(run, maintainer)
    assert list(run.assessment.results.order_by("task").values_list("verdicts", flat=True)) == [
        "FP",
        "PP",
    ]
    pages = [run.get_absolute_url(), f"/api/v1/runs/{run.id}/tasks/", "/b/cart/tasks.zip"]
    pages += [reverse("task-result", args=[run.assessment_id, key]) for key in suite_runs.TASKS]
    pages += [
        "/b/cart/",
        "/b/cart/about/",
        "/b/cart/tasks/cart-1/",
        "/api/v1/benchmarks/cart/tasks/",
    ]
    # These are asked for by name, since a page offers no link to what it hides.
    pages += [
        reverse("evidence", args=[run.assessment_id, "cart-1", name])
        for name in ("diff", "build-log", "test-results", "test-output", "tamper-check")
    ]

    def seen_by(user):
        client = client_of(user)
        return b"".join(client.get(page).getvalue() for page in pages)

    # A page that does not exist would hide nothing.
    assert {client_of(maintainer).get(page).status_code for page in pages} == {200}
    visitor, owner = seen_by(None), seen_by(submitter)
    assert b"SECRET" not in visitor
    assert b"SECRET" not in owner
    assert b"raise ValueError(t)" not in visitor
    assert b"raise ValueError(t)" in owner
    assert b"The patch applied." in owner
    page = client_of(maintainer).get(reverse("task-result", args=[run.assessment_id, "cart-1"]))
    assert "def test_total_SECRET" in page.text
    assert suite_runs.SOLUTION_MARKER.encode() not in visitor + owner


def test_a_dropped_change_is_named_to_its_submitter_alone(
    tmp_path, submitter, maintainer, client_of
):
    version = add_benchmark(suite_runs.benchmark_folder(tmp_path), "cart")
    files = {"cart-1.patch": suite_runs.RIGHT + suite_runs.SNAPSHOT, "cart-2.patch": ""}
    run = factories.submit(submitter, version, files, publish=True)
    factories.work()
    run.refresh_from_db()
    publish(run, maintainer)
    owner, tasks = client_of(submitter), f"/api/v1/runs/{run.id}/tasks/"
    assert [task["dropped"] for task in owner.get(tasks).json()["results"]] == [["mine.snap"], []]
    assert "Changes not graded: mine.snap" in owner.get(run.get_absolute_url()).text
    assert b"not graded:\n#   mine.snap" in owner.get(f"{tasks}cart-1/diff/").getvalue()
    for page in (tasks, run.get_absolute_url()):
        assert "mine.snap" not in client_of(None).get(page).text
