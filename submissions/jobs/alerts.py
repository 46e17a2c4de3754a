"""Tell maintainers of a job that waits for them."""

import logging

from django.conf import settings
from django.core.mail import send_mass_mail

from leaderboard.models import User
from submissions.models import Job

logger = logging.getLogger(__name__)


def alert_workers_lost(job: Job) -> None:
    assert job.run, "An import fails instead of waiting for a maintainer."
    work = f"task {job.task.key}" if job.task else "the validation"
    text = (
        f"{job.lost_workers} workers died on {work} of run {job.run_id}. Find out why, then retry "
        f"it at {settings.SITE_URL}{job.run.get_absolute_url()}"
    )
    logger.error("%s", text)
    if not settings.MAIL_CONFIGURED:
        return
    maintainers = User.objects.filter(is_maintainer=True, is_active=True).exclude(email="")
    subject = f"Run {job.run_id} waits for a maintainer"
    try:
        send_mass_mail([(subject, text, None, [user.email]) for user in maintainers])
    except OSError as error:
        logger.error("Maintainers were not mailed about run %s: %s", job.run_id, error)
