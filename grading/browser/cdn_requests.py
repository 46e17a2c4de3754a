"""Answer a visit's requests to other hosts, by the rules of the CDN gateway."""

import base64
import hashlib
import socket

from grading.browser.visit import CdnReply
from grading.cdn import Blocked, CdnAnswer, Gateway
from grading.faults import CdnOutage

# Playwright's pipe takes a processor second for 5 MiB, and 40 for 32 MiB. So the browser is sent
# to this address for a larger file.
LARGE_FILES_ORIGIN = "http://cdn.localhost"
LARGE_BYTES = 5 * 2**20
# Fewer than the console's lines, so that errors keep their room.
_MAX_SERVED_LINES = 50
# A wait for CDNs that is shorter than this is not taken to have caused a timeout.
_HARMLESS_FETCH_SECONDS = 2


class CdnRequests:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._outage: CdnOutage | None = None
        # Seconds spent fetching for this visit, since the CDN was last ruled out.
        self.seconds = 0.0
        self._seconds_while_loading = 0.0
        self._served: set[str] = set()
        self._large: dict[str, CdnAnswer] = {}

    def answer(self, method: str, url: str) -> CdnReply:
        if self._outage:
            return CdnReply()
        try:
            if method != "GET":
                raise Blocked("only GET requests are fetched")
            reply = self._timed_get(url)
        except Blocked as reason:
            return CdnReply(note=f"blocked: {method} {url} ({reason})")
        except CdnOutage as outage:
            self._outage = outage
            return CdnReply()
        digest, note = hashlib.sha256(reply.body).hexdigest(), ""
        if url not in self._served and len(self._served) < _MAX_SERVED_LINES:
            self._served.add(url)
            note = f"served: {url} ({reply.status}, sha256 {digest})"
        if len(reply.body) > LARGE_BYTES:
            self._large[f"/{digest}"] = reply
            headers = _headers(reply) | {"location": f"{LARGE_FILES_ORIGIN}/{digest}"}
            return CdnReply(307, headers, note=note)
        return CdnReply(reply.status, _headers(reply), base64.b64encode(reply.body).decode(), note)

    def serve_large_file(self, connection: socket.socket) -> None:
        with connection.makefile("rb") as request:
            _, path, _ = request.readline(1024).decode().split()
            while request.readline(2**16).strip():
                pass
        if reply := self._large.get(path):
            headers = _headers(reply) | {"content-length": len(reply.body), "connection": "close"}
            lines = [f"HTTP/1.1 {reply.status} ", *(f"{k}: {v}" for k, v in headers.items())]
            connection.sendall("\r\n".join([*lines, "", ""]).encode())
            connection.sendall(reply.body)

    def page_has_loaded(self) -> None:
        self._seconds_while_loading = self.seconds
        if self._outage:
            raise self._outage

    def rule_out(self, *, timed_out: bool) -> None:
        """Raise CdnOutage if our fetching may have changed what this visit showed.

        The clocks of a visit and of its actions run on while we fetch. What came is cached, so
        the next attempt does not wait for it.
        """
        if self._outage:
            raise self._outage
        # Loading waits for us, so what it spent matters only if the time then ran out.
        waited = self.seconds - (0 if timed_out else self._seconds_while_loading)
        self.seconds = self._seconds_while_loading = 0
        if waited > _HARMLESS_FETCH_SECONDS:
            raise CdnOutage("A CDN was too slow for the page to be judged fairly.")

    def close(self) -> None:
        self._gateway.disconnect()

    def _timed_get(self, url: str) -> CdnAnswer:
        before = self._gateway.seconds_fetching
        try:
            return self._gateway.get(url)
        finally:
            self.seconds += self._gateway.seconds_fetching - before


def _headers(reply: CdnAnswer) -> dict[str, str]:
    # Modules, fonts and integrity checks all need CORS.
    return {"content-type": reply.content_type, "access-control-allow-origin": "*"}
