"""The upload form, and the example runs to try it with."""

from collections import defaultdict
from io import BytesIO
from typing import cast

from django.contrib.auth.decorators import login_required
from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_safe

from fullpass_formats.limits import size_in_words
from fullpass_formats.problems import InvalidInput, Problem
from fullpass_formats.runs.run_settings import MODES
from leaderboard.api.errors import problems_in
from leaderboard.models import Benchmark, BenchmarkVersion, Run, User
from leaderboard.names import aliases
from leaderboard.refusals import TooMany
from submissions import examples, quotas
from submissions.uploads import intake, parts
from submissions.uploads.serializers import ArchiveSubmissionSerializer


@never_cache
@login_required
@require_http_methods(["GET", "HEAD", "POST"])
def submit(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return _form_page(request, request.GET.dict(), [])
    try:
        return redirect(_accept(request))
    except InvalidInput as refusal:
        page = _form_page(request, request.POST.dict(), refusal.problems)
        page.status_code = 429 if isinstance(refusal, TooMany) else 400
        return page


def _accept(request: HttpRequest) -> Run:
    form = ArchiveSubmissionSerializer(data={**request.POST.dict(), **request.FILES.dict()})
    if not form.is_valid():
        raise InvalidInput(problems_in(form.errors))
    return intake.submit(form.submission(cast(User, request.user)), form.validated_data["archive"])


def _form_page(request: HttpRequest, values: object, problems: list[Problem]) -> HttpResponse:
    errors = defaultdict(list)
    for problem in problems:
        errors[problem.path].append(problem.message)
    benchmarks = Benchmark.objects.filter(current_version__contents=BenchmarkVersion.Contents.APPS)
    has_starter = any(benchmark.slug == examples.STARTER_SLUG for benchmark in benchmarks)
    user, limits = cast(User, request.user), parts.limits()
    allowances = [(each, quota) for each in benchmarks if (quota := quotas.quota_of(user, each))]
    context = {
        "values": values,
        "problems": problems,
        "errors": dict(errors),
        "benchmarks": benchmarks,
        "models": aliases.public_models(),
        "harnesses": aliases.public_harnesses(),
        "modes": MODES.items(),
        "examples": examples.EXAMPLE_RUNS if has_starter else (),
        "quotas": allowances,
        "quota_spent": allowances and not any(quota.remaining for _, quota in allowances),
        "max_size": size_in_words(limits.archive_bytes),
        "limits": {
            "Unpacked size": size_in_words(limits.unpacked_bytes),
            "Files and folders": f"{limits.entries:,}",
            "Depth of a path": f"{limits.depth} levels",
            "A JSON file": size_in_words(limits.json_bytes),
        },
    }
    return render(request, "submissions/submit.html", context)


@require_safe
def example(request: HttpRequest, name: str) -> FileResponse:
    if name not in examples.EXAMPLE_RUNS:
        raise Http404
    _, archive = examples.example_run(name)
    return FileResponse(BytesIO(archive), as_attachment=True, filename=f"{name}.zip")
