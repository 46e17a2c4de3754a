"""Keep slow or stalled uploads from holding up other requests.

A WSGI request holds its thread while its body arrives. So the server has many threads, but only a
few of them work at once, and one that waits for its sender gives up its turn and its database
connection.
"""

import io
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from threading import Semaphore, Thread
from typing import Any
from wsgiref.types import InputStream, StartResponse, WSGIApplication, WSGIEnvironment

from django.core.handlers.wsgi import WSGIRequest

from fullpass.http.errors import BodyStalled, unavailable
from leaderboard.connections import release_connection

WORKING_AT_ONCE = 8
BODIES_AT_ONCE = 200
# Requests with no body can always use the remaining threads.
SERVER_THREADS = BODIES_AT_ONCE + 2 * WORKING_AT_ONCE
# A sender must deliver this much in this time, which is about 2 KB a second.
BLOCK_BYTES, BLOCK_SECONDS = 256 * 1024, 120


class SlowSenderGuard:
    def __init__(self, site: WSGIApplication) -> None:
        self._site = site
        self._turns = Semaphore(WORKING_AT_ONCE)
        self._bodies = Semaphore(BODIES_AT_ONCE)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        # Django reads no body that lacks a length.
        if environ.get("CONTENT_LENGTH", "") in ("", "0"):
            return self._answer(environ, start_response)
        if not self._bodies.acquire(blocking=False):
            reply = unavailable(WSGIRequest(environ), "This site is receiving too many uploads.")
            start_response("503 Service Unavailable", list(reply.items()))
            return [reply.content]
        try:
            body = io.BufferedReader(_TimedBody(environ["wsgi.input"], self._turns), BLOCK_BYTES)
            return self._answer(environ | {"wsgi.input": body}, start_response)
        finally:
            self._bodies.release()

    def _answer(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        with self._turns:
            response = self._site(environ, start_response)
            if getattr(response, "streaming", False):
                # The client may be slow to read the reply too.
                release_connection()
            return response


class _TimedBody(io.RawIOBase):
    def __init__(self, source: InputStream, turns: Semaphore) -> None:
        self._source, self._turns = source, turns
        self._stalled = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._stalled:
            raise BodyStalled
        block: Future[bytes] = Future()
        # The server's read has no time limit, so it gets a thread of its own. After a timeout, the
        # reply makes a live sender close the connection, and shows a dead one to the kernel.
        Thread(target=self._read, args=[min(len(buffer), BLOCK_BYTES), block], daemon=True).start()
        try:
            with self._waiting():
                data = block.result(BLOCK_SECONDS)
        except TimeoutError:
            self._stalled = True
            raise BodyStalled from None
        buffer[: len(data)] = data
        return len(data)

    def _read(self, size: int, block: Future[bytes]) -> None:
        try:
            block.set_result(self._source.read(size))
        except Exception as error:
            block.set_exception(error)

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        # A transaction keeps its turn, or those who wait for its locks could take every turn.
        if not release_connection():
            yield
            return
        self._turns.release()
        try:
            yield
        finally:
            self._turns.acquire()
