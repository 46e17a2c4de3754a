"""Put runs on the board, and take them off."""

from collections.abc import Sequence

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet, prefetch_related_objects
from django.urls import reverse
from django.utils import timezone

from fullpass_formats.problems import InvalidInput
from leaderboard import events
from leaderboard.accounts.run_mail import MailTopic, tell_owner
from leaderboard.locks import lock
from leaderboard.models import Entry, Event, Grader, Run, RunStatus, User, Visibility
from leaderboard.results.entries import refresh_rows
from leaderboard.reviews import flags

_ASKED_FOR = (Visibility.PUBLISHED, Visibility.IN_REVIEW)


def refuse_scripted(grader: Grader) -> None:
    """Stand-ins for a model, such as the one in the tests, go by the name "scripted"."""
    if any(":scripted" in model for model in (grader.judge_model, grader.refuter_model)):
        message = "A scripted judge gave these verdicts, so they cannot be published."
        raise InvalidInput.because("scripted_judge", message)


def is_promised(run: Run) -> bool:
    """Whether it goes to the board, or to review, as soon as it is graded."""
    return run.publish_when_graded and not run.is_finished


def _check_publishable(runs: Sequence[Run]) -> None:
    prefetch_related_objects(runs, "owner", "assessment__grader")
    for run in runs:
        if run.status in (RunStatus.REJECTED, RunStatus.CANCELLED):
            message = f"A {run.status} run has no scores to publish. Submit it again."
            raise InvalidInput.because("not_graded", message)
        if run.owner and run.owner.is_deleted:
            message = "This run's owner has deleted their account, so it cannot be published."
            raise InvalidInput.because("owner_deleted", message)
        if run.owner and run.owner.suspended_at:
            message = "This run's owner is suspended, so it cannot be published."
            raise InvalidInput.because("owner_suspended", message)
        if run.assessment and run.assessment.grader:
            refuse_scripted(run.assessment.grader)


@transaction.atomic
def publish(run: Run, actor: User | None, reason: str = "") -> None:
    """Publish now, or once graded.

    It awaits review unless a maintainer or the operator asks, and always while it has a flag.
    """
    lock(run)
    publish_all([run], actor, reason)


def publish_all(runs: Sequence[Run], actor: User | None, reason: str = "") -> None:
    """`publish`, for locked runs. Each row changes once, and shows no mean of only some of them."""
    in_review = {run for run in runs if run.visibility == Visibility.IN_REVIEW}
    if published := mark_published(runs, actor, reason):
        refresh_rows(published, Entry.Change.PUBLISHED)
    for run in published:
        if run in in_review and actor != run.owner:
            tell_owner(run, MailTopic.APPROVED, reason)


def mark_published(runs: Sequence[Run], actor: User | None, reason: str = "") -> list[Run]:
    """Returns those that have become public. The caller refreshes their rows."""
    _check_publishable(runs)
    # Also of a graded run, as its copy on a later version takes over the request.
    set_asker(runs, actor)
    _update([run for run in runs if run.status != RunStatus.GRADED], publish_when_graded=True)
    graded = [run for run in runs if run.status == RunStatus.GRADED]
    waiting = [run for run in graded if run.visibility != Visibility.PUBLISHED]
    cleared = flags.without_open_flags(waiting) if actor is None or actor.is_maintainer else []
    _update(cleared, visibility=Visibility.PUBLISHED, published_at=timezone.now())
    events.record_for_all(events.Tag.RUN_PUBLISHED, cleared, actor, reason)
    request_review([run for run in waiting if run.visibility not in _ASKED_FOR], actor)
    return cleared


def set_asker(runs: Sequence[Run], actor: User | None) -> None:
    """Whoever holds a narrower token must not borrow the rights of the maintainer who made it."""
    if actor and actor.is_narrowed:
        _update([run for run in runs if run.publish_asked_by_id], publish_asked_by=None)
        _update([run for run in runs if not run.sent_by_id], sent_by=actor)
    else:
        _update([run for run in runs if run.sent_by_id], publish_asked_by=actor)


def request_review(runs: Sequence[Run], actor: User | None, reason: str = "") -> None:
    """Put locked, graded runs in the maintainers' queue."""
    _check_publishable(runs)
    _update(runs, visibility=Visibility.IN_REVIEW)
    events.record_for_all(events.Tag.RUN_REVIEW_REQUESTED, runs, actor, reason)


@transaction.atomic
def withdraw(run: Run, actor: User | None, reason: str = "") -> None:
    """Take a run off the board, or take back the request to publish it."""
    lock(run)
    withdraw_all([run], actor, reason)


def withdraw_all(runs: Sequence[Run], actor: User | None, reason: str = "") -> None:
    """`withdraw`, for locked runs. Each row changes once."""
    if public := mark_withdrawn(runs, actor, reason):
        refresh_rows(public, Entry.Change.WITHDRAWN)


def mark_withdrawn(runs: Sequence[Run], actor: User | None, reason: str = "") -> list[Run]:
    """Returns those that were public. The caller refreshes their rows."""
    public = [run for run in runs if run.visibility == Visibility.PUBLISHED]
    shown = [run for run in runs if run.visibility in _ASKED_FOR]
    # An unfinished upload may yet give way to its twin, which an event would prevent.
    promised = [run for run in runs if is_promised(run) and run.status != RunStatus.UPLOADING]
    events.record_for_all(events.Tag.RUN_WITHDRAWN, shown + promised, actor, reason)
    _take_down(shown)
    _update(runs, publish_when_graded=False)
    return public


def _take_down(runs: Sequence[Run]) -> None:
    _update([run for run in runs if run.published_at], visibility=Visibility.WITHDRAWN)
    _update([run for run in runs if not run.published_at], visibility=Visibility.PRIVATE)


def _update(runs: Sequence[Run], **values: object) -> None:
    """Both the rows and the objects."""
    Run.objects.filter(id__in=[run.id for run in runs]).update(**values)
    for run in runs:
        for name, value in values.items():
            setattr(run, name, value)


def _lock_in_review(run: Run) -> None:
    lock(run)
    if run.visibility != Visibility.IN_REVIEW:
        raise InvalidInput.because("not_in_review", "This run no longer waits for review.")


@transaction.atomic
def approve(run: Run, maintainer: User, reason: str = "", *, seen: str = "") -> None:
    """Unlike `publish`, this fails if the owner has taken the request back meanwhile.

    `seen` is the id of the assessment whose flags the maintainer has read, and so dismisses.
    """
    _lock_in_review(run)
    if seen:
        flags.dismiss_all(run, maintainer, seen)
    elif flags.open_flags(run):
        page = settings.SITE_URL + reverse("review-run", args=[run.id])
        raise InvalidInput.because("flagged", f"{run} is flagged. Read its flags first, at {page}")
    publish(run, maintainer, reason)


@transaction.atomic
def decline(run: Run, maintainer: User, reason: str) -> None:
    _lock_in_review(run)
    if not reason:
        raise InvalidInput.because("required", "Give a reason, so that its owner can fix the run.")
    _take_down([run])
    events.record(events.Tag.RUN_DECLINED, run, maintainer, reason)
    tell_owner(run, MailTopic.DECLINED, reason)


def decisions() -> QuerySet[Event]:
    """The events that asked for a run to be published, or settled whether it is."""
    tags = events.Tag
    changes = [tags.RUN_REVIEW_REQUESTED, tags.RUN_PUBLISHED, tags.RUN_DECLINED, tags.RUN_WITHDRAWN]
    return Event.objects.filter(tag__in=changes)
