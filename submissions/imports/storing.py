"""Store results that were graded elsewhere: all the runs of one import, or none.

Runs are first staged in short transactions, private and with no owner, and then handed over in one.
One long transaction would make every other writer on SQLite wait for it.
"""

import uuid
from collections.abc import Callable, Sequence
from datetime import timedelta
from itertools import islice
from pathlib import Path
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from fullpass_formats.problems import InvalidInput
from leaderboard import publishing
from leaderboard.connections import insert_rows
from leaderboard.locks import lock_person, lock_runs
from leaderboard.models import (
    Assessment,
    Entry,
    HarnessVersion,
    LanguageModel,
    Provenance,
    Run,
    RunStatus,
    Score,
    Solution,
    TaskResult,
    Visibility,
)
from leaderboard.names import aliases
from leaderboard.results import assessments, entries
from leaderboard.results.effort import caps_of
from submissions import quotas
from submissions.imports.external_figures import store_cited
from submissions.imports.planning import Plan, PlannedRun, plan_import
from submissions.imports.repeats import Matches, Names, match, notes_on, question_about
from submissions.imports.request import Earlier, Imported
from submissions.imports.request import Import as Import
from submissions.models import ImportedRun
from submissions.states import finish_staged

ROWS_PER_TRANSACTION = 10_000
# Marks a staged run whose deletion has begun, in place of its empty fingerprint.
DISCARDED = "discarded"
# No import takes this long, so the process that staged these runs has died.
ABANDONED_AFTER = timedelta(hours=1)

# Hears how many task results are written, and how many there are. It may raise, to stop.
Progress = Callable[[int, int], None]


def stage(
    plan: Plan, new: Sequence[tuple[PlannedRun, Run]], batch: UUID, progress: Progress
) -> None:
    """Save each unsaved Run with its results and scores."""
    graded = [
        Assessment(run=run, provenance=Provenance.SELF_REPORTED, is_live=True) for _, run in new
    ]
    with transaction.atomic():
        Run.objects.bulk_create(run for _, run in new)
        ImportedRun.objects.bulk_create(ImportedRun(run=run, batch=batch) for _, run in new)
        for assessment in graded:
            assessment.finished_at = timezone.now()
        Assessment.objects.bulk_create(graded)
    scores, size = [], len(plan.task_ids)
    # A commit writes a page of each index for every task, however many runs it holds.
    together = max(1, ROWS_PER_TRANSACTION // size)
    for start in range(0, len(new), together):
        group = graded[start : start + together]
        _write_results(plan, [planned for planned, _ in new[start : start + together]], group)
        scores += assessments.scores_of(*group)
        progress((start + len(group)) * size, len(new) * size)
    Score.objects.bulk_create(scores)


def staged_runs() -> QuerySet[Run]:
    return Run.objects.filter(status=RunStatus.UPLOADING, imported__isnull=False)


def discard(runs: QuerySet[Run]) -> None:
    """Delete staged runs, a little at a time."""
    for run_id in list(runs.values_list("id", flat=True)):
        run = staged_runs().filter(id=run_id)
        # Marked first, so that its import, if it still lives, cannot hand it over half deleted.
        if not ImportedRun.objects.filter(run__in=run).update(fingerprint=DISCARDED):
            continue
        for rows in (
            TaskResult.objects.filter(assessment__run=run_id),
            Solution.objects.filter(run=run_id),
        ):
            while ids := list(rows.values_list("id", flat=True)[:500]):
                rows.model._default_manager.filter(id__in=ids).delete()
        run.delete()


def discard_abandoned() -> None:
    discard(staged_runs().filter(created_at__lt=timezone.now() - ABANDONED_AFTER))


def _write_results(plan: Plan, runs: Sequence[PlannedRun], graded: Sequence[Assessment]) -> None:
    caps = caps_of(plan.request.version)
    results = (
        (assessment, task, result)
        for planned, assessment in zip(runs, graded, strict=True)
        for task, result in zip(plan.task_ids, planned.results(caps), strict=True)
    )
    columns = ("assessment", "task", *assessments.RESULT_COLUMNS, "message")
    while chunk := list(islice(results, ROWS_PER_TRANSACTION)):
        rows = [(a.id.hex, task, str(r.outcome), *r[1:4], r.message) for a, task, r in chunk]
        efforts = [
            (a.run_id.hex, task, r.effort.model_dump_json(exclude_defaults=True))
            for a, task, r in chunk
            if r.effort
        ]
        with transaction.atomic(savepoint=False):
            insert_rows(TaskResult(), columns, rows)
            insert_rows(Solution(), ("run", "task", "effort"), efforts)
    for planned in runs:
        planned.reports.clear()


def import_path(request: Import, path: Path) -> Imported:
    return store(plan_import(request, path))


def store(
    plan: Plan,
    progress: Progress = lambda done, total: None,
    *,
    batch: uuid.UUID | None = None,
    on_commit: Callable[[Imported], None] = lambda _: None,
) -> Imported:
    """The same results with the same tags give the same runs again.

    A plan is used up once its runs are staged. `on_commit` runs last in the transaction that shows
    the runs.
    """
    batch = batch or uuid.uuid4()
    if not plan.is_large:
        with transaction.atomic():
            lock_person(plan.request.sender if plan.runs else None, plan.request.owner)
            return _store(plan, progress, batch, on_commit)
    discard_abandoned()
    try:
        return _store(plan, progress, batch, on_commit)
    finally:
        # Nothing is left staged unless the import failed, or another stored the same runs first.
        discard(staged_runs().filter(imported__batch=batch))


def _store(
    plan: Plan, progress: Progress, batch: uuid.UUID, on_commit: Callable[[Imported], None]
) -> Imported:
    request, results = plan.request, plan.results
    if results.aggregates:
        version, citation = request.version, request.citation
        cited = store_cited(version, results.aggregates, plan.agents, citation, request.sender)
        runs, created = [run for run, _ in cited], sum(is_new for _, is_new in cited)
        on_commit(imported := Imported(results.format, runs, created, results.warnings))
        return imported
    resolved = aliases.resolve_all(run.tags for run in plan.runs)
    agents = [resolved[run.tags] for run in plan.runs]
    names: list[Names] = [(model.id, version.id) for model, version in agents]
    matches = _checked(plan, names)
    staged = {n: _run(plan, n, *agents[n]) for n, copy in enumerate(matches.copies) if not copy}
    stage(plan, [(plan.runs[n], run) for n, run in staged.items()], batch, progress)
    figures = _figures_ahead(plan, matches, list(staged.values())) if plan.is_large else {}
    with transaction.atomic():
        # Imports that could be alike take turns, so that two cannot both be new.
        lock_person(request.sender, request.owner)
        imported = _give_to_owner(plan, _checked(plan, names), staged, figures)
        on_commit(imported)
    return imported


def _checked(plan: Plan, names: Sequence[Names]) -> Matches:
    request, matches = plan.request, match(plan, names)
    if request.earlier == Earlier.ASK and matches.joined:
        raise InvalidInput([question_about(matches.joined)])
    if request.sender and not request.is_trusted and not all(matches.copies):
        quotas.check_imports_left(request.sender)
    return matches


def _run(plan: Plan, number: int, model: LanguageModel, harness_version: HarnessVersion) -> Run:
    planned = plan.runs[number]
    return Run(
        version=plan.request.version,
        model=model,
        harness_version=harness_version,
        settings=planned.settings,
        warnings=[warning.as_json() for warning in planned.warnings],
    )


def _figures_ahead(plan: Plan, matches: Matches, staged: Sequence[Run]) -> entries.Figures:
    """Work out the rows that the import will put on the board, before anything is locked."""
    request = plan.request
    if not (request.publish and request.is_trusted):
        return {}
    added = [*staged, *(r for r in matches.copies if r and r.visibility != Visibility.PUBLISHED)]
    withdrawn = matches.earlier if request.earlier == Earlier.REPLACE else []
    return entries.figures_ahead(request.version, request.owner, added, withdrawn)


def _give_to_owner(
    plan: Plan, matches: Matches, staged: dict[int, Run], figures: entries.Figures
) -> Imported:
    request = plan.request
    ids = [(copy or staged[n]).id for n, copy in enumerate(matches.copies)]
    withdrawn = [run.id for run in matches.earlier] if request.earlier == Earlier.REPLACE else []
    locked = {run.id: run for run in lock_runs(Run.objects.filter(id__in=ids + withdrawn))}
    new = [run_id for run_id, copy in zip(ids, matches.copies, strict=True) if not copy]
    marks = ImportedRun.objects.select_for_update().filter(run__in=new, fingerprint="")
    if len(marks.values_list("run")) != len(new):
        message = "The import took so long that it was given up. Nothing was stored: try again."
        raise InvalidInput.because("import_abandoned", message)
    _set_fingerprints(ids, matches)
    finish_staged([locked[run_id] for run_id in new], request.owner, request.sent_by)
    shown = Run.objects.select_related(
        "version__benchmark", "model", "harness_version__harness", "owner", "assessment__grader"
    ).in_bulk(ids)
    runs, replaced = [shown[id] for id in ids], [locked[id] for id in withdrawn]
    publishing.mark_withdrawn(replaced, request.sender, "Replaced by an import.")
    if request.publish:
        publishing.mark_published(runs, request.sender)
    # Each row is refreshed once. Run by run, it would pass through means that nobody reported.
    because = Entry.Change.WITHDRAWN if withdrawn else Entry.Change.PUBLISHED
    entries.refresh_rows(runs, because, figures)
    warnings = plan.results.warnings + notes_on(matches, request.earlier)
    return Imported(plan.results.format, runs, len(new), warnings)


def _set_fingerprints(ids: Sequence[uuid.UUID], matches: Matches) -> None:
    """Also on a copy that was stored with no origin, so that its next repeat is told from it."""
    marks = [
        ImportedRun(run_id=run_id, fingerprint=fingerprint)
        for run_id, fingerprint in zip(ids, matches.fingerprints, strict=True)
    ]
    ImportedRun.objects.bulk_update(marks, ["fingerprint"], batch_size=200)
