"""Runs that are graded under faults end exactly as they do undisturbed. See docs/faults.md."""

import time

import pytest

from tests.faults import strikes
from tests.faults.batch import APPS, assert_graded_once
from tests.faults.deployment import QUICK, deployment
from tests.live import wait_for_run


def grade_undisturbed(site):
    published = site.publish_a_row()
    for kind in range(len(APPS)):
        site.batch.submit(kind)
    outcomes = list(site.batch.finish().values())
    wait_for_run(site.batch.api, published)
    assert len({str(scores) for scores, _ in outcomes}) == len(APPS)
    return outcomes


def strike(site, fault):
    print(f"{fault.__name__}: {fault(site)}", flush=True)


@pytest.mark.slow
def test_every_fault(tmp_path):
    started = time.monotonic()
    with deployment(tmp_path, **QUICK) as site:
        undisturbed = grade_undisturbed(site)
        for faults in (
            (
                strikes.flush_redis,
                strikes.kill_the_web_server_mid_upload,
                strikes.take_storage_away,
            ),
            (strikes.kill_a_worker, strikes.deliver_twice, strikes.take_the_judge_away),
            (strikes.terminate_a_worker, strikes.restart_redis, strikes.restart_postgresql),
        ):
            site.batch.finish()
            with strikes.in_flight(site, runs=2):
                for fault in faults:
                    strike(site, fault)
        site.batch.finish()
        strike(site, strikes.freeze_a_worker)
        for run, outcome in site.batch.finish().items():
            assert outcome == undisturbed[site.batch.accepted[run]]
        assert_graded_once(site.query, len(site.batch.accepted) + 1)
        assert all(process.poll() is None for process in site.processes.values())
        runs, seconds = len(site.batch.accepted) - len(APPS), time.monotonic() - started
        print(f"{runs} runs under faults matched the undisturbed ones, in {seconds:.0f} s")


@pytest.mark.slow
def test_a_dead_workers_task_restarts_within_90_seconds_by_default(tmp_path):
    with deployment(tmp_path) as site:
        with strikes.in_flight(site, runs=1):
            strike(site, strikes.kill_a_worker)
        site.batch.finish()


def test_the_short_form(tmp_path):
    with deployment(tmp_path, **QUICK) as site:
        with strikes.in_flight(site, runs=1):
            strike(site, strikes.terminate_a_worker)
            strike(site, strikes.kill_a_worker)
            strike(site, strikes.deliver_twice)
            strike(site, strikes.flush_redis)
            strike(site, strikes.restart_postgresql)
        site.batch.finish()
        assert_graded_once(site.query, len(site.batch.accepted))
