"""Notice work that is due while no worker attends to its queue.

An idle worker takes due work at once, and a busy one renews a lease. So workers need no heartbeat
of their own: work that stays due while neither happens has nobody.
"""

from django.conf import settings
from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from fullpass_formats.problems import Problem
from leaderboard.models import Run
from submissions.jobs import counters
from submissions.jobs.leases import in_seconds
from submissions.models import Chore, Job

QUIET_SECONDS = 60


def unattended_queues(jobs: QuerySet[Job]) -> list[str]:
    """The queues in which some of these jobs have long been due, with no sign of a worker."""
    # A job whose pause has ended, or whose message was lost, first waits for the sweep.
    long_ago = in_seconds(-max(QUIET_SECONDS, 3 * settings.SWEEP_SECONDS))
    overdue = jobs.filter(
        Q(state=Job.State.WAITING, due_at__lt=long_ago)
        | Q(state=Job.State.RUNNING, lease_until__lt=long_ago)
    )
    held = Job.objects.filter(state=Job.State.RUNNING, lease_until__gte=Now())
    recent = Chore.objects.filter(ran_at__gte=long_ago)
    return [
        queue
        for queue in overdue.order_by("queue").values_list("queue", flat=True).distinct()
        if not held.filter(queue=queue).exists()
        and not recent.filter(name=counters.worker_of(queue)).exists()
    ]


def warnings_of(run: Run) -> list[dict[str, str | None]]:
    """Those that the run has stored, after any that hold only for now."""
    queues = [] if run.is_finished else unattended_queues(run.jobs.all())
    return [*(_no_worker(queue).as_json() for queue in queues), *run.warnings]


def _no_worker(queue: str) -> Problem:
    message = (
        f"No {queue} worker has taken any work for over a minute, so this run is not moving. It "
        "is kept, and goes on when one does. Tell the site's maintainers."
    )
    return Problem("no_worker", message)
