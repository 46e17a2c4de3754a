"""Addresses that work away from the site, and that keep meaning the same board."""

from dataclasses import fields
from urllib.parse import urlencode

from django.conf import settings
from django.http import HttpRequest

from leaderboard.boards.ranking import Board, BoardQuery
from leaderboard.models import BenchmarkVersion, Entry


def absolute(request: HttpRequest, path: str) -> str:
    return settings.SITE_URL + path if settings.SITE_URL else request.build_absolute_uri(path)


def board_query(request: HttpRequest, board: Board) -> str:
    """The visitor's order and filters, with the defaults spelled out: those can change."""
    asked = {field.name: request.GET.get(field.name, "") for field in fields(BoardQuery)}
    return _query(asked | _identity(board, board.version))


def board_path_of(entry: Entry) -> str:
    query = _query(_identity(entry, entry.task_set.version))
    return f"{entry.task_set.version.benchmark.get_absolute_url()}?{query}"


def _identity(ranked: Board | Entry, version: BenchmarkVersion) -> dict[str, str]:
    return {
        "version": version.label,
        "track": ranked.task_set.key,
        "provenance": str(ranked.provenance),
        "grader": ranked.grader.slug if ranked.grader else "",
    }


def _query(parameters: dict[str, str]) -> str:
    return urlencode({name: value for name, value in parameters.items() if value})
