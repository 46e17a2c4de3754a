"""Try the services that the site is configured to use."""

from collections.abc import Callable

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from redis import Redis, RedisError

from fullpass.operations.redaction import redact
from fullpass.operations.storage_check import diagnose_storage
from grading.doctor import Diagnosis
from leaderboard.outages import Outage, data_folder_outage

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
