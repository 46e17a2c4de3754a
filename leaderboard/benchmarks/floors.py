"""The floor of a board: what the untouched starting apps score."""

from collections.abc import Mapping, Sequence

from django.db import transaction

from fullpass_formats.grades.scoring import report
from fullpass_formats.grades.verdicts import Verdict
from leaderboard.caching import revisions
from leaderboard.models import BenchmarkVersion, Grader


@transaction.atomic
def keep_floor(
    version: BenchmarkVersion, grader: Grader, verdicts: Mapping[str, Sequence[Verdict]]
) -> None:
    revisions.bump(version.benchmark_id)
    tracks = dict(version.tasks.values_list("key", "track"))
    for task_set in version.task_sets.all():
        counts = task_set.for_uploads().counts
        if not (held := {k: verdicts[k] for k, track in tracks.items() if counts(k, track)}):
            continue
        summary = report(held)["summary"]
        task_set.floors[grader.slug] = {m: summary[m] for m in ("full_pass", "strict", "graded")}
        task_set.save(update_fields=["floors"])
