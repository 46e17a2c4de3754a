"""Declare the views whose replies to visitors may be kept until a benchmark's revision changes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, wraps
from typing import Any, TypeVar, cast
from urllib.parse import unquote_plus

from django.http import HttpRequest, HttpResponse
from django.urls import Resolver404, resolve

View = TypeVar("View", bound=Callable[..., HttpResponse])

# What a reply says unless the page cache, which knows that nobody is signed in, sends it.
PRIVATE = "private, no-cache"


def public_page(view: View) -> View:
    """A promise that all visitors get the same reply, and that every change to it bumps a revision.

    A kept reply passes no middleware, so this is not for a route that limits every request.
    """

    @wraps(view)
    def declared(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        response = view(request, *args, **kwargs)
        response.headers.setdefault("Cache-Control", PRIVATE)
        return response

    vars(declared)["is_public_page"] = True
    return cast(View, declared)


def reads(*parameters: str) -> Callable[[View], View]:
    """Names all that a public page takes from its query, so that the page cache can drop the rest.

    Otherwise each visitor who brings a tracking parameter, such as fbclid, costs a page.
    """

    def declare(view: View) -> View:
        vars(view)["parameters"] = frozenset(parameters)
        return view

    return declare


@dataclass(frozen=True)
class PublicPage:
    # None where the view has not said what it reads.
    parameters: frozenset[str] | None

    def query(self, asked: str) -> str:
        """The part of a query string that can change the page."""
        if self.parameters is None or not asked:
            return asked
        pairs = asked.split("&")
        return "&".join(p for p in pairs if unquote_plus(p.partition("=")[0]) in self.parameters)


@lru_cache(maxsize=4096)
def find_public_page(path: str) -> PublicPage | None:
    try:
        view = resolve(path).func
    except Resolver404:
        return None
    is_public = hasattr(view, "is_public_page")
    return PublicPage(getattr(view, "parameters", None)) if is_public else None
