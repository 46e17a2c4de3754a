"""A run's owner disputes a task's grade, and a maintainer closes the dispute."""

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.utils import timezone

from fullpass_formats.problems import InvalidInput
from leaderboard import events
from leaderboard.access import Viewer, is_owner
from leaderboard.accounts.run_mail import MailTopic, tell_owner
from leaderboard.locks import lock
from leaderboard.models import Assessment, Dispute, Grader, Review, Run, TaskResult, User
from leaderboard.reviews.assignment import reviewable_results

# Closed ones count too: each costs a maintainer's time, and tells a little about hidden criteria.
MAX_PER_RUN = 10


def may_dispute(viewer: Viewer, result: TaskResult) -> bool:
    run = result.assessment.run
    return (
        is_owner(viewer, run)
        and reviewable_results().filter(id=result.id).exists()
        and not run.disputes.filter(task=result.task_id, state=Dispute.State.OPEN).exists()
    )


@transaction.atomic
def open_dispute(
    run: Run, owner: User, task_key: str, reason: str, assessment: Assessment | None = None
) -> Dispute:
    """Dispute the grade by `assessment`'s grader, or else the one that the run's page shows."""
    if not is_owner(owner, run):
        raise PermissionDenied("Only a run's owner can dispute its grades.")
    reason = events.checked_reason(reason)
    lock(run)
    task = None if "\0" in task_key else run.version.tasks.filter(key=task_key).first()
    if task is None:
        raise InvalidInput.because("unknown_task", f"This benchmark has no task {task_key!r}.")
    assessment = assessment or run.assessment
    grader = assessment.grader if assessment else None
    results = reviewable_results().filter(assessment__run=run, assessment__grader=grader, task=task)
    if grader is None or (result := results.first()) is None:
        message = (
            f"Task {task.key} has no verdicts to review. A task can be disputed once its run "
            "has been graded here, if its app was built and judged."
        )
        raise InvalidInput.because("not_disputable", message)
    if run.disputes.filter(task=task, state=Dispute.State.OPEN).exists():
        raise InvalidInput.because("already_disputed", f"Task {task.key} has an open dispute.")
    if run.disputes.count() >= MAX_PER_RUN:
        message = f"This run has had {MAX_PER_RUN} disputes, which is the limit."
        raise InvalidInput.because("too_many_disputes", message)
    events.record(events.Tag.TASK_DISPUTED, run, owner, f"Task {task.key}")
    return run.disputes.create(task=task, grader=grader, reason=reason, verdicts=result.verdicts)


def follow_regrade(run: Run, grader: Grader) -> None:
    """Turn a locked run's open disputes to its new grade, so that a correction reaches that."""
    still_open = run.disputes.filter(state=Dispute.State.OPEN)
    Review.objects.filter(dispute__in=still_open, answer="").delete()
    still_open.update(grader=grader)


def disputed_result(dispute: Dispute) -> TaskResult | None:
    """The disputed task's grade as it is now."""
    return TaskResult.objects.filter(
        assessment__run=dispute.run_id,
        assessment__grader=dispute.grader_id,
        assessment__is_live=True,
        task=dispute.task_id,
    ).first()


def outcome_now(dispute: Dispute) -> Dispute.State:
    """It follows from what happened to the task's verdicts while the dispute was open."""
    result = disputed_result(dispute)
    changed = result and result.verdicts != dispute.verdicts
    return Dispute.State.CORRECTED if changed else Dispute.State.UPHELD


@transaction.atomic
def close(dispute: Dispute, maintainer: User, answer: str = "") -> None:
    """The run's owner reads the answer."""
    lock(dispute.run)
    dispute.refresh_from_db()
    if dispute.state != Dispute.State.OPEN:
        raise InvalidInput.because("closed", "This dispute has been closed already.")
    dispute.answer = events.checked_reason(answer) if answer.strip() else ""
    dispute.state, dispute.closed_at = outcome_now(dispute), timezone.now()
    dispute.save(update_fields=["answer", "state", "closed_at"])
    public = f"Task {dispute.task.key}: {dispute.get_state_display().lower()}"
    events.record(events.Tag.DISPUTE_CLOSED, dispute.run, maintainer, public)
    tell_owner(dispute.run, MailTopic.DISPUTE_CLOSED, f"{public}.\n\n{dispute.answer}".strip())
