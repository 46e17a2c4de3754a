"""One start of an app, and the browser's way to it and to the listed CDNs."""

import base64
import hashlib
import socket
from functools import cached_property

from fullpass_formats.benchmarks.task_settings import Viewport
from grading.browser.process import BrowserProcess
from grading.browser.socks import Serve, SocksProxy
from grading.browser.visit import CdnReply, PageEvents, Visit, VisitSettings
from grading.cdn import Blocked, CdnAnswer, Gateway
from grading.evidence import MAX_TEXT_CHARACTERS
from grading.faults import CdnOutage
from grading.sandbox.network import Network
from grading.sandbox.proxy import Address, address_of
from grading.sites.site import RunningSite, Site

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


class Session:
    """Its pages are opened by this process, as `visit`, or else by the checks' sandbox."""

    def __init__(
        self,
        process: BrowserProcess,
        site: Site,
        running: RunningSite,
        gateway: Gateway,
        viewport: Viewport,
        blank_seconds: float,
    ) -> None:
        self.process, self.site, self.running = process, site, running
        self.cdn, self.events = CdnRequests(gateway), PageEvents()
        self.reached_app = False
        routes: dict[Address, Serve] = {
            address_of(LARGE_FILES_ORIGIN): self.cdn.serve_large_file,
            **{address_of(origin): self._serve_app for origin in running.origins},
        }
        self._proxy = SocksProxy(routes, process.network)
        self.settings = VisitSettings(
            origin=running.origin,
            origins=running.origins,
            entry=site.entry,
            proxy=self._proxy.url,
            viewport=viewport.model_dump(),
            blank_seconds=blank_seconds,
            most_characters=MAX_TEXT_CHARACTERS,
        )

    def _serve_app(self, connection: socket.socket) -> None:
        self.reached_app = True
        self.running.serve(connection)

    @cached_property
    def visit(self) -> Visit:
        """Use it only within `Chromium.deadline`."""
        return Visit(self.process.browser, self.settings, self.cdn, self.events)

    def load(self) -> Visit:
        self.visit.load()
        # A page can load and meet a kill before the watchdog first looks.
        self.process.note_services()
        return self.visit

    def open_to(self, network: Network) -> None:
        """Let another sandbox reach the app and drive the browser."""
        self._proxy.listen_in(network)
        self._proxy.forward(network, self.process.devtools, self.process.serve_devtools)

    def close_pages(self) -> None:
        if "visit" in vars(self):
            self.visit.close_pages()

    def stop_site(self) -> None:
        self._proxy.close()
        self.cdn.close()
        self.running.stop()
