"""How pages print scores and settings."""

from collections.abc import Mapping, Sequence
from typing import Any

from django import template
from django.template.defaultfilters import floatformat

from fullpass_formats.runs import run_settings
from leaderboard.analysis.comparisons import p_text
from leaderboard.models import Assessment, TaskSet
from leaderboard.statistics.intervals import completion_interval

MINUS = "\N{MINUS SIGN}"

register = template.Library()
register.filter("p_value", p_text)


@register.filter
def interval(bounds: Sequence[float]) -> str:
    return "\N{EN DASH}".join(floatformat(bound, 1) for bound in bounds)


@register.filter
def signed(points: float) -> str:
    size = floatformat(abs(points), 1)
    return size if size == "0.0" else f"{'+' if points > 0 else MINUS}{size}"


@register.filter
def words(identifier: str) -> str:
    return identifier.replace("_", " ")


@register.filter
def settings_text(settings: Mapping[str, object]) -> str:
    return run_settings.settings_text(settings)


@register.inclusion_tag("components/scores.html")
def scores(assessment: Assessment) -> dict[str, Any]:
    """An assessment's completion, coverage and harness, overall and by track."""
    lines = []
    for score in assessment.scores.select_related("task_set"):
        passed = round(score.full_pass * score.task_set.size / 100)
        lines.append(
            {
                "task_set": score.task_set,
                "is_overall": score.task_set.key == TaskSet.ALL,
                "full_pass": score.full_pass,
                "tasks_passed": passed,
                "full_pass_interval": completion_interval(passed, score.task_set.size),
                "strict": score.strict,
                "graded": score.graded,
            }
        )
    return {"lines": lines, "run": assessment.run}
