"""Write an import's runs in short transactions, where nobody sees them until all are whole.

A staged run is private, still uploading and has no owner. `storing` hands all of them over in one
transaction. One long transaction would make every other writer on SQLite wait for it.
"""

from collections.abc import Callable, Sequence
from datetime import timedelta
from itertools import islice
from typing import Any
from uuid import UUID

from django.db import connection, transaction
from django.db.models import Model, QuerySet
from django.utils import timezone

from leaderboard.models import Assessment, Provenance, Run, RunStatus, Score, Solution, TaskResult
from leaderboard.results import assessments
from leaderboard.results.effort import caps_of
from submissions.imports.planning import Plan, PlannedRun
from submissions.models import ImportedRun

ROWS_PER_TRANSACTION = 2000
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
    for number, ((planned, _), assessment) in enumerate(zip(new, graded, strict=True)):
        _write_results(plan, planned, assessment)
        planned.reports.clear()
        scores += assessments.scores_of(assessment)
        progress((number + 1) * size, len(new) * size)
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


def _write_results(plan: Plan, planned: PlannedRun, assessment: Assessment) -> None:
    results = zip(plan.task_ids, planned.results(caps_of(plan.request.version)), strict=True)
    while chunk := list(islice(results, ROWS_PER_TRANSACTION)):
        rows = [(task, str(r.outcome), *r[1:4], r.message) for task, r in chunk]
        efforts = [
            (task, r.effort.model_dump_json(exclude_defaults=True)) for task, r in chunk if r.effort
        ]
        with transaction.atomic():
            columns = ("task", *assessments.RESULT_COLUMNS, "message")
            _insert(TaskResult(assessment=assessment), columns, rows)
            _insert(Solution(run_id=assessment.run_id), ("task", "effort"), efforts)


def _insert(common: Model, varying: Sequence[str], rows: Sequence[tuple[Any, ...]]) -> None:
    """Rows that equal `common` but for the `varying` fields, given as the database takes them.

    In SQL, since `bulk_create` spends ten times as long on each row as the database does.
    """
    fields = {field.name: field for field in common._meta.concrete_fields if not field.primary_key}
    fixed = [field for name, field in fields.items() if name not in varying]
    values = tuple(f.get_db_prep_save(f.pre_save(common, add=True), connection) for f in fixed)
    quote = connection.ops.quote_name
    columns = [quote(str(field.column)) for field in (*(fields[name] for name in varying), *fixed)]
    statement = (
        f"INSERT INTO {quote(common._meta.db_table)} ({', '.join(columns)}) "
        f"VALUES ({', '.join(['%s'] * len(columns))})"
    )
    if rows:
        with connection.cursor() as cursor:
            cursor.executemany(statement, [row + values for row in rows])
