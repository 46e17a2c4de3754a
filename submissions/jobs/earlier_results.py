"""Find the result that an equal app already has, so that it need not be graded again."""

from django.db.models import Q

from grading.options import GradingOptions
from grading.reuse import reuse_key
from leaderboard.models import Run, Solution, Task, TaskResult, Visibility


def key_of(task: Task, solution: Solution, options: GradingOptions) -> str:
    judged = task.criteria.filter(has_check=False).exists()
    app = [solution.tree, solution.patch, solution.layer]
    return reuse_key([task.key, task.tree], app, options, judged=judged)


def copy_of_earlier(key: str, run: Run) -> TaskResult | None:
    """An unsaved copy of the newest result with this key, as its grader gave it.

    Another person's private run does not count: a grade that came at once would reveal it.
    """
    if not key:
        return None
    may_be_seen = Q(assessment__run__visibility=Visibility.PUBLISHED) | Q(
        assessment__run__owner=run.owner_id
    )
    earlier = (
        TaskResult.objects.filter(
            may_be_seen,
            reuse_key=key,
            # SQLite uses a partial index only for a query that repeats its condition.
            reuse_key__gt="",
            original=None,
            assessment__is_draft=False,
            assessment__evidence_dropped_at=None,
        )
        .order_by("id")
        .last()
    )
    if earlier:
        earlier.pk, earlier._state.adding = None, True
    return earlier
