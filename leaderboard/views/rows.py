"""What the pages that list a board's rows share."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from django.core.paginator import InvalidPage, Page, Paginator
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_safe

from fullpass_formats.problems import InvalidInput
from leaderboard.boards.ranking import PARAMETERS, Board, BoardQuery, find_board_for_reader
from leaderboard.caching.public_pages import View, public_page, reads
from leaderboard.models import Benchmark

T = TypeVar("T")

ROWS_PER_PAGE = 100


def board_page(*more: str) -> Callable[[View], View]:
    """Declares a public page that takes a board's parameters, `page`, and these."""
    return lambda view: public_page(reads(*PARAMETERS, "page", *more)(require_safe(view)))


def find_benchmark(slug: str) -> Benchmark:
    return get_object_or_404(Benchmark, slug=slug)


def board_of(request: HttpRequest, slug: str) -> Board:
    return find_board_for_reader(find_benchmark(slug), BoardQuery.from_parameters(request.GET))


def page_of(rows: Sequence[T], request: HttpRequest, size: int = 0) -> Page[T]:
    pages, number = Paginator(rows, size or ROWS_PER_PAGE), request.GET.get("page") or "1"
    try:
        return pages.page(number)
    except InvalidPage as error:
        message = f'This list has no page "{number}". Its last page is {pages.num_pages}.'
        raise InvalidInput.because("unknown_page", message, "page") from error
