"""A maintainer's last resorts for a run that stays stalled."""

from django.db import transaction

from fullpass_formats.problems import InvalidInput, Problem
from leaderboard import events
from leaderboard.locks import lock
from leaderboard.models import Run, RunStatus, User
from submissions.jobs.task_grading import blame_app, doubtful_stalls
from submissions.regrading.carry_over import may_carry
from submissions.uploads import intake


def zeroing_obstacle(run: Run) -> Problem | None:
    """Why this run's stalled tasks may not be scored zero."""
    if not doubtful_stalls(run).exists():
        return Problem("nothing_to_zero", "No task is stalled on a fault that an app can cause.")
    if may_carry(run):
        message = "A later version of the benchmark may have fixed the cause. Carry the run over."
        return Problem("carry_over_first", message)
    return None


@transaction.atomic
def zero_stalled_tasks(run: Run, actor: User, reason: str) -> None:
    lock(run)
    if problem := zeroing_obstacle(run):
        raise InvalidInput([problem])
    blame_app(run, actor, reason)


@transaction.atomic
def cancel_and_refund(run: Run, actor: User) -> None:
    """For a stalled run that can be neither resumed nor carried over."""
    lock(run)
    if run.status != RunStatus.STALLED:
        raise InvalidInput.because("wrong_state", f"This run is {run.status}, and not stalled.")
    events.record(events.Tag.RUN_REFUNDED, run, actor)
    message = "A maintainer cancelled this run, which the site could not grade. It costs no quota."
    intake.cancel(run, actor, [Problem("refunded", message)])
