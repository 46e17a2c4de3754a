"""How pages print scores and settings."""

from typing import Any

from django import template

from fullpass_formats.benchmarks.task_ids import COUNT_AS_ZERO
from leaderboard import formatting
from leaderboard.models import Assessment, TaskSet
from leaderboard.statistics.intervals import completion_interval

register = template.Library()
register.filter("interval", formatting.interval)
register.filter("p_value", formatting.p_text)
register.filter("settings_text", formatting.settings_text)
register.filter("signed", formatting.signed)
register.filter("time_limit", formatting.time_limit)
register.filter("words", formatting.words)


@register.filter
def for_a_page(message: str) -> str:
    """A problem's remedy names a box to tick, where a script's user would be given a flag."""
    return message.replace(COUNT_AS_ZERO, 'or tick "Count missing tasks as zero" in the form.')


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
