"""Count work as it happens, so that reading the metrics never scans the results."""

from collections.abc import Mapping
from dataclasses import asdict
from enum import StrEnum

from django.db import connection, transaction
from django.db.models.functions import Now

from fullpass_formats.grades.results import TaskGrade, Usage
from submissions.models import Chore, Counter

SWEEP = "sweep"
# After a queue's name, it names the Chore that records when one of its workers last held a job.
WORKER = "_worker"


class Name(StrEnum):
    """These values are stored in the database, so they must never change."""

    OUTCOMES = "outcomes"
    OUR_FAULTS = "our_faults"
    STAGES = "stages"
    STAGE_SECONDS = "stage_seconds"
    JUDGE_TOKENS = "judge_tokens"


def _add(amounts: Mapping[tuple[Name, str], float]) -> None:
    """Add after the commit: all workers share these rows, and a failure must not fail a job."""
    # Sorted, so that two workers lock their rows in the same order.
    rows = sorted((str(name), str(label), n) for (name, label), n in amounts.items() if n)
    table = Counter._meta.db_table

    def increase() -> None:
        # In SQL, since `bulk_create` can replace a value on a conflict, but not add to it.
        with connection.cursor() as cursor:
            cursor.execute(
                f"INSERT INTO {table} (name, label, value) "
                f"VALUES {', '.join(['(%s, %s, %s)'] * len(rows))} "
                f"ON CONFLICT (name, label) DO UPDATE SET value = {table}.value + excluded.value",
                [cell for row in rows for cell in row],
            )

    if rows:
        transaction.on_commit(increase, robust=True)


def count_outcome(outcome: str, times: int = 1) -> None:
    _add({(Name.OUTCOMES, outcome): times})


def count_grade(grade: TaskGrade) -> None:
    amounts: dict[tuple[Name, str], float] = {(Name.OUTCOMES, grade.outcome): 1}
    for stage, seconds in grade.seconds_by_stage.items():
        amounts |= {(Name.STAGES, stage): 1, (Name.STAGE_SECONDS, stage): seconds}
    _add(amounts)


def count_fault(code: str, times: int = 1) -> None:
    _add({(Name.OUR_FAULTS, code): times})


def count_tokens(stage: str, usage: Usage) -> None:
    _add({(Name.JUDGE_TOKENS, f"{stage}/{kind}"): n or 0 for kind, n in asdict(usage).items()})


def note_run(chore: str) -> None:
    if not Chore.objects.filter(name=chore).update(ran_at=Now()):
        Chore.objects.get_or_create(name=chore, defaults={"ran_at": Now()})
