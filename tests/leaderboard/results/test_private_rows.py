"""Private runs as the rows they would make: compared, ranked and charted by version."""

import json
import pickle
import re
from functools import partial
from unittest.mock import Mock

import pytest
from django.core.cache import cache
from django.test import Client

from leaderboard import publishing
from leaderboard.analysis.harness_history import in_order
from leaderboard.models import Entry, HarnessVersion, Score
from tests import factories

ALL, TWO, ONE, NONE = ("PP", "PP", "PP"), ("PP", "PP", "FP"), ("PP", "FP", "FP"), ("FF",) * 3


@pytest.fixture
def private(version, submitter):
    return partial(factories.graded_run, version, factories.team("crew", submitter), publish=False)


@pytest.fixture
def member(submitter, client_of):
    return client_of(submitter)


def compare(client, a, b):
    return client.get(f"/api/v1/compare/?a={a}&b={b}").json()


def row_on(track, run):
    return Entry.objects.get(assessments__run=run, retired_at=None, task_set__key=track)


def test_a_private_row_has_the_figures_that_publishing_would_give(private, member):
    runs = [private(verdicts) for verdicts in (ALL, TWO, NONE)]
    private(ALL, settings={"effort": "high"})
    publishing.publish(runs[0], None)
    before = member.get(f"/api/v1/runs/{runs[1].id}/rank/").json()
    for run in runs[1:]:
        publishing.publish(run, None)
    after = member.get(f"/api/v1/runs/{runs[1].id}/rank/").json()
    assert before["is_private"]
    assert not after["is_private"]
    assert before["row"]["runs"] == 3
    assert before["rows"] == 1
    apart = {"id": None, "unpublished_runs": None, "caveats": None}
    assert before["row"] | apart == after["row"] | apart


def test_the_public_sees_only_the_published_repeats_of_a_run(private):
    shown, _ = private(ALL), private(NONE)
    publishing.publish(shown, None)
    assert Client().get(f"/api/v1/runs/{shown.id}/rank/").json()["row"]["full_pass"] == 100


def test_a_private_row_is_ranked_among_the_public_rows(version, maintainer, private, member):
    for model, verdicts in (("Best", ALL), ("Worst", NONE)):
        factories.graded_run(version, maintainer, verdicts, model=model)
    run, other = private(TWO), private(ONE, harness_version="2.0")
    assert member.get(f"/api/v1/runs/{run.id}/rank/").json()["rank"] == 2
    page = member.get(f"/ranks/{run.id}/").text
    assert "It would rank 2 of 3" in page
    assert f"/compare/?a={other.id}&amp;b={run.id}" in page
    assert Entry.objects.filter(owner=run.owner).count() == 0


def test_a_tie_is_ordered_by_coverage_as_on_the_board(version, maintainer, private, member):
    for model, verdicts in (("Least", ("PP", "FF", "FF")), ("Most", ONE)):
        factories.graded_run(version, maintainer, verdicts, model=model)
    run = private(("PP", "FP", "FF"), model="Between")
    [(_, lines), _] = member.get(f"/ranks/{run.id}/").context["tables"]
    shown = [(entry.model.name, rank) for entry, rank in lines]
    assert shown == [("Most", 1), ("Between", 1), ("Least", 1)]


def test_two_private_versions_are_compared_with_their_repeats_and_never_cached(
    private, member, monkeypatch
):
    monkeypatch.setattr("leaderboard.caching.revisions.cache", shared := Mock(wraps=cache))
    old = [private(ALL) for _ in range(3)]
    new = [private(ONE, harness_version="2.0") for _ in range(3)]
    found = compare(member, old[1].id, new[2].id)
    assert [found[side]["runs"] for side in "ab"] == [3, 3]
    assert [task["task"] for task in found["tasks"]] == ["b", "c"]
    assert b"Model A" not in pickle.dumps([call.args for call in shared.set.call_args_list])
    assert compare(Client(), old[1].id, new[2].id)["errors"][0]["code"] == "unknown_row"
    page = member.get(f"/compare/?row={old[0].id}&row={new[0].id}").text
    for link in re.findall(r'href="(/(?:rows|ranks|b|api)/[^"]+)"', page):
        assert member.get(link.replace("&amp;", "&")).status_code == 200, link


def test_two_repeats_of_one_row_are_compared_alone(private, member):
    a, b = private(ALL), private(NONE)
    assert compare(member, a.id, b.id)["full_pass"]["difference"] == 100
    assert compare(member, a.id, a.id)["errors"][0]["code"] == "same_row"


def test_a_private_run_meets_a_public_row_on_that_rows_track(version, maintainer, private, member):
    public = row_on("X", factories.graded_run(version, maintainer, ALL))
    found = compare(member, private(ONE).id, public.row_id)
    assert found["a"]["tasks"] == 2
    assert found["full_pass"]["difference"] == -50


def test_a_run_with_no_scores_says_so(version, submitter, private, member):
    waiting = factories.submit(submitter, version)
    assert compare(member, waiting.id, private(ALL).id)["errors"][0]["code"] == "not_graded"


@pytest.mark.parametrize(
    ("seen", "ordered"),
    [
        ("1.10 1.9 2.0 v2.0rc1 1.9.1", "1.9 1.9.1 1.10 v2.0rc1 2.0"),
        ("build-10 build-9", "build-9 build-10"),
        ("2027-01-10 2026-12-31", "2026-12-31 2027-01-10"),
        ("f00dbab 123a456 0abcdef", "f00dbab 123a456 0abcdef"),
        ("1.10 main 1.9 before after", "1.9 main 1.10 before after"),
    ],
)
def test_versions_go_by_their_numbers_and_otherwise_by_their_age(seen, ordered):
    versions = [HarnessVersion(id=id, label=label) for id, label in enumerate(seen.split(), 1)]
    assert [version.label for version in in_order(versions[::-1])] == ordered.split()


def lines_in(client):
    """For each plot, the y values of its last line: completion, or else cost."""
    page = client.get("/history/harness-h/").text
    figures = re.findall(r'-figure" type="application/json">(.*?)</script>', page)
    return [[y and round(y, 1) for y in json.loads(each)["data"][-1]["y"]] for each in figures]


def test_a_history_never_joins_models_or_boards(tmp_path, private, member, submitter):
    for label, verdicts in (("1.10", NONE), ("1.9", ALL), ("1.10", TWO), ("unknown", ALL)):
        private(verdicts, harness_version=label)
    private(ONE, model="Model B")
    other = factories.benchmark(tmp_path / "other", "other")
    factories.graded_run(other, submitter, TWO, publish=False)
    assert lines_in(member) == [[100, 33.3]]
    assert member.get("/history/harness-h/").text.count("charted once another version") == 2


def test_a_history_shows_the_public_only_what_is_published(private, member):
    first, second = private(ALL), private(NONE, harness_version="2.0")
    assert Client().get("/history/harness-h/").status_code == 404
    Score.objects.filter(assessment__run=second).update(effort={"cost_per_task": 0.5})
    publishing.publish(first, None)
    assert lines_in(member) == [[100, 0], [None, 0.5]]
    public = Client().get("/history/harness-h/").text
    assert re.findall("<strong>Harness H (.*?)<", public) == ["1.0"]
    assert lines_in(Client()) == []
