"""A board's rows as a table: the only way that a ranked row reaches a page."""

from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.safestring import SafeString

from leaderboard import formatting
from leaderboard.analysis.leads import Lead
from leaderboard.boards.ranking import Board
from leaderboard.boards.rows import RankedRow
from leaderboard.exports import wording
from leaderboard.exports.links import url_maker
from leaderboard.models import Assessment, Entry, Provenance
from leaderboard.results import spending


class _Line(NamedTuple):
    """As text where it can be: a template is slow to write numbers and to reverse routes."""

    entry: Entry
    rank: str
    rank_range: str
    model_url: str
    harness_url: str
    source: str
    source_url: str
    cite_url: str
    # Its comparison with the leader, if the two are too close to call.
    close_url: str
    caveats: list[str]
    # Where the interval's figures go, as a CSS class and a style.
    bounds_side: str
    bounds_style: str
    has_partial_credit: bool
    spent: list[spending.Spent | None]


def ranking_table(
    board: Board,
    rows: Sequence[RankedRow],
    runs: dict[UUID, list[str]],
    *,
    lead: Lead | None = None,
    pickable: bool = False,
) -> SafeString:
    """`runs` is from `run_urls`. With `lead` it is the board's own page, so the headings sort."""
    measures, limits = board.contents.measures, wording.limits(board.version)
    cite_url, model_url, harness_url = map(url_maker, ("cite", "model", "harness"))
    close = {entry.id for entry in lead.close} if lead and lead.gaps else set()
    by_completion = board.sort not in ("strict", "graded")
    tied = {*close, lead.leader.id} if lead and close and by_completion else set()
    against_leader = f"{reverse('compare')}?a={lead.leader.row_id}&b=" if lead else ""
    short = len(board.contents.citations) == 1

    def line(row: RankedRow) -> _Line:
        entry, (best, worst) = row.entry, row.rank_range or (0, 0)
        # The intervals can part two rows that the paired test cannot, and the test decides.
        if entry.id in tied:
            best, worst = 1, max(worst, len(tied)) if row.rank == 1 else worst
        own, (low, high) = runs.get(entry.id, []), entry.full_pass_interval
        is_one_run = len(own) == 1 and entry.provenance != Provenance.PUBLISHED
        return _Line(
            entry=entry,
            rank=str(row.rank or "\N{EN DASH}"),
            rank_range=f"{best}\N{EN DASH}{worst}" if best != worst else "",
            model_url=model_url(entry.model.slug),
            harness_url=harness_url(entry.harness_version.harness.slug),
            source=wording.source(entry, short=short, marked=True),
            source_url=own[0] if is_one_run else f"{cite_url(entry.id)}#runs",
            cite_url=cite_url(entry.id),
            close_url=f"{against_leader}{entry.row_id}" if entry.id in close else "",
            caveats=wording.row_caveats(entry, limits),
            bounds_side="before" if low > 45 else "within" if high > 75 else "after",
            bounds_style=f"--low:{int(low)};--high:{int(high) + 1}",
            has_partial_credit=(entry.graded or 0) - (entry.strict or 0) >= 0.05,
            spent=[spending.spent(entry, key) for key in measures],
        )

    path = board.benchmark.get_absolute_url()
    urls = {key: f"{path}?{board.query(sort=key)}" for key in board.contents.sorts} if lead else {}
    context = {
        "board": board,
        "tasks": formatting.counted(board.task_set.size, "task"),
        "lines": list(map(line, rows)),
        "measures": [(key, spending.MEASURES[key], urls.get(key)) for key in measures],
        "sort_urls": urls,
        "pickable": pickable,
    }
    return render_to_string("tables/ranking.html", context)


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
