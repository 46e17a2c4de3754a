"""The faults. Each asserts that it struck work in flight, and returns what it saw."""

import hashlib
import signal
import socket
import time
from contextlib import contextmanager

from celery import Celery
from redis import Redis

from submissions.jobs.dispatch import TASK_NAME
from tests.faults.batch import assert_unavailable
from tests.faults.deployment import GRADERS, LEASE_SECONDS, signal_tree
from tests.services import listens, wait_for

RUNNING = "state = 'running' AND queue = 'grading'"
UNFINISHED = "state IN ('waiting', 'running')"


@contextmanager
def in_flight(site, runs):
    """Submit runs, and hold one task of each at the judge, on a worker of its own."""
    with site.judge.holding():
        for _ in range(runs):
            site.batch.submit()
        site.judge.await_calls(runs)
        wait_for(lambda: len(site.jobs(UNFINISHED)) == runs, what="the other tasks")
        yield


@contextmanager
def every_grader_busy(site):
    """Each has one slot, so this ends only if every one of them still takes jobs."""
    with site.judge.holding():
        for _ in GRADERS:
            site.batch.submit()
        site.judge.await_calls(len(GRADERS))
        yield


def running_jobs(site):
    running = site.jobs(RUNNING)
    assert running, "No work was in flight."
    return running


def await_restart(site, jobs):
    def restarted():
        return [job for job, attempt in site.jobs(RUNNING).items() if attempt > jobs.get(job, 99)]

    return wait_for(restarted, what="another worker to take the task")


def kill_a_worker(site):
    jobs, victim = running_jobs(site), wait_for(site.busy_graders)[0]
    site.kill(victim)
    killed = time.monotonic()
    await_restart(site, jobs)
    seconds = time.monotonic() - killed
    site.start(victim)
    assert seconds < 90
    return f"its task restarted after {seconds:.0f} s"


def deliver_twice(site):
    jobs, everything = running_jobs(site), site.jobs("queue = 'grading'")
    with Celery(broker=site.redis.url, set_as_current=False) as sender:
        for job in [*everything] * 2:
            sender.send_task(TASK_NAME, args=[job], queue="grading")
    with Redis.from_url(site.redis.url) as redis:
        wait_for(lambda: not redis.llen("grading"), what="the copies to be taken")
    assert site.jobs("queue = 'grading'") == everything
    return f"{2 * len(everything)} copies, for {len(jobs)} running jobs and the finished ones"


def restart_redis(site):
    running_jobs(site)
    site.redis.stop()
    assert site.board_is_up()
    started = time.monotonic()
    run = site.batch.submit()
    seconds = time.monotonic() - started
    assert site.batch.api.get(f"runs/{run}/").json()["queue_place"] == 1
    site.redis.start()
    return f"the board stayed up, and an upload was accepted in {seconds:.1f} s"


def flush_redis(site):
    running_jobs(site)
    site.kill("validator")
    with Redis.from_url(site.redis.url) as redis:
        site.batch.submit()
        lost = wait_for(lambda: redis.llen("validation"), what="a message to lose")
        redis.flushall()
    site.start("validator")
    return f"{lost} waiting messages were lost"


def restart_postgresql(site):
    jobs = running_jobs(site)
    site.postgresql.stop()
    # These tasks now have answers that they cannot record.
    site.judge.answering.set()
    stopped = time.monotonic()
    assert_unavailable(site.batch.offer(0), "database")
    site.postgresql.start()
    seconds = time.monotonic() - stopped
    site.await_web()
    return f"away for {seconds:.0f} s under {len(jobs)} running jobs; requests got 503"


def outlast_tasks_without_redis(site):
    jobs = running_jobs(site)
    site.redis.stop()
    site.judge.answering.set()
    wait_for(lambda: not site.jobs(RUNNING), 300, "the tasks to end")
    site.redis.start()
    return f"{len(jobs)} tasks ended while it was away"


def outlast_tasks_without_postgresql(site):
    jobs = running_jobs(site)
    site.postgresql.stop()
    site.judge.answering.set()
    # By then each task has either ended or is waiting to record an answer, and its lease is over.
    time.sleep(1.5 * LEASE_SECONDS)
    site.postgresql.start()
    site.await_web()
    return f"away for longer than the leases of {len(jobs)} tasks"


def kill_the_web_server_mid_upload(site):
    running_jobs(site)
    api, (tags, archive) = site.batch.api, site.batch.request(0)
    opening = tags | {"size": len(archive), "sha256": hashlib.sha256(archive).hexdigest()}
    run = api.post("uploads/", json=opening).json()["run"]["id"]
    api.put(f"uploads/{run}/parts/0/", content=archive[:100]).raise_for_status()
    head = (
        f"PUT /api/v1/uploads/{run}/parts/100/ HTTP/1.1\r\nHost: 127.0.0.1\r\n"
        f"Authorization: {api.headers['Authorization']}\r\n"
        f"Content-Length: {len(archive) - 100}\r\n\r\n"
    )
    with socket.create_connection(("127.0.0.1", site.site.port)) as sender:
        sender.sendall(head.encode() + archive[100:150])
        assert api.get(f"uploads/{run}/").json()["offset"] == 100
        site.kill("web")
    wait_for(lambda: not listens(site.site.port), what="the port to be free")
    site.start("web")
    site.await_web()
    resumed = api.post("uploads/", json=opening).json()
    assert (resumed["run"]["id"], resumed["offset"]) == (run, 100)
    api.put(f"uploads/{run}/parts/100/", content=archive[100:]).raise_for_status()
    api.post(f"uploads/{run}/finish/").raise_for_status()
    site.batch.accepted[run] = 0
    return "the upload resumed after its last whole part"


def await_faults(site, jobs, code):
    def held_back():
        return site.jobs(f"fault_code = '{code}'").keys() & jobs.keys()

    return len(wait_for(held_back, what=f"a job to fail with {code}"))


def take_storage_away(site):
    jobs = running_jobs(site)
    site.s3.stop()
    site.judge.answering.set()
    assert_unavailable(site.batch.offer(0), "storage")
    failed = await_faults(site, jobs, "platform_fault")
    site.s3.start()
    return f"at least {failed} jobs could not store their evidence; uploads got 503"


def take_the_judge_away(site):
    jobs = running_jobs(site)
    site.judge.down = True
    site.judge.answering.set()
    failed = await_faults(site, jobs, "judge_unavailable")
    site.judge.down = False
    return f"at least {failed} jobs were held back"


def terminate_a_worker(site):
    jobs, victim = running_jobs(site), wait_for(site.busy_graders)[0]
    before = site.jobs("faults + lost_workers > 0").keys()
    site.processes[victim].terminate()
    assert site.processes[victim].wait(60) == 0
    await_restart(site, jobs)
    assert site.jobs("faults + lost_workers > 0").keys() == before
    site.start(victim)
    return "it handed its task back, at no cost to the task"


def freeze_a_worker(site):
    """In the middle of a check that passes, past its lease and past the page's time limit."""
    site.batch.submit(kind=0)
    judged = "task_id IN (SELECT id FROM leaderboard_task WHERE key = 'judged')"
    jobs = wait_for(lambda: site.jobs(f"stage = 'checking' AND {judged}"), what="a check")
    frozen = [site.processes[name] for name in site.busy_graders()]
    for worker in frozen:
        signal_tree(worker, signal.SIGSTOP)
    since = time.monotonic()
    try:
        assert site.jobs(f"stage = 'checking' AND {judged}") == jobs
        await_restart(site, jobs)
        time.sleep(max(0, 35 - (time.monotonic() - since)))
    finally:
        for worker in frozen:
            signal_tree(worker, signal.SIGCONT)
    seconds = time.monotonic() - since
    wait_for(lambda: not site.busy_graders(), what="the frozen worker to give up")
    return f"frozen for {seconds:.0f} s in a check; another worker graded its task"
