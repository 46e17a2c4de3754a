"""Folders kept between tasks."""

import os
import time

import pytest

from grading.build.cache import BuildCache, key_of

FILE_BYTES = 100_000


@pytest.fixture
def folders(tmp_path_factory):
    return lambda: tmp_path_factory.mktemp("folder")


@pytest.fixture
def source(folders):
    folder = folders()
    (folder / "tool").write_bytes(bytes(FILE_BYTES))
    (folder / "tool").chmod(0o755)
    (folder / "link").symlink_to("tool")
    return folder


def test_a_copy_has_the_links_and_modes_and_is_its_takers_own(tmp_path, source, folders):
    cache = BuildCache(tmp_path, 2**20)
    cache.put("a", source)
    first, second = folders(), folders()
    assert cache.take("a", first)
    (first / "tool").write_text("changed")
    assert cache.take("a", second)
    assert (second / "link").is_symlink()
    assert (second / "link").read_bytes() == bytes(FILE_BYTES)
    assert os.access(second / "tool", os.X_OK)


def test_the_least_recently_used_goes_first(tmp_path, source, folders):
    cache = BuildCache(tmp_path, int(2.5 * FILE_BYTES))
    for age, key in ((200, "a"), (100, "b")):
        cache.put(key, source)
        os.utime(tmp_path / f"{key}.tar", (time.time() - age,) * 2)
    cache.take("a", folders())
    cache.put("c", source)
    assert [cache.take(key, folders()) for key in "abc"] == [True, False, True]
    assert not cache.take("a", folders(), max_age=150), "Use does not make it young"


def test_what_is_too_large_displaces_nothing(tmp_path, source, folders):
    cache = BuildCache(tmp_path, FILE_BYTES // 2)
    cache.put("small", folders())
    cache.put("large", source)
    assert [path.name for path in tmp_path.iterdir()] == ["small.tar"]


@pytest.mark.parametrize("size", [0, FILE_BYTES // 2])
def test_a_file_that_was_cut_short_is_a_miss(tmp_path, source, folders, size):
    cache = BuildCache(tmp_path, 2**20)
    cache.put("a", source)
    os.truncate(tmp_path / "a.tar", size)
    copy = folders()
    assert not cache.take("a", copy)
    assert not list(copy.iterdir())


def test_a_cache_that_cannot_be_written_only_keeps_nothing(source, folders):
    cache = BuildCache(source / "tool" / "below a file", 2**20)
    with cache.turn("a", patience=60):
        cache.put("a", source)
    assert not cache.take("a", folders())


def test_a_turn_that_never_ends_is_waited_for_only_so_long(tmp_path):
    cache, key = BuildCache(tmp_path, 2**20), key_of("a")
    started = time.monotonic()
    with cache.turn(key, patience=60), cache.turn(key, patience=0.2):
        assert 0.2 <= time.monotonic() - started < 60
