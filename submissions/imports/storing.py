"""Store results that were graded elsewhere: all the runs of one import, or none."""

import hashlib
import json
import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from django.core.exceptions import PermissionDenied
from django.core.files import File
from django.db import transaction

from fullpass_formats.benchmarks.tasks import Caps
from fullpass_formats.files import file_names
from fullpass_formats.grades.verdicts import Outcome, Verdict, encode
from fullpass_formats.importers.limits import LOCAL, UPLOADED
from fullpass_formats.importers.reading import read_results
from fullpass_formats.importers.shapes import ReportedRun, Results, TaskReport
from fullpass_formats.limits import DEFAULT_LIMITS, Limits, size_in_words
from fullpass_formats.problem_list import ProblemList
from fullpass_formats.problems import InvalidInput, Problem
from fullpass_formats.runs.effort import over_cap
from fullpass_formats.runs.run_settings import RunSettings
from leaderboard.benchmarks.upkeep import check_open
from leaderboard.locks import lock_person, lock_runs
from leaderboard.models import (
    BenchmarkVersion,
    Entry,
    Provenance,
    Run,
    RunStatus,
    Solution,
    Task,
    TaskResult,
    User,
    Visibility,
)
from leaderboard.names import aliases
from leaderboard.publishing import mark_published, publish
from leaderboard.results import assessments
from leaderboard.results.effort import caps_of
from leaderboard.results.entries import refresh_entries
from leaderboard.results.external_figures import Citation
from submissions.imports import import_limits
from submissions.imports.external_figures import check_citation, store_cited
from submissions.imports.repeats import joined_runs
from submissions.imports.tags import settings_for, tags_for
from submissions.models import ImportedRun
from submissions.states import move


@dataclass(frozen=True)
class Import:
    """All that an importer says about the files."""

    # None for the operator, on the command line.
    owner: User | None
    version: BenchmarkVersion
    # A field is empty where it is left to the files.
    tags: aliases.Tags = field(default=aliases.Tags("", "", ""))
    settings: RunSettings = field(default=RunSettings())
    citation: Citation = field(default=Citation(""))
    publish: bool = False
    missing_as_zero: bool = False

    @property
    def is_trusted(self) -> bool:
        return self.owner is None or self.owner.is_maintainer


@dataclass(frozen=True)
class Imported:
    format: str
    runs: list[Run]
    # How many of the runs are new. The others were imported before.
    created: int
    warnings: list[Problem]


def import_upload(request: Import, upload: File[bytes]) -> Imported:
    limits = import_limits.UPLOAD_LIMITS
    if upload.size > limits.archive_bytes:
        message = (
            f"An import may have {size_in_words(limits.archive_bytes)}. Leave out logs and "
            "trajectories: `fullpass import --site` sends only the result files."
        )
        raise InvalidInput.because("archive_too_large", message, "file")
    if request.owner and not request.is_trusted:
        import_limits.count_attempt(request.owner)
    name = (file_names.safe_parts(upload.name or "") or ["results"])[-1]
    file_names.require_storable(name)
    with TemporaryDirectory(prefix="fullpass-") as scratch:
        with Path(scratch, name).open("wb") as file:
            file.writelines(upload.chunks())
        return import_path(request, Path(scratch, name), limits)


def import_path(request: Import, path: Path, limits: Limits = DEFAULT_LIMITS) -> Imported:
    """Importing the same results with the same tags again gives the same runs."""
    check_open(request.version.benchmark)
    tasks = list(request.version.tasks.prefetch_related("criteria"))
    cases = {task.key: [criterion.text for criterion in task.criteria.all()] for task in tasks}
    # The operator's own command holds up no web server, so it may import any number of runs.
    by_operator = request.owner is None
    results = read_results(path, cases, request.missing_as_zero, LOCAL if by_operator else UPLOADED)
    _check_provenance(request, results)
    noted = ProblemList()
    claims = [run.claim for run in results.runs] + [cited.claim for cited in results.aggregates]
    tags = tags_for(claims, request.tags, noted)
    agents = {claim: (tags[claim], settings_for(claim, request.settings)) for claim in tags}
    warnings = noted.listed() + results.warnings
    with transaction.atomic():
        # Imports that could be alike take turns, so that two cannot both be new.
        lock_person(request.owner if results.runs else None)
        if results.aggregates:
            version, citation = request.version, request.citation
            stored = store_cited(version, results.aggregates, agents, citation, request.owner)
        else:
            tagged = [(*agents[run.claim], run) for run in results.runs]
            stored = _store_runs(request, tagged, tasks, warnings)
            warnings += joined_runs(stored)
    created = sum(is_new for _, is_new in stored)
    return Imported(results.format, [run for run, _ in stored], created, warnings)


def _check_provenance(request: Import, results: Results) -> None:
    if not results.aggregates:
        if request.citation.text or request.citation.url:
            message = "Results for each task are self-reported, and take no citation. Leave it out."
            raise InvalidInput.because("citation_not_needed", message, "citation")
        return
    if not request.is_trusted:
        raise PermissionDenied("Only a maintainer can add published figures. Give a row per task.")
    check_citation(request.citation)
    if not request.publish:
        message = "Published figures go on the board at once. Ask for them to be published."
        raise InvalidInput.because("required", message, "publish")


def _store_runs(
    request: Import,
    tagged: Sequence[tuple[aliases.Tags, RunSettings, ReportedRun]],
    tasks: Sequence[Task],
    warnings: Sequence[Problem],
) -> list[tuple[Run, bool]]:
    batch, repeats, stored = uuid.uuid4(), Counter[tuple[int, int, RunSettings, str]](), []
    unchecked = not request.is_trusted
    # Any of these may be found again below. Locking them there would not keep the lock order.
    lock_runs(request.version.runs.filter(owner=request.owner, imported__isnull=False))
    for tags, settings, reported in tagged:
        model, harness_version = aliases.resolve(tags)
        fields = {"owner": request.owner, "model": model, "harness_version": harness_version}
        stated = settings.stated() | dict(reported.claim.conditions)
        # Repeats can give identical results, and each of them counts.
        digest = _digest([_identity(report) for report in reported.tasks])
        repeats[alike := (model.id, harness_version.id, settings, digest)] += 1
        fingerprint = _digest([digest, stated, repeats[alike]])
        runs = request.version.runs
        if run := runs.filter(imported__fingerprint=fingerprint, **fields).first():
            stored.append((run, False))
            continue
        if unchecked and request.owner:
            import_limits.check_imports_left(request.owner)
            unchecked = False
        notes = [warning.as_json() for warning in warnings]
        run = runs.create(settings=stated, warnings=notes, **fields)
        ImportedRun.objects.create(run=run, batch=batch, fingerprint=fingerprint)
        _store_results(run, tasks, reported.tasks)
        stored.append((run, True))
    _show(request, [run for run, _ in stored])
    return stored


def _identity(report: TaskReport) -> object:
    effort = report.effort.figures if report.effort else None
    return [report.outcome, report.full_pass, encode(report.verdicts), effort]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _store_results(run: Run, tasks: Sequence[Task], reports: Sequence[TaskReport]) -> None:
    move(run, RunStatus.VALIDATING, actor=run.owner)
    assessment = run.assessments.create(provenance=Provenance.SELF_REPORTED)
    caps, results, solutions = caps_of(run.version), [], []
    for task, report in zip(tasks, reports, strict=True):
        result = _result(report, caps)
        result.assessment_id, result.task_id = assessment.id, task.id
        results.append(result)
        if report.effort:
            effort = report.effort.model_dump()
            solutions.append(Solution(run_id=run.id, task_id=task.id, effort=effort))
    TaskResult.objects.bulk_create(results, batch_size=1000)
    Solution.objects.bulk_create(solutions, batch_size=1000)
    assessments.finish(assessment)
    assessments.make_live(assessment)
    move(run, RunStatus.GRADED)


def _result(report: TaskReport, caps: Caps) -> TaskResult:
    if excess := over_cap(report.effort, caps):
        failed = encode([Verdict.FAIL] * len(report.verdicts))
        return TaskResult(
            outcome=Outcome.OVER_CAP, full_pass=False, verdicts=failed, message=excess
        )
    return TaskResult(
        outcome=report.outcome,
        full_pass=report.full_pass,
        verdicts=encode(report.verdicts),
        message=report.message,
    )


def _show(request: Import, runs: Sequence[Run]) -> None:
    """Refresh each row once: run by run, a row would pass through means that nobody reported."""
    if request.publish and request.is_trusted:
        for run in runs:
            if run.visibility != Visibility.PUBLISHED:
                mark_published(run, request.owner)
    elif request.publish:
        for run in runs:
            publish(run, request.owner)
    for run in {run.model_id: run for run in runs}.values():
        refresh_entries(run, Entry.Change.PUBLISHED)
