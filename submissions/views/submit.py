"""The upload form, and the example runs to try it with."""

import shlex
from collections import defaultdict
from collections.abc import Mapping
from io import BytesIO
from typing import Any, cast
from uuid import UUID

from django.contrib.auth.decorators import login_required
from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_safe

from fullpass_formats.limits import size_in_words
from fullpass_formats.problems import InvalidInput, Problem
from fullpass_formats.runs.run_settings import MODES
from leaderboard import access
from leaderboard.api.errors import problems_in
from leaderboard.benchmarks.upkeep import open_for_grading
from leaderboard.models import Run, User
from leaderboard.names import aliases
from leaderboard.refusals import TooMany
from submissions import examples, quotas
from submissions.models import Upload
from submissions.uploads import intake, parts
from submissions.uploads.serializers import ArchiveSubmissionSerializer


@never_cache
@login_required
@require_http_methods(["GET", "HEAD", "POST"])
def submit(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        earlier = _earlier_run(request)
        values = _tags_of(earlier) if earlier else request.GET.dict()
        return _form_page(request, values, [], earlier)
    try:
        receipt = _accept(request)
    except InvalidInput as refusal:
        page = _form_page(request, request.POST.dict(), refusal.problems)
        page.status_code = 429 if isinstance(refusal, TooMany) else 400
        return page
    return redirect(receipt.run.get_absolute_url() + ("?repeat" if receipt.is_repeat else ""))


def _earlier_run(request: HttpRequest) -> Run | None:
    """The run of one's own that is to be submitted again, or whose upload is to be resumed."""
    try:
        run_id = UUID(request.GET.get("again") or request.GET.get("resume") or "")
    except ValueError:
        return None
    return access.own_runs(request.user).filter(id=run_id).first()


def _tags_of(run: Run) -> dict[str, Any]:
    upload = Upload.objects.filter(run=run).first()
    return {
        "benchmark": run.version.benchmark.slug,
        "model": run.model.name,
        "harness": run.harness_version.harness.name,
        "harness_version": run.harness_version.label,
        "effort": run.settings.get("effort", ""),
        "mode": run.settings.get("mode", ""),
        "missing": "zero" if upload and upload.missing_as_zero else "",
        "team": run.owner.username if run.owner and run.owner.is_team else "",
        "publish": run.publish_when_graded,
    }


def _accept(request: HttpRequest) -> intake.Receipt:
    fields = {**request.POST.dict(), **request.FILES.dict()}
    # The form names the version of each benchmark that was current when it was shown.
    if version := fields.get(f"version-of-{fields.get('benchmark')}"):
        fields["version"] = version
    form = ArchiveSubmissionSerializer(data=fields)
    if not form.is_valid():
        raise InvalidInput(problems_in(form.errors))
    return intake.receive(form.submission(cast(User, request.user)), form.validated_data["archive"])


def _form_page(
    request: HttpRequest,
    values: Mapping[str, Any],
    problems: list[Problem],
    earlier: Run | None = None,
) -> HttpResponse:
    errors = defaultdict(list)
    for problem in problems:
        errors[problem.path].append(problem.message)
    user, limits = cast(User, request.user), parts.limits()
    benchmarks = list(open_for_grading())
    chosen = next((each for each in benchmarks if each.slug == values.get("benchmark")), None)
    chosen = chosen or next(iter(benchmarks), None)
    teams = list(access.teams_of(user))
    allowances = [
        (each, owner.username if owner.is_team else "", quota)
        for each in benchmarks
        for owner in (user, *teams)
        if (quota := quotas.quota_of(user, each, owner))
    ]
    context = {
        "values": values,
        "problems": problems,
        "errors": dict(errors),
        "earlier": earlier,
        "unfinished_uploads": parts.uploads_of(user),
        "benchmarks": benchmarks,
        "chosen": chosen,
        "flags": _flags({**values, "benchmark": chosen.slug if chosen else ""}),
        "models": aliases.public_models(),
        "harnesses": aliases.public_harnesses(),
        "modes": MODES.items(),
        "starter": examples.STARTER_SLUG,
        "examples": examples.EXAMPLE_RUNS,
        "teams": teams,
        "quotas": allowances,
        "quota_spent": allowances and not any(quota.remaining for *_, quota in allowances),
        "max_size": size_in_words(limits.archive_bytes),
        "limits": {
            "Unpacked size": size_in_words(limits.unpacked_bytes),
            "Files and folders": f"{limits.entries:,}",
            "Depth of a path": f"{limits.depth} levels",
            "A JSON file": size_in_words(limits.json_bytes),
        },
    }
    return render(request, "submissions/submit.html", context)


def _flags(values: Mapping[str, Any]) -> str:
    """The form's values as flags of `fullpass submit`. js/submit.js keeps them up to date."""
    names = ("benchmark", "model", "harness", "harness_version", "effort", "mode", "missing")
    flags = [
        f"--{name.replace('_', '-')}={shlex.quote(str(values[name]))}"
        for name in (*names, "team")
        if values.get(name)
    ]
    return " ".join([*flags, *(["--publish"] if values.get("publish") else [])])


@require_safe
def example(request: HttpRequest, name: str) -> FileResponse:
    if name not in examples.EXAMPLE_RUNS:
        raise Http404
    _, archive = examples.example_run(name)
    return FileResponse(BytesIO(archive), as_attachment=True, filename=f"{name}.zip")
