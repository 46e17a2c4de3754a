"""Count work as it happens, so that reading the metrics never scans the results."""

from dataclasses import asdict
from enum import StrEnum

from django.db import transaction
from django.db.models import F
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


def _add(name: Name, label: str, amount: float) -> None:
    """Add after the commit: all workers share these rows, and a failure must not fail a job."""

    def increase() -> None:
        counter = Counter.objects.filter(name=name, label=label)
        if not counter.update(value=F("value") + amount):
            Counter.objects.get_or_create(name=name, label=label)
            counter.update(value=F("value") + amount)

    if amount:
        transaction.on_commit(increase, robust=True)


def count_outcome(outcome: str) -> None:
    _add(Name.OUTCOMES, outcome, 1)


def count_grade(grade: TaskGrade) -> None:
    count_outcome(grade.outcome)
    for stage, seconds in grade.seconds_by_stage.items():
        _add(Name.STAGES, stage, 1)
        _add(Name.STAGE_SECONDS, stage, seconds)


def count_fault(code: str, times: int = 1) -> None:
    _add(Name.OUR_FAULTS, code, times)


def count_tokens(stage: str, usage: Usage) -> None:
    for kind, tokens in asdict(usage).items():
        _add(Name.JUDGE_TOKENS, f"{stage}/{kind}", tokens or 0)


def note_run(chore: str) -> None:
    if not Chore.objects.filter(name=chore).update(ran_at=Now()):
        Chore.objects.get_or_create(name=chore, defaults={"ran_at": Now()})
