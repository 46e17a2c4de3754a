"""The soak: every grading under starvation and kills ends with its undisturbed verdicts.

SOAK_SEED chooses the faults. SOAK_GRADINGS is a count, or a range such as 100-200 to run a part.
"""

import multiprocessing
import os
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import django
import pytest

from grading.sandbox.monitor import core_count
from tests.faults import soak, strikes
from tests.faults.batch import assert_graded_once
from tests.faults.deployment import GRADERS, QUICK, deployment


@pytest.mark.slow
def test_soak(tmp_path):
    seed = os.environ.get("SOAK_SEED", "1")
    numbers = range(*map(int, os.environ.get("SOAK_GRADINGS", "208").split("-")))
    cases, cache = soak.cases(tmp_path), tmp_path / "cache/builds"
    records = []
    # The helpers that write the tasks import the site's models.
    spawning = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(core_count(), spawning, initializer=django.setup) as pool:
        chosen = [case for k, case in enumerate(cases) if k in {n % len(cases) for n in numbers}]
        undisturbed = [pool.submit(soak.grade, case, cache, []) for case in chosen]
        for case, future in zip(chosen, undisturbed, strict=True):
            assert future.result() == case.expected, case.name
        start = time.monotonic()
        futures = [
            pool.submit(soak.grade_disturbed, cases[number % len(cases)], cache, seed, number)
            for number in numbers
        ]
        for future in futures:
            records.append(future.result())
            print(records[-1], flush=True)
    kills = Counter(kind for record in records for kind in record.killed)
    print(f"{len(records)} gradings with seed {seed}, in {time.monotonic() - start:.0f} s")
    print(f"Starved: {sum(record.starved for record in records)}")
    print(f"Kills: {kills.total()}, {dict(kills)}")
    print(f"Tasks tried again: {sum(bool(record.retries) for record in records)}")
    assert [record for record in records if record.found != record.expected] == []
    assert kills.total() >= sum(bool(cases[n % len(cases)].victims) for n in numbers) // 2


@pytest.mark.slow
def test_soak_of_outages_that_outlast_a_task(tmp_path):
    with deployment(tmp_path, **QUICK) as site:
        for outage in (
            strikes.outlast_tasks_without_redis,
            strikes.outlast_tasks_without_postgresql,
        ):
            with strikes.every_grader_busy(site):
                print(f"{outage.__name__}: {outage(site)}", flush=True)
            site.batch.finish()
        with strikes.every_grader_busy(site):
            assert site.busy_graders() == list(GRADERS)
        site.batch.finish()
        assert_graded_once(site.query, len(site.batch.accepted))
