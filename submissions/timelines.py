"""Read a run's logs as timelines, and let its owner publish them."""

from collections.abc import Generator

from django.db import transaction

from fullpass_formats.logs.reader import read_events
from fullpass_formats.logs.timeline import Step, plain_steps, steps_of
from fullpass_formats.problems import InvalidInput
from fullpass_formats.runs.turns import Feedback
from fullpass_formats.secret_patterns import Mask
from leaderboard import access, blobs, events
from leaderboard.locks import lock
from leaderboard.models import Result, Run, User
from submissions.uploads import parts


def why_withheld(result: Result, viewer: access.Viewer) -> str:
    """Empty if the viewer may read this turn's log."""
    run = result.assessment.run
    if not access.may_read_log(viewer, run):
        return "Only its owner and maintainers can read this log."
    may_quote = result.turn > 1 and run.feedback in (Feedback.FAILURES, Feedback.SCRIPTED)
    if may_quote and not access.may_see_criteria(viewer, run.version):
        return "Only maintainers can read this log: its follow-up is as hidden as the criteria."
    return ""


def steps_in(digest: str, mask: Mask) -> Generator[Step, None, None]:
    """Of a stored log, or of none. The caller has asked `why_withheld`."""
    if not digest:
        return
    with blobs.open_blob(digest) as log:
        try:
            yield from steps_of(read_events(log, "logs", parts.limits()))
        except InvalidInput:
            yield from plain_steps(log, mask)


def may_publish(run: Run, viewer: access.Viewer) -> bool:
    return not run.timelines_public and access.is_owner(viewer, run) and not _obstacle(run)


def _obstacle(run: Run) -> str:
    if not run.version.criteria_public:
        return (
            "This benchmark's criteria are hidden, and a log may quote them, as in a follow-up "
            "message or a test's output. So its timelines cannot be published."
        )
    return "" if run.solutions.exclude(log="").exists() else "This run has no logs."


def publish(run: Run, actor: User) -> None:
    if obstacle := _obstacle(run):
        raise InvalidInput.because("timelines_not_publishable", obstacle)
    _set_public(run, True, actor)


def hide(run: Run, actor: User) -> None:
    _set_public(run, False, actor)


@transaction.atomic
def _set_public(run: Run, is_public: bool, actor: User) -> None:
    lock(run)
    if run.timelines_public != is_public:
        run.timelines_public = is_public
        run.save(update_fields=["timelines_public"])
        tag = events.Tag.TIMELINES_PUBLISHED if is_public else events.Tag.TIMELINES_HIDDEN
        events.record(tag, run, actor)
