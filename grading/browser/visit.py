"""One visit to a running app, in fresh browser contexts: connecting, loading and observing."""

import re
import time
from contextlib import suppress
from typing import Any

from playwright.sync_api import (
    Browser,
    BrowserContext,
    ConsoleMessage,
    Error,
    Page,
    Request,
    WebSocket,
)

from fullpass_formats.benchmarks.task_settings import Viewport
from grading.browser.cdn_requests import LARGE_FILES_ORIGIN, CdnRequests
from grading.browser.process import BrowserProcess
from grading.browser.rendering import is_blank
from grading.browser.socks import Serve, SocksProxy
from grading.cdn.gateway import Gateway
from grading.evidence import MAX_TEXT_CHARACTERS
from grading.sandbox.proxy import address_of
from grading.sites.site import RunningSite, Site

ACTION_TIMEOUT_MS = 5000

_MAX_CONSOLE_LINES = 200
# An app that polls is never quiet, and is taken as it is after this long.
_SETTLE_SECONDS = 3
_BLANK_POLL_MS = 250
_AFTER_NEXT_FRAME = "new Promise(done => requestAnimationFrame(() => setTimeout(done, 10)))"
# These keep their request open for as long as they like.
_STREAMS = ("media", "eventsource")


class Visit:
    def __init__(
        self,
        process: BrowserProcess,
        site: Site,
        running: RunningSite,
        gateway: Gateway,
        viewport: Viewport,
    ) -> None:
        self.process, self.site, self.running = process, site, running
        self._viewport = viewport
        self._contexts: list[BrowserContext] = []
        self._in_flight: set[Request] = set()
        self._requests = 0
        # Errors and warnings from the pages, and the requests to other hosts.
        self.console: list[str] = []
        self.cdn = CdnRequests(gateway, self._note)
        self.crashed = self.stayed_blank = False
        own = "|".join(re.escape(origin.removeprefix("http:")) for origin in running.origins)
        self._elsewhere = re.compile(f"^(?!(http|ws):({own})/)")
        routes: dict[tuple[str, int], Serve] = {
            address_of(LARGE_FILES_ORIGIN): self.cdn.serve_large_file,
            **{address_of(origin): running.serve for origin in running.origins},
        }
        self._proxy = SocksProxy(routes, process.network)
        try:
            self.page = self.new_context().new_page()
        except BaseException:
            self._proxy.close()
            raise

    def new_context(self, **options: Any) -> BrowserContext:
        """Another user of the same running app, with cookies and storage of their own."""
        defaults = {
            "base_url": self.running.origin,
            "viewport": None if options.get("no_viewport") else self._viewport.model_dump(),
            "locale": "en-US",
            "timezone_id": "UTC",
            "service_workers": "block",
        }
        options = defaults | options | {"proxy": {"server": self._proxy.url}}
        context = Browser.new_context(self.process.browser, **options)
        self._contexts.append(context)
        context.set_default_timeout(ACTION_TIMEOUT_MS)
        context.route(self._elsewhere, self.cdn.route)
        context.on("page", self._watch)
        context.on("request", self._started)
        context.on("requestfinished", lambda request: self._in_flight.discard(request))
        context.on("requestfailed", lambda request: self._in_flight.discard(request))
        context.on("console", self._on_console)
        context.on("weberror", lambda event: self._note(f"uncaught: {event.error.message}"))
        return context

    def lend_browser(self) -> None:
        """From now on, what this check opens through `page.context.browser` joins this visit."""
        vars(self.process.browser).update(
            new_context=self.new_context,
            new_page=lambda **options: self.new_context(**options).new_page(),
        )

    def load(self, blank_seconds: float = 0) -> None:
        """Open the entry page. Wait until it has drawn something and has no request in flight."""
        # The visit's own deadline bounds this.
        self.page.goto(self.running.origin + self.site.entry, wait_until="commit", timeout=0)
        self.page.wait_for_load_state("load", timeout=0)
        give_up = self._page_time() + blank_seconds
        self._settle()
        if blank_seconds and is_blank(self.page):
            while self._page_time() < give_up and is_blank(self.page):
                self.page.wait_for_timeout(_BLANK_POLL_MS)
            self.stayed_blank = is_blank(self.page)
            self._settle()
        self.cdn.page_has_loaded()

    def is_on_app(self) -> bool:
        return not self._elsewhere.match(self.page.url)

    def screenshot(self) -> bytes:
        return self.page.screenshot(timeout=0, caret="initial")

    def dom(self) -> str:
        return self._read("document.documentElement?.outerHTML")

    def text(self) -> str:
        return self._read("document.body?.innerText")

    def close_pages(self) -> None:
        for context in self._contexts:
            with suppress(Error):
                context.close()

    def stop_site(self) -> None:
        self._proxy.close()
        self.cdn.close()
        self.running.stop()

    def _page_time(self) -> float:
        return time.monotonic() - self.cdn.seconds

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

    def _read(self, expression: str) -> str:
        # Cut in the page, so that a huge document is never sent to this process.
        script = f"({expression} ?? '').slice(0, {MAX_TEXT_CHARACTERS + 1})"
        try:
            return str(self.page.evaluate(script))
        except Error as error:
            return f"[could not be read: {error.message}]"

    def _watch(self, page: Page) -> None:
        page.on("crash", lambda _: setattr(self, "crashed", True))
        page.on("websocket", self._on_websocket)

    def _on_websocket(self, socket: WebSocket) -> None:
        if self._elsewhere.match(socket.url):
            self._note(f"blocked: {socket.url}")

    def _started(self, request: Request) -> None:
        self._requests += 1
        if request.resource_type not in _STREAMS:
            self._in_flight.add(request)

    def _on_console(self, message: ConsoleMessage) -> None:
        if message.type in ("error", "warning"):
            self._note(f"{message.type}: {message.text} ({message.location['url']})")

    def _note(self, line: str) -> None:
        if len(self.console) < _MAX_CONSOLE_LINES:
            self.console.append(line[:1000])
