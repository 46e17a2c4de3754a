"""The graders' report cards."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from leaderboard.reviews.report_cards import report_card, visible_graders


@never_cache
@require_safe
def grader_list(request: HttpRequest) -> HttpResponse:
    cards = [report_card(grader) for grader in visible_graders(request.user)]
    return render(request, "leaderboard/graders.html", {"cards": cards})


@never_cache
@require_safe
def grader_page(request: HttpRequest, slug: str) -> HttpResponse:
    card = report_card(get_object_or_404(visible_graders(request.user), slug=slug))
    context = {"grader": card.grader, "measures": card.measures}
    return render(request, "leaderboard/grader.html", context)
