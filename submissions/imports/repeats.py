"""Warn that imported results join earlier ones, since a correction looks like a repeat."""

from collections.abc import Sequence

from fullpass_formats.problems import Problem
from leaderboard.models import Run, Visibility
from leaderboard.results.row_identity import RowIdentity

JOINS_EARLIER_RUNS = "joins_earlier_runs"
_RUNS_NAMED = 5


def joined_runs(stored: Sequence[tuple[Run, bool]]) -> list[Problem]:
    """Takes the runs of one import, each with whether it is new."""
    if not (new := [run for run, is_new in stored if is_new]):
        return []
    rows, given = set(map(RowIdentity.of_run, new)), {run.id for run, _ in stored}
    published = new[0].version.runs.filter(
        owner=new[0].owner, visibility=Visibility.PUBLISHED, imported__isnull=False
    )
    earlier = [run for run in published if run.id not in given and RowIdentity.of_run(run) in rows]
    if not earlier:
        return []
    named = ", ".join(run.get_absolute_url() for run in earlier[:_RUNS_NAMED])
    more = f" and {len(earlier) - _RUNS_NAMED} more" if len(earlier) > _RUNS_NAMED else ""
    message = (
        "The board averages these results with earlier runs under the same tags. If they are a "
        f"correction, withdraw those: {named}{more}."
    )
    return [Problem(JOINS_EARLIER_RUNS, message)]
