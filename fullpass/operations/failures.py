"""Turn a failure of the database or of storage into a command's message."""

from collections.abc import Iterator
from contextlib import contextmanager

from botocore.exceptions import BotoCoreError, ClientError
from django.core.management import CommandError
from django.db import Error as DatabaseError

from fullpass.operations.logs import redact
from leaderboard.outages import advice_on


@contextmanager
def reported_as(consequence: str) -> Iterator[None]:
    try:
        yield
    except (OSError, DatabaseError, BotoCoreError, ClientError) as error:
        raise CommandError(f"{consequence}: {redact(advice_on(error) or str(error))}") from error
