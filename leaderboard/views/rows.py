"""What the pages that list a board's rows share."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeVar
from uuid import UUID

from django.core.paginator import InvalidPage, Page, Paginator
from django.http import HttpRequest
from django.urls import reverse

from fullpass_formats.problems import InvalidInput
from leaderboard.boards.ranking import Row
from leaderboard.models import Assessment, Entry

T = TypeVar("T")

ROWS_PER_PAGE = 100
LINKED_RUNS = 10


def page_of(rows: Sequence[T], request: HttpRequest) -> Page[T]:
    pages, number = Paginator(rows, ROWS_PER_PAGE), request.GET.get("page") or "1"
    try:
        return pages.page(number)
    except InvalidPage as error:
        message = f'This list has no page "{number}". Its last page is {pages.num_pages}.'
        raise InvalidInput.because("unknown_page", message, "page") from error


def with_run_urls(rows: Sequence[Row]) -> list[tuple[Row, list[str]]]:
    """Each row with its first few runs. The page that cites it lists them all."""
    urls = run_urls([row.entry for row in rows], LINKED_RUNS)
    return [(row, urls[row.entry.id]) for row in rows]


def run_urls(entries: Sequence[Entry], most: int) -> dict[UUID, list[str]]:
    """For each entry, the pages of the very gradings that it averages."""
    counted = Assessment.objects.filter(entries__in=[entry.id for entry in entries])
    urls: dict[UUID, list[str]] = defaultdict(list)
    for entry, assessment, run, shown in counted.values_list(
        "entries", "id", "run", "run__assessment"
    ):
        if len(urls[entry]) < most:
            name, target = ("run", run) if assessment == shown else ("assessment", assessment)
            urls[entry].append(reverse(name, args=[target]))
    return urls
