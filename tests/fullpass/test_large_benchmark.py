"""Every page and route, on a benchmark of 20,000 tasks that has graded and imported runs."""

import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from leaderboard.models import Entry, Run
from tests import every_route
from tests.factories import api_client

TASKS = 20_000
LARGEST_PAGE = 2 * 10**6


def import_two_rows(version, owner):
    keys = version.tasks.values_list("key", flat=True)
    lines = [f"M,H{h},{key},{int(n % h == 0)},0.5" for h in (2, 3) for n, key in enumerate(keys)]
    table = "\n".join(["model,harness,task,resolved,cost", *lines]).encode()
    fields = {"benchmark": "demo", "file": SimpleUploadedFile("r.csv", table), "publish": True}
    reply = api_client(owner).post("/api/v1/imports/", fields)
    assert reply.status_code == 201
    return Run.objects.get(id=reply.json()["runs"][0]["id"])


def addresses(site, imported):
    for route in every_route.routes():
        if not route.startswith(("accounts/", "^")) and not re.search("client|schema|examp", route):
            for run in (site.published, imported):
                yield every_route.address(route, every_route.parameters(site, route, run))
    for provenance in ("graded", "self_reported"):
        a, b = Entry.objects.filter(provenance=provenance, task_set__key="all", retired_at=None)
        yield from (
            f"{path}?a={a.row_id}&b={b.row_id}" for path in ("/compare/", "/api/v1/compare/")
        )
        for page in ("", "grid/", "charts/", "tasks/b/"):
            yield f"/b/demo/{page}?provenance={provenance}"
    yield "/import/template.csv?benchmark=demo"
    yield f"/runs/{imported.id}/?page=67"


@pytest.mark.slow
def test_every_page_and_route_answers(version, submitter, maintainer, client_of):
    site = every_route.seed(version, submitter, maintainer)
    every_route.enlarge(version, TASKS)
    imported = import_two_rows(version, maintainer)
    site.entries = list(Entry.objects.filter(task_set__key="all"))
    browser, api, faults = client_of(maintainer), api_client(maintainer), {}
    browser.raise_request_exception = api.raise_request_exception = False
    for address in dict.fromkeys(addresses(site, imported)):
        reply = (api if address.startswith("/api/") else browser).get(address)
        is_page = reply.get("Content-Type", "").startswith("text/html")
        if reply.status_code >= 500 or ("?" in address and reply.status_code != 200):
            faults[address] = reply.status_code
        elif is_page and len(reply.content) > LARGEST_PAGE:
            faults[address] = f"{len(reply.content):,} bytes"
    assert faults == {}
    last = api.get(f"/api/v1/runs/{imported.id}/tasks/?page=200").json()
    assert last["count"] == TASKS
    assert last["results"][-1]["task"] == "task-19996"
    for action in ("withdraw", "publish"):
        assert api.post(f"/api/v1/runs/{imported.id}/{action}/").status_code == 200
    assert browser.post(f"/maintain/runs/{site.published.id}/regrade/").status_code < 500
