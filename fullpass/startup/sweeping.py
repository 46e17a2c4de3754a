"""The loop that `serve` and `sweep` both run."""

import logging
import threading
from collections.abc import Callable

from django.conf import settings
from django.db import connection

from fullpass.operations.cleaning import clean_when_due
from leaderboard.accounts.run_mail import send_due_mail
from submissions.jobs.sweep import sweep

logger = logging.getLogger(__name__)


def keep_sweeping(stop: threading.Event, *chores: Callable[[], None]) -> None:
    """Runs until `stop` is set. A failure is only logged, as the next round may succeed."""
    while not stop.wait(settings.SWEEP_SECONDS):
        for chore in (sweep, send_due_mail, clean_when_due, *chores):
            try:
                chore()
            except Exception:
                logger.exception("%s failed, and will run again", chore.__name__)
            connection.close()
