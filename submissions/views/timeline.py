"""A task's log, as a timeline beside its verdicts."""

from dataclasses import replace
from uuid import UUID

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from fullpass_formats.logs.reader import read_events
from fullpass_formats.logs.timeline import Step, timeline_page
from fullpass_formats.problems import InvalidInput
from leaderboard import access, blobs
from leaderboard.results import evidence
from leaderboard.results.effort import effort_of
from submissions.uploads import parts
from submissions.views.tasks import find_result

_PAGE_DIGITS = 6


@never_cache
@require_safe
def timeline(request: HttpRequest, id: UUID, key: str) -> HttpResponse:
    result, detail = find_result(request, id, key)
    run = result.assessment.run
    if not access.may_read_log(request.user, run):
        raise Http404
    solution = get_object_or_404(run.solutions.exclude(log=""), task=result.task)
    asked = request.GET.get("page", "1")
    if not asked.isdecimal() or len(asked) > _PAGE_DIGITS or (page := int(asked)) < 1:
        raise Http404
    steps: list[Step] = []
    has_next, problems = False, []
    with blobs.open_blob(solution.log) as log:
        try:
            steps, has_next = timeline_page(read_events(log, "logs", parts.limits()), page)
        except InvalidInput as refusal:
            problems = refusal.problems
    if page > 1 and not steps:
        raise Http404
    is_owner = access.is_owner(request.user, run)
    shown = evidence.show(result, detail, to_owner=is_owner)
    mask = evidence.mask_of(result, to_owner=is_owner)
    context = {
        "run": run,
        "assessment": result.assessment,
        "task": result.task,
        "result": result,
        "criteria": shown.criteria,
        "message": shown.message,
        "effort": effort_of(solution),
        "steps": [replace(step, title=mask(step.title), text=mask(step.text)) for step in steps],
        "problems": problems,
        "page": page,
        "has_next": has_next,
    }
    return render(request, "submissions/timeline.html", context)
