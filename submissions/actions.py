"""What people can do to a run, for the pages and the API alike."""

from collections.abc import Callable

from django.core.exceptions import PermissionDenied

from fullpass_formats.problems import InvalidInput
from leaderboard import access
from leaderboard.models import Run, RunStatus, User, Visibility
from leaderboard.publishing import is_promised
from submissions import publication, timelines
from submissions.jobs.settling import retry
from submissions.launches import launching
from submissions.publication import approve, publish
from submissions.uploads import intake


def cancel(run: Run, actor: User) -> None:
    if launching.launch_of(run):
        message = "A launch's runs are cancelled together, so that every attempt counts."
        raise InvalidInput.because("part_of_launch", f"{message} Cancel the launch.")
    if run.run_by_site:
        message = "This run was carried over with its repeats, and every attempt counts."
        raise InvalidInput.because("part_of_launch", f"{message} Withdraw it instead.")
    intake.cancel(run, actor)


ACTIONS: dict[str, Callable[[Run, User], None]] = {
    "publish": publish,
    "withdraw": publication.withdraw,
    "cancel": cancel,
    "retry": retry,
    "publish-timelines": timelines.publish,
    "hide-timelines": timelines.hide,
}


def check_allowed(run: Run, action: str, viewer: access.Viewer) -> None:
    if not access.may_change(viewer, run):
        raise PermissionDenied("Only its owner or a maintainer can change a run.")
    if action == "retry" and not access.is_maintainer(viewer):
        raise PermissionDenied("Only a maintainer can retry a run.")
    if action == "publish-timelines" and not access.is_owner(viewer, run):
        raise PermissionDenied("Only its owner can publish a run's timelines.")


def act(run: Run, action: str, user: User) -> None:
    """For the API, where a maintainer may publish anyone's run."""
    check_allowed(run, action, user)
    if action == "publish" and _awaits(run, user):
        approve(run, user)
    else:
        ACTIONS[action](run, user)


def act_on_page(run: Run, action: str, user: User, reason: str = "") -> None:
    """A button publishes someone else's run only while its owner asks for that."""
    check_allowed(run, action, user)
    if action == "publish" and _only_approves(run, user):
        approve(run, user, reason)
    elif action == "withdraw":
        publication.withdraw(run, user, reason)
    else:
        ACTIONS[action](run, user)


def offered(run: Run, viewer: access.Viewer) -> list[str]:
    """Which of publish, withdraw and cancel would change something now."""
    if not access.may_change(viewer, run):
        return []
    in_review = run.visibility == Visibility.IN_REVIEW
    asked = in_review or is_promised(run) or run.visibility == Visibility.PUBLISHED
    publishable = run.status not in (RunStatus.REJECTED, RunStatus.CANCELLED)
    may_ask = publishable and not asked and not _only_approves(run, viewer)
    applies = {
        "publish": may_ask or (in_review and access.is_maintainer(viewer)),
        "withdraw": asked,
        "cancel": not (run.is_finished or run.run_by_site),
    }
    return [action for action, does in applies.items() if does]


def _only_approves(run: Run, viewer: access.Viewer) -> bool:
    """Runs that the operator loaded have no owner to ask."""
    return _awaits(run, viewer) or not (run.owner is None or access.is_owner(viewer, run))


def _awaits(run: Run, viewer: access.Viewer) -> bool:
    return run.visibility == Visibility.IN_REVIEW and access.is_maintainer(viewer)
