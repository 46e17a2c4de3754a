"""How many tokens grading some runs again would take, going by what this site has spent."""

from dataclasses import dataclass

from django.db.models import Count, QuerySet, Sum

from fullpass_formats.grades.usage import Usage
from leaderboard.models import Criterion, Run, Solution
from submissions.jobs.judges import TOKEN_KINDS
from submissions.models import TokenUse


@dataclass(frozen=True)
class TokenEstimate:
    # The tasks that go to a model judge, over all the runs.
    judged_tasks: int
    # How many earlier gradings of a task it rests on. With none, there is no estimate.
    gradings: int = 0
    tokens: int = 0
    # The part of `tokens` that is output, which costs the most.
    output: int = 0


def estimate_tokens(runs: QuerySet[Run]) -> TokenEstimate:
    """By the mean of the same benchmarks' judged tasks, retries included, or else the site's."""
    unchecked = Criterion.objects.filter(has_check=False).values("task")
    tasks = Solution.objects.filter(run__in=runs, task__in=unchecked).count()
    if not tasks:
        return TokenEstimate(0)
    # An unfinished grading has not spent all that it will.
    anywhere = TokenUse.objects.filter(assessment__finished_at__isnull=False)
    here = anywhere.filter(task__version__benchmark__in=runs.values("version__benchmark"))
    for uses in (here, anywhere):
        sums = uses.aggregate(**{f"all_{kind}": Sum(kind) for kind in TOKEN_KINDS})
        if (spent := Usage(*sums.values())).total:
            gradings = uses.values("assessment", "task").annotate(Count("id")).count()
            share = tasks / gradings
            output = round((spent.output or 0) * share)
            return TokenEstimate(tasks, gradings, round(spent.total * share), output)
    return TokenEstimate(tasks)
