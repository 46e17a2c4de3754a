"""Notice a queue that has due jobs and no worker.

An idle worker takes due work at once, and a busy one renews a lease. So workers need no heartbeat
of their own: if a job stays due while neither happens, its queue has no worker.
"""

from collections import defaultdict
from collections.abc import Sequence
from uuid import UUID

from django.conf import settings
from django.db.models import Q, QuerySet, Value
from django.db.models.functions import Concat, Now

from fullpass_formats.problems import Problem
from leaderboard.models import Run
from submissions.jobs import counters
from submissions.jobs.leases import in_seconds
from submissions.models import Chore, Job

QUIET_SECONDS = 60


def _overdue_and_unattended() -> QuerySet[Job]:
    # A job whose pause has ended, or whose message was lost, first waits for the sweep.
    long_ago = in_seconds(-max(QUIET_SECONDS, 3 * settings.SWEEP_SECONDS))
    held = Job.objects.filter(state=Job.State.RUNNING, lease_until__gte=Now())
    recent = Chore.objects.filter(ran_at__gte=long_ago)
    overdue = Job.objects.filter(
        Q(state=Job.State.WAITING, due_at__lt=long_ago)
        | Q(state=Job.State.RUNNING, lease_until__lt=long_ago)
    )
    noted = Concat("queue", Value(counters.WORKER))
    return (
        overdue.exclude(queue__in=held.values("queue"))
        .alias(noted=noted)
        .exclude(noted__in=recent.values("name"))
        .order_by("queue")
    )


def unattended_queues() -> list[str]:
    """The queues in which some jobs have long been due, with no sign of a worker."""
    queues = _overdue_and_unattended().values_list("queue", flat=True).distinct()
    # Anyone may read these, and the rest of a launch's queue names its harness and provider.
    return list(dict.fromkeys(queue.partition("_")[0] for queue in queues))


def worker_warnings(runs: Sequence[Run]) -> dict[UUID, list[Problem]]:
    """A warning for each of these runs that waits in a queue with no worker."""
    jobs = _overdue_and_unattended().filter(run__in=[run for run in runs if not run.is_finished])
    warnings = defaultdict(list)
    for run_id, queue in jobs.values_list("run", "queue").distinct():
        warnings[run_id].append(_no_worker(queue))
    return dict(warnings)


def _no_worker(queue: str) -> Problem:
    message = (
        f"No {queue} worker has taken any work for over a minute, so this run is not moving. It "
        "is kept, and goes on when one does. Tell the site's maintainers."
    )
    if queue == Job.Queue.CONTAINERS:
        message = (
            "This run waits for a worker with a container engine (Docker or Podman), and none has "
            "taken work for over a minute. It is kept until one does. Tell the site's maintainers."
        )
    if queue.startswith(Job.AGENTS):
        _, harness, _, provider, *engine = queue.split("_")
        message = (
            f"No worker has the pinned version of {harness} with the key for {provider}"
            f"{' and a container engine' if engine else ''}, so tasks wait until one does. Tell "
            "the site's operator, whom `fullpass doctor` shows what a worker lacks."
        )
    return Problem("no_worker", message)
