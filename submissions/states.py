"""A run's states. Only this module changes one."""

from collections.abc import Sequence

from django.db.models import OuterRef, Subquery

from fullpass_formats.problems import InvalidInput, Problem
from leaderboard import events, masking
from leaderboard.accounts.run_mail import MailTopic, tell_owner
from leaderboard.events import Tag
from leaderboard.models import Assessment, Run, RunStatus, User
from leaderboard.results.entries import recount_unpublished

UPLOADING, VALIDATING, GRADING = RunStatus.UPLOADING, RunStatus.VALIDATING, RunStatus.GRADING
GRADED, REJECTED = RunStatus.GRADED, RunStatus.REJECTED
CANCELLED, STALLED = RunStatus.CANCELLED, RunStatus.STALLED

TRANSITIONS: dict[str, set[RunStatus]] = {
    UPLOADING: {VALIDATING, REJECTED, CANCELLED},
    VALIDATING: {GRADING, GRADED, REJECTED, CANCELLED, STALLED},
    GRADING: {GRADED, CANCELLED, STALLED},
    STALLED: {VALIDATING, GRADING, GRADED, REJECTED, CANCELLED},
    GRADED: set(),
    REJECTED: set(),
    CANCELLED: set(),
}
TAGS = {
    VALIDATING: Tag.RUN_SUBMITTED,
    GRADING: Tag.RUN_GRADING,
    GRADED: Tag.RUN_GRADED,
    REJECTED: Tag.RUN_REJECTED,
    CANCELLED: Tag.RUN_CANCELLED,
    STALLED: Tag.RUN_STALLED,
}


def move(
    run: Run, status: RunStatus, errors: Sequence[Problem] = (), actor: User | None = None
) -> None:
    """Call in a transaction that has locked the run. Staying in a state only updates `errors`."""
    if changes := status != run.status:
        if status not in TRANSITIONS[run.status]:
            message = f"This run is {run.status}, so it cannot be {status}."
            raise InvalidInput.because("wrong_state", message)
        events.record(TAGS[status], run, actor, masking.masked(errors[0].message) if errors else "")
    listed = masking.masked_json([error.as_json() for error in errors])
    if changes or listed != run.errors:
        run.status, run.errors = status, listed
        run.save(update_fields=["status", "errors"])
    if changes and status == REJECTED:
        tell_owner(run, MailTopic.REJECTED)
    # A stalled run's other tasks go on, so its first result may come after it has stalled.
    if status in (CANCELLED, STALLED) and run.assessment_id:
        recount_unpublished(run)


def finish_staged(runs: Sequence[Run], owner: User | None, sent_by: User | None = None) -> None:
    """Take an import's locked runs through validating to graded, and give them to their owner."""
    graded = Assessment.objects.filter(run=OuterRef("id")).values("id")
    staged = Run.objects.filter(id__in=[run.id for run in runs], status=UPLOADING)
    moved = staged.update(status=GRADED, owner=owner, sent_by=sent_by, assessment=Subquery(graded))
    if moved != len(runs):
        raise InvalidInput.because("wrong_state", "A maintainer cancelled one of these runs.")
    events.record_for_all(TAGS[VALIDATING], runs, sent_by or owner)
    events.record_for_all(TAGS[GRADED], runs, None)
