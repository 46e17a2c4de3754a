"""Download a benchmark's tasks."""

from django.http import Http404, HttpRequest, StreamingHttpResponse
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_safe

from fullpass_formats.problems import InvalidInput
from leaderboard.benchmarks import loading
from leaderboard.benchmarks.downloads import tasks_zip
from leaderboard.models import BenchmarkVersion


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
