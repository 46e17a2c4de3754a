"""A task's turns as the site keeps them, and the curves that they come to.

Later turns have tables of their own, so that no score, review or report card counts one by mistake.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

from fullpass_formats.benchmarks.task_folder import FOLLOW_UPS_FILE
from fullpass_formats.grades.results import TaskGrade
from fullpass_formats.grades.verdicts import Outcome
from fullpass_formats.runs.effort import Effort
from fullpass_formats.runs.turns import Curve, Feedback, TurnScore, broke
from leaderboard import blobs
from leaderboard.models import (
    Assessment,
    BenchmarkVersion,
    HandedIn,
    LaterResult,
    Result,
    Run,
    Task,
    TaskResult,
    TaskSet,
)
from leaderboard.models.assessments import Figures
from leaderboard.results import effort, evidence


def feedback_of(version: BenchmarkVersion) -> Feedback:
    """What this site's own follow-ups say."""
    trees = version.tasks.exclude(tree="").values_list("tree", flat=True)
    is_scripted = any(FOLLOW_UPS_FILE in blobs.read_tree(tree) for tree in trees)
    return Feedback.of(is_scripted=is_scripted, criteria_public=version.criteria_public)


def solutions_of(run: Run, task: Task) -> list[HandedIn]:
    """By turn."""
    later = run.later_solutions.filter(task=task).order_by("turn") if run.follow_ups else ()
    return [*run.solutions.filter(task=task), *later]


def solution_of(result: Result) -> HandedIn | None:
    solutions = solutions_of(result.assessment.run, result.task)
    return next(iter(solutions[result.turn - 1 :]), None)


def efforts_of(run: Run, tasks: Sequence[Task]) -> dict[tuple[int, int], Effort | None]:
    """Of follow-ups, by task and turn."""
    later = run.later_solutions.filter(task__in=tasks) if run.follow_ups else ()
    return {(each.task_id, each.turn): effort.effort_of(each) for each in later}


def results_of(assessment: Assessment, task: Task) -> list[Result]:
    """By turn, with any that a correction has since made needless."""
    later = assessment.later_results.filter(task=task).order_by("turn")
    return [*assessment.results.filter(task=task), *(later if assessment.run.follow_ups else ())]


def counted_turns(assessment: Assessment, firsts: Iterable[TaskResult]) -> dict[int, list[Result]]:
    """By the task's id: its turns, up to the one that completed it."""
    turns: dict[int, list[Result]] = {first.task_id: [first] for first in firsts}
    for later in assessment.later_results.order_by("turn") if assessment.run.follow_ups else ():
        earlier = turns.get(later.task_id)
        if earlier and not earlier[-1].full_pass and earlier[0].outcome != Outcome.LEFT_OUT:
            earlier.append(later)
    return turns


def as_next(result: Result, earlier: Sequence[Result]) -> Result:
    """An unsaved result, as the turn that follows these."""
    if not earlier:
        return result
    later = LaterResult.like(result)
    later.turn = len(earlier) + 1
    before = evidence.grade_of(earlier[-1])
    after = evidence.grade_of(result) or TaskGrade.zero("", 1, Outcome(result.outcome), "")
    later.broke = bool(before and broke(before, after))
    return later


def curves_for(assessment: Assessment, task_set: TaskSet) -> list[dict[str, object]] | None:
    """What the assessment's score on these tasks stores."""
    if not (run := assessment.run).follow_ups:
        return None
    costs, tasks = effort.later_costs(run), defaultdict(list)
    turns = counted_turns(assessment, assessment.results.counted_in(task_set))
    for result in chain.from_iterable(turns.values()):
        assert result.tally, "What this site graded has verdicts."
        cost, is_estimate = costs.get((result.task_id, result.turn), (None, False))
        has_broken = isinstance(result, LaterResult) and result.broke
        tasks[result.task_id].append(TurnScore(result.tally, cost, is_estimate, has_broken))
    curve = Curve.of(run.follow_ups, Feedback(run.feedback), list(tasks.values()))
    return [curve.model_dump(mode="json")]


def pooled(scores: Iterable[Figures]) -> list[dict[str, object]] | None:
    """What a row stores. Runs with other follow-ups or feedback get a curve of their own."""
    curves = Curve.pooled([curve for score in scores for curve in curves_of(score)])
    return [curve.model_dump(mode="json") for curve in curves] or None


def curves_of(figures: Figures) -> list[Curve]:
    return [Curve.model_validate(stored) for stored in figures.curves or ()]
