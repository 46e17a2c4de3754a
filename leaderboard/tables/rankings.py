"""A board's rows as a table: the only way that a ranked row reaches a page."""

from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

from django.urls import reverse
from django.utils.safestring import SafeString

from leaderboard import formatting
from leaderboard.analysis.leads import Lead
from leaderboard.boards.ranking import Board, RankedRow
from leaderboard.exports import wording
from leaderboard.models import Assessment, Entry, Provenance
from leaderboard.results import spending
from leaderboard.tables.rendering import render_table, url_maker


class _Line(NamedTuple):
    row: RankedRow
    source: str
    source_url: str
    cite_url: str
    spent: list[spending.Spent | None]
    # Its comparison with the leader, if the two are too close to call.
    close_url: str


def ranking_table(
    board: Board,
    rows: Sequence[RankedRow],
    runs: dict[UUID, list[str]],
    *,
    lead: Lead | None = None,
    pickable: bool = False,
) -> SafeString:
    """`runs` is from `run_urls`. With `lead` it is the board's own page, so the headings sort."""
    measures, cite = board.contents.measures, url_maker("cite")
    close = {entry.id for entry in lead.close} if lead and lead.gaps else set()
    against_leader = f"{reverse('compare')}?a={lead.leader.row_id}&b=" if lead else ""
    short = len(board.contents.citations) == 1

    def line(row: RankedRow) -> _Line:
        entry = row.entry
        cite_url, own = cite(entry.id), runs.get(entry.id, [])
        is_one_run = len(own) == 1 and entry.provenance != Provenance.PUBLISHED
        return _Line(
            row,
            wording.source(entry, short=short),
            own[0] if is_one_run else f"{cite_url}#runs",
            cite_url,
            [spending.spent(entry, key) for key in measures],
            f"{against_leader}{entry.row_id}" if entry.id in close else "",
        )

    path = board.benchmark.get_absolute_url()
    sorts = ["full_pass", "strict", *measures] if lead else []
    return render_table(
        "ranking",
        board=board,
        lines=list(map(line, rows)),
        measures={key: spending.MEASURES[key] for key in measures},
        sort_urls={key: f"{path}?{board.query(sort=key)}" for key in sorts},
        pickable=pickable,
        model_url=url_maker("model"),
        harness_url=url_maker("harness"),
        limits=wording.limits(board.version),
        not_reported=formatting.NOT_REPORTED,
    )


def run_urls(entries: Sequence[Entry]) -> dict[UUID, list[str]]:
    """For each entry, the pages of the very gradings that it averages, oldest first."""
    counted = Assessment.objects.filter(entries__in=[entry.id for entry in entries])
    run_url, assessment_url = url_maker("run"), url_maker("assessment")
    urls: dict[UUID, list[str]] = {}
    for entry, own, run, shown in counted.values_list("entries", "id", "run", "run__assessment"):
        urls.setdefault(entry, []).append(run_url(run) if own == shown else assessment_url(own))
    return urls


def single_run_urls(rows: Sequence[RankedRow]) -> dict[UUID, list[str]]:
    """A row with repeats links to its cite page, which lists them, so it needs none of these."""
    return run_urls([row.entry for row in rows if row.entry.runs == 1])
