"""How pages print scores and settings."""

from typing import Any

from django import template
from django.utils.safestring import SafeString, mark_safe

from fullpass_formats.benchmarks.task_ids import COUNT_AS_ZERO
from fullpass_formats.runs.run_settings import settings_text
from leaderboard import formatting
from leaderboard.models import Assessment, Entry, TaskSet
from leaderboard.results import conditions
from leaderboard.results.assessments import overall_score
from leaderboard.results.turns import curves_of
from leaderboard.statistics.intervals import completion_interval

register = template.Library()
register.filter("count", formatting.count)
register.filter("counted", formatting.counted)
register.filter("dollars", formatting.dollars)
register.filter("one_decimal", formatting.one_decimal)
register.filter("percent", formatting.percent)
register.filter("in_place_in_words", conditions.in_place_in_words)
register.filter("limits_in_words", conditions.limits_in_words)
register.filter("interval", formatting.interval)
register.filter("p_value", formatting.p_text)
register.filter("settings_text", settings_text)
register.filter("signed", formatting.signed)
register.filter("time_limit", formatting.time_limit)
register.filter("words", formatting.words)


@register.filter
def event_words(tag: str) -> str:
    """As in "Run: review requested"."""
    return formatting.words(tag).replace(".", ": ", 1).capitalize()


@register.filter
def for_a_page(message: str) -> str:
    """A problem's remedy names a box to tick, where a script's user would be given a flag."""
    return message.replace(COUNT_AS_ZERO, 'or tick "Count missing tasks as zero" in the form.')


@register.filter
def bars(entry: Entry) -> SafeString:
    """Both metrics on one scale from 0 to 100, with their intervals. It holds only numbers."""
    coverage = (
        "" if entry.strict is None else f'<i class="met" style="--met:{entry.strict:.1f}"></i>'
    )
    if entry.strict_interval:
        coverage += f'<i class="whisker coverage" style="{_bounds(entry.strict_interval)}"></i>'
    style = f"--done:{entry.full_pass:.1f};{_bounds(entry.full_pass_interval)}"
    return mark_safe(
        f'<span class="bars" aria-hidden="true" style="{style}">'
        f'{coverage}<i class="done"></i><i class="whisker"></i></span>'
    )


def _bounds(interval: list[float]) -> str:
    return f"--low:{interval[0]:.1f};--high:{interval[1]:.1f}"


@register.inclusion_tag("components/scores.html")
def scores(assessment: Assessment) -> dict[str, Any]:
    """An assessment's completion, coverage and harness, overall and by track."""
    lines = []
    for score in assessment.scores.select_related("task_set"):
        passed = round(score.full_pass * score.counted.size / 100)
        lines.append(
            {
                "task_set": score.task_set,
                "counted": score.counted,
                "is_overall": score.task_set.key == TaskSet.ALL,
                "full_pass": score.full_pass,
                "tasks_passed": passed,
                "full_pass_interval": completion_interval(passed, score.counted.size),
                "strict": score.strict,
                "graded": score.graded,
            }
        )
    return {"lines": lines, "run": assessment.run}


@register.inclusion_tag("components/follow_ups.html")
def follow_ups(assessment: Assessment) -> dict[str, Any]:
    score = overall_score(assessment) if assessment.run.follow_ups else None
    return {"curves": curves_of(score) if score else [], "run": assessment.run}
