"""Who may see and change what. Every page and API reply about a run asks here."""

from enum import IntEnum

from django.contrib.auth.models import AnonymousUser
from django.db.models import Q, QuerySet

from fullpass_formats.grades.results import Observation
from fullpass_formats.problems import InvalidInput
from leaderboard.models import Assessment, BenchmarkVersion, Membership, Run, User, Visibility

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


def memberships() -> QuerySet[Membership]:
    """Those that have been accepted and have not ended."""
    return Membership.objects.filter(joined_at__isnull=False, left_at=None)


def owners_for(viewer: Viewer) -> QuerySet[User]:
    """Whom a viewer acts for: themselves and their teams or, with a team's token, that team."""
    if not isinstance(viewer, User):
        return User.objects.none()
    teams = Q(id__in=memberships().filter(person=viewer).values("team"), is_active=True)
    if viewer.confined_to:
        return User.objects.filter(teams, id=viewer.confined_to.id)
    return User.objects.filter(teams | Q(id=viewer.id))


def teams_of(viewer: Viewer) -> QuerySet[User]:
    return owners_for(viewer).filter(is_team=True).order_by("username")


def acts_for(viewer: Viewer, owner: User | None) -> bool:
    """Whether what belongs to this person or team is the viewer's to read and change."""
    if owner is None or not isinstance(viewer, User):
        return False
    if owner.is_team:
        return owners_for(viewer).filter(id=owner.id).exists()
    return owner.id == viewer.id and not viewer.confined_to


def owner_named(person: User, team: str = "") -> User:
    """Whose a new run is: the named team's, or else that of the token's team or of the person."""
    if not team:
        return person.confined_to or person
    if team.isprintable() and (found := teams_of(person).filter(username__iexact=team).first()):
        return found
    message = f"You are in no team named {team!r}. An invitation has to be accepted first."
    if person.confined_to:
        message = f"This token is for the team {person.confined_to}, not for {team!r}."
    raise InvalidInput.because("unknown_team", message, "team")


def is_owner(viewer: Viewer, run: Run) -> bool:
    """Only its owner sees a run's secrets. They are masked for maintainers too."""
    return acts_for(viewer, run.owner)


def may_change(viewer: Viewer, run: Run) -> bool:
    return is_maintainer(viewer) or is_owner(viewer, run)


def may_read_log(viewer: Viewer, run: Run) -> bool:
    """Publishing a run does not publish its logs, which may hold prompts, paths and keys.

    `timelines.why_withheld` has the exceptions for single logs.
    """
    return has_public_timelines(run) or may_change(viewer, run)


def has_public_timelines(run: Run) -> bool:
    """Never where criteria are hidden: a log may quote them, in words that no search would find."""
    is_published = run.visibility == Visibility.PUBLISHED
    return run.timelines_public and is_published and run.version.criteria_public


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
    return runs.filter(published | Q(owner__in=owners_for(viewer)))


def own_runs(viewer: Viewer) -> QuerySet[Run]:
    """The viewer's and their teams'."""
    return visible_runs(viewer).filter(owner__in=owners_for(viewer))


def visible_assessments(viewer: Viewer) -> QuerySet[Assessment]:
    assessments = Assessment.objects.filter(run__in=visible_runs(viewer))
    if not is_maintainer(viewer):
        assessments = assessments.filter(is_draft=False)
    return assessments.select_related(
        "grader", "run__version__benchmark", "run__model", "run__harness_version__harness"
    )
