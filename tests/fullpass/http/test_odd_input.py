"""No value in a path, query or form makes the site fail."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from tests import factories
from tests.every_route import PARAMETER, TAGS, address, parameters, routes, seed, undone
from tests.import_samples import TASK_TABLE

ODD = ["a\0b", "9" * 30, "9" * 5000, "-1", "²", "٣", "İß\u202e\U0001f600\n\uffff", "' \"<%_\\"]
BOARD = ["version", "track", "provenance", "grader", "sort", "q", "model", "harness", "mode"]
QUERY = [*BOARD, "page", "again", "target", "a", "row", "benchmark", "next", "format", "lang"]
PASSWORD = "a long password"

pytestmark = pytest.mark.django_db


@pytest.fixture
def site(stored_files, version, submitter, maintainer, settings):
    settings.RATE_LIMITS = False
    return seed(version, submitter, maintainer)


def failures(client, requests):
    client.raise_request_exception = False
    failed = {}
    for method, url, data, options in requests:
        with undone():
            reply = getattr(client, method)(url, data, **options)
            reply.getvalue()
        if reply.status_code >= 500:
            failed[url[:70], repr(reply.exc_info and reply.exc_info[1])[:120]] = repr(data)[:200]
    return failed


def test_paths(site, client_of):
    requests = [
        (method, address(route, parameters(site, route, site.published) | {name: odd}), {}, {})
        for route in routes()
        for name in PARAMETER.findall(route)
        if f"<uuid:{name}>" not in route
        for odd in ODD
        for method in ("get", "post")
    ]
    assert failures(client_of(site.maintainer), requests) == {}


@pytest.mark.parametrize("odds", [ODD[:1], pytest.param(ODD[1:], marks=pytest.mark.slow)])
def test_queries(site, client_of, odds):
    # One at a time where the first to be refused would hide the rest.
    requests = [
        ("get", address(route, parameters(site, route, site.published)), query, {})
        for route in routes()
        for odd in odds
        for query in (
            [{name: odd} for name in QUERY]
            if "<slug:slug>" in route or "schema" in route
            else [dict.fromkeys(QUERY[:-2], odd), {"page": odd}]
        )
    ]
    assert failures(client_of(site.maintainer), requests) == {}


def test_a_line_break_in_the_schemas_version(client):
    assert client.get("/api/v1/schema/", {"version": "a\nb"}).json()["info"]["version"] == "1"


def varied(url, fields, odds=ODD, file=None, **options):
    for name in fields:
        for odd in odds:
            attached = {file[0]: SimpleUploadedFile(*file[1:])} if file else {}
            yield "post", url, fields | {name: odd} | attached, options


def test_a_submitters_forms(site, client_of):
    tags = TAGS | {"effort": "high", "mode": "agentic", "missing": "zero", "publish": "true"}
    run = "archive", "run.zip", factories.zip_bytes(factories.run_files())
    upload = tags | {"size": 9, "sha256": "", "key": "other", "version": site.version.label}
    as_json = {"odds": [*ODD, "\ud800", 10**30, None, [], {}], "content_type": "application/json"}
    dispute = {"task": "b", "reason": "Why"}
    requests = [
        *varied("/submit/", tags, file=run),
        *varied("/import/", TAGS, file=("file", "results.csv", TASK_TABLE.encode())),
        *varied("/api/v1/uploads/", upload, **as_json),
        *varied(f"/api/v1/runs/{site.published.id}/disputes/", dispute, **as_json),
        *varied(f"/assessments/{site.published.assessment_id}/tasks/b/", {"reason": ""}),
        *varied("/account/tokens/", {"name": "", "form_id": ""}),
        *[
            ("post", "/api/v1/uploads/", body, {"content_type": "application/json"})
            for body in ("[" * 100_000, "9" * 5000, '{"size": 1e999}', b"\xff", "[]", "null")
        ],
    ]
    assert failures(client_of(site.owner), requests) == {}


def test_a_maintainers_forms(site, client_of):
    model = site.published.model_id
    cited = TAGS | {"citation": "A paper", "citation_url": "https://example.org/", "publish": "1"}
    review = site.review.get_absolute_url()
    client = client_of(site.maintainer)
    requests = [
        *varied("/maintain/names/", {"kind": "model", "source": model, "name": "New"}),
        *varied("/maintain/names/", {"kind": "model", "source": model, "target": model}),
        *varied("/maintain/benchmarks/", {"slug": ""}, file=("archive", "tasks.txt", b"a\nb\n")),
        *varied("/import/", cited, file=("file", "results.csv", TASK_TABLE.encode())),
        *varied(f"/maintain/queue/{site.published.id}/", {"reason": ""}),
        *varied("/maintain/benchmarks/", {"upload": ""}),
        *varied("/maintain/benchmarks/demo/", {"name": "N", "description": "", "caveats": ""}),
        *varied("/maintain/people/", {"note": "", "form_id": ""}),
        *varied(f"/maintain/people/{site.owner.id}/promote/", {"reason": ""}),
        *varied(f"{site.dispute.get_absolute_url()}close/", {"answer": ""}),
        *varied("/maintain/review/", {"grader": ""}),
        *varied(review, {"answer": ""}),
    ]
    assert failures(client, requests) == {}
    client.post(review, {"answer": "FAIL"})
    correction = {"verdict": "FAIL", "reason": "Why", "seen": "PASS"}
    assert failures(client, varied(review, correction)) == {}


def test_a_visitors_forms(site, client_of):
    sign_up = {"username": "ada", "password1": PASSWORD, "password2": PASSWORD, "next": "/"}
    sign_in = {"login": "lab", "password": PASSWORD, "next": "/"}
    for request in [*varied("/accounts/signup/", sign_up), *varied("/accounts/login/", sign_in)]:
        assert failures(client_of(None), [request]) == {}
