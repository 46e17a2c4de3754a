import math

import pytest
from django.core.cache import cache
from django.test import Client

from grading.faults import PlatformFault
from grading.sandbox import monitor
from tests import factories, tiers


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if tiers.is_long(item.nodeid):
            item.add_marker(pytest.mark.long)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except PlatformFault as fault:
        fault.add_note(fault.detail)
        raise


@pytest.fixture(autouse=True)
def _empty_cache():
    # Each test's database starts its ids and revisions anew.
    cache.clear()


@pytest.fixture(autouse=True)
def _calm_machine(monkeypatch):
    # Only a task's own process can take a core from the other tests. It is not affected by this.
    monkeypatch.setattr(monitor, "MOST_WAIT_SECONDS", math.inf)


@pytest.fixture
def _own_storage(settings, tmp_path):
    files = {**settings.STORAGES["default"], "OPTIONS": {"location": tmp_path / "files"}}
    settings.STORAGES = {**settings.STORAGES, "default": files}


@pytest.fixture
def stored_files(_own_storage, tmp_path):
    """Gives the test a storage of its own, and a function that lists what is in it."""
    return lambda: {path for path in (tmp_path / "files").rglob("*") if path.is_file()}


@pytest.fixture
def maintainer(db):
    return factories.user("keeper", maintainer=True)


@pytest.fixture
def submitter(db):
    return factories.user("lab")


@pytest.fixture
def version(db, tmp_path):
    """Benchmark "demo": hidden criteria, tasks a and b in track X, and c in track Y."""
    return factories.benchmark(tmp_path / "demo")


@pytest.fixture
def client_of():
    """A browser session of a user, or of a visitor for None."""

    def signed_in(user):
        client = Client()
        if user:
            client.force_login(user)
        return client

    return signed_in
