"""List the benchmarks, and load one by form: first a preview, then the real thing."""

from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

from django.contrib import messages
from django.core import signing
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from fullpass_formats.files import file_names
from fullpass_formats.files.trees import write_file
from fullpass_formats.problems import InvalidInput, Problem
from leaderboard import blobs
from leaderboard.benchmarks import loading
from leaderboard.benchmarks.changes import preview_load
from leaderboard.models import Benchmark, User
from leaderboard.views.guards import get_or_post, maintainers_only

# Less than the day for which the clean-up spares a file that no record names.
PREVIEW_VALID_FOR = timedelta(hours=12)
_SALT = "benchmark-preview"


@maintainers_only
@get_or_post
def benchmarks_page(request: HttpRequest) -> HttpResponse:
    problems: list[Problem] = []
    if request.method == "POST":
        try:
            return _confirm(request) if "upload" in request.POST else _receive(request)
        except InvalidInput as refusal:
            problems = refusal.problems
    listed = Benchmark.objects.select_related("current_version").annotate(
        run_count=Count("versions__runs")
    )
    context = {"benchmarks": listed.order_by("id"), "problems": problems}
    return render(
        request, "maintain/benchmarks/list.html", context, status=400 if problems else 200
    )


def _receive(request: HttpRequest) -> HttpResponse:
    upload, slug = request.FILES.get("archive"), request.POST.get("slug", "").strip()
    if upload is None:
        raise InvalidInput.because("required", "Attach the benchmark.", "archive")
    # Django has already cut the name down to its last part.
    name = upload.name or "benchmark"
    file_names.require_storable(name)
    with TemporaryDirectory(prefix="fullpass-benchmark-") as scratch:
        file = Path(scratch, name)
        with file.open("wb") as output:
            output.writelines(upload.chunks())
        candidate = loading.read_candidate(file, slug)
        return _preview(request, candidate, {"name": name, "blob": blobs.put_file(file)})


def _preview(
    request: HttpRequest, candidate: loading.UnloadedBenchmark, upload: dict[str, Any]
) -> HttpResponse:
    kept = upload | {"slug": candidate.slug, "replaces": _current_version_id(candidate.slug)}
    context = {
        "candidate": candidate,
        "file_name": upload["name"],
        "preview": preview_load(candidate),
        "upload": signing.dumps(kept, salt=_SALT),
    }
    return render(request, "maintain/benchmarks/preview.html", context)


def _confirm(request: HttpRequest) -> HttpResponse:
    try:
        upload = signing.loads(
            request.POST.get("upload", ""), salt=_SALT, max_age=PREVIEW_VALID_FOR
        )
    except signing.BadSignature:
        raise InvalidInput.because("expired", "That preview is too old. Attach it again.") from None
    with TemporaryDirectory(prefix="fullpass-benchmark-") as scratch:
        with blobs.open_blob(upload["blob"]) as content:
            write_file(content, Path(scratch), upload["name"])
        candidate = loading.read_candidate(Path(scratch, upload["name"]), upload["slug"])
    if upload["replaces"] != _current_version_id(candidate.slug):
        messages.warning(
            request, "The current version has changed since that preview. Read this one."
        )
        return _preview(request, candidate, upload)
    version = candidate.load(cast(User, request.user))
    messages.success(request, f"{version} is now the current version.")
    return redirect("maintain-benchmark", candidate.slug)


def _current_version_id(slug: str) -> int | None:
    return Benchmark.objects.filter(slug=slug).values_list("current_version", flat=True).first()
