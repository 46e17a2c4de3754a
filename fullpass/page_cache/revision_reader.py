"""Read every benchmark's revision, cheaply enough to do it for each request."""

from threading import Lock
from time import monotonic_ns

from django.db import DEFAULT_DB_ALIAS, Error, connections
from django.db.backends.base.base import BaseDatabaseWrapper

from leaderboard.models import Benchmark

Revisions = list[tuple[int, int]]

QUERY = f"SELECT id, revision FROM {Benchmark._meta.db_table} ORDER BY id"
PATIENCE_SECONDS = 1


class RevisionReader:
    """Has one connection of its own, since opening or borrowing one costs more than the query."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._database: BaseDatabaseWrapper | None = None
        self._revisions: Revisions | None = None
        self._read_from = 0

    def read(self) -> Revisions | None:
        """The revisions, read after this call began. None if the database does not answer."""
        asked_at = monotonic_ns()
        if not self._lock.acquire(timeout=PATIENCE_SECONDS):
            return None
        try:
            # If another thread began a read while this one waited, its result is new enough.
            if self._read_from <= asked_at:
                began = monotonic_ns()
                self._revisions, self._read_from = self._query(), began
            return self._revisions
        finally:
            self._lock.release()

    def close(self) -> None:
        database, self._database = self._database, None
        if database:
            database.close()

    def _query(self) -> Revisions | None:
        database = self._database = self._database or _outside_the_pool()
        try:
            with database.wrap_database_errors:
                if database.connection is None:
                    database.connect()
                return list(database.connection.execute(QUERY).fetchall())
        except Error:
            self.close()
            return None


def _outside_the_pool() -> BaseDatabaseWrapper:
    database = connections.create_connection(DEFAULT_DB_ALIAS)
    options = {**database.settings_dict["OPTIONS"]}
    if options.pop("pool", None):
        database.settings_dict = {**database.settings_dict, "OPTIONS": options}
    database.inc_thread_sharing()
    return database
