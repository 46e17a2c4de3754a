"""Environments are built once, shared, and evicted when the cache is full."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from grading.environments.store import Store, is_stored
from grading.options import GradingOptions


@pytest.fixture
def options(tmp_path):
    return GradingOptions(build_cache=str(tmp_path / "builds"), build_cache_mib=1, npm_registry="")


def use(key, sandbox, options, build=lambda folder: (folder / "f").write_bytes(b"x" * 400_000)):
    with Store(sandbox, options) as store:
        return store.use(key, build)


def test_tasks_that_start_together_build_once(sandbox, options):
    builds = []

    def build(folder):
        builds.append(folder)
        time.sleep(0.1)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: use("a", sandbox, options, build), range(3)))
    assert len(builds) == 1


def test_a_failed_build_is_not_kept(sandbox, options):
    with pytest.raises(ZeroDivisionError):
        use("a", sandbox, options, lambda folder: (folder / "half").touch() or 1 / 0)
    assert [file.name for file in use("a", sandbox, options).iterdir()] == ["f"]


def test_the_least_recently_used_is_evicted(sandbox, options):
    for key in "abac":
        use(key, sandbox, options)
        time.sleep(0.02)
    assert [key for key in "abc" if is_stored(key, options)] == ["a", "c"]


def test_nothing_is_evicted_while_a_task_uses_it(sandbox, options):
    folder = use("a", sandbox, options)
    with Store(sandbox, options) as store:
        store.use("a", pytest.fail)
        for key in "bcd":
            time.sleep(0.02)
            use(key, sandbox, options)
        assert (folder / "f").exists()
