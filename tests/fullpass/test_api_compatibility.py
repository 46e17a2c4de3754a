"""The API only grows. Each release's schema is what its clients were promised."""

import json
from copy import deepcopy
from functools import reduce
from pathlib import Path

import pytest

from tests.api_changes import breaking_changes

ROOT = Path(__file__).parents[2]
PROMISED = [*sorted(ROOT.glob("tests/released/*-openapi.json")), ROOT / "docs/openapi.json"]
KEPT = json.loads(PROMISED[0].read_text())
REMOVED = object()
SCHEMAS = ("components", "schemas")
RUN = (*SCHEMAS, "Run", "properties")
UPLOAD = (*SCHEMAS, "OpenUploadRequest")
BOARD = ("paths", "/api/v1/benchmarks/{slug}/leaderboard/", "get")


def changed(place, value):
    description = deepcopy(KEPT)
    parent = reduce(lambda node, key: node[key], place[:-1], description)
    if value is REMOVED:
        del parent[place[-1]]
    else:
        parent[place[-1]] = value(parent[place[-1]]) if callable(value) else value
    return description


@pytest.mark.parametrize("schema", PROMISED, ids=lambda path: path.name)
def test_the_api_keeps_its_promises(db, client, schema):
    assert (
        breaking_changes(json.loads(schema.read_text()), client.get("/api/v1/schema/").json()) == []
    )


@pytest.mark.parametrize(
    ("place", "value", "complaint"),
    [
        (("paths", "/api/v1/limits/"), REMOVED, "GET /api/v1/limits/: removed"),
        (("paths", "/api/v1/runs/", "post"), REMOVED, "POST /api/v1/runs/: removed"),
        ((*BOARD, "parameters"), lambda all: [p for p in all if p["name"] != "q"], "q removed"),
        ((*BOARD, "security"), [{"token": []}], "not signing in"),
        ((*SCHEMAS, "VerdictEnum", "enum"), ["PASS", "FAIL"], "verdict lost 'PARTIAL'"),
        ((*RUN, "url"), REMOVED, "results[].url removed"),
        ((*RUN, "version", "type"), "integer", "version changed type"),
        ((*RUN, "status", "nullable"), True, "status newly nullable"),
        ((*UPLOAD, "required"), lambda names: [*names, "key"], "key newly required"),
        ((*UPLOAD, "properties", "key", "maxLength"), 10, "key takes fewer values"),
    ],
)
def test_a_breaking_change_is_caught(place, value, complaint):
    assert complaint in "\n".join(breaking_changes(KEPT, changed(place, value)))


@pytest.mark.parametrize(
    ("place", "value"),
    [
        (("paths", "/api/v1/new/"), {"get": {"responses": {}}}),
        ((*BOARD, "parameters"), lambda all: [*all, {"in": "query", "name": "new", "schema": {}}]),
        ((*SCHEMAS, "VerdictEnum", "enum"), lambda values: [*values, "NEW"]),
        ((*RUN, "new"), {"type": "string", "nullable": True}),
        ((*UPLOAD, "properties", "new"), {"type": "string"}),
        ((*UPLOAD, "properties", "key", "maxLength"), 1000),
    ],
)
def test_an_addition_passes(place, value):
    assert breaking_changes(KEPT, changed(place, value)) == []
