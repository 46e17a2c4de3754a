"""schemathesis makes requests from the schema, and holds each reply to it."""

import pytest
import schemathesis
from django.core.signals import request_finished, request_started
from django.db import close_old_connections
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from fullpass.wsgi import application
from leaderboard.accounts.tokens import issue_token
from tests import factories
from tests.every_route import TAGS, parameters, seed, undone
from tests.import_samples import TASK_TABLE
from tests.submissions.launches import offers

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
# The seeded site gives these nothing to act on, so only their refusals are checked.
ALWAYS_REFUSED = {"POST /api/v1/runs/{id}/retry/", "POST /api/v1/uploads/{id}/finish/"}
# Its criteria are hidden, so no timeline can be published.
ALWAYS_REFUSED.add("POST /api/v1/runs/{id}/publish-timelines/")


@pytest.fixture
def site(stored_files, version, submitter, maintainer, settings, tmp_path):
    settings.RATE_LIMITS = False
    settings.LAUNCH_CONFIG = tmp_path / "launches.toml"
    settings.LAUNCH_CONFIG.write_text(offers.OFFER)
    seeded = seed(version, submitter, maintainer)
    seeded.launch = offers.launch(maintainer, version)
    # As Django's own client does, or the first request would end the test's transaction.
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)
    yield seeded
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


def honest_request(site, operation):
    """Random input seldom names a real thing, and then only refusals would be checked."""
    path = operation.path.removeprefix("/api/v1/")
    values = parameters(site, f"api/v1/{path}", site.published)
    if path == "runs/{id}/cancel/":
        values["id"] = site.upload
    request = {"path_parameters": {p.name: str(values[p.name]) for p in operation.path_parameters}}
    if path == "compare/":
        request["query"] = {side: str(e.row_id) for side, e in zip("ab", site.entries, strict=True)}
    bodies = {
        "runs/": TAGS | {"archive": factories.zip_bytes(factories.run_files())},
        "imports/": {"benchmark": "demo", "file": TASK_TABLE.encode()},
        "imports/jobs/": {"benchmark": "demo", "file": TASK_TABLE.encode()},
        "launches/": offers.ASKED,
        "launches/estimate/": offers.ASKED,
        "launches/{id}/resume/": {"budget": 20},
        "uploads/": TAGS | {"size": 9, "key": "other"},
        "uploads/batch/": {"uploads": [TAGS | {"size": 9, "key": key} for key in "xy"]},
        "uploads/{id}/parts/{offset}/": b"1234",
        "runs/{id}/disputes/": {"task": "b", "reason": "Why"},
    }
    if operation.body:
        request |= {"body": bodies[path], "media_type": operation.body[0].media_type}
    return request


def fuzz(operation, honest, tokens, examples):
    strategies = [
        operation.as_strategy(),
        operation.as_strategy(path_parameters=honest["path_parameters"]),
    ]
    if operation.body or operation.query:
        negative = schemathesis.GenerationMode.NEGATIVE
        strategies.append(operation.as_strategy(negative))

    @settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(st.one_of(strategies), st.sampled_from(tokens))
    def holds(case, token):
        call(case, token)

    holds()


def call(case, token):
    with undone():
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        # This client asks for gzip, but does not unpack it.
        headers["Accept-Encoding"] = "identity"
        return case.call_and_validate(headers=headers, checks=CHECKS).status_code


@pytest.mark.parametrize("examples", [10, pytest.param(100, marks=pytest.mark.slow)])
def test_no_reply_is_a_server_error_or_departs_from_the_schema(site, examples, request):
    request.addfinalizer(application.close)
    schema = schemathesis.openapi.from_wsgi("/api/v1/schema/", application)
    tokens = [issue_token(site.owner), issue_token(site.maintainer), None]
    never_succeeded = set()
    for result in schema.get_all_operations():
        operation = result.ok()
        honest = honest_request(site, operation)
        if min(call(operation.Case(**honest), token) for token in tokens) >= 300:
            never_succeeded.add(operation.label)
        fuzz(operation, honest, tokens, examples)
    assert never_succeeded <= ALWAYS_REFUSED
