"""Grade a run's stored solutions on its benchmark's current version, as a new run.

A version is frozen, so fixing a check makes another, and runs do not follow by themselves.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, cast

from django.conf import settings
from django.core.cache import cache
from django.db import transaction
from django.db.models import QuerySet, UUIDField
from django.db.models.functions import Coalesce

from fullpass_formats.files.layers import is_empty_layer
from fullpass_formats.limits import MIB
from fullpass_formats.problems import InvalidInput, Problem
from grading.sandbox.scratch import private_folder
from leaderboard import blobs, events
from leaderboard.benchmarks.case_files import given_to_agent
from leaderboard.caching.revisions import CACHE_SECONDS
from leaderboard.locks import lock, lock_person
from leaderboard.models import (
    BenchmarkVersion,
    HandedIn,
    LaterSolution,
    Run,
    RunStatus,
    Solution,
    User,
    Visibility,
)
from leaderboard.results.lineage import lineage_of, origin_of
from submissions.jobs.task_grading import queue_grading
from submissions.publication import is_wanted_public, repeats_of
from submissions.states import move
from submissions.uploads import intake

_LARGEST_EMPTY_LAYER = MIB


def other_question(old: BenchmarkVersion, new: BenchmarkVersion) -> str:
    """What `new` has that a run of `old` did not answer, in a few words. Empty if nothing."""
    # Versions are frozen, and comparing them reads two trees for each task that changed.
    key = f"other-question:{old.digest}:{new.digest}"
    return cast(str, cache.get_or_set(key, lambda: _compare(old, new), CACHE_SECONDS))


def _compare(old: BenchmarkVersion, new: BenchmarkVersion) -> str:
    if {old.contents, new.contents} != {BenchmarkVersion.Contents.APPS}:
        return "no starting apps in common with it"
    before, after = ({task.key: task for task in each.tasks.all()} for each in (old, new))
    if keys := sorted(before.keys() ^ after.keys()):
        return f"other tasks ({keys[0]} was {'added' if keys[0] in after else 'removed'})"
    for key, task in before.items():
        if task.request != after[key].request:
            return f"another request in task {key}"
        if task.tree != after[key].tree and given_to_agent(task) != given_to_agent(after[key]):
            return f"another starting app in task {key}"
    return ""


_ORIGIN = Coalesce("origin", "id", output_field=UUIDField())


def current_version(version: BenchmarkVersion) -> BenchmarkVersion:
    """Of the same benchmark."""
    return cast(BenchmarkVersion, version.benchmark.current_version)


def is_left_behind(run: Run) -> bool:
    return (
        # A launch's stalled run lacks the tasks that its agent has yet to work on.
        (
            run.status == RunStatus.GRADED
            or (run.status == RunStatus.STALLED and not run.run_by_site)
        )
        and run.version_id != run.version.benchmark.current_version_id
        and run.solutions.exists()
    )


def version_obstacle(version: BenchmarkVersion) -> Problem | None:
    """Why no run of this version can be carried over."""
    current = current_version(version)
    if version == current:
        message = f"Version {version.label} is the current one. Load the fixed benchmark first."
        return Problem("already_current", message)
    if change := other_question(version, current):
        message = (
            f"Version {current.label} has {change}, so a run of version {version.label} answers "
            "another question and cannot be carried over."
        )
        return Problem("other_question", message)
    return None


def obstacle(run: Run) -> Problem | None:
    """Why this run cannot be carried over."""
    current = current_version(run.version)
    if problem := version_obstacle(run.version):
        return problem
    if lineage_of(run).filter(version=current).exclude(status=RunStatus.CANCELLED).exists():
        return Problem("already_carried", f"Version {current.label} already has this run.")
    if not is_left_behind(run):
        message = "Only a stalled or graded run whose apps are stored here can be carried over."
        return Problem("nothing_to_carry", message)
    if run.owner is None or run.owner.is_deleted:
        return Problem("owner_deleted", "This run's apps went with its owner's account.")
    if run.owner.suspended_at:
        return Problem("owner_suspended", "This run's owner is suspended.")
    left_out = run.version.tasks.filter(needs_running_process=True)
    counted = current.tasks.filter(needs_running_process=False, key__in=left_out.values("key"))
    lacking = (t for t in counted if not _any_attempt(run.solutions.filter(task__key=t.key)))
    if task := next(lacking, None):
        message = (
            f"This run lacks task {task.key}, which its version left out. It would score zero on "
            f"version {current.label}, which has not left it out. Grade a run that has it first."
        )
        return Problem("task_not_attempted", message)
    unscored = current.tasks.filter(needs_running_process=True).values("key")
    scored = run.solutions.exclude(task__key__in=unscored)
    unlogged = (_any_attempt(each.filter(log="")) for each in (scored, run.later_solutions))
    if current.require_logs and any(unlogged):
        message = f"Version {current.label} requires a log of each task, and this run lacks some."
        return Problem("missing_log", message)
    return None


def _any_attempt(solutions: Iterable[HandedIn]) -> bool:
    return not all(each.layer and _is_empty(each.layer) for each in solutions)


def _is_empty(layer: str) -> bool:
    """Pages ask this, so a large layer is not fetched."""
    with blobs.open_blob(layer) as content, private_folder() as scratch:
        Path(scratch, "layer").write_bytes(content.read(_LARGEST_EMPTY_LAYER))
        return not content.read(1) and is_empty_layer(Path(scratch, "layer"))


def may_carry(run: Run) -> bool:
    return is_left_behind(run) and not obstacle(run)


@transaction.atomic
def carry_over(run: Run, actor: User) -> Run:
    """Returns the successor. It has no upload, so no quota counts it."""
    if run.owner:
        # Two runs of one lineage must not both be carried over at the same moment.
        lock_person(run.owner)
    lock(run)
    if problem := obstacle(run):
        raise InvalidInput([problem])
    successor = _copy(run, current_version(run.version))
    reason = f"To version {successor.version.label}, as run {successor.id}"
    events.record(events.Tag.RUN_CARRIED_OVER, run, actor, reason)
    [successor.assessment] = queue_grading(successor)
    successor.save(update_fields=["assessment"])
    move(successor, RunStatus.GRADING, actor=actor)
    if run.status == RunStatus.STALLED:
        message = (
            f"This run was carried over to version {successor.version.label} of the benchmark, "
            f"and goes on at {settings.SITE_URL}{successor.get_absolute_url()}"
        )
        intake.cancel(run, actor, [Problem("carried_over", message)])
    return successor


def carry_with_repeats(run: Run, actor: User) -> Run:
    """Or one good repeat could stand for a launched row on the new version."""
    successor = carry_over(run, actor)
    for repeat in filter(may_carry, repeats_of(run)):
        carry_over(repeat, actor)
    return successor


def _copy(run: Run, version: BenchmarkVersion) -> Run:
    successor = version.runs.create(
        origin_id=origin_of(run),
        owner=run.owner,
        sent_by=run.sent_by,
        model=run.model,
        harness_version=run.harness_version,
        settings=run.settings,
        follow_ups=run.follow_ups,
        feedback=run.feedback,
        run_by_site=run.run_by_site,
        conditions=run.conditions,
        status=RunStatus.VALIDATING,
        publish_when_graded=is_wanted_public(run),
        # Warnings about the upload still hold, but not the one about the earlier judge.
        warnings=[warning for warning in run.warnings if warning["code"] != "scripted_judge"],
    )
    tasks = {task.key: task for task in version.tasks.all()}
    for kind in (Solution, LaterSolution):
        solutions: list[Any] = list(kind.objects.filter(run=run).select_related("task"))
        for copy in solutions:
            copy.pk, copy.run, copy.task = None, successor, tasks[copy.task.key]
        kind.objects.bulk_create(solutions)
    return successor


def published_left_behind(version: BenchmarkVersion) -> QuerySet[Run]:
    """The version's published runs that were graded here, and that the current version lacks."""
    runs = version.runs.filter(
        visibility=Visibility.PUBLISHED, id__in=Solution.objects.values("run")
    )
    there = current_version(version).runs.exclude(status=RunStatus.CANCELLED)
    return runs.alias(uploaded=_ORIGIN).exclude(uploaded__in=there.values_list(_ORIGIN))


def awaiting_preview() -> QuerySet[Run]:
    """Graded copies of public runs, which go on their board once a maintainer has seen them."""
    public = Run.objects.filter(visibility=Visibility.PUBLISHED)
    return Run.objects.filter(
        visibility=Visibility.IN_REVIEW, origin__in=public.values_list(_ORIGIN)
    )


def carry_over_published(version: BenchmarkVersion, actor: User) -> tuple[int, list[str]]:
    """Returns how many went, and why others did not. Each goes alone, so it can be repeated."""
    if problem := version_obstacle(version):
        raise InvalidInput([problem])
    carried, refusals = 0, []
    for run in published_left_behind(version).order_by("created_at"):
        try:
            carry_over(run, actor)
        except InvalidInput as refusal:
            refusals.append(f"{run}: {refusal}")
        else:
            carried += 1
    return carried, refusals
