"""Effort over many tasks, as a score or a board row shows it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from functools import cache, lru_cache
from importlib import metadata
from statistics import fmean, median
from typing import Any
from uuid import UUID

from django.db.models import OuterRef, Subquery, TextField
from django.db.models.functions import Cast
from django.utils import timezone

from fullpass_formats.benchmarks.tasks import Caps
from fullpass_formats.grades.verdicts import Outcome
from fullpass_formats.runs.effort import Effort, ToolKind, caps_checked
from leaderboard.models import (
    Assessment,
    BenchmarkVersion,
    HandedIn,
    LanguageModel,
    Run,
    Solution,
    Task,
    TaskResult,
    TaskSet,
)

# Rates are read off a request this small. The library would take a whole task's tokens for one
# request, and charge all of them at the rate for very long prompts.
_SAMPLE = 1000


@dataclass(frozen=True)
class Prices:
    """US dollars for one token of each kind."""

    fresh_input: float
    cache_read: float
    cache_write: float
    output: float

    def cost(self, effort: Effort) -> float | None:
        if not effort.tokens:
            return None
        return float(sum(rate * (getattr(effort, kind) or 0) for kind, rate in vars(self).items()))


def prices_of(model: LanguageModel, day: date) -> Prices | None:
    """None for a model that the library does not know, or that has no price."""
    spellings = dict.fromkeys([model.name, model.slug, model.slug.replace(".", "-")])
    return next(filter(None, (_look_up(spelling, day) for spelling in spellings)), None)


@lru_cache(maxsize=1024)
def _look_up(name: str, day: date) -> Prices | None:
    # Its price list takes a while to load, and most processes never need it.
    from genai_prices import Usage, calc_price

    def rate(**tokens: int) -> float:
        noon = datetime.combine(day, time(12), UTC)
        price = calc_price(Usage(**tokens), name, genai_request_timestamp=noon)
        return float(price.total_price) / _SAMPLE

    try:
        prices = Prices(
            fresh_input=rate(input_tokens=_SAMPLE),
            cache_read=rate(input_tokens=_SAMPLE, cache_read_tokens=_SAMPLE),
            cache_write=rate(input_tokens=_SAMPLE, cache_write_tokens=_SAMPLE),
            output=rate(output_tokens=_SAMPLE),
        )
    except LookupError:
        return None
    return prices if prices.output else None


_SHARED_KINDS: tuple[ToolKind, ...] = ("execution", "inspection", "modification")


def caps_of(version: BenchmarkVersion) -> Caps:
    return Caps(version.cap_seconds, version.cap_turns)


def has_caps(version: BenchmarkVersion) -> bool:
    return caps_of(version) != Caps()


def caps_for(run: Run) -> Caps:
    """A launch may have set a cap where the benchmark has none."""
    limits = run.conditions["limits"] if run.conditions else {}
    return Caps(run.version.cap_seconds or limits.get("seconds"), run.version.cap_turns)


def effort_of(solution: HandedIn | None) -> Effort | None:
    return Effort.model_validate(solution.effort) if solution and solution.effort else None


def efforts_by_task(run: Run, tasks: Sequence[Task]) -> dict[int, Effort | None]:
    solutions = run.solutions.filter(task__in=tasks)
    return {solution.task_id: effort_of(solution) for solution in solutions}


class Attempts:
    """The effort on each task that was handed in, for any number of assessments at once."""

    def __init__(self, assessments: Iterable[Assessment]) -> None:
        results = TaskResult.objects.filter(assessment__in={each.id for each in assessments})
        results = results.exclude(outcome__in=[Outcome.MISSING, Outcome.LEFT_OUT])
        solution = Solution.objects.filter(run=OuterRef("assessment__run"), task=OuterRef("task"))
        # As text, which pydantic reads in less time and memory than it takes to make dictionaries.
        effort = Cast(Subquery(solution.values("effort")), TextField())
        self._texts: dict[UUID, list[tuple[str, str | None]]] = defaultdict(list)
        for assessment_id, track, text in results.values_list("assessment", "task__track", effort):
            self._texts[assessment_id].append((track, text))

    def on(self, task_set: TaskSet, assessments: Iterable[Assessment]) -> list[Effort | None]:
        return [
            _dated(text, assessment.run.created_at)
            for assessment in assessments
            for track, text in self._texts[assessment.id]
            if task_set.holds(track)
        ]


def _dated(text: str | None, sent_at: datetime) -> Effort | None:
    """Where the files do not say when the agent ran, the day that they were sent stands for it."""
    if text is None or text in ("null", "{}"):
        return None
    effort, sent = Effort.model_validate_json(text), sent_at.date().isoformat()
    is_dated = effort.cost_usd or (effort.day and effort.day <= sent)
    return effort if is_dated else effort.model_copy(update={"day": sent})


def later_costs(run: Run) -> dict[tuple[int, int], tuple[float | None, bool]]:
    """By task and turn: what a follow-up cost, and whether that is an estimate."""
    rows = run.later_solutions.values_list("task", "turn", Cast("effort", TextField()))
    found = {}
    for task_id, turn, text in rows:
        if effort := _dated(text, run.created_at):
            [cost], estimate = _costs([effort], run.model)
            found[task_id, turn] = cost, bool(estimate)
    return found


def caps_unchecked(efforts: Sequence[Effort | None], version: BenchmarkVersion) -> bool:
    caps = caps_of(version)
    return has_caps(version) and not all(caps_checked(effort, caps) for effort in efforts)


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
    costs, days = list[float | None](), []
    today = timezone.now().date()
    prices_on = cache(lambda day: prices_of(model, day))
    for effort in efforts:
        day = date.fromisoformat(effort.day) if effort.day else today
        # A harness with no price for a model reports zero, which would make it the cheapest.
        if not effort.cost_usd and effort.tokens and (prices := prices_on(day)):
            costs.append(prices.cost(effort))
            days.append(day)
        else:
            costs.append(effort.cost_usd or None)
    if not days:
        return costs, {}
    return costs, {
        "cost_estimated_for": len(days),
        "prices_as_of": max(days).isoformat(),
        "price_list": f"genai-prices {metadata.version('genai-prices')}",
    }
