"""Environments are built once, shared, and evicted when the cache is full."""

import os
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


def test_what_is_too_large_displaces_nothing(sandbox, options):
    use("small", sandbox, options)
    use("large", sandbox, options, lambda folder: (folder / "f").write_bytes(os.urandom(2**21)))
    assert is_stored("small", options)


@pytest.fixture
def copy_of(sandbox):
    """Returns a copy, and whether it had to be made."""

    def copy_of(options):
        made = []

        def make():
            made.append(folder := sandbox.new_folder())
            (folder / "tool").write_bytes(bytes(100_000))
            (folder / "tool").chmod(0o755)
            (folder / "link").symlink_to("tool")
            return folder

        with Store(sandbox, options) as store:
            return store.copy_of("a", make), bool(made)

    return copy_of


def test_a_copy_has_the_links_and_modes_and_is_its_takers_own(copy_of, options):
    for _ in range(2):
        (copy_of(options)[0] / "tool").write_text("changed")
    copy, was_made = copy_of(options)
    assert not was_made
    assert (copy / "link").is_symlink()
    assert (copy / "link").read_bytes() == bytes(100_000)
    assert os.access(copy / "tool", os.X_OK)


@pytest.mark.parametrize("size", [0, 50_000])
def test_a_copy_that_was_cut_short_is_made_again(copy_of, options, tmp_path, size):
    copy_of(options)
    os.truncate(next(tmp_path.glob("builds/*/*.tar")), size)
    assert [copy_of(options)[1] for _ in range(2)] == [True, False]


def test_a_cache_that_cannot_be_written_only_keeps_nothing(copy_of):
    options = GradingOptions(build_cache="/dev/null/builds", npm_registry="")
    assert [copy_of(options)[1] for _ in range(2)] == [True, True]
