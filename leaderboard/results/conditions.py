"""What this site knows of a run because it ran the agent itself."""

from collections.abc import Sequence
from operator import itemgetter
from typing import TypedDict

from leaderboard.formatting import counted, time_limit
from leaderboard.models import Run


class Limits(TypedDict):
    """On each turn of a task. None where there is no such limit."""

    seconds: int | None
    turns: int | None
    follow_ups: int


class Conditions(TypedDict):
    limits: Limits
    # As the operator's configuration names them.
    providers: list[str]
    # As the provider's replies name them.
    served_models: list[str]
    # Attempts at tasks that need a process left running. They count in no other figure.
    graded_in_place: int
    finished_in_place: int


def pooled(runs: Sequence[Run]) -> Conditions | None:
    """For the runs of one row, which share their caps and may differ in follow-ups."""
    if not (each := [run.conditions for run in runs if run.conditions]):
        return None
    return Conditions(
        limits=max((one["limits"] for one in each), key=itemgetter("follow_ups")),
        providers=sorted({name for one in each for name in one["providers"]}),
        served_models=sorted({name for one in each for name in one["served_models"]}),
        graded_in_place=sum(one["graded_in_place"] for one in each),
        finished_in_place=sum(one["finished_in_place"] for one in each),
    )


def limits_in_words(limits: Limits) -> str:
    seconds, turns = limits["seconds"], limits["turns"]
    caps = [time_limit(seconds) if seconds else "", counted(turns, "model call") if turns else ""]
    each_turn = " and ".join(filter(None, caps)) or "the task's own"
    if not limits["follow_ups"]:
        return each_turn
    return f"{each_turn} for each turn, and up to {counted(limits['follow_ups'], 'follow-up')}"


def in_place_in_words(conditions: Conditions | None) -> str:
    """Empty where no task was graded in place."""
    if not conditions or not (graded := conditions["graded_in_place"]):
        return ""
    return (
        f"finished {conditions['finished_in_place']:,} of {counted(graded, 'attempt')} at tasks "
        "that need a running process, which were graded in place and count in no other figure"
    )
