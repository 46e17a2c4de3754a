"""One task's result and its evidence, as far as the viewer may see them."""

from uuid import UUID

from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from grading.results import AFTER_SCREENSHOT, BEFORE_SCREENSHOT, BUILD_LOG, Finding, Observation
from leaderboard import access, blobs, evidence
from leaderboard.evidence import ShownEvidence
from leaderboard.models import TaskResult

EXCERPT_BYTES = 60_000
DIFF_LINE_KINDS = {"+++": "file", "---": "file", "@@": "hunk", "+": "added", "-": "removed"}


@never_cache
@require_safe
def task_page(request: HttpRequest, id: UUID, key: str) -> HttpResponse:
    result, detail = _find(request, id, key)
    shown = evidence.show(result, detail)
    observations = shown.observations
    diff = next((o for o in observations.values() if o.kind == "diff"), None)
    context = {
        "run": result.assessment.run,
        "assessment": result.assessment,
        "task": result.task,
        "result": result,
        "shown": shown,
        "sees_request": detail >= access.Detail.OWN_APP,
        "criteria_hidden": detail < access.Detail.CRITERIA,
        "criteria": [(criterion, _passes(criterion, shown)) for criterion in shown.criteria],
        "screenshots": [
            (title, observations[name])
            for title, name in (("Before", BEFORE_SCREENSHOT), ("After", AFTER_SCREENSHOT))
            if name in observations
        ],
        "excerpts": [_excerpt(o, shown) for o in (diff, observations.get(BUILD_LOG)) if o],
    }
    return render(request, "submissions/task.html", context)


@never_cache
@require_safe
def evidence_file(request: HttpRequest, id: UUID, key: str, observation: str) -> FileResponse:
    shown = evidence.show(*_find(request, id, key))
    if observation not in shown.observations:
        raise Http404
    is_image = shown.observations[observation].kind == "screenshot"
    # A submitted page must never run, or even render, on this origin.
    return FileResponse(
        blobs.open_blob(shown.blobs[observation]),
        content_type="image/png" if is_image else "text/plain; charset=utf-8",
        filename=f"{observation}.{'png' if is_image else 'txt'}",
        headers={"Content-Security-Policy": "sandbox", "X-Content-Type-Options": "nosniff"},
    )


def _find(request: HttpRequest, id: UUID, key: str) -> tuple[TaskResult, access.Detail]:
    assessment = get_object_or_404(access.visible_assessments(request.user), id=id)
    result = get_object_or_404(assessment.results.select_related("task"), task__key=key)
    return result, access.detail_for(request.user, assessment.run)


def _passes(
    criterion: evidence.ShownCriterion, shown: ShownEvidence
) -> list[tuple[str, Finding, list[Observation]]]:
    if criterion.grade is None:
        return []
    findings = {"First verdict": criterion.grade.first, "Refutation": criterion.grade.refutation}
    known = shown.observations
    return [
        (title, finding, [known[name] for name in finding.observations if name in known])
        for title, finding in findings.items()
        if finding
    ]


def _excerpt(observation: Observation, shown: ShownEvidence) -> dict[str, object]:
    with blobs.open_blob(shown.blobs[observation.id]) as content:
        start = content.read(EXCERPT_BYTES + 1)
    lines = start[:EXCERPT_BYTES].decode(errors="replace").splitlines()
    is_diff = observation.kind == "diff"
    return {
        "observation": observation,
        "lines": [(_diff_kind(line) if is_diff else "", line) for line in lines],
        "is_cut": len(start) > EXCERPT_BYTES,
    }


def _diff_kind(line: str) -> str:
    return next((kind for mark, kind in DIFF_LINE_KINDS.items() if line.startswith(mark)), "")
