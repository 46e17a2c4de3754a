from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import combinations

import pytest
from allauth.account.urls import urlpatterns as accounts
from allauth.socialaccount.providers.github.urls import urlpatterns as github
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.http.multipartparser import MultiPartParser
from django.test import Client
from django.urls import get_resolver
from django.utils import timezone

from fullpass.http import request_limits
from leaderboard.accounts import rate_limits
from leaderboard.models import Entry, RateCount
from leaderboard.refusals import TooMany
from tests import factories

NOBODY = "00000000-0000-0000-0000-000000000000"


def leave_one(limit):
    """Wind the open windows on, to spare a test thousands of requests."""
    assert RateCount.objects.update(used=limit.most - 1)


@pytest.mark.django_db(transaction=True)
def test_racing_requests_get_exactly_the_limit():
    def attempt(_):
        try:
            rate_limits.spend(rate_limits.Limit("tries", 25, 10), "someone")
        except TooMany:
            return False
        finally:
            connection.close()
        return True

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(attempt, range(60))) == 25


@pytest.mark.parametrize(
    ("method", "url", "limit"),
    [
        ("post", "/account/tokens/", rate_limits.TOKENS),
        ("post", "/submit/", rate_limits.UPLOADS),
        ("post", "/api/v1/runs/", rate_limits.UPLOADS),
        ("post", "/api/v1/uploads/", rate_limits.UPLOADS),
        ("put", f"/api/v1/uploads/{NOBODY}/parts/0/", rate_limits.UPLOAD_PARTS),
        ("post", "/import/", rate_limits.IMPORTS),
        ("post", "/api/v1/imports/", rate_limits.IMPORTS),
        ("post", "/accounts/signup/", rate_limits.SIGN_UPS),
        ("get", "/b/demo/tasks.zip", rate_limits.DOWNLOADS),
        ("get", "/api/v1/benchmarks/demo/tasks/", rate_limits.TASK_LISTS),
    ],
)
def test_a_limit_stops_one_user_until_its_window_closes(
    method, url, limit, version, submitter, maintainer, client_of, settings
):
    def send(user):
        return getattr(client_of(user), method)(url)

    send(submitter), send(maintainer)
    leave_one(limit)
    assert send(submitter).status_code != 429
    refused = send(submitter)
    assert refused.status_code == 429
    assert 0 < int(refused["Retry-After"]) <= limit.minutes * 60
    if url.startswith("/api/"):
        assert refused.json()["errors"][0]["code"] == "rate_limited"
    others = [maintainer, maintainer, None, factories.user("other")]
    assert 429 not in [send(user).status_code for user in others]
    settings.RATE_LIMITS = False
    assert send(submitter).status_code != 429
    settings.RATE_LIMITS = True
    RateCount.objects.update(until=timezone.now() - timedelta(seconds=1))
    assert send(submitter).status_code != 429
    assert RateCount.objects.get().used == 1


def test_all_of_a_users_tokens_and_sessions_share_a_count(version, submitter, client_of):
    for client in (client_of(submitter), *(factories.api_client(submitter) for _ in "12")):
        client.get("/api/v1/benchmarks/demo/tasks/")
    assert RateCount.objects.get().used == 3


def sign_in(address, password="wrong", login="keeper"):
    form = {"login": login, "password": password}
    return Client(REMOTE_ADDR=address).post("/accounts/login/", form).status_code


def test_one_address_can_neither_guess_on_nor_lock_the_account(maintainer):
    most = rate_limits.SIGN_INS.most
    guesses = [sign_in(f"2001:db8::{number + 1}") for number in range(most + 1)]
    assert guesses == [200] * most + [429]
    assert sign_in("2001:db8:1::1", "a long password") == 302


def test_many_addresses_cannot_guess_on_at_one_account(maintainer):
    sign_in("192.0.2.1")
    leave_one(rate_limits.SIGN_INS_TO_ACCOUNT)
    assert [sign_in(f"192.0.2.{n}", login=" KEEPER") for n in (2, 3)] == [200, 429]
    assert sign_in("192.0.2.3", login="other") == 200


def test_empty_sign_in_forms_cost_nothing(maintainer):
    assert sign_in("192.0.2.1", password="") == 200
    assert not RateCount.objects.exists()


def test_nobody_locks_out_a_browser_that_has_signed_in_before(maintainer, submitter):
    def send(browser, login):
        form = {"login": login, "password": factories.PASSWORD}
        status = browser.post("/accounts/login/", form).status_code
        browser.post("/accounts/logout/")
        return status

    known, anothers = Client(), Client()
    send(known, "keeper"), send(anothers, "lab")
    RateCount.objects.update(used=rate_limits.SIGN_INS_TO_ACCOUNT.most)
    assert send(Client(), "keeper") == 429
    assert send(anothers, "keeper") == 429
    assert send(known, "keeper") == 302


def test_only_new_comparisons_count_and_other_reads_never(version, maintainer, client):
    runs = [factories.graded_run(version, maintainer, model=f"Model {name}") for name in "ABC"]
    for url in ("/", "/b/demo/export.csv", "/api/v1/benchmarks/demo/leaderboard/"):
        assert client.get(url).status_code == 200
    assert client.get(f"/api/v1/runs/{runs[0].id}/").status_code == 200
    assert not RateCount.objects.exists()
    rows = Entry.objects.filter(task_set__key="all").values_list("row_id", flat=True)
    first, second, third = ({"a": a, "b": b} for a, b in combinations(rows, 2))
    client.get("/compare/", first)
    leave_one(rate_limits.COMPARISONS)
    for url in ("/api/v1/compare/", "/compare/"):
        replies = [client.get(url, pair) for pair in (first, second, third, first)]
        assert [reply.status_code for reply in replies] == [200, 200, 429, 200]
        assert "Retry-After" in replies[2]


def test_every_limited_route_exists():
    known = {*get_resolver().reverse_dict, *(route.name for route in accounts)}
    known |= {route.name for included in github for route in included.url_patterns}
    tables = (
        request_limits.WRITES,
        request_limits.READS,
        request_limits.SIGN_INS,
        request_limits.BY_FIELD,
    )
    assert set(request_limits.MAINTAINERS_UPLOADS).union(*tables) <= known


def test_only_a_signed_in_upload_may_be_large(submitter, client_of, monkeypatch):
    parsed, parse = [], MultiPartParser.parse
    monkeypatch.setattr(MultiPartParser, "parse", lambda self: parsed.append(1) or parse(self))

    def send(client, url):
        client.cookies["csrftoken"] = "x" * 32
        client.handler.enforce_csrf_checks = True
        large = SimpleUploadedFile("run.zip", bytes(3 * 1024**2))
        return client.post(url, {"archive": large, "csrfmiddlewaretoken": "x" * 32}).status_code

    assert send(Client(), "/submit/") == 401
    assert send(Client(headers={"Authorization": "Bearer made-up"}), "/api/v1/runs/") == 401
    assert send(factories.api_client(submitter), "/submit/") == 401
    for url in ("/", "/accounts/login/", "/maintain/benchmarks/"):
        assert send(Client(), url) == send(client_of(submitter), url) == 413
    assert not parsed
    assert send(client_of(submitter), "/submit/") == 400
    assert parsed
