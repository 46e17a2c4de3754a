"""One visit to an app in a fresh browser context: serving it, loading it, observing it."""

import hashlib
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import BrowserContext, ConsoleMessage, Error, Request, Route

from grading.browser.site import ORIGIN, answer, base_path
from grading.cdn.cache import Answer
from grading.cdn.gateway import Blocked, Gateway
from grading.evidence import MAX_TEXT_CHARACTERS
from grading.faults import CdnOutage

_MAX_CONSOLE_LINES = 200
# Fewer, so that errors keep their room.
_MAX_SERVED_LINES = 50
# A wait for CDNs that is shorter than this is not taken to have caused a timeout.
_HARMLESS_FETCH_SECONDS = 2
# An app that polls is never quiet, and is taken as it is after this long.
_SETTLE_SECONDS = 3
_AFTER_NEXT_FRAME = "new Promise(done => requestAnimationFrame(() => setTimeout(done, 10)))"


class Visit:
    def __init__(self, context: BrowserContext, site: Path, cdn: Gateway) -> None:
        self._site = site
        self._cdn = cdn
        self._cdn_outage: CdnOutage | None = None
        # Seconds spent fetching for this visit, since the CDN was last ruled out.
        self._fetching = 0.0
        self._fetching_while_loading = 0.0
        self._served: set[str] = set()
        self._in_flight: set[Request] = set()
        self._requests = 0
        # Errors and warnings from the page, and the requests to other hosts.
        self.console: list[str] = []
        self.crashed = False
        self.serving_error: OSError | None = None
        context.route("**/*", self._route)
        context.on("close", lambda _: cdn.disconnect())
        context.on("request", self._started)
        context.on("requestfinished", lambda request: self._in_flight.discard(request))
        context.on("requestfailed", lambda request: self._in_flight.discard(request))
        context.on("console", self._on_console)
        context.on("weberror", lambda event: self._note(f"uncaught: {event.error.message}"))
        self.page = context.new_page()
        self.page.on("crash", lambda _: setattr(self, "crashed", True))
        self.page.on("websocket", lambda socket: self._note(f"blocked: {socket.url}"))

    def load(self) -> None:
        """Open the app's root, and wait for a frame to pass with no request in flight."""
        # The visit's own deadline bounds this.
        self.page.goto(ORIGIN + base_path(self._site), wait_until="commit", timeout=0)
        self.page.wait_for_load_state("load", timeout=0)
        self._settle()
        self._fetching_while_loading = self._fetching
        if self._cdn_outage:
            raise self._cdn_outage

    def rule_out_cdn(self, *, timed_out: bool) -> None:
        """Raise CdnOutage if our fetching may have changed what this visit showed.

        The clocks of a visit and of its actions run on while we fetch. What came is cached, so
        the next attempt does not wait for it.
        """
        if self._cdn_outage:
            raise self._cdn_outage
        # Loading waits for us, so what it spent matters only if the time then ran out.
        waited = self._fetching - (0 if timed_out else self._fetching_while_loading)
        self._fetching = self._fetching_while_loading = 0
        if waited > _HARMLESS_FETCH_SECONDS:
            raise CdnOutage("A CDN was too slow for the page to be judged fairly.")

    def _page_time(self) -> float:
        return time.monotonic() - self._cdn.seconds_fetching

    def _settle(self) -> None:
        give_up = self._page_time() + _SETTLE_SECONDS
        while self._page_time() < give_up:
            quiet, requests = not self._in_flight, self._requests
            try:
                self.page.evaluate(_AFTER_NEXT_FRAME)
            except Error:
                # The app may have gone on to another page. If the page is gone, this raises.
                self.page.wait_for_timeout(20)
                continue
            if quiet and requests == self._requests:
                return

    def screenshot(self) -> bytes:
        return self.page.screenshot(timeout=0, caret="initial")

    def dom(self) -> str:
        return self._read("document.documentElement?.outerHTML")

    def text(self) -> str:
        return self._read("document.body?.innerText")

    def _read(self, expression: str) -> str:
        # Cut in the page, so that a huge document never travels.
        script = f"({expression} ?? '').slice(0, {MAX_TEXT_CHARACTERS + 1})"
        try:
            return str(self.page.evaluate(script))
        except Error as error:
            return f"[could not be read: {error.message}]"

    def _route(self, route: Route) -> None:
        request = route.request
        url = urlsplit(request.url)
        # The page may be gone by the time that we answer.
        with suppress(Error):
            if f"{url.scheme}://{url.netloc}" == ORIGIN:
                self._serve(route, url.path)
            else:
                self._serve_from_cdn(route)

    def _serve_from_cdn(self, route: Route) -> None:
        request = route.request
        if self._cdn_outage:
            route.abort()
            return
        try:
            if request.method != "GET":
                raise Blocked("only GET requests are fetched")
            reply = self._timed_get(request.url)
        except Blocked as reason:
            self._note(f"blocked: {request.method} {request.url} ({reason})")
            route.abort("blockedbyclient")
        except CdnOutage as outage:
            self._cdn_outage = outage
            route.abort()
        else:
            if request.url not in self._served and len(self._served) < _MAX_SERVED_LINES:
                self._served.add(request.url)
                digest = hashlib.sha256(reply.body).hexdigest()
                self._note(f"served: {request.url} ({reply.status}, sha256 {digest})")
            # Modules, fonts and integrity checks all need CORS.
            headers = {"content-type": reply.content_type, "access-control-allow-origin": "*"}
            route.fulfill(status=reply.status, headers=headers, body=reply.body)

    def _timed_get(self, url: str) -> Answer:
        before = self._cdn.seconds_fetching
        try:
            return self._cdn.get(url)
        finally:
            self._fetching += self._cdn.seconds_fetching - before

    def _serve(self, route: Route, path: str) -> None:
        request = route.request
        if request.method not in ("GET", "HEAD"):
            route.fulfill(status=405, headers={"allow": "GET, HEAD"})
            return
        try:
            reply = answer(
                self._site,
                path,
                navigation=request.is_navigation_request(),
                byte_range=request.headers.get("range", ""),
            )
        except OSError as error:
            self.serving_error = error
            route.abort()
        else:
            body = reply.body if request.method == "GET" else b""
            route.fulfill(status=reply.status, headers=reply.headers, body=body)

    def _started(self, request: Request) -> None:
        self._requests += 1
        # A player keeps its request open for as long as it likes.
        if request.resource_type != "media":
            self._in_flight.add(request)

    def _on_console(self, message: ConsoleMessage) -> None:
        if message.type in ("error", "warning"):
            self._note(f"{message.type}: {message.text} ({message.location['url']})")

    def _note(self, line: str) -> None:
        if len(self.console) < _MAX_CONSOLE_LINES:
            self.console.append(line[:1000])
