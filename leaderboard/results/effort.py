"""Effort over many tasks, as a score or a board row shows it."""

from collections.abc import Callable, Sequence
from importlib import metadata
from statistics import fmean, median
from typing import Any

from django.db.models import OuterRef, Subquery, TextField
from django.db.models.functions import Cast
from django.utils import timezone

from fullpass_formats.benchmarks.tasks import Caps
from fullpass_formats.grades.verdicts import Outcome
from fullpass_formats.runs.effort import Effort, ToolKind, caps_checked
from leaderboard.models import (
    Assessment,
    BenchmarkVersion,
    LanguageModel,
    Run,
    Solution,
    Task,
    TaskResult,
    TaskSet,
)
from leaderboard.results.prices import prices_of

_SHARED_KINDS: tuple[ToolKind, ...] = ("execution", "inspection", "modification")


def caps_of(version: BenchmarkVersion) -> Caps:
    return Caps(version.cap_seconds, version.cap_turns)


def effort_of(solution: Solution | None) -> Effort | None:
    return Effort.model_validate(solution.effort) if solution and solution.effort else None


def efforts_by_task(run: Run, tasks: Sequence[Task]) -> dict[int, Effort | None]:
    solutions = run.solutions.filter(task__in=tasks)
    return {solution.task_id: effort_of(solution) for solution in solutions}


def attempts(assessments: Sequence[Assessment], task_set: TaskSet) -> list[Effort | None]:
    """The effort on each task of the set, in each run that handed that task in."""
    results = TaskResult.objects.filter(assessment__in=assessments).exclude(outcome=Outcome.MISSING)
    if task_set.key != TaskSet.ALL:
        results = results.filter(task__track=task_set.key)
    solution = Solution.objects.filter(run=OuterRef("assessment__run"), task=OuterRef("task"))
    # As text, which pydantic reads in less time and memory than it takes to make dictionaries.
    texts = results.values_list(Cast(Subquery(solution.values("effort")), TextField()), flat=True)
    return [
        None if text in (None, "null", "{}") else Effort.model_validate_json(text) for text in texts
    ]


def caps_unchecked(efforts: Sequence[Effort | None], version: BenchmarkVersion) -> bool:
    caps = caps_of(version)
    return caps != Caps() and not all(caps_checked(effort, caps) for effort in efforts)


def summarise(efforts: Sequence[Effort | None], model: LanguageModel) -> dict[str, Any]:
    """Each figure is over the attempts for which it is known; `known_for` counts those."""
    known = [effort for effort in efforts if effort]
    figures: dict[str, float] = {}
    known_for: dict[str, int] = {}

    def average(key: str, given: list[float | None], how: Callable[[list[float]], float]) -> None:
        if values := [value for value in given if value is not None]:
            figures[key], known_for[key] = how(values), len(values)

    def ratio(key: str, pairs: list[tuple[int, int]]) -> None:
        if pairs:
            parts, wholes = zip(*pairs, strict=True)
            figures[key], known_for[key] = sum(parts) / sum(wholes), len(pairs)

    average("median_turns", [effort.turns for effort in known], median)
    average("tokens_per_task", [effort.tokens for effort in known], fmean)
    costs, estimate = _costs(known, model)
    average("cost_per_task", costs, fmean)
    average("seconds_per_task", [effort.seconds for effort in known], fmean)
    ratio(
        "output_tokens_per_turn",
        [(e.output, e.turns) for e in known if e.turns and e.output is not None],
    )
    mixes = [e.tool_calls for e in known if e.tool_calls and any(e.tool_calls.values())]
    for kind in _SHARED_KINDS:
        ratio(f"{kind}_share", [(100 * mix.get(kind, 0), sum(mix.values())) for mix in mixes])
    if not figures:
        return {}
    sources = {effort.source for effort in known}
    source = sources.pop() if len(sources) == 1 else "mixed"
    basis = {"source": source, "attempts": len(efforts), "known_for": known_for}
    return figures | basis | estimate


def _costs(
    efforts: Sequence[Effort], model: LanguageModel
) -> tuple[list[float | None], dict[str, Any]]:
    """Each attempt's cost, and the keys that mark a summary as estimated, if any cost is."""
    # A harness with no price for a model reports zero, which would make it the cheapest.
    given = [effort.cost_usd or None for effort in efforts]
    unpriced = sum(bool(effort.tokens) and not effort.cost_usd for effort in efforts)
    today = timezone.now().date()
    if not unpriced or not (prices := prices_of(model, today)):
        return given, {}
    costs = [effort.cost_usd or prices.cost(effort) for effort in efforts]
    return costs, {
        "cost_estimated_for": unpriced,
        "prices_as_of": today.isoformat(),
        "price_list": f"genai-prices {metadata.version('genai-prices')}",
    }
