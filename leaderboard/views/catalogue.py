"""Download a benchmark's tasks; and for maintainers, add benchmarks and tidy names."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

from django.contrib import messages
from django.db.models import Count
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_http_methods, require_safe

from fullpass_formats.problems import InvalidInput
from leaderboard.benchmarks import loading
from leaderboard.benchmarks.downloads import tasks_zip
from leaderboard.models import BenchmarkVersion, User
from leaderboard.views.guards import maintainers_only


@require_safe
def download_tasks(request: HttpRequest, slug: str) -> StreamingHttpResponse:
    try:
        version = loading.find_version(slug, request.GET.get("version", ""))
    except InvalidInput as refusal:
        raise Http404 from refusal
    if version.contents != BenchmarkVersion.Contents.APPS:
        raise Http404
    response = StreamingHttpResponse(tasks_zip(version), content_type="application/zip")
    response["Content-Disposition"] = content_disposition_header(True, f"{slug}-tasks.zip") or ""
    return response


@maintainers_only
@require_http_methods(["GET", "POST"])
def benchmarks(request: HttpRequest) -> HttpResponse:
    problems = []
    if request.method == "POST":
        try:
            version = _add_uploaded(request)
        except InvalidInput as refusal:
            problems = refusal.problems
        else:
            messages.success(request, f"{version} is now the current version.")
            return redirect("maintain-benchmarks")
    versions = BenchmarkVersion.objects.select_related("benchmark").annotate(Count("runs"))
    context = {"versions": versions.order_by("benchmark", "-id"), "problems": problems}
    return render(request, "maintain/benchmarks.html", context, status=400 if problems else 200)


def _add_uploaded(request: HttpRequest) -> BenchmarkVersion:
    upload = request.FILES.get("archive")
    if upload is None:
        raise InvalidInput.because("required", "Attach the benchmark.", "archive")
    with TemporaryDirectory(prefix="fullpass-benchmark-") as scratch:
        # Django has already cut the name down to its last part.
        file = Path(scratch, upload.name or "benchmark")
        with file.open("wb") as output:
            output.writelines(upload.chunks())
        slug = request.POST.get("slug", "").strip()
        return loading.add_benchmark(
            file,
            slug,
            cast(User, request.user),
            warn=lambda warning: messages.warning(request, str(warning)),
        )
