"""Record what is done to a page, whoever drives it."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from playwright import sync_api
from playwright.sync_api._generated import LocatorAssertions, PageAssertions

_MAX_ACTIONS = 500
_RECORDED_CLASSES = (
    sync_api.Page,
    sync_api.Frame,
    sync_api.Locator,
    sync_api.ElementHandle,
    sync_api.Keyboard,
    sync_api.Mouse,
    sync_api.Touchscreen,
    sync_api.APIRequestContext,
    LocatorAssertions,
    PageAssertions,
)
_RECORDED_METHODS = re.compile(
    r"(not_)?to_\w+|(dbl)?click|tap|hover|focus|blur|fill|clear|type|press\w*|insert_text"
    r"|(un)?check|set_(checked|input_files|viewport_size)|select_\w+|drag_\w+|dispatch_event"
    r"|down|up|move|wheel|scroll_\w+|goto|reload|go_\w+|emulate_media|evaluate\w*|wait_for\w*"
    r"|get|head|post|put|patch|delete|fetch"
)


# Checks that run at the same time each have their own value here.
_actions: ContextVar[list[str] | None] = ContextVar("actions", default=None)


@contextmanager
def recording_actions(actions: list[str]) -> Iterator[None]:
    """Add a line to `actions` for each action and assertion made within the block."""
    _patch_playwright()
    token = _actions.set(actions)
    try:
        yield
    finally:
        _actions.reset(token)


@cache
def _patch_playwright() -> None:
    """`expect` refuses a stand-in for a locator, and a trace costs more than most checks do."""
    for owner in _RECORDED_CLASSES:
        for name, method in list(vars(owner).items()):
            if _RECORDED_METHODS.fullmatch(name):
                setattr(owner, name, _recorded(method))


def _recorded(method: Callable[..., Any]) -> Callable[..., Any]:
    def record(target: object, *args: Any, **kwargs: Any) -> Any:
        actions = _actions.get()
        if actions is not None and len(actions) < _MAX_ACTIONS:
            shown = [*map(repr, args), *(f"{key}={value!r}" for key, value in kwargs.items())]
            actions.append(f"{_describe(target)}.{method.__name__}({', '.join(shown):.300})")
        return method(target, *args, **kwargs)

    return record


def _describe(target: object) -> str:
    if isinstance(target, LocatorAssertions):
        # An assertion has no public way to name its locator.
        return f"expect({_locator(getattr(target._impl_obj, '_actual_locator', ''))})"
    if isinstance(target, PageAssertions):
        return "expect(page)"
    if isinstance(target, sync_api.APIRequestContext):
        return "request"
    if isinstance(target, sync_api.Locator):
        return _locator(target)
    return type(target).__name__.lower()


def _locator(locator: object) -> str:
    return f"locator({repr(locator).rpartition(' selector=')[2].removesuffix('>')})"
