"""Store results that were graded elsewhere: all the runs of one import, or none."""

import uuid
from collections.abc import Callable, Sequence
from pathlib import Path

from django.db import transaction

from fullpass_formats.problems import InvalidInput
from leaderboard import publishing
from leaderboard.locks import lock_person, lock_runs
from leaderboard.models import Entry, HarnessVersion, LanguageModel, Run, Visibility
from leaderboard.names import aliases
from leaderboard.results import entries
from submissions.imports import import_limits, staging
from submissions.imports.external_figures import store_cited
from submissions.imports.planning import Plan, plan_import
from submissions.imports.repeats import Matches, Names, match, notes_on, question_about
from submissions.imports.request import Earlier, Imported
from submissions.imports.request import Import as Import
from submissions.models import ImportedRun
from submissions.states import finish_staged


def import_path(request: Import, path: Path) -> Imported:
    return store(plan_import(request, path))


def store(
    plan: Plan,
    progress: staging.Progress = lambda done, total: None,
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
            lock_person(plan.request.owner if plan.runs else None)
            return _store(plan, progress, batch, on_commit)
    staging.discard_abandoned()
    try:
        return _store(plan, progress, batch, on_commit)
    finally:
        # Nothing is left staged unless the import failed, or another stored the same runs first.
        staging.discard(staging.staged_runs().filter(imported__batch=batch))


def _store(
    plan: Plan, progress: staging.Progress, batch: uuid.UUID, on_commit: Callable[[Imported], None]
) -> Imported:
    request, results = plan.request, plan.results
    if results.aggregates:
        version, citation = request.version, request.citation
        cited = store_cited(version, results.aggregates, plan.agents, citation, request.owner)
        runs, created = [run for run, _ in cited], sum(is_new for _, is_new in cited)
        on_commit(imported := Imported(results.format, runs, created, results.warnings))
        return imported
    resolved = {tags: aliases.resolve(tags) for tags in dict.fromkeys(r.tags for r in plan.runs)}
    agents = [resolved[run.tags] for run in plan.runs]
    names: list[Names] = [(model.id, version.id) for model, version in agents]
    matches = _checked(plan, names)
    staged = {n: _run(plan, n, *agents[n]) for n, copy in enumerate(matches.copies) if not copy}
    staging.stage(plan, [(plan.runs[n], run) for n, run in staged.items()], batch, progress)
    figures = _figures_ahead(plan, matches, list(staged.values())) if plan.is_large else {}
    with transaction.atomic():
        # Imports that could be alike take turns, so that two cannot both be new.
        lock_person(request.owner)
        imported = _hand_over(plan, _checked(plan, names), staged, figures)
        on_commit(imported)
    return imported


def _checked(plan: Plan, names: Sequence[Names]) -> Matches:
    request, matches = plan.request, match(plan, names)
    if request.earlier == Earlier.ASK and matches.joined:
        raise InvalidInput([question_about(matches.joined)])
    if request.owner and not request.is_trusted and not all(matches.copies):
        import_limits.check_imports_left(request.owner)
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


def _hand_over(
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
    finish_staged([locked[run_id] for run_id in new], request.owner)
    runs = [locked[run_id] for run_id in ids]
    publishing.withdraw_all(
        [locked[id] for id in withdrawn], request.owner, "Replaced by an import."
    )
    if request.publish:
        publishing.publish_all(runs, request.owner)
    # Each row is refreshed once. Run by run, it would pass through means that nobody reported.
    models = {run.model_id for run in runs}
    because = Entry.Change.WITHDRAWN if withdrawn else Entry.Change.PUBLISHED
    entries.refresh_rows(request.version, request.owner, models, because, figures)
    shown = Run.objects.select_related(
        "version__benchmark", "model", "harness_version__harness", "owner", "assessment__grader"
    ).in_bulk(ids)
    warnings = plan.results.warnings + notes_on(matches, request.earlier)
    return Imported(plan.results.format, [shown[run_id] for run_id in ids], len(new), warnings)


def _set_fingerprints(ids: Sequence[uuid.UUID], matches: Matches) -> None:
    """Also on a copy that was stored with no origin, so that its next repeat is told from it."""
    marks = [
        ImportedRun(run_id=run_id, fingerprint=fingerprint)
        for run_id, fingerprint in zip(ids, matches.fingerprints, strict=True)
    ]
    ImportedRun.objects.bulk_update(marks, ["fingerprint"], batch_size=200)
