"""What all of our commands share."""

import time
from typing import Any

from django.core.management import BaseCommand, CommandError
from django.db import OperationalError, connection

from fullpass.startup.migrate import prepare_site
from fullpass_client.exits import CommandFailed
from fullpass_formats.problems import InvalidInput
from grading.faults import PlatformFault


class Command(BaseCommand):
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
        try:
            return super().execute(*args, **options)
        except CommandFailed as failure:
            raise CommandError(str(failure), returncode=failure.status) from failure
        except InvalidInput as error:
            raise CommandError(str(error)) from error
        except PlatformFault as fault:
            raise CommandError(f"{fault}\n{fault.detail}".strip()) from fault


class SiteCommand(Command):
    """A command that needs the database, and creates or upgrades it first."""

    # A service may start while the database restarts; a person would rather hear of it at once.
    waits_seconds = 0

    def execute(self, *args: Any, **options: Any) -> str | None:
        deadline = time.monotonic() + self.waits_seconds
        while True:
            try:
                prepare_site()
                break
            except OperationalError as error:
                if time.monotonic() > deadline:
                    raise CommandError(f"The database does not answer: {error}") from error
                connection.close()
                time.sleep(1)
        return super().execute(*args, **options)
