"""Tell a run's owner what became of it, where mail is configured."""

import logging
from enum import Enum
from functools import partial

from django.conf import settings
from django.core.mail import send_mail
from django.db import transaction
from django.template.loader import render_to_string

from leaderboard.models import Run
from leaderboard.results.assessments import overall_score

logger = logging.getLogger(__name__)


class MailTopic(Enum):
    """Each value starts a mail's subject."""

    GRADED = "Your run is graded"
    REJECTED = "Your run was rejected"
    APPROVED = "Your run is public"
    DECLINED = "Your run was declined"
    DISPUTE_CLOSED = "Your dispute was answered"


def tell_owner(run: Run, news: MailTopic, note: str = "") -> None:
    """The mail goes once the transaction commits. A mail server that fails undoes nothing."""
    owner = run.owner
    if not (settings.MAIL_CONFIGURED and owner and owner.is_active and owner.email):
        return
    context = {
        "news": news.name,
        "run": run,
        "score": overall_score(run.assessment),
        "note": note,
        "url": settings.SITE_URL + run.get_absolute_url(),
    }
    text = render_to_string("mail/run.txt", context)
    transaction.on_commit(partial(_send, f"{news.value}: {run}", text, owner.email), robust=True)


def _send(subject: str, text: str, address: str) -> None:
    try:
        send_mail(subject, text, None, [address])
    except OSError as error:
        # The server's reply may quote the address, which has no place in the log.
        logger.error("A mail to a run's owner was not sent: %s", type(error).__name__)
