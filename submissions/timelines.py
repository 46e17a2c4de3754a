"""Read a run's logs as timelines, and let its owner publish them."""

from collections.abc import Generator, Iterator

from django.db import transaction

from fullpass_formats.grades.results import PATCH
from fullpass_formats.limits import MIB
from fullpass_formats.logs.reader import read_events
from fullpass_formats.logs.timeline import Step, plain_steps, steps_of
from fullpass_formats.problems import InvalidInput
from fullpass_formats.runs.turns import Feedback
from fullpass_formats.secret_patterns import Mask, is_environment_file
from leaderboard import access, blobs, events
from leaderboard.locks import lock
from leaderboard.models import Result, Run, User
from leaderboard.results import evidence, turns
from submissions.uploads import parts

_MOST_ENVIRONMENT_FILES = 20


def why_withheld(result: Result, viewer: access.Viewer) -> str:
    """Empty if the viewer may read this turn's log."""
    run = result.assessment.run
    if not access.may_read_log(viewer, run):
        return "Only its owner and maintainers can read this log."
    may_quote = result.turn > 1 and run.feedback in (Feedback.FAILURES, Feedback.SCRIPTED)
    if may_quote and not access.may_see_criteria(viewer, run.version):
        return "Only maintainers can read this log: its follow-up is as hidden as the criteria."
    if not access.is_owner(viewer, run) and has_unread_layer(result):
        return (
            "Only its owner can read this log: a layer of this task was never graded, so its "
            "secrets cannot be masked."
        )
    return ""


def has_unread_layer(result: Result) -> bool:
    """Only grading opens a layer, and the diff that it makes is all that a mask knows of one."""
    solutions = turns.solutions_of(result.assessment.run, result.task)
    unread = {turn for turn, solution in enumerate(solutions, 1) if solution.layer}
    for graded in turns.results_of(result.assessment, result.task) if unread else ():
        if (grade := evidence.grade_of(graded)) and any(o.id == PATCH for o in grade.observations):
            unread.discard(graded.turn)
    return bool(unread)


def mask_for(result: Result, *, to_owner: bool) -> Mask:
    """A task that was never graded, as one over a cap, has a log but no diff in its evidence."""
    return evidence.mask_of(result, to_owner=to_owner, more_diffs=_handed_in(result))


def _handed_in(result: Result) -> Iterator[str]:
    """As diffs: each turn's patch, or else its files such as `.env`."""
    for solution in turns.solutions_of(result.assessment.run, result.task):
        if solution.patch:
            yield _start_of(solution.patch, MIB)
        files = blobs.read_tree(solution.tree) if solution.tree else {}
        for path in list(filter(is_environment_file, files))[:_MOST_ENVIRONMENT_FILES]:
            lines = _start_of(files[path], MIB // _MOST_ENVIRONMENT_FILES).splitlines()
            yield "\n+".join(["--- /dev/null\n+++ b/.env", *lines])


def _start_of(digest: str, size: int) -> str:
    with blobs.open_blob(digest) as content:
        return content.read(size).decode(errors="replace")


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
