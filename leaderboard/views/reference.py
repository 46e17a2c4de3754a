"""The pages that explain the figures, the graders and the API."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from leaderboard.analysis import leads
from leaderboard.api.reference import api_reference
from leaderboard.exports.links import absolute
from leaderboard.results import spending
from leaderboard.reviews.report_cards import report_card, visible_graders
from leaderboard.statistics import paired
from leaderboard.statistics.intervals import completion_interval


@require_safe
def methodology(request: HttpRequest) -> HttpResponse:
    context = {
        "example_interval": completion_interval(72, 273),
        "tested_rows": leads.TESTED_ROWS,
        "enough_known": round(100 * spending.ENOUGH_KNOWN),
        "significance": paired.SIGNIFICANCE,
        "sign_flips": paired.SIGN_FLIPS,
        "exact_flips_up_to": paired.SIGN_FLIPS.bit_length() - 1,
    }
    return render(request, "reference/methodology.html", context)


@require_safe
def api_docs(request: HttpRequest) -> HttpResponse:
    context = {"reference": api_reference(), "site": absolute(request, "/").rstrip("/")}
    return render(request, "reference/api.html", context)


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
