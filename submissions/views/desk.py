"""The maintainers' desk: all that waits for them."""

from dataclasses import dataclass

from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_safe

from leaderboard import access
from leaderboard.models import (
    Benchmark,
    BenchmarkVersion,
    Entry,
    Run,
    RunStatus,
    Visibility,
)
from leaderboard.reviews import assignment, corrections, flags
from leaderboard.views.guards import maintainers_only
from submissions.jobs.missing_workers import unattended_queues
from submissions.models import Regrade
from submissions.regrading import carry_over
from submissions.regrading.regrades import outdated_grades

LISTED = 50


@dataclass(frozen=True)
class WaitingWork:
    label: str
    count: int
    url: str


@maintainers_only
@require_safe
def desk(request: HttpRequest) -> HttpResponse:
    runs = access.visible_runs(request.user).order_by("-created_at")
    stalled = runs.filter(status=RunStatus.STALLED)
    unread = flags.unread_tasks_by_run()
    regrades = Regrade.objects.select_related("version__benchmark").order_by("-id")
    open_regrades = regrades.filter(state=Regrade.State.OPEN)
    versions = BenchmarkVersion.objects.select_related("benchmark__current_version")
    left_behind = [
        (version, count, carry_over.version_obstacle(version))
        for version in versions.exclude(benchmark__current_version=F("id"))
        if (count := carry_over.published_left_behind(version).count())
    ]
    to_carry = sum(count for _, count, obstacle in left_behind if not obstacle)
    to_publish = runs.filter(visibility=Visibility.IN_REVIEW).count()
    disputes = assignment.waiting_disputes().count()
    context = {
        "piles": [
            WaitingWork("Runs to publish", to_publish, reverse("maintain-queue")),
            WaitingWork("Open disputes", disputes, f"{reverse('review')}#disputes"),
            WaitingWork("Stalled runs", stalled.count(), "#stalled"),
            WaitingWork("Runs to carry over", to_carry, "#earlier"),
            WaitingWork("Open regrades", open_regrades.count(), "#regrades"),
            WaitingWork("Flagged runs", len(unread), "#flagged"),
        ],
        "first_steps": _first_steps(),
        "unattended": unattended_queues(),
        "stalled": [(run, carry_over.may_carry(run)) for run in stalled[:LISTED]],
        "dropped": corrections.dropped().select_related(
            "task", "run__model", "run__harness_version__harness", "run__owner"
        )[:LISTED],
        "left_behind": left_behind,
        "carried_to": versions.filter(id__in=carry_over.awaiting_preview().values("version")),
        "flagged": [(run, unread[run.id]) for run in runs.filter(id__in=unread)[:LISTED]],
        "outdated": outdated_grades(),
        "open_regrades": open_regrades,
        "closed_regrades": regrades.exclude(state=Regrade.State.OPEN)[:LISTED],
        "versions": versions.exclude(current_grader=None).select_related("current_grader"),
    }
    return render(request, "maintain/desk.html", context)


def _first_steps() -> dict[str, bool] | None:
    """What a new site has done so far. None once a board has had a row."""
    if Entry.objects.exists():
        return None
    return {
        "has_benchmark": Benchmark.objects.exists(),
        "has_run": Run.objects.exists(),
    }
