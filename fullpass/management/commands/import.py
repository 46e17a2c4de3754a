"""`fullpass import`: results that were graded elsewhere, onto this machine's site."""

from dataclasses import replace
from typing import Any

from django.core.management import CommandError

from fullpass.management import base
from fullpass.startup.migrate import prepare_site
from fullpass_client.commands import import_results
from fullpass_client.commands.import_results import ImportedRow
from fullpass_client.terminal import say, stoppable
from fullpass_formats.importers.reading import stated_tasks
from fullpass_formats.importers.tables.columns import choices_in
from leaderboard.benchmarks.loading import find_version
from leaderboard.models import Benchmark, Entry, TaskSet
from leaderboard.outages import advice_on
from submissions.imports.new_benchmark import create_benchmark
from submissions.imports.planning import plan_import
from submissions.imports.request import Earlier, Imported, import_from
from submissions.imports.storing import store


class Command(import_results.Command, base.ReportingCommand):
    """The client's command, which with no `--site` imports here."""

    def handle(self, *args: Any, **options: Any) -> None:
        if options["site"]:
            super().handle(**options)
            return
        if options["team"]:
            raise CommandError("A team's results are a member's to import: give --site too.")
        prepare_site()
        try:
            import_results.print_rows(_import_here(options))
        except OSError as error:
            raise CommandError(
                advice_on(error) or f"The results could not be read: {error}"
            ) from error


def _import_here(options: dict[str, Any]) -> list[ImportedRow]:
    slug = options["benchmark"]
    if options["create"] and not Benchmark.objects.filter(slug=slug).exists():
        tasks = stated_tasks(options["path"], choices_in(options))
        version = create_benchmark(options["path"], tasks, options)
        say(f"Made {version}: {version.tasks.count():,} tasks.")
    request = import_from(options | {"publish": True}, None, find_version(slug))
    plan = plan_import(request, options["path"])

    def attempt(earlier: str) -> Imported:
        answered = replace(plan, request=replace(request, earlier=Earlier(earlier)))
        return store(answered, import_results.ProgressLines()) if plan.is_large else store(answered)

    with stoppable("Stopped. An import stores all of its runs or none, and can be run again."):
        imported = import_results.asking_about_earlier(options["earlier"], attempt)
    import_results.report_import(
        imported.format, len(imported.runs), imported.created, imported.warnings
    )
    entries = (
        Entry.objects.filter(assessments__run__in=imported.runs, retired_at=None)
        .select_related("model", "harness_version__harness", "task_set")
        .defer("task_shares")
        .order_by("task_set_id", "-full_pass", "model__slug")
        .distinct()
    )
    overall = [entry for entry in entries if entry.task_set.key == TaskSet.ALL]
    return [_row_of(entry) for entry in overall or entries]


def _row_of(entry: Entry) -> ImportedRow:
    track = "" if entry.task_set.key == TaskSet.ALL else f" ({entry.task_set.key})"
    harness = import_results.with_settings(entry.harness_version, entry.settings)
    return ImportedRow(f"{entry.model}{track}", harness, entry.runs, entry.full_pass, entry.strict)
