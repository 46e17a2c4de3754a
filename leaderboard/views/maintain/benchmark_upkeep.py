"""The maintainers' page for one benchmark, and the steps that it offers."""

from typing import cast

from django import forms
from django.contrib import messages
from django.db.models import Count
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from leaderboard.benchmarks import upkeep
from leaderboard.benchmarks.changes import board_changes
from leaderboard.models import Benchmark, BenchmarkVersion, User
from leaderboard.results.images import mixed_images
from leaderboard.views.guards import (
    Confirmation,
    ask,
    get_or_post,
    maintainers_only,
    reason_in,
    refusals_as_messages,
)

_GONE = "This cannot be undone, but you can load the same files again."


class WordingForm(forms.Form):
    name = forms.CharField(max_length=200)
    description = forms.CharField(
        required=False, max_length=5000, widget=forms.Textarea({"rows": 3})
    )
    caveats = forms.CharField(
        required=False,
        max_length=10_000,
        widget=forms.Textarea({"rows": 4}),
        help_text="One on each line. They are shown with the current version's board.",
    )


@maintainers_only
@get_or_post
def benchmark_page(request: HttpRequest, slug: str) -> HttpResponse:
    """A POST changes its wording."""
    benchmark = get_object_or_404(Benchmark, slug=slug)
    current = cast(BenchmarkVersion, benchmark.current_version)
    wording = {"name": benchmark.name, "description": benchmark.description}
    form = WordingForm(
        request.POST if request.method == "POST" else None,
        initial=wording | {"caveats": "\n".join(current.caveats)},
    )
    if form.is_valid():
        with refusals_as_messages(request):
            given = form.cleaned_data
            upkeep.edit(
                current,
                cast(User, request.user),
                name=" ".join(given["name"].split()),
                description=given["description"].replace("\r\n", "\n"),
                caveats=[line.strip() for line in given["caveats"].splitlines() if line.strip()],
            )
            messages.success(request, "Saved. The board shows it now.")
        return redirect("maintain-benchmark", slug)
    versions = list(benchmark.versions.annotate(run_count=Count("runs")).order_by("-id"))
    context = {
        "benchmark": benchmark,
        "versions": versions,
        "is_unused": not any(version.run_count for version in versions),
        "form": form,
        "mixed_images": mixed_images(benchmark),
    }
    return render(
        request, "maintain/benchmarks/benchmark.html", context, status=400 if form.errors else 200
    )


@maintainers_only
@get_or_post
def change_benchmark(request: HttpRequest, slug: str, action: str) -> HttpResponse:
    benchmark, actor = get_object_or_404(Benchmark, slug=slug), cast(User, request.user)
    if action not in ("close", "reopen", "remove"):
        raise Http404
    if request.method != "POST":
        return ask(request, _before_changing(benchmark, action))
    with refusals_as_messages(request):
        if action == "remove":
            upkeep.remove_benchmark(benchmark, actor)
            messages.success(request, f"{benchmark} is removed.")
        else:
            upkeep.set_closed(benchmark, action == "close", actor, reason_in(request))
    return _back_to(slug)


def _before_changing(benchmark: Benchmark, action: str) -> Confirmation:
    back = reverse("maintain-benchmark", args=[benchmark.slug])
    if action == "remove":
        effects = [f"Its versions and tasks are deleted, and the slug {benchmark.slug} is free."]
        return Confirmation(f"Remove {benchmark}?", [*effects, _GONE], "Remove", back)
    if action == "reopen":
        effects = ["People can submit and import runs again."]
        return Confirmation(f"Reopen {benchmark}?", effects, "Reopen", back, "Reason, for the log")
    effects = [
        "Nobody can submit or import a run until you reopen it.",
        "Its boards stay. Runs that are under way finish, and can still be published.",
    ]
    return Confirmation(f"Close {benchmark}?", effects, "Close", back, "Reason, for the log")


@maintainers_only
@get_or_post
def make_current(request: HttpRequest, version: int) -> HttpResponse:
    chosen = get_object_or_404(BenchmarkVersion, id=version)
    slug, current = chosen.benchmark.slug, cast(BenchmarkVersion, chosen.benchmark.current_version)
    if request.method != "POST":
        effects = [
            "New runs go to it, and its tasks are the ones to download.",
            *board_changes(current, chosen),
        ]
        back = reverse("maintain-benchmark", args=[slug])
        return ask(request, Confirmation(f"Make {chosen} current?", effects, "Make current", back))
    with refusals_as_messages(request):
        upkeep.make_current(chosen, cast(User, request.user))
    return _back_to(slug)


@maintainers_only
@get_or_post
def remove_version(request: HttpRequest, version: int) -> HttpResponse:
    chosen = get_object_or_404(BenchmarkVersion, id=version)
    slug = chosen.benchmark.slug
    with refusals_as_messages(request):
        if request.method != "POST":
            upkeep.check_unused(chosen)
            successor = upkeep.successor_of(chosen)
            left = (
                f"The current version will be {successor.label}."
                if successor
                else "It is the only version, so the benchmark goes too."
            )
            effects = ["It has no runs. Its tasks are deleted.", left, _GONE]
            back = reverse("maintain-benchmark", args=[slug])
            return ask(request, Confirmation(f"Remove {chosen}?", effects, "Remove", back))
        upkeep.remove_version(chosen, cast(User, request.user))
        messages.success(request, f"{chosen} is removed.")
    return _back_to(slug)


def _back_to(slug: str) -> HttpResponse:
    if Benchmark.objects.filter(slug=slug).exists():
        return redirect("maintain-benchmark", slug)
    return redirect("maintain-benchmarks")
