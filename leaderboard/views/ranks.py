"""Where a run's row ranks, or would rank if it were published."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from leaderboard import access
from leaderboard.boards.ranking import rank
from leaderboard.boards.rows import with_names
from leaderboard.models import Entry
from leaderboard.results import private_rows

NEIGHBOURS = 10
OWN_ROWS = 10


@never_cache
@require_safe
def rank_page(request: HttpRequest, id: UUID) -> HttpResponse:
    run = get_object_or_404(access.visible_runs(request.user), id=id)
    row = private_rows.row_of(run, request.user)
    [standing] = private_rows.standings_of([row])
    own = _own_rows(row, request.user)
    own_ranks = [each.rank for each in private_rows.standings_of(own)]
    context = {
        "run": run,
        "row": row,
        "standing": standing,
        "tables": [
            ("Among the public rows" if standing.rows > 1 else "Its row", _neighbours(row)),
            ("Where your other private runs would rank", list(zip(own, own_ranks, strict=True))),
        ],
    }
    return render(request, "leaderboard/rank.html", context)


def _neighbours(row: Entry) -> list[tuple[Entry, int | None]]:
    """The row and those nearest to it, in the board's order and with their ranks."""
    ranked = rank([row, *with_names(private_rows.rivals_of(row))])
    at = [each.entry for each in ranked].index(row)
    near = ranked[max(0, at - NEIGHBOURS) : at + NEIGHBOURS + 1]
    return [(each.entry, each.rank) for each in near]


def _own_rows(row: Entry, viewer: access.Viewer) -> list[Entry]:
    """The viewer's newest other private rows on the same board."""
    runs = access.own_runs(viewer).filter(version=row.task_set.version_id)
    pools = [
        pool
        for pool in private_rows.private_pools(runs)
        if pool.row_id != private_rows.board_row_id(row)
        and pool.scores[0].assessment.provenance == row.provenance
        and pool.scores[0].assessment.grader_id == row.grader_id
    ]
    return private_rows.entries_of(pools[::-1][:OWN_ROWS])
