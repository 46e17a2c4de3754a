"""Compare two rows of one board."""

from contextlib import suppress
from dataclasses import dataclass
from uuid import UUID

from django.http import HttpRequest
from django.template.defaultfilters import floatformat

from fullpass_formats.problems import InvalidInput
from leaderboard.access import Viewer
from leaderboard.accounts import rate_limits
from leaderboard.boards.ranking import standing_entries
from leaderboard.caching import revisions
from leaderboard.models import Entry, TaskSet
from leaderboard.statistics.paired import SIGNIFICANCE, TIE, Difference, difference

OTHER_SETTINGS = "These rows differ in their settings, which may account for the gap."
CONFOUNDED = (
    "These rows differ in both model and harness, so the gap cannot be credited to either one."
)


@dataclass(frozen=True)
class DifferingTask:
    """Percentages, each a mean over the row's runs."""

    task: str
    a_full_pass: float
    b_full_pass: float
    a_strict: float | None
    b_strict: float | None


@dataclass(frozen=True)
class Comparison:
    a: Entry
    b: Entry
    full_pass: Difference
    # None unless both report coverage.
    strict: Difference | None
    sentence: str
    warnings: list[str]
    tasks: list[DifferingTask]


def find_row(row_id: str, parameter: str) -> Entry:
    with suppress(ValueError):
        rows = standing_entries().defer(None).select_related("task_set__version__benchmark")
        if entry := rows.filter(row_id=UUID(row_id)).first():
            return entry
    message = "Give the id of a row that is on a board now."
    raise InvalidInput.because("unknown_row", message, parameter)


def cached_comparison(a: Entry, b: Entry, viewer: Viewer, request: HttpRequest) -> Comparison:
    """Only a comparison that has to be worked out counts against the viewer's rate limit."""

    def work_out() -> Comparison:
        rate_limits.charge(rate_limits.COMPARISONS, viewer, request)
        return compare(a, b)

    return revisions.cached(a.task_set.version.benchmark, f"compare {a.id} {b.id}", work_out)


def compare(a: Entry, b: Entry) -> Comparison:
    _check_comparable(a, b)
    full_pass = difference(
        a.task_shares["full_pass"], b.task_shares["full_pass"], yes_or_no=a.runs == b.runs == 1
    )
    strict = None
    if a.task_shares["strict"] and b.task_shares["strict"]:
        strict = difference(a.task_shares["strict"], b.task_shares["strict"], yes_or_no=False)
    return Comparison(
        a=a,
        b=b,
        full_pass=full_pass,
        strict=strict,
        sentence=_sentence(a, b, full_pass, strict),
        warnings=_warnings(a, b),
        tasks=_differing_tasks(a, b),
    )


def _warnings(a: Entry, b: Entry) -> list[str]:
    warnings = []
    if a.model_id != b.model_id and a.harness_version.harness != b.harness_version.harness:
        warnings.append(CONFOUNDED)
    if a.settings != b.settings:
        warnings.append(OTHER_SETTINGS)
    if a.unanswered or b.unanswered:
        warnings.append(
            f"Task results that are missing or errored count as zero: {a.unanswered} in row A and "
            f"{b.unanswered} in row B. An outage can look like a gap."
        )
    return warnings


def _check_comparable(a: Entry, b: Entry) -> None:
    if a.task_set_id != b.task_set_id:
        raise InvalidInput.because(
            "different_task_sets",
            "These rows are scores on different tasks, so their gap says nothing about the agents. "
            "Choose two from the same benchmark version and track.",
        )
    if not a.task_shares or not b.task_shares:
        raise InvalidInput.because(
            "no_task_results",
            "A paired test needs per-task results, and published figures have none. The board's "
            "intervals and rank ranges are all that can be said.",
        )
    if (a.provenance, a.grader_id) != (b.provenance, b.grader_id):
        raise InvalidInput.because(
            "different_graders",
            "These rows had different graders, so their gap may be the graders' doing. Choose two "
            "from the same board.",
        )
    if a == b:
        raise InvalidInput.because("same_row", "Choose two different rows.")


def p_text(p_value: float) -> str:
    if p_value < 0.001:
        return "p < 0.001"
    # Three places, or 0.046 and 0.054 would look alike.
    return f"p = {p_value:.3f}"


def _sentence(a: Entry, b: Entry, full_pass: Difference, strict: Difference | None) -> str:
    def clause(metric: str, gap: Difference) -> str:
        points = floatformat(abs(gap.difference), 1)
        if gap.p_value >= SIGNIFICANCE:
            return f"no measurable difference in {metric} (a gap of {points} points, "
        leader = names[0] if gap.difference > 0 else names[1]
        return f"a real lead of {points} points in {metric} for {leader} ("

    names = [str(a), str(b)] if str(a) != str(b) else [f"row A ({a})", f"row B ({b})"]
    completion = f"{clause('full-task completion', full_pass)}{p_text(full_pass.p_value)})"
    coverage = "; criterion coverage is not reported"
    if strict:
        coverage = f", and {clause('criterion coverage', strict)}{p_text(strict.p_value)})"
    return f"Between {names[0]} and {names[1]}, these tasks show {completion}{coverage}."


def task_keys(task_set: TaskSet) -> list[str]:
    """In the order of an entry's `task_shares`."""
    tasks = task_set.version.tasks.values_list("key", "track")
    return [key for key, track in tasks if task_set.holds(track)]


def _differing_tasks(a: Entry, b: Entry) -> list[DifferingTask]:
    """Those where A leads most come first."""
    keys = task_keys(a.task_set)
    columns = [
        [100 * share for share in shares]
        if (shares := row.task_shares[metric])
        else [None] * len(keys)
        for metric in ("full_pass", "strict")
        for row in (a, b)
    ]
    tasks = sorted(map(DifferingTask, keys, *columns), key=_leads, reverse=True)
    return [task for task in tasks if any(abs(lead) > TIE for lead in _leads(task))]


def _leads(task: DifferingTask) -> tuple[float, float]:
    if task.a_strict is None or task.b_strict is None:
        return task.a_full_pass - task.b_full_pass, 0
    return task.a_full_pass - task.b_full_pass, task.a_strict - task.b_strict
