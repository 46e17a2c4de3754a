"""Tell trouble with the machine or a service, which an operator can fix, from a bug of ours."""

import errno
import sqlite3
import tempfile
from collections.abc import Iterator
from enum import Enum
from pathlib import Path

import psycopg
from botocore import exceptions as s3
from django.conf import settings
from django.db import OperationalError

_FULL = (errno.ENOSPC, errno.EDQUOT)
_UNWRITABLE = (errno.EROFS, errno.EACCES, errno.EPERM, errno.ENOTDIR, errno.EEXIST)
# PostgreSQL's codes for: connection, login, no such database, resources, shutdown, system error,
# and a write to a replica.
_POSTGRESQL_IS_DOWN = ("08", "28", "3D", "53", "57P", "58", "25006")
# More than the 32 KiB that SQLite needs beside a database in order to open it.
_PROBE_BYTES = 64 * 1024


class Outage(Enum):
    """Each value is what a visitor is told."""

    DISK_FULL = "This site's disk is full."
    READ_ONLY = "This site cannot write to its data folder."
    DATABASE = "This site's database is not available."
    STORAGE = "This site's file storage is not available."


def outage_behind(error: BaseException | None) -> Outage | None:
    """None for a bug, such as a query that names no column."""
    return next(filter(None, map(_outage_of, _causes(error))), None)


def advice_on(error: BaseException) -> str | None:
    """What to tell the operator whose command met this error. None for a bug."""
    match outage_behind(error):
        case Outage.DISK_FULL if data_folder_outage() is Outage.DISK_FULL:
            return (
                f"The disk that holds the data folder, {settings.DATA_DIR}, is full. Free some "
                "space, or set FULLPASS_DATA to a folder on another disk."
            )
        case Outage.DISK_FULL:
            return f"A disk is full, or too small for this: {error}"
        case Outage.READ_ONLY:
            return (
                f"The data folder, {settings.DATA_DIR}, or a file in it is read-only for this user "
                f"({error}). Make it writable, or set FULLPASS_DATA to another folder."
            )
        case Outage.DATABASE:
            return f"The database does not answer: {error}"
        case Outage.STORAGE:
            return f"The file storage does not answer: {error}"
    return None


def data_folder_outage() -> Outage | None:
    """Try a write in the data folder or, if there is none yet, where it would be made."""
    folder: Path = settings.DATA_DIR
    try:
        nearest = next(place for place in (folder, *folder.parents) if place.exists())
        with tempfile.TemporaryFile(dir=nearest) as probe:
            probe.write(bytes(_PROBE_BYTES))
    except OSError as error:
        return Outage.DISK_FULL if error.errno in _FULL else Outage.READ_ONLY
    return None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _outage_of(error: BaseException) -> Outage | None:
    match error:
        case sqlite3.OperationalError():
            return _sqlite_outage(error)
        case psycopg.Error(sqlstate=str(code)):
            return Outage.DATABASE if code.startswith(_POSTGRESQL_IS_DOWN) else None
        # With no code, the server was not reached, or the pool had no connection.
        case psycopg.OperationalError() | OperationalError(__cause__=None):
            return Outage.DATABASE
        case s3.ConnectionError() | s3.HTTPClientError():
            return Outage.STORAGE
        case s3.ClientError():
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
            return Outage.STORAGE if status >= 500 else None
        case OSError() if error.errno in _FULL:
            return Outage.DISK_FULL
        case OSError(filename=str() | Path() as name) if error.errno in _UNWRITABLE:
            ours = Path(name).is_relative_to(settings.DATA_DIR)
            return Outage.READ_ONLY if ours or settings.DATA_DIR.is_relative_to(name) else None
    return None


def _sqlite_outage(error: sqlite3.OperationalError) -> Outage | None:
    """SQLite raises this class for a mistake in a query too."""
    # The low byte is the primary result code.
    match getattr(error, "sqlite_errorcode", 0) & 0xFF:
        case sqlite3.SQLITE_FULL:
            return Outage.DISK_FULL
        case sqlite3.SQLITE_READONLY:
            return Outage.READ_ONLY
        case sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_IOERR:
            return data_folder_outage() or Outage.DATABASE
        case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_PROTOCOL:
            return Outage.DATABASE
    return None
