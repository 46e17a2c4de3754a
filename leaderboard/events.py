"""Write to the event log, and check the reasons that people give for what they do."""

from collections.abc import Iterable
from enum import StrEnum

from fullpass_formats.problems import InvalidInput
from grading.evidence import printable
from leaderboard.models import Benchmark, Event, Run, User

LONGEST_REASON = 2000


class Tag(StrEnum):
    """Stored, so a tag is never renamed."""

    BENCHMARK_LOADED = "benchmark.loaded"
    BENCHMARK_CLOSED = "benchmark.closed"
    BENCHMARK_REOPENED = "benchmark.reopened"
    BENCHMARK_EDITED = "benchmark.edited"
    BENCHMARK_REMOVED = "benchmark.removed"
    VERSION_CHOSEN = "version.chosen"
    VERSION_REMOVED = "version.removed"
    RUN_SUBMITTED = "run.submitted"
    RUN_GRADING = "run.grading"
    RUN_GRADED = "run.graded"
    RUN_REJECTED = "run.rejected"
    RUN_CANCELLED = "run.cancelled"
    RUN_STALLED = "run.stalled"
    RUN_RETRIED = "run.retried"
    RUN_CARRIED_OVER = "run.carried_over"
    RUN_REFUNDED = "run.refunded"
    RUN_REVIEW_REQUESTED = "run.review_requested"
    RUN_PUBLISHED = "run.published"
    RUN_WITHDRAWN = "run.withdrawn"
    TIMELINES_PUBLISHED = "run.timelines_published"
    TIMELINES_HIDDEN = "run.timelines_hidden"
    RUN_DECLINED = "run.declined"
    LAUNCH_STARTED = "launch.started"
    LAUNCH_BUDGET_RAISED = "launch.budget_raised"
    ALLOWANCE_SET = "account.allowance_set"
    NAMES_MERGED = "names.merged"
    NAME_CHANGED = "names.changed"
    RUN_FLAGGED = "run.flagged"
    FLAG_DISMISSED = "flag.dismissed"
    REGRADE_STARTED = "regrade.started"
    REGRADE_APPLIED = "regrade.applied"
    REGRADE_DISCARDED = "regrade.discarded"
    TASK_LEFT_OUT = "task.left_out"
    TASK_ZEROED = "task.zeroed"
    TASK_DISPUTED = "task.disputed"
    DISPUTE_CLOSED = "dispute.closed"
    VERDICT_CORRECTED = "verdict.corrected"
    CORRECTION_WITHDRAWN = "correction.withdrawn"
    ACCOUNT_DELETED = "account.deleted"
    ACCOUNT_PROMOTED = "account.promoted"
    ACCOUNT_DEMOTED = "account.demoted"
    ACCOUNT_SUSPENDED = "account.suspended"
    ACCOUNT_RESTORED = "account.restored"
    RESET_LINK_MADE = "account.reset_link_made"
    SECOND_FACTOR_REMOVED = "account.second_factor_removed"
    TEAM_CREATED = "team.created"
    TEAM_INVITED = "team.member_invited"
    TEAM_JOINED = "team.member_joined"
    TEAM_LEFT = "team.member_left"
    TEAM_OWNER_ADDED = "team.owner_added"
    TEAM_OWNER_REMOVED = "team.owner_removed"
    TEAM_QUOTA_SET = "team.quota_set"
    INVITATION_MADE = "invitation.made"
    INVITATION_REVOKED = "invitation.revoked"


def checked_reason(reason: str) -> str:
    """What a person gave as the reason for an action, fit to be stored and shown."""
    # A form sends two characters for each line break, but counts one against its maxlength.
    reason = reason.replace("\r\n", "\n")
    if len(reason) > LONGEST_REASON:
        message = f"The reason has {len(reason)} characters. Shorten it to {LONGEST_REASON}."
        raise InvalidInput.because("reason_too_long", message)
    if reason := printable(reason).strip():
        return reason
    raise InvalidInput.because("reason_required", "Give a reason.")


def record(
    tag: Tag, subject: Run | Benchmark | User | None, actor: User | None = None, reason: str = ""
) -> None:
    Event.objects.create(
        tag=tag,
        actor=actor,
        run=subject if isinstance(subject, Run) else None,
        benchmark=subject if isinstance(subject, Benchmark) else None,
        person=subject if isinstance(subject, User) else None,
        reason=reason,
    )


def record_for_all(tag: Tag, runs: Iterable[Run], actor: User | None, reason: str = "") -> None:
    Event.objects.bulk_create(Event(tag=tag, actor=actor, run=run, reason=reason) for run in runs)
