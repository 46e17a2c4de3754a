"""Mail people about runs, where mail is configured. What cannot be sent is tried again."""

import logging
from datetime import timedelta
from enum import Enum
from functools import partial

from django.conf import settings
from django.core.mail import send_mail
from django.db import transaction
from django.template.loader import render_to_string
from django.utils import timezone

from leaderboard.access import memberships
from leaderboard.models import Run, UnsentMail, User
from leaderboard.results.assessments import overall_score

logger = logging.getLogger(__name__)

# Where `serve` listens unless it is told otherwise.
_FIRST_ADDRESS = "http://127.0.0.1:8000"
# Each pause is as long as the mail is old, within these bounds.
_SHORTEST_PAUSE, _LONGEST_PAUSE = timedelta(minutes=1), timedelta(hours=1)
_TRIED_FOR = timedelta(days=5)
_MOST_AT_ONCE = 20


class MailTopic(Enum):
    """Each value starts a mail's subject."""

    GRADED = "Your run is graded"
    REJECTED = "Your run was rejected"
    APPROVED = "Your run is public"
    DECLINED = "Your run was declined"
    DISPUTE_CLOSED = "Your dispute was answered"


def tell_owner(run: Run, news: MailTopic, note: str = "") -> None:
    if (owner := _reader(run)) is None or not _can_be_mailed(owner):
        return
    context = {
        "news": news.name,
        "run": run,
        "score": overall_score(run.assessment),
        "note": note,
        "url": link_for(owner, run),
    }
    send_to(owner, f"{news.value}: {run}", render_to_string("mail/run.txt", context))


def _reader(run: Run) -> User | None:
    """For a team: whoever sent the run or, once they have left, an owner."""
    if not (run.owner and run.owner.is_team):
        return run.owner
    members = memberships().filter(team=run.owner, person__is_active=True)
    found = members.filter(person=run.sent_by_id).first() or members.filter(is_owner=True).first()
    return found.person if found else None


def link_for(user: User, run: Run) -> str:
    return site_for(user) + run.get_absolute_url()


def site_for(user: User) -> str:
    """A worker has no request from which to take the site's address."""
    known = User.objects.filter(is_maintainer=True).exclude(site_url="").order_by("-last_login")
    site = settings.SITE_URL or user.site_url or known.values_list("site_url", flat=True).first()
    return site or _FIRST_ADDRESS


def send_to(user: User, subject: str, text: str) -> None:
    """The mail goes once the transaction commits. A mail server that fails undoes nothing."""
    if _can_be_mailed(user):
        mail = user.unsent_mails.create(subject=subject, text=text, due_at=timezone.now())
        transaction.on_commit(partial(_try_sending, mail), robust=True)


def send_due_mail() -> None:
    """Stops at a failure, so that a server that is down costs the sweep one timeout."""
    due = UnsentMail.objects.filter(due_at__lte=timezone.now()).select_related("user")
    for mail in due.order_by("due_at")[:_MOST_AT_ONCE]:
        if not _try_sending(mail):
            return


def _can_be_mailed(user: User) -> bool:
    return bool(settings.MAIL_CONFIGURED and user.is_active and user.email)


def _try_sending(mail: UnsentMail) -> bool:
    """False if the server failed. Setting the next try is also the claim, so one process sends."""
    now, row = timezone.now(), UnsentMail.objects.filter(id=mail.id)
    age = now - mail.created_at
    pause = min(max(age, _SHORTEST_PAUSE), _LONGEST_PAUSE)
    if not row.filter(due_at=mail.due_at).update(due_at=now + pause):
        return True
    try:
        if _can_be_mailed(mail.user):
            send_mail(mail.subject, mail.text, None, [mail.user.email])
    except OSError as error:
        # The server's reply may quote the address, which has no place in the log.
        logger.error("Mail %s was not sent: %s", mail.id, type(error).__name__)
        if age < _TRIED_FOR:
            return False
    row.delete()
    return True
