"""What all of our commands share."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.core.management import BaseCommand, CommandError
from django.db import OperationalError, connection

from fullpass.operations.logs import redact
from fullpass.startup.migrate import prepare_site
from fullpass_client.terminal import CommandFailed
from fullpass_formats.problems import InvalidInput
from grading.faults import PlatformFault
from leaderboard.outages import Outage, advice_on, outage_behind


@contextmanager
def reporting_failures() -> Iterator[None]:
    """Only a bug of ours leaves the block as a traceback."""
    try:
        yield
    except CommandError:
        raise
    except CommandFailed as failure:
        raise CommandError(str(failure), returncode=failure.status) from failure
    except InvalidInput as error:
        raise CommandError(str(error)) from error
    except PlatformFault as fault:
        raise CommandError(f"{fault}\n{fault.detail}".strip()) from fault
    except Exception as error:
        if advice := advice_on(error):
            raise CommandError(redact(advice)) from error
        raise


class ReportingCommand(BaseCommand):
    """Reports bad input and our own faults as a message, not a traceback."""

    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        "--force-color",
        "--no-color",
        "--pythonpath",
        "--settings",
        "--traceback",
        "--verbosity",
        "--version",
    }

    def execute(self, *args: Any, **options: Any) -> str | None:
        # Django paints all of standard error red, but progress goes there too.
        self.stderr.style_func = None
        with reporting_failures():
            return super().execute(*args, **options)


class SiteCommand(ReportingCommand):
    """A command that needs the database, and creates or upgrades it first."""

    # How long to wait for a database that is down. Services set this; other commands fail at once.
    waits_seconds = 0

    def execute(self, *args: Any, **options: Any) -> str | None:
        with reporting_failures():
            self._prepare_site()
        return super().execute(*args, **options)

    def _prepare_site(self) -> None:
        deadline = time.monotonic() + self.waits_seconds
        while True:
            try:
                return prepare_site()
            except OperationalError as error:
                if outage_behind(error) is not Outage.DATABASE or time.monotonic() > deadline:
                    raise
                connection.close()
                time.sleep(1)
