"""What a person must read before a run is published. Only maintainers learn of a task's flags.

A task is flagged by its grade, and a whole run by an event, as when its logs name another model.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet, Value

from fullpass_formats.problems import InvalidInput
from leaderboard import events
from leaderboard.locks import lock
from leaderboard.models import Dismissal, Event, LaterResult, Run, TaskResult, User, Visibility
from leaderboard.results.lineage import lineage_of, origin_of


@dataclass(frozen=True)
class RunFlag:
    # What a dismissal names.
    key: str
    # None where the whole run is flagged.
    task: str | None
    reason: str
    dismissal: Dismissal | None
    turn: int = 1


def flagged_results() -> QuerySet[TaskResult]:
    # SQLite uses a partial index only for a query that repeats its condition.
    return TaskResult.objects.filter(flag_digest__gt="")


def _flags(which: Q) -> list[tuple[UUID, UUID, str, str, int]]:
    """The assessment, run, digest, task and turn of each flagged result, first turns first."""
    columns = ("assessment", "assessment__run", "flag_digest", "task__key")
    first = flagged_results().filter(which).order_by("task_id").values_list(*columns, Value(1))
    later = LaterResult.objects.filter(which, flag_digest__gt="").order_by("task_id", "turn")
    return [*first, *later.values_list(*columns, "turn")]


def flags_of(runs: Sequence[Run]) -> dict[UUID, list[RunFlag]]:
    """Dismissed ones too. A copy is not validated again, so it has the events of its lineage."""
    dismissals = Dismissal.objects.filter(origin__in=map(origin_of, runs))
    dismissed = {(d.origin_id, d.flag): d for d in dismissals.select_related("maintainer")}
    found = defaultdict[UUID | None, dict[str, tuple[str | None, str, int]]](dict)
    raised = Event.objects.filter(run__in=lineage_of(*runs), tag=events.Tag.RUN_FLAGGED)
    for id, run_id, origin, reason in raised.values_list("id", "run", "run__origin", "reason"):
        found[origin or run_id][str(id)] = None, reason, 1
    for assessment_id, _, digest, task, turn in _flags(
        Q(assessment__in=[run.assessment_id for run in runs])
    ):
        # A turn that keeps what an earlier one was flagged for raises no second flag.
        found[assessment_id].setdefault(digest, (task, "", turn))
    return {
        run.id: [
            RunFlag(key, task, reason, dismissed.get((origin_of(run), key)), turn)
            for key, (task, reason, turn) in (
                found[origin_of(run)] | found[run.assessment_id]
            ).items()
        ]
        for run in runs
    }


def open_flags(run: Run) -> list[RunFlag]:
    return [flag for flag in flags_of([run])[run.id] if not flag.dismissal]


def without_open_flags(runs: Sequence[Run]) -> list[Run]:
    found = flags_of(runs)
    return [run for run in runs if all(flag.dismissal for flag in found[run.id])]


def unread_tasks_by_run() -> dict[UUID, int]:
    """How many flagged tasks nobody has dismissed, in each run that is public or waits to be."""
    lineage = Q(origin=OuterRef("assessment__run")) | Q(origin=OuterRef("assessment__run__origin"))
    unread = Q(
        ~Exists(Dismissal.objects.filter(lineage, flag=OuterRef("flag_digest"))),
        assessment__run__assessment=F("assessment"),
        assessment__run__visibility__in=[Visibility.PUBLISHED, Visibility.IN_REVIEW],
    )
    return Counter(run for run, _ in {(run, task) for _, run, _, task, _ in _flags(unread)})


@transaction.atomic
def dismiss(run: Run, maintainer: User, key: str) -> None:
    lock(run)
    named = [flag for flag in flags_of([run])[run.id] if flag.key == key]
    if not named:
        message = "The run has been graded again, and no longer has this flag."
        raise InvalidInput.because("stale", message)
    _dismiss(run, maintainer, [flag for flag in named if not flag.dismissal])


def dismiss_all(run: Run, maintainer: User, assessment_seen: str) -> None:
    """For a locked run. Refused unless its grade is the one whose flags the maintainer saw."""
    if assessment_seen != str(run.assessment_id):
        message = "This run's grade has changed since you opened the page. Read it again."
        raise InvalidInput.because("stale", message)
    _dismiss(run, maintainer, open_flags(run))


def _dismiss(run: Run, maintainer: User, flags: Sequence[RunFlag]) -> None:
    if not flags:
        return
    Dismissal.objects.bulk_create(
        (Dismissal(origin_id=origin_of(run), flag=f.key, maintainer=maintainer) for f in flags),
        ignore_conflicts=True,
    )
    subjects = ", ".join(flag.task or "the whole run" for flag in flags)
    events.record(events.Tag.FLAG_DISMISSED, run, maintainer, f"Of {subjects}")
