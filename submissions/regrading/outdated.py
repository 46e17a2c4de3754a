"""Find the runs whose test suites were graded by rules that have since changed."""

from itertools import groupby
from operator import attrgetter

from django.core.cache import cache
from django.db.models import Count, Exists, OuterRef, Q, Subquery

from fullpass_formats.grades.verdicts import Outcome
from leaderboard.benchmarks.task_settings import task_settings
from leaderboard.models import Assessment, BenchmarkVersion, Run
from submissions.models import Job
from submissions.regrading.regrades import bound_for_board


def outdated_grades() -> list[tuple[BenchmarkVersion, list[Run]]]:
    """Each run has the counts `passed` and `not_passed`, of the tasks that were really graded."""
    # A correction copies its results, so the jobs belong to the last grading before it.
    gradings = Assessment.objects.filter(run=OuterRef("id"), corrects=None, is_draft=False)
    old_jobs = Job.objects.filter(assessment=OuterRef("grading"), state=Job.State.DONE, release="")
    runs = (
        bound_for_board()
        .annotate(grading=Subquery(gradings.order_by("-created_at").values("id")[:1]))
        .filter(Exists(old_jobs))
    )
    versions = BenchmarkVersion.objects.filter(id__in=runs.values("version"))
    ungraded = Q(assessment__results__outcome__in=[Outcome.MISSING, Outcome.OVER_CAP])
    complete = Q(assessment__results__full_pass=True)
    counted = (
        runs.filter(version__in=[version for version in versions if _has_suites(version)])
        .annotate(
            passed=Count("assessment__results", filter=complete),
            not_passed=Count("assessment__results", filter=~complete & ~ungraded),
        )
        .select_related("version__benchmark", "model", "harness_version__harness", "owner")
        .order_by("-version_id", "created_at")
    )
    return [(version, list(found)) for version, found in groupby(counted, attrgetter("version"))]


def _has_suites(version: BenchmarkVersion) -> bool:
    def look() -> bool:
        return any(task_settings(task).tests for task in version.tasks.exclude(tree=""))

    # Versions are frozen, and this reads two files for each task.
    return bool(cache.get_or_set(f"has-suites:{version.digest}", look, timeout=None))
