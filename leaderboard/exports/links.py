"""Addresses that work outside the site, and that keep meaning the same board."""

from urllib.parse import urlencode

from django.conf import settings
from django.http import HttpRequest

from leaderboard.models import Entry


def absolute(request: HttpRequest, path: str) -> str:
    return settings.SITE_URL + path if settings.SITE_URL else request.build_absolute_uri(path)


def board_path_of(entry: Entry) -> str:
    return f"{entry.task_set.version.benchmark.get_absolute_url()}?{board_query_of(entry)}"


def board_query_of(entry: Entry) -> str:
    identity = {
        "version": entry.task_set.version.label,
        "track": entry.task_set.key,
        "provenance": entry.provenance,
    }
    return urlencode(identity | ({"grader": entry.grader.slug} if entry.grader else {}))
