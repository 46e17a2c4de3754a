import uuid

import pytest

from leaderboard.boards.ranking import current_entries
from leaderboard.models import Assessment, Entry, Run, Visibility
from leaderboard.publishing import publish, withdraw
from leaderboard.results.entries import row_id_of
from leaderboard.results.left_out_tasks import leave_out
from tests import factories
from tests.factories import graded_run


def rows():
    return list(current_entries().filter(task_set__key="all").order_by("-full_pass"))


def test_each_task_weighs_the_same_on_each_track(version, maintainer):
    graded_run(version, maintainer, ["PP", "PH", "FF"])
    figures = {e.task_set.key: (e.full_pass, e.strict, e.graded) for e in current_entries()}
    assert figures == {
        "all": pytest.approx((100 / 3, 50, 175 / 3)),
        "X": (50, 75, 87.5),
        "Y": (0, 0, 0),
    }


def test_repeats_give_their_mean_and_never_the_best(version, maintainer):
    graded_run(version, maintainer, ["PP", "PP", "PP"])
    [first] = rows()
    graded_run(version, maintainer, ["PP", "FF", "FF"])
    [row] = rows()
    assert (row.runs, row.tasks_passed, row.row_id) == (2, 2, first.row_id)
    assert row.full_pass == pytest.approx(200 / 3)


@pytest.mark.parametrize(
    "difference",
    [{"harness": "Other"}, {"harness_version": "2"}, {"settings": {"effort": "high"}}],
)
def test_another_harness_or_setting_is_another_row(version, maintainer, difference):
    graded_run(version, maintainer)
    graded_run(version, maintainer, **difference)
    assert [row.runs for row in rows()] == [1, 1]


def test_one_owner_cannot_pull_down_another_owners_row(version, maintainer):
    graded_run(version, maintainer, ["PP", "PP", "PP"])
    graded_run(version, factories.user("rival", maintainer=True), ["FF", "FF", "FF"])
    assert [row.full_pass for row in rows()] == [100, 0]


def test_a_run_is_private_until_published(version, maintainer):
    run = graded_run(version, maintainer, publish=False)
    assert rows() == []
    publish(run, maintainer)
    assert len(rows()) == 1


def test_a_submitters_run_waits_for_a_maintainer(version, submitter, maintainer):
    run = graded_run(version, submitter)
    assert (run.visibility, rows()) == (Visibility.IN_REVIEW, [])
    publish(run, maintainer)
    assert rows()[0].owner == submitter


def test_a_withdrawn_figure_leaves_the_board_but_stays_on_record(version, maintainer):
    run = graded_run(version, maintainer)
    withdraw(run, maintainer, "Wrong tag")
    assert rows() == []
    assert {entry.retired_because for entry in Entry.objects.all()} == {"withdrawn"}
    assert run.events.last().reason == "Wrong tag"


def test_a_row_counts_the_runs_that_its_owner_kept_back(version, maintainer):
    graded_run(version, maintainer, publish=False)
    graded_run(version, maintainer)
    graded_run(version, maintainer, harness_version="relabelled", publish=False)
    graded_run(version, maintainer, model="Another", publish=False)
    assert [row.unpublished_runs for row in rows()] == [2]


def test_a_task_that_is_left_out_leaves_every_owners_row(version, maintainer):
    graded_run(version, maintainer, ["PP", "FF", "PP"])
    graded_run(version, factories.user("rival", maintainer=True), ["FF", "PP", "PP"])
    leave_out(version.tasks.get(key="b"))
    assert [row.full_pass for row in rows()] == [100, 50]
    assert [row.task_shares["full_pass"] for row in rows()] == [[1, 1], [0, 1]]


def test_a_rows_id_is_the_one_that_released_links_hold():
    run = Run(owner_id=3, model_id=4, harness_version_id=5, settings={"mode": "a", "effort": "b"})
    assessment = Assessment(run=run, provenance="graded", grader_id=2)
    released = '[1, "graded", 2, "", 3, 4, 5, {"effort": "b", "mode": "a"}]'
    assert row_id_of(assessment, 1) == uuid.uuid5(uuid.NAMESPACE_OID, released)
