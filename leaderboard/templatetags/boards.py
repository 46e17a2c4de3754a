"""The heading and the controls that the pages of a board share."""

from typing import Any, NamedTuple
from urllib.parse import urlencode

from django import template
from django.template import RequestContext
from django.urls import reverse
from django.utils.text import capfirst

from leaderboard.boards.ranking import Board
from leaderboard.boards.rows import RUN_BY
from leaderboard.exports import wording
from leaderboard.models import Provenance
from leaderboard.results.spending import MEASURES

register = template.Library()
register.filter("limits", wording.limits)
register.filter("figure_name", wording.figure_name)

_MODES = {"agentic": "Agentic: with tools", "single_pass": "Single pass: one reply"}
_SORTS = {
    "full_pass": "By completion",
    "strict": "By coverage",
    "graded": "By coverage with partial credit",
    **{key: f"By {str(measure).lower()}" for key, measure in MEASURES.items()},
}


class Link(NamedTuple):
    label: str
    url: str
    is_current: bool
    # Of tasks or of rows, as text: a template takes far longer to write a number.
    size: str = ""


class Select(NamedTuple):
    name: str
    chosen: str
    # Each value and its label.
    options: list[tuple[str, str]]


@register.inclusion_tag("board/header.html")
def board_header(board: Board, here: str) -> dict[str, Any]:
    """`here` is the name of the page's route. A page with nothing to show gets no link."""
    sections = {
        "board": ("Ranking", True),
        "task-map": ("Tasks", board.has_task_results),
        "grid": ("Harnesses", True),
        "charts": ("Charts", bool(board.ranking)),
        "about": ("About", True),
    }
    slug, query = board.benchmark.slug, board.query()
    links = [
        Link(label, f"{reverse(route, args=[slug])}?{query}", route == here)
        for route, (label, has_content) in sections.items()
        if has_content or route == here
    ]
    current = next(v for v in board.versions if v.id == board.benchmark.current_version_id)
    return {
        "board": board,
        "sections": links,
        "newer": current != board.version and current,
        "subset": subset(board),
    }


@register.filter
def subset(board: Board) -> str:
    return wording.subset(board.version, max(each.size for each in board.task_sets))


@register.inclusion_tag("board/controls.html", takes_context=True)
def board_controls(
    context: RequestContext, board: Board, filters: bool = False, same_tasks: bool = False
) -> dict[str, Any]:
    """Only what offers a choice is shown. `same_tasks` leaves out tracks and versions.

    A page's own parameters, in its context as `kept`, stay through any change.
    """
    path = context.request.path
    if path == reverse("home"):
        path = board.benchmark.get_absolute_url()
    kept: dict[str, str] = context.get("kept") or {}
    groups = _task_choices(board, path, kept) if not same_tasks else {}
    groups |= _source_choices(board, path, kept)
    choices = {name: links for name, links in groups.items() if len(links) > 1}
    tracks = choices.pop("Tasks", [])
    has_form = filters and (len(board.ranking) > 1 or bool(board.filters))
    return {
        "board": board,
        "path": path,
        "kept": kept,
        "unfiltered": urlencode(board.identity | kept),
        "tracks": tracks,
        "choices": choices,
        "summary": [link.label for links in choices.values() for link in links if link.is_current]
        + ([_SORTS[board.sort]] if has_form else []),
        "selects": _selects(board) if has_form else [],
        "is_filtered": filters and bool(board.filters),
    }


def _task_choices(board: Board, path: str, kept: dict[str, str]) -> dict[str, list[Link]]:
    tracks = [
        Link(
            each.name,
            f"{path}?{board.query(track=each.key, **kept)}",
            each == board.task_set,
            f"{each.size:,}",
        )
        for each in board.task_sets
    ]
    versions = [
        Link(
            str(capfirst(each.name)),
            f"{path}?{urlencode({'version': each.label})}",
            each == board.version,
        )
        for each in board.versions
    ]
    return {"Tasks": tracks, "Version": versions}


def _source_choices(board: Board, path: str, kept: dict[str, str]) -> dict[str, list[Link]]:
    sources = [
        Link(
            each.label,
            f"{path}?{board.query(provenance=each.value, **kept)}",
            each == board.provenance,
            f"{rows:,}",
        )
        for each, rows in board.rows_by_provenance.items()
        if rows or each == board.provenance
    ]
    graders = [
        Link(str(each), f"{path}?{board.query(grader=each.slug, **kept)}", each == board.grader)
        for each in (board.graders if board.provenance == Provenance.GRADED else [])
    ]
    return {"Source": sources, "Grader": graders}


def _selects(board: Board) -> list[Select]:
    filters, contents = board.filters, board.contents
    runners = RUN_BY if len(contents.run_by) > 1 or filters.run_by else {}
    offered = {
        "model": (filters.model, {"": "Any model"}),
        "harness": (filters.harness, {"": "Any harness"} | contents.harnesses),
        "mode": (filters.mode, {"": "Any mode"} | (_MODES if len(contents.modes) > 1 else {})),
        "run_by": (filters.run_by, {"": "Run by anyone"} | runners),
        "sort": (board.sort, {key: _SORTS[key] for key in contents.sorts}),
    }
    # A filter that came with the address stays in sight, even where it matches no row.
    return [
        Select(name, chosen, list((labels | {chosen: labels.get(chosen, chosen)}).items()))
        for name, (chosen, labels) in offered.items()
        if chosen or len(labels) > 2
    ]
