"""Drive an app for a model: one page, kept between calls, with a deadline on each."""

import itertools
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from playwright.sync_api import Dialog, Error, Locator, Page

from grading.browser.chromium import Chromium
from grading.browser.session import Session
from grading.browser.visit import Visit, has_rendered
from grading.faults import AppTimeout, BrowserFailed
from grading.judging.audit import Shows
from grading.judging.tools.source_tools import ToolError
from grading.sandbox.soundness import on_sound_machine, spoil_attempt
from grading.sites.site import Site

Arguments = Mapping[str, Any]

_PAUSE_MS = 150
_STYLES = """(elements, names) => elements.slice(0, 5).map(element => {
    const style = getComputedStyle(element);
    const {x, y, width, height} = element.getBoundingClientRect();
    const values = Object.fromEntries(names.map(name => [name, style.getPropertyValue(name)]));
    return {tag: element.localName, text: element.textContent.slice(0, 60), x, y, width, height,
            style: values};
})"""


@dataclass
class Seen:
    shows: Shows
    text: str = ""
    images: list[bytes] = field(default_factory=list)
    rendered: bool = False


# What a call showed, or why it showed nothing.
_Outcome = Seen | ToolError | AppTimeout | BrowserFailed


class Tab:
    """Opens the app when first used, and again after it has hung or crashed.

    If the page is lost through no fault of its own, the calls so far are repeated on a new one.
    """

    def __init__(self, chromium: Chromium, site: Site) -> None:
        self._chromium, self._site = chromium, site
        self._session: Session | None = None
        self._opened_before = False
        self._events: list[str] = []
        self._calls_so_far: list[tuple[str, Arguments]] = []

    def run(self, name: str, arguments: Arguments) -> Seen:
        attempts = itertools.count()
        outcome = on_sound_machine(
            lambda: self._attempt(name, arguments, afresh=next(attempts) > 0),
            lambda outcome: isinstance(outcome, ToolError | AppTimeout),
        )
        if name in _ACTIONS or name in ("go", "wait") or "click" in arguments:
            self._calls_so_far.append((name, arguments))
        if isinstance(outcome, AppTimeout) or (self._session and self._session.running.has_ended()):
            # These calls end the app, so repeating them would only end it again.
            self._calls_so_far.clear()
            self.close()
        if isinstance(outcome, AppTimeout):
            return Seen("page", f"{outcome} It will be opened afresh for the next call.")
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def close(self) -> None:
        session, self._session = self._session, None
        if session:
            self._chromium.close(session)

    def _attempt(self, name: str, arguments: Arguments, afresh: bool) -> _Outcome:
        if afresh:
            self.close()
        try:
            return self._call(self._open(), name, arguments)
        except (ToolError, AppTimeout) as fault:
            return fault
        except BrowserFailed as fault:
            spoil_attempt(fault)
            return fault

    def _call(self, session: Session, name: str, arguments: Arguments) -> Seen:
        failure, visit = None, session.visit
        with self._chromium.deadline(session):
            try:
                # An action may rightly empty the page, as a button that clears a canvas does.
                rendered = name in _ACTIONS and has_rendered(visit.page)
                seen = _use(name, visit, arguments)
                if not visit.is_on_app():
                    self._events.append("The page left the app, so the app was opened again.")
                    session.load()
                if not seen.text and not seen.images:
                    seen.text = _tree(visit.page.locator(":root"))
                seen.rendered = rendered or has_rendered(visit.page)
            except Error as error:
                if visit.page.is_closed():
                    raise
                failure = error.message
                # If the action timed out because the page hangs, this meets the deadline.
                visit.text()
        if failure is not None:
            raise ToolError(failure)
        lines = [f"At {visit.page.url:.300}", *self._events[:10], *visit.console[:10], seen.text]
        self._events.clear()
        visit.console.clear()
        seen.text = "\n".join(lines)
        return seen

    def _open(self) -> Session:
        if self._session and self._chromium.holds(self._session):
            return self._session
        self._session = None
        self._session = session = self._chromium.open(self._site)
        with self._chromium.deadline(session):
            visit = session.visit
            visit.page.on("dialog", self._accept)
            visit.page.on("download", lambda d: self._note("download", d.suggested_filename))
            visit.page.on("popup", lambda page: self._note("new window", page.url))
            session.load()
        for name, arguments in self._calls_so_far:
            with suppress(ToolError):
                self._call(session, name, arguments)
        if self._calls_so_far:
            self._events.append("The app was opened afresh, and your actions were repeated.")
        elif self._opened_before:
            self._events.append("The app was opened afresh, so its earlier state is gone.")
        self._opened_before = True
        return session

    def _accept(self, dialog: Dialog) -> None:
        self._note(f"{dialog.type} dialog, accepted", dialog.message)
        with suppress(Error):
            dialog.accept(dialog.default_value)

    def _note(self, event: str, detail: str) -> None:
        if len(self._events) < 100:
            self._events.append(f"{event}: {detail:.300}")


def _use(name: str, visit: Visit, arguments: Arguments) -> Seen:
    page = visit.page
    if name in _ACTIONS:
        _ACTIONS[name](page, arguments)
        page.wait_for_timeout(_PAUSE_MS)
        return Seen("action")
    match name:
        case "go":
            path = arguments["path"].removeprefix(visit.origin)
            if not path.startswith("/") or path.startswith(("//", "/\\")):
                raise Error("Give a path of the app, which starts with one slash.")
            page.goto(visit.origin + path, timeout=0)
            page.wait_for_timeout(_PAUSE_MS)
        case "wait":
            page.wait_for_timeout(arguments["ms"])
        case "snapshot":
            return Seen("page", _tree(page.locator(arguments.get("target", ":root")).first))
        case "computed_style":
            found = page.locator(arguments["target"]).evaluate_all(_STYLES, arguments["properties"])
            if not found:
                raise Error("No element matches.")
            return Seen("style", json.dumps(found, ensure_ascii=False, default=str))
        case "screenshot":
            return Seen("picture", images=[visit.screenshot()])
        case "frames":
            return _frames(visit, arguments)
    return Seen("page")


def _frames(visit: Visit, arguments: Arguments) -> Seen:
    if "click" in arguments:
        visit.page.locator(arguments["click"]).click()
    seen, times = Seen("action" if "click" in arguments else "picture"), []
    for number in range(int(arguments.get("count", 4))):
        if number:
            visit.page.wait_for_timeout(arguments.get("interval_ms", 250))
        times.append(visit.page.evaluate("Date.now()"))
        seen.images.append(visit.screenshot())
    with suppress(TypeError, ValueError):
        seen.text = f"Frames at {[time - times[0] for time in times]} ms by the page's clock."
    return seen


def _tree(element: Locator) -> str:
    return element.aria_snapshot() or "The accessibility tree is empty."


def _point(arguments: Arguments) -> tuple[int, int]:
    if "x" not in arguments or "y" not in arguments:
        raise Error("Give a target, or both x and y.")
    return arguments["x"], arguments["y"]


def _click(page: Page, arguments: Arguments) -> None:
    if "target" in arguments:
        page.locator(arguments["target"]).click()
    else:
        page.mouse.click(*_point(arguments))


def _hover(page: Page, arguments: Arguments) -> None:
    if "target" in arguments:
        page.locator(arguments["target"]).hover()
    else:
        page.mouse.move(*_point(arguments))


def _type(page: Page, arguments: Arguments) -> None:
    element, text = page.locator(arguments["target"]), arguments["text"]
    tag, kind = element.evaluate("element => [element.localName, element.type]")
    if tag == "select":
        element.select_option(label=text)
    elif kind in ("text", "search", "textarea") and text:
        # The last key is really pressed, for apps that listen to keys and not to input.
        element.fill(text[:-1])
        element.press_sequentially(text[-1])
    else:
        element.fill(text)


def _press(page: Page, arguments: Arguments) -> None:
    receiver = page.locator(arguments["target"]) if "target" in arguments else page.keyboard
    receiver.press(arguments["key"])


def _scroll(page: Page, arguments: Arguments) -> None:
    if "target" in arguments:
        page.locator(arguments["target"]).hover()
    if "pixels" in arguments or "target" not in arguments:
        page.mouse.wheel(0, arguments.get("pixels", 600))


_ACTIONS: dict[str, Callable[[Page, Arguments], object]] = {
    "click": _click,
    "type": _type,
    "press": _press,
    "hover": _hover,
    "drag": lambda page, given: page.drag_and_drop(given["target"], given["to"]),
    "scroll": _scroll,
    "resize": lambda page, given: page.set_viewport_size(
        {"width": int(given["width"]), "height": int(given["height"])}
    ),
    "reload": lambda page, _: page.reload(timeout=0),
}
