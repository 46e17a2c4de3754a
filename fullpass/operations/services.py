"""Try the services that the site is configured to use."""

import tempfile
from collections.abc import Callable

from botocore.exceptions import BotoCoreError, ClientError
from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import Error as DatabaseError
from django.db import connection
from redis import Redis, RedisError

from grading.doctor import Diagnosis


def _data_folder() -> str:
    settings.DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=settings.DATA_DIR):
        return str(settings.DATA_DIR)


def _database() -> str:
    connection.ensure_connection()
    return connection.display_name


def _broker() -> str:
    if not settings.REDIS_URL:
        return "files in the data folder (REDIS_URL is not set)"
    with Redis.from_url(settings.REDIS_URL, socket_connect_timeout=3, socket_timeout=3) as redis:
        redis.ping()
    return "Redis"


def _storage() -> str:
    try:
        default_storage.delete(default_storage.save("doctor", ContentFile(b"")))
    except (BotoCoreError, ClientError) as error:
        raise OSError(str(error)) from error
    return getattr(default_storage, "bucket_name", "files in the data folder")


def _try(name: str, probe: Callable[[], str], remedy: str) -> Diagnosis:
    try:
        return Diagnosis(name=name, ok=True, required=True, detail=probe(), remedy="")
    except (OSError, ValueError, DatabaseError, RedisError) as error:
        return Diagnosis(name=name, ok=False, required=True, detail=str(error), remedy=remedy)


def diagnose_services() -> list[Diagnosis]:
    return [
        _try("Data folder", _data_folder, "Set FULLPASS_DATA to a folder that you may write."),
        _try("Database", _database, "Start it, or correct DATABASE_URL. Unset, SQLite is used."),
        _try("Storage", _storage, "Correct FULLPASS_S3_BUCKET or the AWS_* variables."),
        _try("Broker", _broker, "Start Redis, or correct REDIS_URL. Unset, none is needed."),
    ]
