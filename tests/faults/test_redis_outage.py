"""A real worker, and a real Redis that stays away for longer than the worker's jobs last."""

import sqlite3
from contextlib import closing

from celery import Celery
from redis import Redis

from fullpass.startup.supervisor import VALIDATION_SLOTS
from submissions.jobs.dispatch import TASK_NAME
from tests import services
from tests.live import Site, process
from tests.services import wait_for


def send(broker, count):
    """Returns once the worker has taken them all."""
    with Celery(broker=broker.url, set_as_current=False) as sender:
        for job in range(count):
            sender.send_task(TASK_NAME, args=[job], queue="validation")
    with Redis.from_url(broker.url) as redis:
        wait_for(lambda: not redis.llen("validation"), 90, "the worker to take its messages")


def test_a_worker_whose_slots_were_all_busy_takes_jobs_again(tmp_path):
    with services.Redis() as broker:
        site = Site.migrated(tmp_path, DATABASE_URL="", REDIS_URL=broker.url)
        log = tmp_path / "worker.log"
        with process([site.program, "worker", "--queue=validation"], log, env=site.environment):
            send(broker, 1)
            with closing(sqlite3.connect(next(tmp_path.glob("data/*.sqlite3")), 60)) as database:
                # Each job waits for this lock, so the slots fill, and then the prefetched messages.
                database.execute("BEGIN IMMEDIATE")
                send(broker, 2 * VALIDATION_SLOTS)
                broker.stop()
            wait_for(lambda: "Connection refused" in log.read_text(), 60, "the jobs to end")
            broker.start()
            send(broker, 3 * VALIDATION_SLOTS)
