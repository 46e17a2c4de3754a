"""A task's result, evidence and timeline, alone or beside another's, as a viewer may see them."""

from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.db.models import Case, When
from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_safe

from fullpass_formats.grades.causes import Cause
from fullpass_formats.grades.results import (
    AFTER_SCREENSHOT,
    BEFORE_SCREENSHOT,
    BUILD_LOG,
    PATCH,
    TAMPER_CHECK,
    TEST_OUTPUT,
)
from fullpass_formats.grades.verdicts import Outcome, Verdict
from fullpass_formats.logs.timeline import Step, opening, parting, timeline_page
from fullpass_formats.problems import InvalidInput
from fullpass_formats.runs.effort import Effort
from fullpass_formats.secret_patterns import Mask
from leaderboard import access, blobs
from leaderboard.benchmarks.task_settings import task_settings
from leaderboard.events import LONGEST_REASON
from leaderboard.models import Provenance, Result, Task, TaskResult
from leaderboard.results import evidence, turns
from leaderboard.results.effort import effort_of
from leaderboard.results.evidence import shown_tests
from leaderboard.reviews import corrections, disputes
from leaderboard.views.evidence import Excerpt, excerpt, file_response, findings_of, lost_pass
from submissions import timelines

CAUSES = {
    "model": "the model",
    "environment": "the environment",
    "both": "both the model and the environment",
    "starting_app": "the starting app",
}


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def task_page(request: HttpRequest, id: UUID, key: str) -> HttpResponse:
    """A POST disputes the task's grade."""
    result, detail = find_turn(request, id, key)
    if request.method != "POST":
        return render(request, "submissions/task.html", _context(request.user, result, detail))
    if not request.user.is_authenticated:
        return redirect_to_login(request.get_full_path())
    assessment, reason = result.assessment, request.POST.get("reason", "")
    try:
        disputes.open_dispute(assessment.run, request.user, key, reason, assessment)
    except InvalidInput as refusal:
        messages.error(request, str(refusal))
        context = _context(request.user, result, detail) | {"reason": reason}
        return render(request, "submissions/task.html", context, status=400)
    messages.success(request, "Your dispute is in the maintainers' queue.")
    return redirect("task-result", id, key)


@never_cache
@require_safe
def evidence_file(request: HttpRequest, id: UUID, key: str, observation: str) -> FileResponse:
    shown = _shown_to(request.user, *find_turn(request, id, key))
    if observation not in shown.observations:
        raise Http404
    kind = shown.observations[observation].kind
    return file_response(shown.files[observation], kind, observation)


def find_turn(request: HttpRequest, id: UUID, key: str) -> tuple[Result, access.Detail]:
    """The turn that `?turn=` names, or else the first."""
    first, detail = find_result(request, id, key)
    if "turn" not in request.GET:
        return first, detail
    by_number = {str(each.turn): each for each in turns.results_of(first.assessment, first.task)}
    if request.GET["turn"] not in by_number:
        raise Http404
    return by_number[request.GET["turn"]], detail


def find_result(request: HttpRequest, id: UUID, key: str) -> tuple[TaskResult, access.Detail]:
    assessment = get_object_or_404(access.visible_assessments(request.user), id=id)
    result = get_object_or_404(assessment.results.select_related("task"), task__key=key)
    return result, access.detail_for(request.user, assessment.run)


def _shown_to(
    viewer: access.Viewer, result: Result, detail: access.Detail
) -> evidence.ShownEvidence:
    is_owner = access.is_owner(viewer, result.assessment.run)
    return evidence.show(
        result, detail, to_maintainer=access.is_maintainer(viewer), to_owner=is_owner
    )


def _has_other_data(task: Task) -> bool:
    """Whether the second pass ran on the task's alternative data, and not on the same app."""
    return bool(task.tree) and any(path.startswith("flip/") for path in blobs.read_tree(task.tree))


def _has_tests(task: Task) -> bool:
    return task.is_harbor or bool(task.tree and task_settings(task).tests)


def _context(viewer: access.Viewer, result: Result, detail: access.Detail) -> dict[str, Any]:
    run = result.assessment.run
    shown = _shown_to(viewer, result, detail)
    observations = shown.observations
    diff = next((o for o in observations.values() if o.kind == "diff"), None)
    solution, first = turns.solution_of(result), result if isinstance(result, TaskResult) else None
    has_log = bool(solution and solution.log) and access.may_read_log(viewer, run)
    return {
        "turns": turns.results_of(result.assessment, result.task) if run.follow_ups else [],
        "run": run,
        "assessment": result.assessment,
        "corrected_by": corrections.latest_correction(result.assessment),
        "task": result.task,
        "result": result,
        "effort": effort_of(solution),
        "has_log": has_log,
        "log_withheld": timelines.why_withheld(result, viewer) if has_log else "",
        "cause": CAUSES.get(result.attribution),
        "shown": shown,
        "is_owner": access.is_owner(viewer, run),
        "sees_request": detail >= access.Detail.OWN_APP,
        "criteria_hidden": detail < access.Detail.CRITERIA,
        "criteria": [
            (criterion, findings_of(criterion, shown), lost_pass(criterion, shown))
            for criterion in shown.criteria
        ],
        "is_imported": result.assessment.provenance != Provenance.GRADED,
        "has_other_data": bool(result.overturned) and _has_other_data(result.task),
        "has_tests": _has_tests(result.task),
        # A template would take a reward named "items" for the dictionary's own.
        "rewards": list(shown.rewards.items()),
        "tests": shown_tests(shown),
        "screenshots": [
            (title, observations[name])
            for title, name in (("Before", BEFORE_SCREENSHOT), ("After", AFTER_SCREENSHOT))
            if name in observations
        ],
        "excerpts": [
            (o, excerpt(shown.files[o.id], o.kind))
            for o in (diff, *map(observations.get, (BUILD_LOG, TEST_OUTPUT, TAMPER_CHECK)))
            if o
        ],
        "disputes": run.disputes.filter(task=result.task) if access.may_change(viewer, run) else [],
        "may_correct": first and access.is_maintainer(viewer) and corrections.is_correctable(first),
        "may_dispute": first and disputes.may_dispute(viewer, first),
        "max_disputes": disputes.MAX_PER_RUN,
        "max_reason": LONGEST_REASON,
        "others": _other_attempts(viewer, first) if first else [],
    }


_PAGE_DIGITS = 6


@never_cache
@require_safe
def timeline(request: HttpRequest, id: UUID, key: str) -> HttpResponse:
    """With `?masked`, its owner reads it as others would."""
    result, detail = find_turn(request, id, key)
    run = result.assessment.run
    if timelines.why_withheld(result, request.user):
        raise Http404
    if not (solution := turns.solution_of(result)) or not solution.log:
        raise Http404
    asked = request.GET.get("page", "1")
    if not asked.isdecimal() or len(asked) > _PAGE_DIGITS or (page := int(asked)) < 1:
        raise Http404
    is_owner = access.is_owner(request.user, run)
    is_masked = not is_owner or "masked" in request.GET
    mask = evidence.mask_of(result, to_owner=not is_masked)
    steps, has_next = timeline_page(timelines.steps_in(solution.log, mask), page, mask)
    if page > 1 and not steps:
        raise Http404
    shown = evidence.show(result, detail, to_owner=not is_masked)
    context = {
        "run": run,
        "assessment": result.assessment,
        "task": result.task,
        "result": result,
        "criteria": shown.criteria,
        "message": shown.message,
        "effort": effort_of(solution),
        "steps": steps,
        "is_public": access.has_public_timelines(run),
        "is_owner": is_owner,
        "is_masked": is_masked,
        "page": page,
        "has_next": has_next,
        "others": _other_attempts(request.user, result) if isinstance(result, TaskResult) else [],
    }
    return render(request, "submissions/timeline.html", context)


@dataclass
class _Attempt:
    """One side of submissions/side_by_side.html, with only what the viewer may see of it."""

    letter: str
    result: Result
    # Whether its last turn came before the one that was asked for.
    has_ended: bool
    shown: evidence.ShownEvidence
    mask: Mask
    effort: Effort | None
    log_withheld: str
    log: str
    steps: list[Step] = field(default_factory=list)

    @property
    def patch(self) -> Excerpt | None:
        files = self.shown.files
        return excerpt(files[PATCH], "diff") if PATCH in files else None

    @property
    def output(self) -> str:
        """The end of what the tests or the build printed, where no test's result says enough."""
        files = self.shown.files
        file = files.get(TEST_OUTPUT) or files.get(BUILD_LOG)
        result = self.result
        is_wanted = result.outcome != Outcome.GRADED or result.cause == Cause.TESTS_NOT_STARTED
        lines = file.text()[-_OUTPUT_CHARACTERS:].splitlines() if file and is_wanted else []
        return "\n".join(lines[-_OUTPUT_LINES:])

    @property
    def tests(self) -> evidence.ShownTests | None:
        return shown_tests(self.shown)


_OUTPUT_CHARACTERS, _OUTPUT_LINES = 4000, 12
_OTHER_ATTEMPTS = 8


@never_cache
@require_safe
def side_by_side(request: HttpRequest, id: UUID, other: UUID, key: str) -> HttpResponse:
    """Of the turn that `?turn=` names, or else the first."""
    firsts = [find_result(request, each, key)[0] for each in (id, other)]
    by_turn = [turns.results_of(first.assessment, first.task) for first in firsts]
    numbers = {str(result.turn): result.turn for result in max(by_turn, key=len)}
    if (turn := numbers.get(request.GET.get("turn", "1"))) is None:
        raise Http404
    a, b = sides = [
        _attempt(request.user, letter, results, turn)
        for letter, results in zip("AB", by_turn, strict=True)
    ]
    if a.result.task.version.benchmark_id != b.result.task.version.benchmark_id:
        raise Http404
    parted = None
    with (
        closing(timelines.steps_in(a.log, a.mask)) as a_steps,
        closing(timelines.steps_in(b.log, b.mask)) as b_steps,
    ):
        if a.log and b.log:
            parted = parting(a_steps, b_steps, (a.mask, b.mask))
            a.steps, b.steps = parted.after
        else:
            a.steps, b.steps = opening(a_steps, a.mask), opening(b_steps, b.mask)
    context = {
        "task": a.result.task,
        "run": a.result.assessment.run,
        "assessment": a.result.assessment,
        "sides": sides,
        "turn": turn,
        "turns": list(numbers.values()),
        "parting": parted,
        "other_versions": a.result.task_id != b.result.task_id,
        "verdicts": _verdicts_of_both(a.shown.criteria, b.shown.criteria),
        "others": _other_attempts(request.user, *firsts),
    }
    return render(request, "submissions/side_by_side.html", context)


def _attempt(viewer: access.Viewer, letter: str, by_turn: list[Result], turn: int) -> _Attempt:
    """One that had fewer turns is shown as it ended, with no log or effort for this turn."""
    result = by_turn[:turn][-1]
    run, has_ended = result.assessment.run, result.turn < turn
    solution = None if has_ended else turns.solution_of(result)
    log_withheld = timelines.why_withheld(result, viewer)
    return _Attempt(
        letter=letter,
        result=result,
        has_ended=has_ended,
        shown=_shown_to(viewer, result, access.detail_for(viewer, run)),
        mask=evidence.mask_of(result, to_owner=access.is_owner(viewer, run)),
        effort=effort_of(solution),
        log_withheld=log_withheld,
        log=solution.log if solution and not log_withheld else "",
    )


def _verdicts_of_both(
    *sides: list[evidence.ShownCriterion],
) -> list[tuple[str, list[Verdict | None]]]:
    """By each criterion's text, as a verifier's tests come in any order. Differences go first."""
    rows: dict[tuple[str, int], list[Verdict | None]] = defaultdict(lambda: [None, None])
    for side, criteria in enumerate(sides):
        seen = Counter[str]()
        for criterion in criteria:
            text = criterion.text or f"Criterion {criterion.number}"
            seen[text] += 1
            rows[text, seen[text]][side] = criterion.verdict
    listed = [(text, verdicts) for (text, _), verdicts in rows.items()]
    return sorted(listed, key=lambda row: row[1][0] == row[1][1])


def _other_attempts(viewer: access.Viewer, *shown: TaskResult) -> list[TaskResult]:
    """To put beside the first: its owner's, then those that ended otherwise, then the newest."""
    result, assessment = shown[0], shown[0].assessment
    if assessment.provenance != Provenance.GRADED:
        return []
    runs = access.visible_runs(viewer).filter(
        version=result.task.version_id, assessment__provenance=Provenance.GRADED
    )
    others = runs.exclude(id__in=[each.assessment.run_id for each in shown])
    results = result.task.results.filter(assessment__in=others.values("assessment"))
    ordered = results.order_by(
        Case(When(assessment__run__owner=assessment.run.owner_id, then=0), default=1),
        "full_pass" if result.full_pass else "-full_pass",
        "-assessment__created_at",
    )
    names = ("assessment__run__model", "assessment__run__harness_version__harness")
    return list(ordered.select_related(*names)[:_OTHER_ATTEMPTS])
