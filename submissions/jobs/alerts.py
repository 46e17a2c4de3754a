"""Tell maintainers of a job that waits for them."""

import logging

from django.conf import settings

from leaderboard.accounts.run_mail import link_for, send_to
from leaderboard.models import User
from submissions.models import Job

logger = logging.getLogger(__name__)


def alert_workers_lost(job: Job) -> None:
    assert job.run, "An import fails instead of waiting for a maintainer."
    work = f"task {job.task.key}" if job.task else "the validation"
    text = f"{job.lost_workers} workers died on {work} of run {job.run_id}. Find out why, then"
    logger.error("%s retry it at %s%s", text, settings.SITE_URL, job.run.get_absolute_url())
    subject = f"Run {job.run_id} waits for a maintainer"
    for user in User.objects.filter(is_maintainer=True).exclude(email=""):
        send_to(user, subject, f"{text} retry it at {link_for(user, job.run)}")
