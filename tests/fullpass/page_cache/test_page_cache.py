"""The page cache, through the whole WSGI application and with committed data."""

import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from django.urls import get_resolver

from fullpass import wsgi
from fullpass.accounts.deletion import delete_account
from fullpass.backends import cache
from fullpass.http import request_limits
from fullpass.page_cache import application, cached_replies
from fullpass.page_cache.application import OVERHEAD_BYTES, PageCache
from fullpass.page_cache.cached_replies import Memory
from fullpass_formats.grades.verdicts import decode
from leaderboard import publishing
from leaderboard.accounts import rate_limits
from leaderboard.benchmarks import upkeep
from leaderboard.caching import revisions
from leaderboard.models import Entry
from leaderboard.names import merging
from tests import factories
from tests.factories import SECRET, graded_run

pytestmark = pytest.mark.django_db(transaction=True)

BOARD, API = "/b/demo/", "/api/v1/benchmarks/demo/leaderboard/"


@pytest.fixture
def web():
    """Starts a web process's application, and returns a visitor that counts what reaches Django."""
    caches = []

    def start(change=lambda response: None, **options):
        def site(environ, start_response):
            visitor.made += 1
            response = wsgi.site(environ, start_response)
            change(response)
            return response

        caches.append(PageCache(site, **options))
        transport = httpx.WSGITransport(app=caches[-1])
        visitor = httpx.Client(transport=transport, base_url="http://localhost")
        visitor.made = 0
        return visitor

    yield start
    for each in caches:
        each.close()


@pytest.fixture
def run(version, maintainer):
    return graded_run(version, maintainer)


def compare_path():
    a, b = Entry.objects.filter(task_set__key="all", retired_at=None).order_by("created_at")[:2]
    return f"/compare/?a={a.row_id}&b={b.row_id}"


def test_public_pages_are_made_once_and_set_no_cookie(web, run, version, maintainer):
    graded_run(version, maintainer, harness="Other")
    visitor = web()
    paths = ["/", API, "/models/model-a/", compare_path(), "/api/v1/benchmarks/"]
    paths += [BOARD + page for page in ("", "grid/", "about/", "tasks/a/", "export.csv")]
    for made, path in enumerate(paths, start=1):
        first, again = visitor.get(path), visitor.get(path, headers={"cookie": "csrftoken=odd"})
        assert (again.status_code, visitor.made) == (200, made), path
        assert (again.content, again.headers) == (first.content, first.headers)
        assert again.headers["cache-control"] == "public, no-cache"
        assert "default-src" in again.headers["content-security-policy"]
    assert not visitor.cookies


def test_every_change_shows_on_the_next_request_in_every_process(
    web, run, version, submitter, tmp_path
):
    theirs = graded_run(version, submitter, model="Newcomer", publish=False)
    visitors = [web(), web()]
    floor = dict.fromkeys("abc", decode("PF"))
    changes = [
        (lambda: publishing.publish(theirs, None), "by lab", True),
        (lambda: graded_run(version, submitter, model="Newcomer", publish=False), "1 more", True),
        (lambda: merging.rename(run.model, "Renamed", run.owner), "Renamed", True),
        (
            lambda: upkeep.keep_floor(version, run.assessment.grader, floor),
            "Doing nothing scores",
            True,
        ),
        (lambda: delete_account(submitter, None), "by lab", False),
        (lambda: publishing.withdraw(run, None), "Renamed", False),
    ]
    for change, text, shown in changes:
        assert all((text in visitor.get(BOARD).text) != shown for visitor in visitors), text
        change()
        assert all((text in visitor.get(BOARD).text) == shown for visitor in visitors), text
    revisions.skip_ahead()
    visitors[0].get(BOARD)
    assert visitors[0].made == len(changes) + 2


def test_a_new_benchmark_shows_in_the_index_at_once(web, run, tmp_path):
    visitor = web()
    assert "/b/second/" not in visitor.get("/boards/").text
    factories.benchmark(tmp_path / "second", "second")
    assert "/b/second/" in visitor.get("/boards/").text


def test_an_etag_names_the_bytes_and_the_release(web, run, monkeypatch):
    visitor = web()
    page = visitor.get(BOARD)
    held = {"if-none-match": page.headers["etag"]}
    unchanged = web().get(BOARD, headers=held)
    assert (unchanged.status_code, unchanged.content) == (304, b"")
    assert unchanged.headers["cache-control"] == "public, no-cache"
    assert {"Cookie", "Authorization", "Accept-Encoding"} <= set(page.headers["vary"].split(", "))

    plain = visitor.get(BOARD, headers={"accept-encoding": "gzip;q=0, br", **held})
    assert (plain.status_code, plain.content) == (200, page.content)
    assert (page.headers["content-encoding"], plain.headers.get("content-encoding")) == (
        "gzip",
        None,
    )
    head = web().head(BOARD)
    assert (head.headers, head.content) == (page.headers, b"")

    with monkeypatch.context() as newer:
        newer.setattr(cached_replies, "release_digest", lambda: "newer")
        assert web().get(BOARD, headers=held).status_code == 200
    publishing.withdraw(run, None)
    assert visitor.get(BOARD, headers=held).status_code == 200


def test_what_is_personal_neither_comes_from_the_cache_nor_enters_it(web, run, client_of):
    path, visitor = f"{BOARD}tasks/b/", web()
    session = client_of(run.owner).cookies["sessionid"].value
    for _ in range(2):
        own = visitor.get(path, headers={"cookie": f"sessionid={session}"})
        assert SECRET in own.text
        assert own.headers["cache-control"] == "private, no-cache"
        assert SECRET not in visitor.get(path).text
    assert visitor.made == 3
    assert "private" in visitor.get(path, headers={"cookie": "messages=x"}).headers["cache-control"]
    assert visitor.get(API).status_code == 200
    assert visitor.get(API, headers={"authorization": "Bearer revoked"}).status_code == 401
    assert visitor.post(API).status_code == 401


@pytest.mark.parametrize(
    ("path", "change"),
    [
        ("/accounts/login/", lambda response: None),
        ("/b/missing/", lambda response: None),
        (BOARD, lambda response: response.set_cookie("csrftoken", "one visitor's")),
        (BOARD, lambda response: response.__setitem__("Vary", "User-Agent")),
    ],
)
def test_other_replies_are_made_each_time(web, run, path, change):
    visitor = web(change)
    replies = [visitor.get(path) for _ in range(2)]
    assert visitor.made == 2
    assert "public" not in replies[1].headers.get("cache-control", "")


def test_a_reply_follows_the_host_scheme_origin_and_accepted_type(web, run):
    visitor = web()
    for site in ("http://localhost", "https://localhost", "http://127.0.0.1"):
        assert f'"{site}/b/demo/' in visitor.get(site + BOARD).text
    assert visitor.get(BOARD, headers={"host": "not-ours.invalid"}).status_code == 400
    assert "access-control-allow-origin" not in visitor.get(API).headers
    shared = visitor.get(API, headers={"origin": "http://other.invalid"})
    assert shared.headers["access-control-allow-origin"] == "*"
    assert visitor.get(API, headers={"accept": "text/csv"}).status_code == 406


def test_rate_limits_still_count_and_a_refusal_is_not_kept(web, run, version, monkeypatch):
    monkeypatch.setattr(rate_limits, "COMPARISONS", rate_limits.Limit("new comparisons", 0, 10))
    graded_run(version, run.owner, harness="Other")
    visitor = web()
    assert visitor.get(compare_path()).status_code == 429
    monkeypatch.undo()
    assert visitor.get(compare_path()).status_code == 200


def test_no_route_that_limits_every_read_is_kept():
    def kept(resolver):
        for route in resolver.url_patterns:
            if hasattr(route, "url_patterns"):
                yield from kept(route)
            elif hasattr(route.callback, "is_public_page"):
                yield route.name

    names = set(kept(get_resolver()))
    assert "board" in names
    assert not names & request_limits.READS.keys()


def test_a_parameter_that_the_page_ignores_costs_no_new_page(web, run):
    visitor = web()
    for path, query in (("/", ""), (BOARD, "track=X"), (API, ""), (f"{BOARD}export.csv", "q=a")):
        plain, made = visitor.get(f"{path}?{query}"), visitor.made
        for ignored in ("fbclid=a", "utm_source=b&anything"):
            assert visitor.get(f"{path}?{ignored}&{query}".rstrip("&")).content == plain.content
        assert visitor.made == made, path


def test_a_parameter_that_it_reads_is_kept_however_it_is_spelled(web, run):
    assert web().get(f"{API}?fbclid=a&%74rack=Y").json()["track"] == "Y"


def test_the_least_used_pages_make_room(web, run):
    visitor = web(capacity=3 * OVERHEAD_BYTES)
    for query in "abacab":
        visitor.get(API, params={"q": query})
    assert visitor.made == 4


def test_nothing_is_served_from_memory_while_revisions_cannot_be_read(web, run, monkeypatch):
    visitor = web()
    visitor.get(API)
    with monkeypatch.context() as outage:
        outage.setattr(application, "QUERY", "SELECT 1 FROM missing")
        assert "private" in visitor.get(API).headers["cache-control"]
    assert "public" in visitor.get(API).headers["cache-control"]
    assert visitor.made == 2


def test_threads_that_miss_together_compute_once():
    memory, together, computed = Memory(10), threading.Barrier(4), []

    def compute():
        computed.append(threading.Event().wait(0.2))
        return "value"

    def find(_):
        together.wait()
        return memory.find("key", 1, compute, len)

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(find, range(4))) == ["value"] * 4
    assert len(computed) == 1


def test_releases_share_no_key_in_redis(monkeypatch):
    redis = cache.OptionalRedisCache("redis://127.0.0.1", {})
    before = redis.make_and_validate_key("grid")
    monkeypatch.setattr(cache, "release_digest", lambda: "newer")
    assert redis.make_and_validate_key("grid") != before


def test_a_private_site_serves_no_kept_page(web, run, settings):
    visitor = web()
    assert visitor.get(BOARD).status_code == 200
    settings.PRIVATE = True
    assert visitor.get(BOARD).status_code == 401
