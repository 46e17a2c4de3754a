"""Say where a low score came from, by rule, where there is no model to ask."""

from collections.abc import Sequence

from fullpass_formats.grades.results import Attribution, TaskGrade
from fullpass_formats.grades.scoring import Tally

_LOW_COVERAGE = 0.8


def is_low(grade: TaskGrade) -> bool:
    return bool(grade.criteria) and Tally.of(grade.verdicts).graded < _LOW_COVERAGE


def attribute_by_rule(submitted: Sequence[str], starting: Sequence[str]) -> Attribution:
    """From each app's console lines. The rules show correlation, and not cause."""
    blocked = [line for line in submitted if line.startswith("blocked:")]
    errors = [line for line in submitted if line.startswith("uncaught:")]
    if blocked:
        if set(blocked) <= set(starting) and set(errors) <= set(starting):
            reason = f"The grader blocks a request that the starting app makes too. {blocked[0]}"
            return Attribution(cause="environment", reason=reason)
        reason = f"A request was blocked, and the submission added it or an error. {blocked[0]}"
        return Attribution(cause="both", reason=reason)
    if errors and set(errors) <= set(starting):
        reason = f"The only errors are those of the starting app. {errors[0]}"
        return Attribution(cause="starting_app", reason=reason)
    reason = "No request was blocked, and no error of the starting app explains the failure."
    return Attribution(cause="model", reason=reason)
