"""Fill an empty site from a backup of this release or an earlier one: all of it, or nothing."""

import json
from pathlib import Path

from django.apps import apps as installed
from django.core.files import File
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor

from fullpass.operations import archive
from fullpass.startup.migrate import setup_lock
from fullpass_formats.problems import InvalidInput
from leaderboard.caching import revisions
from submissions.models import Job

# These tables have rows even on a site that nobody has used yet.
_FILLED_UNASKED = {
    "auth_permission",
    "django_content_type",
    "django_migrations",
    "django_session",
    "leaderboard_ratecount",
    "submissions_chore",
}


def restore(path: Path) -> None:
    with setup_lock():
        _require_empty_site()
        migrations = _verify(path)
        # The tables are dropped and made again, since a migration may not be reversible.
        _drop_tables()
        try:
            MigrationExecutor(connection).migrate(migrations)
            _load(path, migrations)
            call_command("migrate", verbosity=0)
            # These jobs start again, because their workers and messages belonged to the old site.
            unfinished = Job.objects.filter(state__in=Job.UNFINISHED)
            unfinished.update(state=Job.State.WAITING, lease_until=None, sent_at=None, stage="")
        except BaseException:
            _drop_tables()
            raise


def _our_tables() -> list[str]:
    prefixes = ("django_", *(f"{app.label}_" for app in installed.get_app_configs()))
    return [name for name in connection.introspection.table_names() if name.startswith(prefixes)]


def _require_empty_site() -> None:
    with connection.cursor() as cursor:
        for table in sorted(set(_our_tables()) - _FILLED_UNASKED):
            cursor.execute(f"SELECT 1 FROM {connection.ops.quote_name(table)} LIMIT 1")
            if cursor.fetchone():
                message = (
                    f"This site is not empty: {table} has rows. Restore into a new data folder "
                    "or database, before starting the site."
                )
                raise InvalidInput.because("site_not_empty", message)


def _verify(path: Path) -> list[archive.Migration]:
    """Read all of the archive before anything is written. Returns its migration state."""
    members = archive.members(path)
    name, content = next(members, ("", None))
    try:
        manifest = json.load(content) if content and name == archive.MANIFEST else {}
        if manifest["format"] > archive.FORMAT:
            message = f"A later release wrote this (format {manifest['format']}). Upgrade first."
            raise InvalidInput.because("later_release", message)
        migrations = [(app, migration) for app, migration in manifest["migrations"]]
    except (ValueError, KeyError, TypeError) as error:
        raise archive.not_a_backup("its manifest cannot be read") from error
    for _ in members:
        pass
    return archive.latest_of(migrations)


def _drop_tables() -> None:
    with connection.schema_editor() as editor:
        for table in _our_tables():
            editor.execute(editor.sql_delete_table % {"table": editor.quote_name(table)})


@transaction.atomic
def _load(path: Path, migrations: list[archive.Migration]) -> None:
    """Foreign keys are checked on commit, so the order of tables does not matter."""
    models = archive.kept_models(archive.models_at(migrations))
    with connection.cursor() as cursor:
        # A data migration may have added rows that the backup has too.
        for model in models.values():
            cursor.execute(f"DELETE FROM {connection.ops.quote_name(model._meta.db_table)}")
        for name, content in archive.members(path):
            if name.startswith("tables/"):
                archive.load(models[name.split("/")[1]], content.read())
            elif name != archive.MANIFEST:
                default_storage.save(name, File(content))
        for statement in connection.ops.sequence_reset_sql(no_style(), list(models.values())):
            cursor.execute(statement)
    revisions.skip_ahead()
