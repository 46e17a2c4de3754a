"""Who may spend what: a person's allowance, and the ledger that holds a launch to its budget."""

from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal

from django.db import transaction
from django.db.models import Exists, F, OuterRef, QuerySet, Sum

from authoring.gateway.spending import BudgetSpent, Call, ShareSpent, Tokens
from fullpass_formats.control_characters import storable
from fullpass_formats.problems import InvalidInput
from grading.faults import Stopped
from leaderboard import access, events
from leaderboard.connections import release_connection
from leaderboard.formatting import dollars
from leaderboard.locks import lock_person
from leaderboard.models import RunStatus, User
from submissions.jobs.leases import Lease, await_database
from submissions.models import Allowance, Job, Launch, LaunchedRun, ModelCall

MOST_DOLLARS = 1_000_000
# Tasks differ widely in cost, so one may take this much of a budget beyond its equal part.
_SPARE_SHARE = 0.25


def may_launch(viewer: access.Viewer) -> bool:
    return access.is_maintainer(viewer) or Allowance.objects.filter(person=viewer.pk).exists()


def allowance_used(person: User) -> float:
    """A launch holds its whole budget until it ends, and then only what it spent."""
    under_way = LaunchedRun.objects.filter(
        launch=OuterRef("id"), run__status__in=[RunStatus.GRADING, RunStatus.STALLED]
    )
    launches = Launch.objects.filter(started_by=person).annotate(holds=Exists(under_way))
    return sum(max(each.charged, each.budget if each.holds else 0) for each in launches)


def allowance_left(person: User) -> float | None:
    """None for a maintainer, who has no limit."""
    if person.is_maintainer:
        return None
    given = Allowance.objects.filter(person=person).values_list("amount", flat=True).first()
    return max(0, round((given or 0) - allowance_used(person), 6))


def check_allowance(person: User, amount: float) -> None:
    """Call after `lock_person`."""
    if (left := allowance_left(person)) is not None and amount > left:
        message = (
            f"That takes {dollars(amount)}, and you have {dollars(left)} left for launches. A "
            "maintainer can give you more."
        )
        raise InvalidInput.because("allowance_spent", message, "budget")


@transaction.atomic
def set_allowance(person: User, amount: float, actor: User) -> None:
    """The total, with what they have used. Launches that are under way keep their budgets."""
    lock_person(person)
    if amount:
        Allowance.objects.update_or_create(person=person, defaults={"amount": amount})
    else:
        Allowance.objects.filter(person=person).delete()
    events.record(events.Tag.ALLOWANCE_SET, person, actor, f"To {dollars(amount)} in all.")


def lock_launch(launch: Launch) -> None:
    """Also reloads it. It comes after people and before runs."""
    launch.refresh_from_db(from_queryset=Launch.objects.select_for_update(no_key=True))


def calls_under_way(*launches: Launch) -> QuerySet[ModelCall]:
    """Those whose worker may yet settle them."""
    return ModelCall.objects.filter(
        launch__in=launches,
        state=ModelCall.State.OPEN,
        job__state=Job.State.RUNNING,
        job__attempt=F("attempt"),
    )


def total(calls: QuerySet[ModelCall]) -> float:
    return float(calls.aggregate(total=Sum("cost"))["total"] or 0)


class DatabaseLedger:
    """The gateway's ledger for one attempt at a task. All workers take turns at the launch's row.

    A call is charged its worst case before it goes out. So whatever becomes of its worker, it is
    counted once, and the budget holds.

    An agent chooses the size and number of its calls, so an attempt has a share of the budget.
    `full_call` is the worst case of a large but ordinary call. There is room for one beyond the
    share, and a dearer one that does not fit says nothing of whether other tasks' calls would.
    """

    def __init__(self, lease: Lease, launched: LaunchedRun, full_call: Decimal) -> None:
        self._lease, self._launched, self._full_call = lease, launched, float(full_call)
        self._launch = launch = Launch.objects.get(id=launched.launch_id)
        self._share = _SPARE_SHARE + 1 / (launch.runs.count() * launch.version.tasks.count())

    def reserve(self, call_id: str, worst_case: Decimal) -> bool:
        launch, job, amount = self._launch, self._lease.job, float(worst_case)
        with self._locked():
            if not self._lease.is_held():
                raise Stopped
            own = launch.calls.filter(job=job.id, attempt=job.attempt)
            own_room = self._share * launch.budget + self._full_call - total(own)
            left = launch.budget - launch.charged
            if amount <= min(left, own_room) or not amount:
                launch.calls.create(id=call_id, job_id=job.id, attempt=job.attempt, cost=amount)
                self._charge(amount)
                return True
            if amount > own_room + total(own.filter(state=ModelCall.State.OPEN)):
                raise ShareSpent
            if amount <= left + total(calls_under_way(launch)):
                return False
            if amount > self._full_call:
                raise ShareSpent
            Launch.objects.filter(id=launch.id).update(is_out_of_budget=True, refused=amount)
        raise BudgetSpent

    def settle(self, call: Call) -> None:
        is_counted = call.charge == (call.cost or 0)
        with self._locked():
            unsettled = ModelCall.objects.filter(id=call.id, state=ModelCall.State.OPEN)
            if held := unsettled.first():
                unsettled.update(
                    state=ModelCall.State.COUNTED if is_counted else ModelCall.State.ASSUMED,
                    cost=float(call.charge),
                    served_model=storable(call.served_model)[:200],
                    **vars(call.tokens or Tokens()),
                )
                self._charge(float(call.charge) - held.cost)

    def _charge(self, amount: float) -> None:
        Launch.objects.filter(id=self._launch.id).update(charged=F("charged") + amount)
        LaunchedRun.objects.filter(pk=self._launched.pk).update(charged=F("charged") + amount)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            await_database()
            with transaction.atomic():
                lock_launch(self._launch)
                yield
        finally:
            # The gateway's thread is none of Django's, so nothing else would close it.
            release_connection()
