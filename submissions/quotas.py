"""How many runs a person or team may submit to a benchmark in a day (UTC), and import.

The quota keeps people from tuning a run against hidden criteria. It is counted from the runs
themselves, so a refund is no event that could be missed.

Anyone can make a team, so a team's run also counts against the person who sent it, unless a
maintainer has given that team a quota of its own.
"""

from copy import copy
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, Sum
from django.utils import timezone

from fullpass_formats.grades.verdicts import Outcome
from fullpass_formats.problems import InvalidInput
from grading import faults
from leaderboard.accounts import rate_limits
from leaderboard.events import Tag
from leaderboard.locks import lock_person
from leaderboard.models import Benchmark, Event, Run, RunStatus, TaskResult, User
from leaderboard.refusals import TooMany
from submissions.models import ImportedRun, ImportJob, Job


@dataclass(frozen=True)
class Quota:
    holder: User
    limit: int
    used: int
    # Runs that were rejected, cancelled before any result, held back by our fault, or refunded
    # by a maintainer.
    refunded: int
    resets_at: datetime

    @property
    def remaining(self) -> int:
        return max(0, self.limit - self.used)


def quota_of(person: User, benchmark: Benchmark, owner: User | None = None) -> Quota | None:
    """The tightest on what `person` sends as `owner`. None for a maintainer, who has none."""
    quotas = _quotas(person, benchmark, owner or person)
    return min(quotas, key=lambda quota: quota.remaining, default=None)


def _quotas(person: User, benchmark: Benchmark, owner: User) -> list[Quota]:
    if person.is_maintainer:
        return []
    has_one = owner == person or owner.daily_runs is not None
    return [own_quota(holder, benchmark) for holder in ([owner] if has_one else [owner, person])]


def own_quota(holder: User, benchmark: Benchmark) -> Quota:
    runs = Run.objects.filter(
        Q(owner=holder) | Q(sent_by=holder, owner__daily_runs=None),
        version__benchmark=benchmark,
        upload__isnull=False,
        created_at__gte=_midnight(),
    )
    refunded = runs.filter(_refunded(Q(status=RunStatus.CANCELLED)))
    hidden = runs.filter(version__criteria_public=False).exclude(id__in=refunded)
    turns = runs.count() + hidden.aggregate(later=Sum("follow_ups", default=0))["later"]
    refunds = refunded.count()
    limit = settings.DAILY_RUNS if holder.daily_runs is None else holder.daily_runs
    return Quota(holder, limit, turns - refunds, refunds, _midnight() + _DAY)


def is_free_to_cancel(run: Run) -> bool:
    """Whether it would cost no quota if it were cancelled now."""
    return Run.objects.filter(_refunded(Q()) | Q(upload=None), id=run.id).exists()


def _refunded(cancelled: Q) -> Q:
    results = TaskResult.objects.filter(assessment__run=OuterRef("id")).exclude(
        outcome__in=[Outcome.MISSING, Outcome.LEFT_OUT]
    )
    # Not every stall is refunded: an app could stall one task on purpose, and get the other
    # tasks' counts for free.
    stalls = Event.objects.filter(run=OuterRef("id"), tag=Tag.RUN_STALLED)
    beyond_doubt = Job.objects.filter(run=OuterRef("id"), fault_code__in=faults.NEVER_PROVOKED)
    # A run that was carried over is still paid for by the one that was uploaded.
    lineage = Q(run=OuterRef("id")) | Q(run__origin=OuterRef("id"))
    return (
        Q(status=RunStatus.REJECTED)
        | Q(Exists(Event.objects.filter(lineage, tag=Tag.RUN_REFUNDED)))
        | Q(~Exists(results), cancelled)
        | Q(Exists(stalls), ~Exists(results) | Exists(beyond_doubt))
    )


def check_quota(
    person: User, benchmark: Benchmark, owner: User | None = None, runs: int = 1
) -> None:
    """Whether so many more fit. It is exact after `lock_person(person, owner)`."""
    for quota in _quotas(person, benchmark, owner or person):
        _check_room(quota, benchmark, runs, for_team=bool(owner and owner.is_team))


@transaction.atomic
def count_follow_ups(run: Run, follow_ups: int) -> None:
    """Each turn is another guess at hidden criteria, so there it counts as a run."""
    # An earlier attempt at validation may have counted them.
    more = follow_ups - run.follow_ups
    if more and run.owner and not run.version.criteria_public:
        person = copy(run.sent_by or run.owner)
        person.is_maintainer &= bool(run.asker and run.asker.is_maintainer)
        lock_person(person, run.owner)
        try:
            check_quota(person, run.version.benchmark, run.owner, more)
        except TooMany as refusal:
            why = "Where criteria are hidden, each follow-up turn counts as a run."
            raise InvalidInput.because("quota_spent", f"{why} {refusal}") from None
        Run.objects.filter(id=run.id).update(follow_ups=follow_ups)


def _check_room(quota: Quota, benchmark: Benchmark, runs: int, *, for_team: bool) -> None:
    reset = f"It resets on {quota.resets_at:%Y-%m-%d at %H:%M} UTC."
    if runs > quota.remaining:
        who = f"The team {quota.holder} has" if quota.holder.is_team else "You have"
        message = f"{who} used today's {quota.limit} runs on {benchmark}. {reset}"
        if quota.remaining:
            message = (
                f"{who} {quota.remaining} of today's {quota.limit} runs on {benchmark} left, and "
                f"this needs {runs}. {reset}"
            )
        if for_team:
            message += " A maintainer can give the team a larger quota."
        raise TooMany("quota_spent", message, quota.resets_at)
    if quota.refunded >= settings.DAILY_REFUNDS:
        message = (
            f"{quota.refunded} of today's uploads to {benchmark} were rejected, cancelled or held "
            f"back, which is the limit. {reset} `fullpass submit` checks a run before it uploads."
        )
        raise TooMany("too_many_rejected", message, quota.resets_at)


# A refused, previewed or repeated import stores nothing, but reading it takes as long.
ATTEMPTS_PER_IMPORT = 10
UNFINISHED_IMPORTS = 3
_DAY = timedelta(days=1)


def count_attempt(user: User) -> None:
    """Call outside a transaction, which could undo the count."""
    most = ATTEMPTS_PER_IMPORT * settings.DAILY_IMPORTS
    if rate_limits.take("attempts to import", f"user {user.id}", most, _midnight() + _DAY):
        raise _spent(f"{most} attempts to import")


def check_imports_left(person: User) -> None:
    """It is exact after `lock_person`, in the transaction that adds the runs."""
    theirs = Q(run__owner=person) | Q(run__sent_by=person)
    today = ImportedRun.objects.filter(theirs, run__created_at__gte=_midnight())
    if today.values("batch").distinct().count() >= settings.DAILY_IMPORTS:
        raise _spent(f"{settings.DAILY_IMPORTS} imports")


def check_unfinished(user: User) -> None:
    if user.import_jobs.filter(state__in=ImportJob.UNFINISHED).count() >= UNFINISHED_IMPORTS:
        message = f"{UNFINISHED_IMPORTS} large imports of yours have not ended. Wait for one."
        raise TooMany("rate_limited", message, timezone.now() + timedelta(seconds=30))


def _midnight() -> datetime:
    return timezone.now().replace(hour=0, minute=0, second=0, microsecond=0)


def _spent(allowance: str) -> TooMany:
    reset = _midnight() + _DAY
    message = f"You have used today's {allowance}. They reset on {reset:%Y-%m-%d at %H:%M} UTC."
    return TooMany("quota_spent", message, reset)
