"""How pages print an assessment's effort."""

from typing import Any

from django import template
from django.template.defaultfilters import floatformat

from leaderboard.exports import wording
from leaderboard.models import Assessment
from leaderboard.results.assessments import overall_score
from leaderboard.results.effort import Attempts, caps_unchecked, has_caps

register = template.Library()

# Each figure's key, label and number format.
_FIGURES = (
    ("median_turns", "Median turns", "-1g"),
    ("tokens_per_task", "Tokens per task", "0g"),
    ("output_tokens_per_turn", "Output tokens per turn", "0g"),
    ("cost_per_task", "Cost per task, US$", "3g"),
    ("seconds_per_task", "Seconds per task", "0g"),
    ("execution_share", "Execution, % of tool calls", "1"),
    ("inspection_share", "Inspection, %", "1"),
    ("modification_share", "Modification, %", "1"),
)
_MEASURED = "This site ran the agent, and counted tokens and cost from the provider's own figures."
_SOURCES = {
    "parsed": "Read from the logs that came with the run.",
    "declared": "Declared by the submitter.",
    "mixed": "Partly read from logs, and partly declared by the submitter.",
}


@register.inclusion_tag("components/effort.html")
def effort_summary(assessment: Assessment) -> dict[str, Any]:
    if (score := overall_score(assessment)) is None:
        return {}
    effort, task_set = score.effort, score.task_set
    attempts = Attempts([assessment] if has_caps(task_set.version) else [])
    source = _SOURCES.get(effort.get("source"), "As quoted from the source.")
    return {
        "lines": [
            (label, floatformat(effort[key], digits), effort.get("known_for", {}).get(key))
            for key, label, digits in _FIGURES
            if key in effort
        ],
        "prices_as_of": effort.get("prices_as_of"),
        "limits": wording.limits(task_set.version),
        "attempts": effort.get("attempts"),
        "source": _MEASURED if assessment.run.run_by_site else source,
        "caps_unchecked": caps_unchecked(attempts.on(task_set, [assessment]), task_set.version),
    }
