"""Who may see and change what. Every page and API reply about a run asks here."""

from enum import IntEnum

from django.contrib.auth.models import AnonymousUser
from django.db.models import Q, QuerySet

from fullpass_formats.grades.results import Observation
from leaderboard.models import Assessment, BenchmarkVersion, Run, User, Visibility

Viewer = User | AnonymousUser


class Detail(IntEnum):
    """How much of a task's result a viewer gets. Each level includes those before it."""

    COUNTS = 1
    # The build log and the first-load screenshots.
    OWN_APP = 2
    # Criterion text, verdicts, reasons and all evidence.
    CRITERIA = 3

    def shows(self, observation: Observation) -> bool:
        return self >= (Detail.OWN_APP if observation.safe_for_submitter else Detail.CRITERIA)


def is_maintainer(viewer: Viewer) -> bool:
    return isinstance(viewer, User) and viewer.is_maintainer


def is_owner(viewer: Viewer, run: Run) -> bool:
    """Only its owner sees a run's secrets. They are masked for maintainers too."""
    return isinstance(viewer, User) and run.owner_id == viewer.id


def may_change(viewer: Viewer, run: Run) -> bool:
    return is_maintainer(viewer) or is_owner(viewer, run)


def may_read_log(viewer: Viewer, run: Run) -> bool:
    """Publishing a run does not publish its logs, which may hold prompts, paths and keys."""
    return may_change(viewer, run)


def may_see_criteria(viewer: Viewer, version: BenchmarkVersion) -> bool:
    return version.criteria_public or is_maintainer(viewer)


def detail_for(viewer: Viewer, run: Run) -> Detail:
    if may_see_criteria(viewer, run.version):
        return Detail.CRITERIA
    return Detail.OWN_APP if may_change(viewer, run) else Detail.COUNTS


def visible_runs(viewer: Viewer) -> QuerySet[Run]:
    runs = Run.objects.select_related(
        "version__benchmark", "model", "harness_version__harness", "owner", "assessment__grader"
    )
    if is_maintainer(viewer):
        return runs
    published = Q(visibility=Visibility.PUBLISHED)
    return runs.filter(published | Q(owner=viewer) if isinstance(viewer, User) else published)


def visible_assessments(viewer: Viewer) -> QuerySet[Assessment]:
    assessments = Assessment.objects.filter(run__in=visible_runs(viewer))
    if not is_maintainer(viewer):
        assessments = assessments.filter(is_draft=False)
    return assessments.select_related(
        "grader", "run__version__benchmark", "run__model", "run__harness_version__harness"
    )
