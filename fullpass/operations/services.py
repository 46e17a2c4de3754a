"""Try the services that the site is configured to use."""

import io
import uuid
from collections.abc import Callable
from contextlib import suppress

from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore.exceptions import BotoCoreError, ClientError
from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import Error as DatabaseError
from django.db import connection
from redis import Redis, RedisError

from fullpass.operations.logs import redact
from grading.doctor import Diagnosis
from leaderboard.outages import Outage, data_folder_outage

_CONTENT = b"Written by `fullpass doctor`. It is safe to delete.\n"
_FAILURES = (OSError, ValueError, Boto3Error, BotoCoreError, ClientError)
_SETTINGS_REMEDY = "Correct FULLPASS_S3_BUCKET or the AWS_* variables."
_CHECKSUM_REMEDY = (
    "This service may refuse boto3's checksums. Set AWS_REQUEST_CHECKSUM_CALCULATION and "
    "AWS_RESPONSE_CHECKSUM_VALIDATION to when_required."
)
# How S3's imitators refuse a checksum that they do not know.
_CHECKSUM_ERRORS = ("checksum", "sha256mismatch", "notimplemented", "missingcontentlength")


def diagnose_storage() -> Diagnosis:
    name, bucket = f"doctor-{uuid.uuid4().hex}", getattr(default_storage, "bucket_name", None)
    # What is tried, and the permission that S3 wants for it.
    steps: list[tuple[str, str, Callable[[], object]]] = [
        ("write a file", "PutObject", lambda: default_storage.save(name, ContentFile(_CONTENT))),
        ("write a file in parts", "PutObject", lambda: _write_in_parts(name)),
        ("read a file", "GetObject", lambda: _read_back(name)),
        # Without that permission, S3 answers 403 for a missing key, and no new file can be stored.
        ("look for a missing file", "ListBucket", lambda: default_storage.exists(f"{name}-absent")),
        ("list files", "ListBucket", lambda: default_storage.listdir("")),
        ("delete a file", "DeleteObject", lambda: default_storage.delete(name)),
    ]
    for number, (work, permission, attempt) in enumerate(steps):
        try:
            attempt()
        except _FAILURES as error:
            if number:
                with suppress(*_FAILURES):
                    default_storage.delete(name)
            remedy = _s3_remedy(error, permission) if bucket else "Make its files/ writable."
            return Diagnosis("Storage", False, True, redact(f"Cannot {work}: {error}"), remedy)
    return Diagnosis("Storage", True, True, bucket or "files in the data folder")


def _write_in_parts(name: str) -> None:
    """As a file of over 8 MiB is written to S3. The data folder has no such step."""
    if bucket := getattr(default_storage, "bucket", None):
        in_parts = TransferConfig(multipart_threshold=1)
        bucket.upload_fileobj(io.BytesIO(_CONTENT), name, Config=in_parts)


def _read_back(name: str) -> None:
    with default_storage.open(name) as stored:
        if stored.read() != _CONTENT:
            # A service that does not know a trailing checksum may store it as content.
            raise ValueError("It came back changed, as if a checksum had been stored in it.")


def _s3_remedy(error: Exception, permission: str) -> str:
    if any(sign in str(error).lower() for sign in _CHECKSUM_ERRORS):
        return _CHECKSUM_REMEDY
    if isinstance(error, ClientError) and error.response["Error"]["Code"] in (
        "403",
        "AccessDenied",
    ):
        return f"Allow these keys s3:{permission} on the bucket."
    return _SETTINGS_REMEDY


_CERTIFICATE_REMEDY = (
    "Use the host name on Redis's certificate. For a private authority, add "
    "?ssl_ca_certs=/path/to/ca.pem to REDIS_URL; to check nothing, ?ssl_cert_reqs=none."
)


def _data_folder() -> Diagnosis:
    remedies = {
        None: "",
        Outage.DISK_FULL: "Free some space, or set FULLPASS_DATA to a folder on another disk.",
        Outage.READ_ONLY: "Set FULLPASS_DATA to a folder that you may write.",
    }
    if not (outage := data_folder_outage()):
        settings.DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
    state = {None: "", Outage.DISK_FULL: " is full", Outage.READ_ONLY: " is read-only"}[outage]
    return Diagnosis(
        "Data folder", not outage, True, f"{settings.DATA_DIR}{state}", remedies[outage]
    )


def _database() -> str:
    connection.ensure_connection()
    return connection.display_name


def _broker() -> str:
    if not settings.REDIS_URL:
        return "files in the data folder (REDIS_URL is not set)"
    with Redis.from_url(settings.REDIS_URL, socket_connect_timeout=3, socket_timeout=3) as redis:
        redis.ping()
    return "Redis"


def _try(name: str, probe: Callable[[], str], remedy: str) -> Diagnosis:
    try:
        return Diagnosis(name, ok=True, required=True, detail=probe())
    except (OSError, ValueError, DatabaseError, RedisError) as error:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            remedy = _CERTIFICATE_REMEDY
        return Diagnosis(name, ok=False, required=True, detail=redact(str(error)), remedy=remedy)


def diagnose_services() -> list[Diagnosis]:
    # The default database and storage are in that folder, and would fail for the same reason.
    if not (folder := _data_folder()).ok:
        return [folder]
    return [
        folder,
        _try("Database", _database, "Start it, or correct DATABASE_URL. Unset, SQLite is used."),
        diagnose_storage(),
        _try("Broker", _broker, "Start Redis, or correct REDIS_URL. Unset, none is needed."),
    ]
