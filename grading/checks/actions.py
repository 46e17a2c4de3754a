"""Record what a check does to a page, and tell from that whose fault an error in it is."""

import inspect
import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, wraps
from types import ModuleType
from typing import Any

from playwright import sync_api
from playwright.sync_api import Error, TimeoutError, expect

_MAX_ACTIONS = 500
_WATCHED_CLASSES = (
    *(sync_api.Page, sync_api.Frame, sync_api.Locator, sync_api.ElementHandle, sync_api.Keyboard),
    *(sync_api.Mouse, sync_api.Touchscreen, sync_api.APIRequestContext, sync_api.BrowserContext),
)
# These tell a check nothing about the page, unless they return a value.
_ACTIONS = (
    r"(not_)?to_\w+|(dbl)?click|tap|hover|focus|blur|fill|clear|type|press\w*|insert_text"
    r"|(un)?check|set_(checked|input_files|viewport_size)|select_\w+|drag_\w+|dispatch_event"
    r"|down|up|move|wheel|scroll_\w+|goto|reload|go_\w+|emulate_media|wait_for\w*"
)
_RECORDED = re.compile(rf"{_ACTIONS}|evaluate\w*|get|head|post|put|patch|delete|fetch")
_DESCRIPTION = "fullpass_description"

# Playwright has no error classes for these, only messages.
_CAUSED_BY_PAGE = re.compile(
    r"strict mode violation|(Element|Node) is (not|outside)|Not a checkbox|Not an? \S+ element"
    r"|did not change its state|Cannot uncheck radio|Cannot type text into|Malformed value"
    r"|Input of type|Non-multiple|[Ff]ailed to find (element|frame)|crashed|has been closed"
    r"|context was destroyed|Cannot find context|[Ff]rame (was|has been|got) detached|net::ERR_"
    r"|interrupted by another navigation|page is navigating|Download is starting|canceled"
    r"|Unable to capture screenshot|Cannot take screenshot|Not attached to an active page"
)
# A request that the check made itself, and that the app's server dropped or answered badly.
_UNANSWERED = re.compile(
    r"APIRequestContext\.\w+: .*(socket hang up|ECONNRESET|EPIPE|aborted|Parse Error|redirect"
    r"|Socks5 proxy rejected|failed to decompress|Timeout \d+ms|timed out)"
)
_RUNS_SCRIPT = re.compile(r"\w+\.(evaluate|eval_on_selector|wait_for_function)\w*: ")
_BAD_SELECTOR = r"while parsing (css )?selector|Unknown engine|is not a valid (selector|XPath)"
_BAD_SCRIPT = re.compile(rf"{_BAD_SELECTOR}|: SyntaxError: (?!.*JSON)|not well-serializable")
# `expect` turns a malformed selector into a failed assertion that found no value, and says why.
_BAD_ASSERTION = re.compile(rf"None\n(Syntax|InvalidSelector)?Error: .*({_BAD_SELECTOR})")


@dataclass
class Recorder:
    """What one check has done so far."""

    on_action: Callable[[str], None] = lambda _: None
    # Told whether the page would be to blame, should the check's time run out now.
    on_blame: Callable[[bool], None] = lambda _: None
    has_read: bool = False
    has_read_text: bool = False
    _actions: int = 0

    @contextmanager
    def recording(self) -> Iterator[None]:
        _watch_playwright()
        token = _recorder.set(self)
        self.on_blame(False)
        try:
            yield
        finally:
            _recorder.reset(token)
            self.on_blame(True)

    def call(self, method: Callable[..., Any], target: object, /, *args: Any, **kwargs: Any) -> Any:
        name = method.__name__
        if _RECORDED.fullmatch(name) and self._actions < _MAX_ACTIONS:
            self._actions += 1
            shown = [*map(repr, args), *(f"{key}={value!r}" for key, value in kwargs.items())]
            self.on_action(f"{_describe(target)}.{name}({', '.join(shown):.300})")
        self.on_blame(True)
        try:
            found = method(target, *args, **kwargs)
            if not isinstance(found, sync_api.Locator | sync_api.FrameLocator):
                self.has_read |= found is not None or not re.fullmatch(_ACTIONS, name)
                self.has_read_text |= isinstance(found, str | list | dict)
            return found
        finally:
            self.on_blame(self.has_read)

    def caused_by_page(self, error: BaseException) -> bool:
        """An error that no page can have provoked is ours, so that it cannot become a score."""
        if isinstance(error, AssertionError):
            # A page may itself show such an error, so only the start of the value counts.
            is_malformed = _BAD_ASSERTION.match(str(error).partition("\nActual value: ")[2])
            return not is_malformed or self.has_read_text
        if isinstance(error, Error):
            # A selector, a script or a key may have been made of the page's own text.
            return _is_about_the_page(error) or self.has_read_text
        return self.has_read and not _is_a_mistake_in_code(error)


_recorder: ContextVar[Recorder | None] = ContextVar("recorder", default=None)


def _is_about_the_page(error: Error) -> bool:
    if isinstance(error, TimeoutError):
        return True
    # Later lines quote the page.
    headline = error.message.partition("\n")[0]
    if ".wait_for_timeout: " in headline and "crashed" not in headline:
        return False
    if _RUNS_SCRIPT.match(headline):
        # A script that parses, and then throws, met a page that lacks what it looked for.
        return not _BAD_SCRIPT.search(headline)
    return bool(_CAUSED_BY_PAGE.search(headline) or _UNANSWERED.match(headline))


def _is_a_mistake_in_code(error: BaseException) -> bool:
    """Whether the line would fail whatever the page had shown."""
    if isinstance(error, AttributeError):
        owner = error.obj
        return isinstance(owner, ModuleType) or type(owner).__module__.startswith("playwright.")
    if isinstance(error, TypeError):
        # Playwright was called with arguments that it does not take.
        return traceback.extract_tb(error.__traceback__)[-1].filename == __file__
    # A variable stays unbound when a loop over the page's elements finds none.
    is_misspelt = isinstance(error, NameError) and not isinstance(error, UnboundLocalError)
    return is_misspelt or isinstance(error, ImportError | SyntaxError | OSError | SystemExit)


@cache
def _watch_playwright() -> None:
    """`expect` refuses a stand-in for a locator, and a trace costs more than most checks do."""
    for owner in _WATCHED_CLASSES:
        _watch(owner)
    expecting = type(expect).__call__

    def described(self: Any, actual: Any, *args: Any, **kwargs: Any) -> Any:
        assertions = expecting(self, actual, *args, **kwargs)
        kind: type = type(assertions)
        _watch(kind)
        setattr(assertions, _DESCRIPTION, f"expect({_describe(actual)})")
        return assertions

    type(expect).__call__ = described  # type: ignore[method-assign]


@cache
def _watch(owner: type) -> None:
    for name, member in list(vars(owner).items()):
        if inspect.isfunction(member) and not name.startswith("_"):
            setattr(owner, name, _watched(member))
        elif name == "url":
            setattr(owner, name, property(_watched(member.fget)))


def _watched(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def watched(*args: Any, **kwargs: Any) -> Any:
        recorder = _recorder.get()
        return recorder.call(method, *args, **kwargs) if recorder else method(*args, **kwargs)

    return watched


def _describe(target: object) -> str:
    if isinstance(target, sync_api.APIRequestContext):
        return "request"
    if isinstance(target, sync_api.Locator):
        return f"locator({repr(target).rpartition(' selector=')[2].removesuffix('>')})"
    return getattr(target, _DESCRIPTION, type(target).__name__.lower())
