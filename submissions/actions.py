"""What people can do to a run, for the pages and the API alike."""

from collections.abc import Callable

from django.core.exceptions import PermissionDenied

from leaderboard import access
from leaderboard.models import Run, RunStatus, User, Visibility
from leaderboard.publishing import publish, withdraw
from submissions.jobs.settling import retry
from submissions.models import Job
from submissions.uploads.intake import cancel

ACTIONS: dict[str, Callable[[Run, User], None]] = {
    "publish": publish,
    "withdraw": withdraw,
    "cancel": cancel,
    "retry": retry,
}


def act(run: Run, action: str, user: User) -> None:
    if not access.may_change(user, run):
        raise PermissionDenied("Only its owner or a maintainer can change a run.")
    if action == "retry" and not user.is_maintainer:
        raise PermissionDenied("Only a maintainer can retry a run.")
    ACTIONS[action](run, user)


def offered(run: Run, viewer: access.Viewer) -> list[str]:
    """The actions that would change something now."""
    if not access.may_change(viewer, run):
        return []
    maintainer = access.is_maintainer(viewer)
    in_review = run.visibility == Visibility.IN_REVIEW
    published = run.visibility == Visibility.PUBLISHED
    promised = run.publish_when_graded and not run.is_finished
    publishable = run.status not in (RunStatus.REJECTED, RunStatus.CANCELLED)
    applies = {
        "publish": publishable and not (published or promised or (in_review and not maintainer)),
        "withdraw": published or promised or in_review,
        "cancel": not run.is_finished,
        "retry": maintainer and run.jobs.filter(state__in=Job.UNFINISHED, stalled=True).exists(),
    }
    return [action for action in ACTIONS if applies[action]]
