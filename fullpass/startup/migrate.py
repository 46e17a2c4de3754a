"""Make the data folder and the database ready for this release."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from leaderboard.reviews.report_cards import count_uncounted

_SETUP_LOCK_ID = int.from_bytes(b"fullpas")


@contextmanager
def setup_lock() -> Iterator[None]:
    """Held while one process sets up, so that others which start with it wait."""
    settings.DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(settings.DATA_DIR / "setup.lock"):
        if connection.vendor != "postgresql":
            yield
            return
        # Processes on other machines share the database, but not that file.
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_lock(%s)", [_SETUP_LOCK_ID])
        try:
            yield
        finally:
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_unlock(%s)", [_SETUP_LOCK_ID])


def prepare_site() -> None:
    with setup_lock():
        (settings.QUEUE_DIR / "messages").mkdir(parents=True, exist_ok=True)
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0)
            count_uncounted()


def collect_static_files() -> None:
    with setup_lock():
        call_command("collectstatic", interactive=False, verbosity=0)
