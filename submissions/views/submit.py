"""The upload form, and the example runs to try it with."""

from collections import defaultdict
from io import BytesIO
from typing import cast

from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_safe

from grading.problems import InvalidInput, Problem
from leaderboard import names
from leaderboard.api.errors import problems_in
from leaderboard.models import Benchmark, BenchmarkVersion, Run, User
from submissions import examples, intake
from submissions.forms import MODES, ArchiveSubmissionSerializer


@never_cache
@login_required
@require_http_methods(["GET", "HEAD", "POST"])
def submit(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return _form_page(request, request.GET.dict(), [])
    try:
        return redirect(_accept(request))
    except InvalidInput as refusal:
        return _form_page(request, request.POST.dict(), refusal.problems)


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
    context = {
        "values": values,
        "problems": problems,
        "errors": dict(errors),
        "benchmarks": benchmarks,
        "models": names.public_models(),
        "harnesses": names.public_harnesses(),
        "modes": MODES,
        "examples": examples.EXAMPLE_RUNS if has_starter else (),
        "max_bytes": settings.MAX_UPLOAD_BYTES,
    }
    return render(request, "submissions/submit.html", context, status=400 if problems else 200)


@require_safe
def example(request: HttpRequest, name: str) -> FileResponse:
    if name not in examples.EXAMPLE_RUNS:
        raise Http404
    _, archive = examples.example_run(name)
    return FileResponse(BytesIO(archive), as_attachment=True, filename=f"{name}.zip")
