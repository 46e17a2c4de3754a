"""One visit to an app in a fresh browser context: serving it, loading it, observing it."""

import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import BrowserContext, ConsoleMessage, Error, Request, Route

from grading.browser.site import ORIGIN, answer
from grading.evidence import MAX_TEXT_CHARACTERS

_MAX_CONSOLE_LINES = 200
# An app that polls is never quiet, and is taken as it is after this long.
_SETTLE_SECONDS = 3
_AFTER_NEXT_FRAME = "new Promise(done => requestAnimationFrame(() => setTimeout(done, 10)))"


class Visit:
    def __init__(self, context: BrowserContext, site: Path) -> None:
        self._site = site
        self._in_flight: set[Request] = set()
        self._requests = 0
        # Errors and warnings from the page, and the requests that were blocked.
        self.console: list[str] = []
        self.crashed = False
        self.serving_error: OSError | None = None
        context.route("**/*", self._route)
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
        self.page.goto(f"{ORIGIN}/", wait_until="commit", timeout=0)
        self.page.wait_for_load_state("load", timeout=0)
        give_up = time.monotonic() + _SETTLE_SECONDS
        while time.monotonic() < give_up:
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
                self._note(f"blocked: {request.method} {request.url}")
                route.abort("blockedbyclient")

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
