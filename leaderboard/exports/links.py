"""Addresses that work outside the site, and that keep meaning the same board."""

from collections.abc import Callable
from urllib.parse import quote, urlencode

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse

from leaderboard.models import Entry

# Fits any of the routes' converters: a UUID, a slug or a path.
_BLANK = "00000000-0000-0000-0000-000000000000"


def url_maker(route: str, *first: object, last: str = "") -> Callable[[object], str]:
    """Reverses a route once, for a table that fills in one of its parameters in every row."""
    arguments = [*first, _BLANK, *([last] if last else [])]
    before, _, after = reverse(route, args=arguments).rpartition(_BLANK)
    return lambda value: f"{before}{quote(value) if isinstance(value, str) else value}{after}"


def absolute(request: HttpRequest, path: str) -> str:
    return settings.SITE_URL + path if settings.SITE_URL else request.build_absolute_uri(path)


def board_path_of(entry: Entry) -> str:
    return f"{entry.task_set.version.benchmark.get_absolute_url()}?{board_query_of(entry)}"


def row_path_of(entry: Entry) -> str:
    """The page that lists a row's runs."""
    if entry.pooled:
        return reverse("rank", args=[entry.row_id])
    return reverse("cite", args=[entry.id]) + "#runs"


def board_query_of(entry: Entry) -> str:
    identity = {
        "version": entry.task_set.version.label,
        "track": entry.task_set.key,
        "provenance": entry.provenance,
    }
    # The grader of a private row may have no board yet.
    if entry.grader and (
        not entry.pooled or entry.task_set.entries.filter(grader=entry.grader).exists()
    ):
        identity["grader"] = entry.grader.slug
    return urlencode(identity)
