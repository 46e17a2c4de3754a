"""Declare the views whose replies to visitors may be kept until a benchmark's revision changes."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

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


def is_public_page(path: str) -> bool:
    try:
        return hasattr(resolve(path).func, "is_public_page")
    except Resolver404:
        return False
