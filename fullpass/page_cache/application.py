"""Answer visitors from memory, in front of Django, for as long as no revision changes."""

from collections.abc import Iterable
from dataclasses import dataclass
from threading import Lock
from time import monotonic_ns
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.conf import settings
from django.contrib.messages.storage.cookie import CookieStorage
from django.db import DEFAULT_DB_ALIAS, Error, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.http import HttpResponse

from fullpass.page_cache.cached_replies import KeptPage, Memory
from leaderboard.caching.public_pages import PublicPage, find_public_page
from leaderboard.models import Benchmark

Revisions = list[tuple[int, int]]

QUERY = f"SELECT id, revision FROM {Benchmark._meta.db_table} ORDER BY id"
PATIENCE_SECONDS = 1


class RevisionReader:
    """Has one connection of its own, since opening or borrowing one costs more than the query."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._database: BaseDatabaseWrapper | None = None
        self._revisions: Revisions | None = None
        self._read_from = 0

    def read(self) -> Revisions | None:
        """The revisions, read after this call began. None if the database does not answer."""
        asked_at = monotonic_ns()
        if not self._lock.acquire(timeout=PATIENCE_SECONDS):
            return None
        try:
            # If another thread began a read while this one waited, its result is new enough.
            if self._read_from <= asked_at:
                began = monotonic_ns()
                self._revisions, self._read_from = self._query(), began
            return self._revisions
        finally:
            self._lock.release()

    def close(self) -> None:
        database, self._database = self._database, None
        if database:
            database.close()

    def _query(self) -> Revisions | None:
        database = self._database = self._database or _outside_the_pool()
        try:
            with database.wrap_database_errors:
                if database.connection is None:
                    database.connect()
                return list(database.connection.execute(QUERY).fetchall())
        except Error:
            self.close()
            return None


def _outside_the_pool() -> BaseDatabaseWrapper:
    database = connections.create_connection(DEFAULT_DB_ALIAS)
    options = {**database.settings_dict["OPTIONS"]}
    if options.pop("pool", None):
        database.settings_dict = {**database.settings_dict, "OPTIONS": options}
    database.inc_thread_sharing()
    return database


CAPACITY_BYTES = 64 * 1024**2
# This is added to each page's size, for its headers and its cache entry.
OVERHEAD_BYTES = 4096
LONGEST_PATH = 1000

# All that a kept page can depend on: Django sees no other header when it makes one.
KEYED = (
    *("wsgi.url_scheme", "SERVER_NAME", "SERVER_PORT", "SCRIPT_NAME", "PATH_INFO", "QUERY_STRING"),
    *("HTTP_HOST", "HTTP_X_FORWARDED_PROTO", "HTTP_ORIGIN", "HTTP_ACCEPT"),
)
# The sender's address is passed on too, for the rate limit on new comparisons.
PASSED_ON = {*KEYED, "HTTP_X_FORWARDED_FOR"}
MAY_VARY_ON = {"", "accept", "cookie", "origin"}


@dataclass
class _NotForKeeping(Exception):
    """Carries a reply that must not be cached, such as an error or one that sets a cookie."""

    start: list[Any]
    body: Iterable[bytes]


class PageCache:
    def __init__(self, site: WSGIApplication, capacity: int = CAPACITY_BYTES) -> None:
        self._site = site
        self._pages = Memory[KeptPage](capacity)
        self._revisions = RevisionReader()
        self._personal_cookies = (settings.SESSION_COOKIE_NAME, CookieStorage.cookie_name)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if settings.PRIVATE or not self._is_anonymous_read(environ):
            return self._site(environ, start_response)
        public = _public_page(environ.get("PATH_INFO", ""))
        # Read before the page is made, so that a page is never older than its revisions.
        if public is None or (revisions := self._revisions.read()) is None:
            return self._site(environ, start_response)
        environ["QUERY_STRING"] = public.query(environ.get("QUERY_STRING", ""))
        key = tuple(map(environ.get, KEYED))
        try:
            page = self._pages.find(
                key,
                revisions,
                lambda: self._make(environ),
                lambda made: made.size + len(str(key)) + OVERHEAD_BYTES,
            )
        except _NotForKeeping as reply:
            start_response(*reply.start)
            return reply.body
        return page.send(environ, start_response)

    def close(self) -> None:
        self._pages.clear()
        self._revisions.close()

    def _is_anonymous_read(self, environ: WSGIEnvironment) -> bool:
        cookies = environ.get("HTTP_COOKIE")
        return (
            environ["REQUEST_METHOD"] in ("GET", "HEAD")
            and "HTTP_AUTHORIZATION" not in environ
            and environ.get("CONTENT_LENGTH", "") in ("", "0")
            and not (cookies and any(name in cookies for name in self._personal_cookies))
        )

    def _make(self, environ: WSGIEnvironment) -> KeptPage:
        bare = {
            name: value
            for name, value in environ.items()
            if name in PASSED_ON or not name.startswith("HTTP_")
        }
        start: list[Any] = []

        def start_response(*arguments: Any) -> Any:
            start.extend(arguments)

        response = self._site(bare | {"REQUEST_METHOD": "GET"}, start_response)
        if not isinstance(response, HttpResponse) or not _is_for_all(response):
            raise _NotForKeeping(start, response)
        # This ends the request for Django, which gives back its database connection.
        response.close()
        return KeptPage(response)


def _public_page(path: str) -> PublicPage | None:
    # Paths are remembered, so one longer than any page's is left to Django.
    if path.startswith(settings.STATIC_URL) or len(path) > LONGEST_PATH:
        return None
    return find_public_page(path)


def _is_for_all(response: HttpResponse) -> bool:
    varies_on = {name.strip() for name in response.get("Vary", "").lower().split(",")}
    return response.status_code == 200 and not response.cookies and varies_on <= MAY_VARY_ON
