"""The form for results that were graded elsewhere."""

from collections import defaultdict
from pathlib import Path
from typing import cast

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_safe

from fullpass_formats.limits import size_in_words
from fullpass_formats.problems import InvalidInput, Problem
from fullpass_formats.runs.run_settings import MODES
from leaderboard import access
from leaderboard.api.errors import problems_in
from leaderboard.models import Benchmark, BenchmarkVersion, User
from leaderboard.names import aliases
from leaderboard.refusals import TooMany
from submissions.imports.import_limits import UPLOAD_LIMITS
from submissions.imports.repeats import JOINS_EARLIER_RUNS
from submissions.imports.serializers import ImportSerializer
from submissions.imports.storing import Imported


@never_cache
@login_required
@require_http_methods(["GET", "HEAD", "POST"])
def import_page(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return _form_page(request, request.GET.dict(), [], 200)
    try:
        imported = _accept(request)
    except InvalidInput as refusal:
        status = 429 if isinstance(refusal, TooMany) else 400
        return _form_page(request, request.POST.dict(), refusal.problems, status)
    except PermissionDenied as denial:
        return _form_page(request, request.POST.dict(), [Problem("denied", str(denial))], 403)
    known = len(imported.runs) - imported.created
    again = f" {known} had been imported before." if known else ""
    messages.success(request, f"Added {imported.created} run{pluralize(imported.created)}.{again}")
    for warning in imported.warnings:
        if warning.code == JOINS_EARLIER_RUNS:
            messages.warning(request, warning.message)
    first, *others = imported.runs
    if not others:
        return redirect(first)
    return redirect("my-runs" if first.owner_id else first.version.benchmark)


def _accept(request: HttpRequest) -> Imported:
    form = ImportSerializer(data={**request.POST.dict(), **request.FILES.dict()})
    if not form.is_valid():
        raise InvalidInput(problems_in(form.errors))
    return form.import_for(cast(User, request.user))


def _form_page(
    request: HttpRequest, values: object, problems: list[Problem], status: int
) -> HttpResponse:
    errors = defaultdict(list)
    for problem in problems:
        errors[problem.path].append(problem.message)
    benchmarks = Benchmark.objects.filter(is_closed=False)
    if not access.is_maintainer(request.user):
        benchmarks = benchmarks.exclude(current_version__contents=BenchmarkVersion.Contents.SIZES)
    context = {
        "values": values,
        "problems": problems,
        "errors": dict(errors),
        "benchmarks": benchmarks,
        "models": aliases.public_models(),
        "harnesses": aliases.public_harnesses(),
        "modes": MODES.items(),
        "limit": size_in_words(UPLOAD_LIMITS.archive_bytes),
    }
    return render(request, "submissions/import.html", context, status=status)


@require_safe
def template(request: HttpRequest) -> FileResponse:
    path = Path(settings.EXAMPLES_DIR, "import-template.csv")
    return FileResponse(path.open("rb"), as_attachment=True)
