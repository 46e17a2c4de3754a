"""The form for results that were graded elsewhere: a preview, a confirmation, and progress."""

import csv
import io
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any, cast
from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_safe

from fullpass_formats.control_characters import storable
from fullpass_formats.importers.importer import ColumnsNeeded
from fullpass_formats.importers.limits import UPLOADED
from fullpass_formats.importers.tables.columns import CHOOSABLE
from fullpass_formats.limits import size_in_words
from fullpass_formats.problems import InvalidInput, Problem
from fullpass_formats.runs.run_settings import MODES
from leaderboard import access
from leaderboard.api.errors import problems_in
from leaderboard.benchmarks.loading import find_version
from leaderboard.exports.tables import FORMULA
from leaderboard.models import Benchmark, BenchmarkVersion, User
from leaderboard.names import aliases
from leaderboard.refusals import TooMany
from submissions.imports import jobs, uploads
from submissions.imports.preview import preview_of
from submissions.imports.request import Earlier, ImportSerializer
from submissions.models import ImportJob

# Messages name the command's flags. Here they name the form's controls instead.
_FORM_WORDS = (
    (r"count missing tasks as zero \(--missing[^)]*\)", "tick “Count missing tasks as zero”"),
    (r"\(--column [^)]*\)", "under “Columns”"),
    (r" \(--[^)]*\)", ""),
)
_TEMPLATE_COLUMNS = "task,resolved,cost_usd,turns,seconds,input_tokens,output_tokens"
# In a column's select, this means that no header is read for it.
_NO_HEADER = "(none)"


@never_cache
@login_required
@require_http_methods(["GET", "HEAD", "POST"])
def import_page(request: HttpRequest) -> HttpResponse:
    """A POST only previews. The file is held, so that changing a field needs no new upload."""
    if request.method != "POST":
        return _form_page(request, request.GET.dict(), {})
    owner, values = cast(User, request.user), request.POST.dict()
    found: dict[str, Any] = {"job": _held(owner, values.get("job", ""))}
    try:
        found["job"] = job = _draft(request, owner, found["job"])
        plan = uploads.plan_draft(job)
    except InvalidInput as refusal:
        if isinstance(refusal, ColumnsNeeded):
            found |= {"headers": refusal.headers, "needs_columns": True}
        status = 429 if isinstance(refusal, TooMany) else 400
        return _form_page(request, values, found | {"problems": refusal.problems}, status)
    except PermissionDenied as denial:
        return _form_page(
            request, values, found | {"problems": [Problem("denied", str(denial))]}, 403
        )
    results = plan.results
    found |= {"preview": preview_of(plan), "format": results.format, "tasks": len(plan.task_ids)}
    found |= {"warnings": results.warnings, "headers": results.headers, "read": results.columns}
    return _form_page(request, values, found)


def _held(owner: User, job_id: str) -> ImportJob | None:
    with suppress(ValueError):
        return owner.import_jobs.filter(id=UUID(job_id), state__in=ImportJob.REVISABLE).first()
    return None


def _draft(request: HttpRequest, owner: User, held: ImportJob | None) -> ImportJob:
    data: dict[str, Any] = {**request.POST.dict(), **request.FILES.dict()}
    # Columns that were chosen for one file say nothing about the next.
    is_new_file = "file" in request.FILES
    chosen = {c: data.get(f"column_{c}") for c in CHOOSABLE if not (is_new_file and held)}
    data["column"] = [f"{c}={h.replace(_NO_HEADER, '')}" for c, h in chosen.items() if h]
    data["full_reward"] = data.get("full_reward") or None
    form = ImportSerializer(data=data)
    if held and not is_new_file:
        del form.fields["file"]
    if not form.is_valid():
        raise InvalidInput(problems_in(form.errors))
    version = find_version(form.options["benchmark"])
    if held and not is_new_file:
        return uploads.revise(held, version, form.options)
    uploads.admit(owner, form.validated_data["file"])
    return uploads.hold(owner, version, form.options, form.validated_data["file"])


@never_cache
@login_required
@require_http_methods(["GET", "HEAD", "POST"])
def job_page(request: HttpRequest, id: UUID) -> HttpResponse:
    """A POST confirms the preview."""
    job = uploads.find_job(cast(User, request.user), id)
    if request.method == "POST":
        answers = (Earlier.REPLACE, Earlier.REPEAT)
        answer = request.POST.get("earlier")
        job.options["earlier"] = answer if answer in answers else Earlier.ASK
        jobs.start(job)
        imported = jobs.outcome_of(job)
        if not imported or len(imported.runs) > 1:
            return redirect(job)
        added = f"Added {imported.created} run{pluralize(imported.created)}."
        messages.success(request, added if imported.created else "It had been imported before.")
        return redirect(imported.runs[0])
    if job.state in ImportJob.REVISABLE:
        columns = (pair.partition("=") for pair in job.options.get("column", ()))
        values = job.options | {f"column_{c}": header or _NO_HEADER for c, _, header in columns}
        problems = [Problem(**error) for error in job.errors]
        return _form_page(request, values, {"job": job, "problems": problems})
    imported = jobs.outcome_of(job)
    warnings = _in_form_words(imported.warnings) if imported else []
    context = {"job": job, "imported": imported, "warnings": warnings}
    return render(request, "submissions/import_job.html", context)


def _form_page(
    request: HttpRequest, values: dict[str, Any], found: dict[str, Any], status: int = 200
) -> HttpResponse:
    problems, errors = _in_form_words(found.get("problems", [])), defaultdict(list)
    for problem in problems:
        errors[problem.path].append(problem.message)
    benchmarks = Benchmark.objects.filter(is_closed=False).select_related("current_version")
    if not access.is_maintainer(request.user):
        benchmarks = benchmarks.exclude(current_version__contents=BenchmarkVersion.Contents.SIZES)
    job = found.get("job")
    chosen = dict(
        pair.partition("=")[::2] for pair in (job.options.get("column", ()) if job else ())
    )
    context = found | {
        "values": values,
        "problems": problems,
        "warnings": _in_form_words(found.get("warnings", [])),
        "errors": dict(errors),
        "benchmarks": benchmarks,
        "teams": access.teams_of(request.user),
        "models": aliases.public_models(),
        "harnesses": aliases.public_harnesses(),
        "modes": MODES.items(),
        "limit": size_in_words(UPLOADED.files.archive_bytes),
        "no_header": _NO_HEADER,
        "headers": found.get("headers") or sorted(set(filter(None, chosen.values()))),
        "columns": [
            (
                c,
                label,
                (chosen[c] or _NO_HEADER) if c in chosen else "",
                found.get("read", {}).get(c),
            )
            for c, label in CHOOSABLE.items()
        ],
    }
    return render(request, "submissions/import.html", context, status=status)


def _in_form_words(problems: list[Problem]) -> list[Problem]:
    reworded = []
    for problem in problems:
        message = problem.message
        for flags, words in _FORM_WORDS:
            message = re.sub(flags, words, message)
        reworded.append(Problem(problem.code, message, problem.path))
    return reworded


@require_safe
def template(request: HttpRequest) -> FileResponse:
    """With `?benchmark=`, a row for each of its tasks. Otherwise an example."""
    if not (slug := storable(request.GET.get("benchmark", ""))):
        path = Path(settings.EXAMPLES_DIR, "import-template.csv")
        return FileResponse(path.open("rb"), as_attachment=True)
    benchmark = get_object_or_404(Benchmark, slug=slug, current_version__isnull=False)
    header, text = _TEMPLATE_COLUMNS.split(","), io.StringIO()
    keys = find_version(slug).tasks.values_list("key", flat=True)
    # A spreadsheet would run an id that looks like a formula.
    cells = (f"'{key}" if FORMULA.match(key) else key for key in keys)
    rows = ([cell, *[""] * (len(header) - 1)] for cell in cells)
    csv.writer(text).writerows([header, *rows])
    content = io.BytesIO(text.getvalue().encode("utf-8-sig"))
    return FileResponse(content, as_attachment=True, filename=f"{benchmark.slug}-results.csv")
