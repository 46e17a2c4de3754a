"""Write a site, as it was at one moment, into one archive. The site may keep running."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from django.core.files.storage import default_storage
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from fullpass.operations import archive
from fullpass.operations.cleaning import References, damaged_file
from fullpass_formats.problems import InvalidInput

ATTEMPTS = 5


class _PartGone(Exception):
    """An upload's part was deleted during the backup, as happens once its run is validated."""


def back_up(target: Path) -> None:
    """`target` is replaced only by a whole backup."""
    if target.exists() and not target.is_file():
        raise InvalidInput.because("not_a_file", f"{target} is not a file. Name the backup's file.")
    with TemporaryDirectory(dir=target.parent, prefix=".fullpass-backup-") as scratch:
        draft = Path(scratch, "draft")
        draft.touch(mode=0o600)
        for attempt in range(1, ATTEMPTS + 1):
            try:
                _write(draft)
                break
            except _PartGone as gone:
                if attempt == ATTEMPTS:
                    raise damaged_file(str(gone)) from gone
        draft.replace(target)


def _write(draft: Path) -> None:
    with draft.open("wb") as output:
        with archive.writing(output) as writer:
            with _snapshot():
                references = _write_records(writer)
            for name in sorted(references.blob_names()):
                if not name.endswith(f"/{_copy(writer, name)}"):
                    raise damaged_file(name)
        output.flush()
        os.fsync(output.fileno())


@contextmanager
def _snapshot() -> Iterator[None]:
    """A read-only transaction. `atomic` is not used, since on SQLite it blocks all writers."""
    isolation = "DEFERRED" if connection.vendor == "sqlite" else "ISOLATION LEVEL REPEATABLE READ"
    with connection.cursor() as cursor:
        cursor.execute(f"BEGIN {isolation}")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def _write_records(writer: archive.Writer) -> References:
    """Write the tables in the database's own migration state, so that a backup needs no upgrade."""
    migrations = archive.latest_of(MigrationRecorder(connection).applied_migrations())
    if not migrations:
        message = "No site is here to back up. Check FULLPASS_DATA and DATABASE_URL."
        raise InvalidInput.because("no_site", message)
    manifest = {
        "format": archive.FORMAT,
        "release": version("fullpass"),
        "created_at": timezone.now().isoformat(),
        "migrations": migrations,
    }
    writer.add(archive.MANIFEST, BytesIO(json.dumps(manifest).encode()))
    apps = archive.models_at(migrations)
    references = References.of(apps)
    for name in sorted(references.upload_parts):
        if _copy(writer, name) is None:
            raise _PartGone(name)
    for label, model in archive.kept_models(apps).items():
        for number, chunk in enumerate(archive.dump(model)):
            writer.add(f"tables/{label}/{number}.json", BytesIO(chunk))
    return references


def _copy(writer: archive.Writer, name: str) -> str | None:
    """The file's digest, or None if there is no such file."""
    try:
        with default_storage.open(name) as content:
            return writer.add(name, content)
    except Exception:
        # Each storage raises its own error for a file that is deleted while it is read.
        if default_storage.exists(name):
            raise
        return None
