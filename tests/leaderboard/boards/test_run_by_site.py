"""Rows that this site ran itself stand beside uploads, marked, and never mixed with them."""

import csv
import io
import json
import uuid

import pytest

from leaderboard.models import Entry, Run
from tests import factories

BOARD = "/api/v1/benchmarks/demo/leaderboard/"


def launched_run(version, owner, verdicts, served):
    return factories.graded_run(version, owner, verdicts, **factories.run_by_site(served))


@pytest.fixture
def rows(version, maintainer):
    """An uploaded row and a launched one, alike in owner, model, harness and settings."""
    factories.graded_run(version, maintainer, ("PP", "PP", "PP"))
    launched_run(version, maintainer, ("PP", "FF", "FF"), "model-a-0501")
    launched_run(version, maintainer, ("FF", "FF", "FF"), "model-a-0615")
    return list(Entry.objects.filter(task_set__key="all", retired_at=None).order_by("run_by_site"))


def test_they_share_a_board_with_uploads_and_are_not_averaged_with_them(rows, client):
    uploaded, launched = client.get(BOARD).json()["results"]
    assert (uploaded["run_by_site"], uploaded["runs"], uploaded["full_pass"]) == (False, 1, 100)
    assert (launched["run_by_site"], launched["runs"]) == (True, 2)
    assert launched["full_pass"] == pytest.approx(100 / 6)
    assert launched["conditions"]["served_models"] == ["model-a-0501", "model-a-0615"]


def test_an_uploaded_row_keeps_the_id_that_it_always_had(rows):
    row = rows[0]
    parts = [row.task_set_id, "graded", row.grader_id, "", row.owner_id, row.model_id]
    parts += [row.harness_version_id, {}]
    assert row.row_id == uuid.uuid5(uuid.NAMESPACE_OID, json.dumps(parts))


def test_they_can_be_filtered_for(rows, client):
    for run_by, row in zip(("submitter", "site"), rows, strict=True):
        found = client.get(BOARD, {"run_by": run_by}).json()["results"]
        assert [each["id"] for each in found] == [str(row.row_id)]
    assert '<option value="site">Run by this site' in client.get("/b/demo/").text
    assert client.get(BOARD, {"run_by": "nobody"}).status_code == 400


def test_a_badge_and_a_citation_carry_the_mark(rows, client):
    for row in rows:
        for url in (f"/rows/{row.row_id}/badge.svg", f"/cite/{row.id}/"):
            assert ("run and graded by Fullpass" in client.get(url).text) == row.run_by_site
    assert "model-a-0501, model-a-0615" in client.get(f"/cite/{rows[1].id}/").text


@pytest.mark.parametrize("page", ["embed/", "export.md", "export.eee.json"])
def test_exports_carry_the_mark(rows, client, page):
    for run_by in ("site", "submitter"):
        text = client.get(f"/b/demo/{page}", {"run_by": run_by}).text
        assert ("run by this site" in text or '"run_by_site"' in text) == (run_by == "site")


def test_the_csv_and_the_grid_carry_the_mark(rows, client):
    lines = csv.DictReader(io.StringIO(client.get("/b/demo/export.csv").text))
    assert [line["run_by"] for line in lines] == ["submitter", "site"]
    assert client.get("/b/demo/grid/").text.count(">Run by this site<") == 1


def test_an_upload_cannot_claim_the_mark(version, maintainer):
    claim = {"run_by_site": True, "conditions": {"providers": ["acme"]}}
    files = factories.run_files() | {"run.json": json.dumps(claim | {"settings": claim})}
    tags = {"benchmark": "demo", "model": "M", "harness": "H", "harness_version": "1"}
    form = tags | {"run_by_site": "true", "archive": factories.archive(files)}
    assert factories.api_client(maintainer).post("/api/v1/runs/", form).status_code == 202
    factories.work("validation")
    assert list(Run.objects.values_list("run_by_site", "conditions")) == [(False, None)]
