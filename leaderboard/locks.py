"""Row locks, which last until the transaction ends.

Take them in one order, so that two transactions never wait for each other: people, then a regrade
or a launch, then runs, then a grader, then benchmarks (`revisions.bump`). Take several of one kind
by rising id, and all of them before any of the next kind. SQLite has one writer at a time, and
needs no locks.
"""

from collections.abc import Iterable

from django.db import connection
from django.db.models import QuerySet

from leaderboard.caching import revisions
from leaderboard.models import Grader, Run, User

_OPERATOR_LOCK = 0x66756C6C6F706572


def lock_people(people: QuerySet[User]) -> None:
    list(people.select_for_update(no_key=True).order_by("id").values_list("id"))


def lock_person(person: User | None, team: User | None = None) -> None:
    """Make a person's requests take turns, and their team's. The operator, None, has no row."""
    if person:
        lock_people(User.objects.filter(id__in={person.id, (team or person).id}))
    elif connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_OPERATOR_LOCK])


def lock(run: Run) -> None:
    """Also reloads the run."""
    run.refresh_from_db(from_queryset=Run.objects.select_for_update(no_key=True))


def lock_runs(runs: QuerySet[Run]) -> list[Run]:
    """The runs as they are once locked."""
    return list(runs.select_for_update(no_key=True, of=["self"]).order_by("id"))


def lock_grader(grader_id: int) -> Grader:
    """The grader as it is once locked."""
    return Grader.objects.select_for_update(no_key=True).get(id=grader_id)


def lock_benchmarks(ids: Iterable[int]) -> None:
    for benchmark_id in sorted(set(ids)):
        revisions.bump(benchmark_id)
