"""Put runs on the board, and take them off."""

from collections.abc import Sequence

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from fullpass_formats.problems import InvalidInput
from leaderboard import events
from leaderboard.accounts.run_mail import MailTopic, tell_owner
from leaderboard.locks import lock
from leaderboard.models import Entry, Event, Grader, Run, RunStatus, User, Visibility
from leaderboard.results.entries import refresh_entries
from leaderboard.reviews import flags


def refuse_scripted(grader: Grader) -> None:
    """Stand-ins for a model, such as the one in the tests, go by the name "scripted"."""
    if any(":scripted" in model for model in (grader.judge_model, grader.refuter_model)):
        message = "A scripted judge gave these verdicts, so they cannot be published."
        raise InvalidInput.because("scripted_judge", message)


def is_promised(run: Run) -> bool:
    """Whether it goes to the board, or to review, as soon as it is graded."""
    return run.publish_when_graded and not run.is_finished


def _check_publishable(run: Run) -> None:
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
    _check_publishable(run)
    was = run.visibility
    if run.status != RunStatus.GRADED:
        run.publish_when_graded = True
        # Whoever holds a narrower token must not borrow the rights of the maintainer who made it.
        if actor and actor.is_narrowed:
            run.sent_by, run.publish_asked_by = run.sent_by or actor, None
        else:
            run.publish_asked_by = actor if run.sent_by else None
        run.save(update_fields=["publish_when_graded", "sent_by", "publish_asked_by"])
    elif was == Visibility.PUBLISHED:
        return
    elif (actor is None or actor.is_maintainer) and not flags.open_flags(run):
        mark_published(run, actor, reason)
        refresh_entries(run, Entry.Change.PUBLISHED)
        if was == Visibility.IN_REVIEW and actor != run.owner:
            tell_owner(run, MailTopic.APPROVED, reason)
    elif was != Visibility.IN_REVIEW:
        request_review(run, actor)


def request_review(run: Run, actor: User | None, reason: str = "") -> None:
    """Put a locked, graded run in the maintainers' queue."""
    _check_publishable(run)
    run.visibility = Visibility.IN_REVIEW
    run.save(update_fields=["visibility"])
    events.record(events.Tag.RUN_REVIEW_REQUESTED, run, actor, reason)


def mark_published(run: Run, actor: User | None, reason: str = "") -> None:
    """The caller refreshes the entries, so that many runs can go up as one change."""
    run.visibility, run.published_at = Visibility.PUBLISHED, timezone.now()
    run.save(update_fields=["visibility", "published_at"])
    events.record(events.Tag.RUN_PUBLISHED, run, actor, reason)


@transaction.atomic
def withdraw(run: Run, actor: User | None, reason: str = "") -> None:
    """Take a run off the board, or take back the request to publish it."""
    lock(run)
    was = run.visibility
    if was in (Visibility.PUBLISHED, Visibility.IN_REVIEW):
        run.visibility = Visibility.WITHDRAWN if run.published_at else Visibility.PRIVATE
        events.record(events.Tag.RUN_WITHDRAWN, run, actor, reason)
    # An unfinished upload may yet give way to its twin, which an event would prevent.
    elif is_promised(run) and run.status != RunStatus.UPLOADING:
        events.record(events.Tag.RUN_WITHDRAWN, run, actor, reason)
    run.publish_when_graded = False
    run.save(update_fields=["visibility", "publish_when_graded"])
    if was == Visibility.PUBLISHED:
        refresh_entries(run, Entry.Change.WITHDRAWN)


def publish_all(runs: Sequence[Run], actor: User | None) -> None:
    """`publish`, for locked and graded runs of the one who asks. The caller refreshes the rows."""
    _check_publishable(Run.objects.get(id=runs[0].id))
    waiting = [run for run in runs if run.visibility != Visibility.PUBLISHED]
    if actor is None or actor.is_maintainer:
        _rows_of(waiting).update(visibility=Visibility.PUBLISHED, published_at=timezone.now())
        events.record_for_all(events.Tag.RUN_PUBLISHED, waiting, actor)
    else:
        unasked = [run for run in waiting if run.visibility != Visibility.IN_REVIEW]
        _rows_of(unasked).update(visibility=Visibility.IN_REVIEW)
        events.record_for_all(events.Tag.RUN_REVIEW_REQUESTED, unasked, actor)


def withdraw_all(runs: Sequence[Run], actor: User | None, reason: str) -> None:
    """`withdraw`, for locked and graded runs. The caller refreshes the rows."""
    shown = [run for run in runs if run.visibility in (Visibility.PUBLISHED, Visibility.IN_REVIEW)]
    _rows_of(shown).filter(published_at=None).update(visibility=Visibility.PRIVATE)
    _rows_of(shown).exclude(published_at=None).update(visibility=Visibility.WITHDRAWN)
    events.record_for_all(events.Tag.RUN_WITHDRAWN, shown, actor, reason)


def _rows_of(runs: Sequence[Run]) -> QuerySet[Run]:
    return Run.objects.filter(id__in=[run.id for run in runs])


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
    run.visibility = Visibility.WITHDRAWN if run.published_at else Visibility.PRIVATE
    run.save(update_fields=["visibility"])
    events.record(events.Tag.RUN_DECLINED, run, maintainer, reason)
    tell_owner(run, MailTopic.DECLINED, reason)


def decisions() -> QuerySet[Event]:
    """The events that asked for a run to be published, or settled whether it is."""
    tags = events.Tag
    changes = [tags.RUN_REVIEW_REQUESTED, tags.RUN_PUBLISHED, tags.RUN_DECLINED, tags.RUN_WITHDRAWN]
    return Event.objects.filter(tag__in=changes)
