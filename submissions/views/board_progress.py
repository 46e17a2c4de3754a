"""How far the runs that are about to join a board have got. The board's own page is cached."""

from django.http import HttpRequest, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from leaderboard.benchmarks.loading import find_version
from submissions.progress import arriving_runs


@never_cache
@require_safe
def board_progress(request: HttpRequest, slug: str) -> JsonResponse:
    return JsonResponse(vars(arriving_runs(find_version(slug, request.GET.get("version", "")))))
