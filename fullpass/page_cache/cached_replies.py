"""Replies kept in one process's memory, ready to be sent plain or compressed, whole or as a 304."""

import gzip
import hashlib
import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from threading import Lock
from typing import Generic, NamedTuple, TypeVar
from weakref import WeakValueDictionary
from wsgiref.types import StartResponse, WSGIEnvironment

from cachetools import LRUCache
from django.http import HttpResponse
from django.utils.cache import patch_vary_headers

from fullpass.release import release_digest
from leaderboard.caching.public_pages import PRIVATE

Headers = list[tuple[str, str]]

# A CDN may store the reply, but must ask each time whether it is still current.
PUBLIC = "public, no-cache"
_TAKES_GZIP = re.compile(r"\bgzip\b(?!\s*;\s*q=0(\.0*)?\s*(,|$))", re.IGNORECASE)


@dataclass(frozen=True)
class _Encoded:
    body: bytes
    etag: str
    headers: Headers
    headers_if_unchanged: Headers


class KeptPage:
    def __init__(self, response: HttpResponse) -> None:
        if response["Cache-Control"] == PRIVATE:
            response["Cache-Control"] = PUBLIC
        patch_vary_headers(response, ["Accept-Encoding", "Authorization"])
        self._plain = _encode(response, response.content)
        response["Content-Encoding"] = "gzip"
        # With no timestamp, every process makes the same bytes, and so the same ETag.
        self._compressed = _encode(response, gzip.compress(response.content, 6, mtime=0))
        self.size = len(self._plain.body) + len(self._compressed.body)

    def send(self, environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
        takes_gzip = _TAKES_GZIP.search(environ.get("HTTP_ACCEPT_ENCODING", ""))
        reply = self._compressed if takes_gzip else self._plain
        held = environ.get("HTTP_IF_NONE_MATCH", "")
        if reply.etag in held or held == "*":
            start_response("304 Not Modified", list(reply.headers_if_unchanged))
            return []
        start_response("200 OK", list(reply.headers))
        return [] if environ["REQUEST_METHOD"] == "HEAD" else [reply.body]


def _encode(response: HttpResponse, body: bytes) -> _Encoded:
    digest = hashlib.sha256(release_digest().encode() + body).hexdigest()
    response["ETag"] = f'"{digest[:32]}"'
    response["Content-Length"] = len(body)
    headers = list(response.items())
    of_body = ("Content-Length", "Content-Type", "Content-Encoding")
    return _Encoded(body, response["ETag"], headers, [h for h in headers if h[0] not in of_body])


T = TypeVar("T")


class _Kept(NamedTuple, Generic[T]):
    stamp: object
    value: T
    weight: int


class Memory(Generic[T]):
    """A value counts only with the stamp it was kept under. Past `capacity`, the least used go."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._kept: LRUCache[Hashable, _Kept[T]] = LRUCache(capacity, lambda kept: kept.weight)
        self._turns: WeakValueDictionary[Hashable, Lock] = WeakValueDictionary()
        self._lock = Lock()

    def find(
        self, key: Hashable, stamp: object, compute: Callable[[], T], weigh: Callable[[T], int]
    ) -> T:
        """One thread computes a missing value while the others wait. If it raises, none is kept."""
        if kept := self._recall(key, stamp):
            return kept.value
        with self._lock:
            turn = self._turns.setdefault(key, Lock())
        with turn:
            if kept := self._recall(key, stamp):
                return kept.value
            value = compute()
            # A value over the capacity is kept too, alone: it is the slowest to compute again.
            weight = min(weigh(value), self._capacity)
            with self._lock:
                self._kept[key] = _Kept(stamp, value, weight)
            return value

    def clear(self) -> None:
        with self._lock:
            self._kept.clear()

    def _recall(self, key: Hashable, stamp: object) -> _Kept[T] | None:
        with self._lock:
            kept = self._kept.get(key)
        return kept if kept and kept.stamp == stamp else None
