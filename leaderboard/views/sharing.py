"""Exports, the embeddable table, badges, cards and the page that cites a figure."""

from collections.abc import Callable
from uuid import UUID

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.template.loader import render_to_string
from django.views.decorators.cache import cache_control
from django.views.decorators.clickjacking import xframe_options_exempt
from django.views.decorators.http import conditional_page, require_safe

from leaderboard.boards import citations
from leaderboard.boards.ranking import Board
from leaderboard.caching import revisions
from leaderboard.caching.public_pages import public_page, reads
from leaderboard.exports import badges, every_eval_ever, previews, tables, wording
from leaderboard.exports.links import absolute, board_path_of
from leaderboard.results import spending
from leaderboard.tables.rankings import run_urls
from leaderboard.views.rows import board_of, board_page

FORMATS: dict[str, tuple[Callable[[tables.Export], str | bytes], str]] = {
    "csv": (tables.as_csv, "text/csv; charset=utf-8"),
    "json": (tables.as_json, "application/json"),
    "md": (tables.as_markdown, "text/markdown; charset=utf-8"),
    "eee.json": (every_eval_ever.as_list, "application/json"),
    "eee.zip": (every_eval_ever.as_archive, "application/zip"),
}
# Any site may frame the table, which has no script and no form to trick a visitor into using.
EMBED_POLICY = (
    "default-src 'none'; style-src 'self' 'unsafe-inline'; base-uri 'none'; form-action 'none'"
)
# Short, so that a withdrawal soon reaches the pages that show a badge.
briefly_cached = cache_control(public=True, max_age=300)


def _board_url(request: HttpRequest, board: Board) -> str:
    return absolute(request, f"{board.benchmark.get_absolute_url()}?{board.query()}")


@board_page()
@conditional_page
def export(request: HttpRequest, slug: str, extension: str) -> HttpResponse:
    if extension not in FORMATS:
        raise Http404
    write, content_type = FORMATS[extension]
    board = board_of(request, slug)
    source = tables.Export(board, absolute(request, "/").rstrip("/"), _board_url(request, board))
    disposition = "attachment" if extension in ("csv", "eee.zip") else "inline"
    headers = {"Content-Disposition": f'{disposition}; filename="{slug}.{extension}"'}
    # Filters are a visitor's own text, so they must not become keys.
    content = (
        write(source)
        if board.filters
        else revisions.cached(
            board.benchmark, f"export {extension} {source.board_url}", lambda: write(source)
        )
    )
    return HttpResponse(content, content_type, headers=headers)


@board_page()
@xframe_options_exempt
@briefly_cached
def embed(request: HttpRequest, slug: str) -> HttpResponse:
    board = board_of(request, slug)
    context = tables.page_context(board) | {"full_board": _board_url(request, board)}
    # Rendered without the request, so that it cannot touch the session or a cookie.
    page = render_to_string("sharing/embed.html", context)
    return HttpResponse(page, headers={"Content-Security-Policy": EMBED_POLICY})


@public_page
@reads()
@require_safe
@briefly_cached
@conditional_page
def badge(request: HttpRequest, row_id: UUID) -> HttpResponse:
    if (last := citations.last_entry(row_id)) is None:
        raise Http404
    return HttpResponse(badges.badge(citations.history(last).current or last), "image/svg+xml")


@require_safe
@briefly_cached
def board_card(request: HttpRequest, slug: str) -> HttpResponse:
    board = board_of(request, slug)
    entries = [row.entry for row in board.rows[: previews.PREVIEWED_ROWS]]
    tasks = wording.subset(board.version, board.task_set.size)
    tasks = tasks or f"{board.task_set.name} ({board.task_set.size})"
    subtitle = f"{tasks}, {board.version.name}"
    origin = wording.board_origin(board)
    # By what is drawn, so that made-up searches do not each cost a picture.
    key = f"card {board.task_set.id} {origin} {[entry.id for entry in entries]}"
    content = revisions.cached(
        board.benchmark,
        key,
        lambda: badges.board_card(board.benchmark.name, subtitle, origin, entries),
    )
    return HttpResponse(content, "image/png")


@require_safe
@briefly_cached
def cite_card(request: HttpRequest, id: UUID) -> HttpResponse:
    entry = get_object_or_404(citations.all_entries(), id=id)
    content = revisions.cached(
        entry.task_set.version.benchmark,
        f"card {id}",
        lambda: badges.entry_card(entry, previews.change_label(citations.history(entry))),
    )
    return HttpResponse(content, "image/png")


@require_safe
def cite(request: HttpRequest, id: UUID) -> HttpResponse:
    entry = get_object_or_404(citations.all_entries(), id=id)
    history = citations.history(entry)
    preview = previews.of_entry(request, entry, history)
    old_grader = citations.is_of_old_grader(entry)
    context = {
        "entry": entry,
        "version": entry.task_set.version,
        "history": history,
        # A retired entry may average a run that is no longer public.
        "run_urls": [] if entry.retired_at else run_urls([entry]).get(entry.id, []),
        "row_caveats": citations.caveats_of(entry),
        "spent": [each for key in spending.MEASURES if (each := spending.spent(entry, key))],
        "estimate_note": spending.estimate_note([entry]),
        "label": previews.change_label(history),
        "old_grader": old_grader,
        "regraded": citations.regraded(entry) if old_grader else None,
        "old_version": citations.is_of_old_version(entry),
        "preview": preview,
        "board_path": board_path_of(entry),
        "sentence": citations.quotation(entry),
        "bibtex": citations.bibtex(entry, preview.url),
        "badge": badges.snippets(request, entry),
    }
    return render(request, "sharing/cite.html", context)
