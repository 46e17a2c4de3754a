"""The pages of one visit to an app, in fresh browser contexts: loading and observing them.

This also runs in the checks' sandbox, so it imports nothing else of ours.
"""

import base64
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any, Protocol

from playwright.sync_api import (
    Browser,
    BrowserContext,
    ConsoleMessage,
    Error,
    Page,
    Request,
    Route,
    WebSocket,
)

ACTION_TIMEOUT_MS = 5000

_MAX_CONSOLE_LINES = 200
# An app that polls is never quiet, and is taken as it is after this long.
_SETTLE_SECONDS = 3
_BLANK_POLL_MS = 250
_AFTER_NEXT_FRAME = "new Promise(done => requestAnimationFrame(() => setTimeout(done, 10)))"
# These keep their request open for as long as they like.
_STREAMS = ("media", "eventsource")
FEW_WORDS = 5
_CONTENT = """() => {
    const hasBox = element => {
        const box = element.getBoundingClientRect();
        return box.width > 0 && box.height > 0;
    };
    const some = selector => [...document.querySelectorAll(selector)].slice(0, 2000).some(hasBox);
    const words = (document.body?.innerText ?? '').slice(0, 10000).match(/\\S+/g)?.length ?? 0;
    return [words, some('body *'), some('canvas, video, input, textarea, [contenteditable]')];
}"""


@dataclass(frozen=True)
class VisitSettings:
    # Where the app's pages are opened, and every origin at which it answers.
    origin: str
    origins: Sequence[str]
    entry: str
    proxy: str
    viewport: dict[str, int]
    # How long a blank page is given to draw something.
    blank_seconds: float
    most_characters: int


@dataclass
class PageEvents:
    # Errors and warnings from the pages, and the requests to other hosts.
    console: list[str] = field(default_factory=list)
    crashed: bool = False
    stayed_blank: bool = False


@dataclass(frozen=True)
class CdnReply:
    # 0 refuses the request.
    status: int = 0
    headers: dict[str, str] = field(default_factory=dict)
    base64_body: str = ""
    # A line for the console, if any.
    note: str = ""


class Cdn(Protocol):
    def answer(self, method: str, url: str) -> CdnReply: ...

    def page_has_loaded(self) -> None: ...


class Visit:
    def __init__(
        self, browser: Browser, settings: VisitSettings, cdn: Cdn, events: PageEvents
    ) -> None:
        self._browser, self._settings, self._cdn = browser, settings, cdn
        self._events, self.console, self.origin = events, events.console, settings.origin
        self._contexts: list[BrowserContext] = []
        self._in_flight: set[Request] = set()
        self._requests = 0
        self._seconds_fetching = 0.0
        own = "|".join(re.escape(origin.removeprefix("http:")) for origin in settings.origins)
        self._elsewhere = re.compile(f"^(?!(http|ws):({own})/)")
        self.page = self.new_context().new_page()

    def new_context(self, **options: Any) -> BrowserContext:
        """Another user of the same running app, with cookies and storage of their own."""
        defaults = {
            "base_url": self.origin,
            "viewport": None if options.get("no_viewport") else self._settings.viewport,
            "locale": "en-US",
            "timezone_id": "UTC",
            "service_workers": "block",
        }
        options = defaults | options | {"proxy": {"server": self._settings.proxy}}
        context = Browser.new_context(self._browser, **options)
        self._contexts.append(context)
        context.set_default_timeout(ACTION_TIMEOUT_MS)
        context.route(self._elsewhere, self._ask_cdn)
        context.on("page", self._watch)
        context.on("request", self._started)
        context.on("requestfinished", lambda request: self._in_flight.discard(request))
        context.on("requestfailed", lambda request: self._in_flight.discard(request))
        context.on("console", self._on_console)
        context.on("weberror", lambda event: self._note(f"uncaught: {event.error.message}"))
        return context

    def lend_browser(self) -> None:
        """From now on, what this check opens through `page.context.browser` joins this visit."""
        vars(self._browser).update(
            new_context=self.new_context,
            new_page=lambda **options: self.new_context(**options).new_page(),
        )

    def load(self) -> None:
        """Open the entry page. Wait until it has drawn something and has no request in flight."""
        # The visit's own deadline bounds this.
        self.page.goto(self.origin + self._settings.entry, wait_until="commit", timeout=0)
        self.page.wait_for_load_state("load", timeout=0)
        blank_seconds = self._settings.blank_seconds
        give_up = self._page_time() + blank_seconds
        self._settle()
        if blank_seconds and is_blank(self.page):
            while self._page_time() < give_up and is_blank(self.page):
                self.page.wait_for_timeout(_BLANK_POLL_MS)
            self._events.stayed_blank = is_blank(self.page)
            self._settle()
        self._cdn.page_has_loaded()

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

    def _ask_cdn(self, route: Route) -> None:
        asked = time.monotonic()
        reply = self._cdn.answer(route.request.method, route.request.url)
        self._seconds_fetching += time.monotonic() - asked
        if reply.note:
            self._note(reply.note)
        # The page may be gone by the time that we answer.
        with suppress(Error):
            if reply.status:
                body = base64.b64decode(reply.base64_body)
                route.fulfill(status=reply.status, headers=reply.headers, body=body)
            else:
                route.abort("blockedbyclient")

    def _page_time(self) -> float:
        return time.monotonic() - self._seconds_fetching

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
        script = f"({expression} ?? '').slice(0, {self._settings.most_characters + 1})"
        try:
            return str(self.page.evaluate(script))
        except Error as error:
            return f"[could not be read: {error.message}]"

    def _watch(self, page: Page) -> None:
        page.on("crash", lambda _: setattr(self._events, "crashed", True))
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


def has_rendered(page: Page) -> bool:
    """Few words only raise the suspicion: a game or a chart on a canvas may have none."""
    words, has_box, _ = _content(page)
    return words >= FEW_WORDS or ((words > 0 or has_box) and _has_two_colours(page))


def is_blank(page: Page) -> bool:
    """Whether the page has yet to show anything. An empty canvas or field counts as something."""
    words, has_box, has_control = _content(page)
    return not (words or has_control or (has_box and _has_two_colours(page)))


def _content(page: Page) -> tuple[int, bool, bool]:
    try:
        words, has_box, has_control = page.evaluate(_CONTENT)
        return int(words), bool(has_box), bool(has_control)
    except (Error, TypeError, ValueError):
        # The page is on its way to another, or has replaced what the script calls.
        return 0, False, False


def _has_two_colours(page: Page) -> bool:
    # Most tasks never get here, and need not pay for the import.
    from PIL import Image

    with Image.open(BytesIO(page.screenshot(timeout=0, caret="initial"))) as picture:
        return picture.getcolors(maxcolors=1) is None
