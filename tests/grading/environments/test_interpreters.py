"""A Python of the machine's own, as a sandbox sees it."""

import os

import pytest

from grading.environments.installers import interpreters
from grading.environments.store import Store
from grading.faults import EnvironmentUnavailable
from grading.options import GradingOptions
from grading.sandbox.bubblewrap import Command
from grading.sandbox.execution import run
from tests.factories import write_files


@pytest.fixture
def store(sandbox, tmp_path):
    options = GradingOptions(build_cache=str(tmp_path / "cache/builds"), npm_registry="")
    with Store(sandbox, options) as store:
        yield store


def test_it_shows_its_own_files_and_does_not_hide_a_node_in_the_same_prefix(
    sandbox, store, tmp_path, monkeypatch
):
    prefix = tmp_path / "local"
    files = {
        "bin/python3.99": '#!/bin/sh\necho 3.99.0\necho "$0"\n',
        "bin/node": "#!/bin/sh\necho node\n",
        "lib/python3.99/os.py": "",
        "lib/python3.99/site-packages/private.py": "",
        "lib/libpython3.99.so.1": "",
        "etc/secret": "",
    }
    write_files(prefix, files)
    (prefix / "lib/libpython3.99.so").symlink_to("libpython3.99.so.1")
    (prefix / "lib/libgone.so").symlink_to("nowhere")
    for program in (prefix / "bin").iterdir():
        program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{prefix / 'bin'}:{os.environ['PATH']}")

    python = interpreters.interpreter("3.99", store)
    script = f"cd {prefix} && bin/node && find . -type f | sort"
    readable = [prefix / "bin/node", *python.readable]
    listed = run(sandbox, Command(["sh", "-c", script], sandbox.new_folder(), readable), 60)
    assert listed.output.split() == [
        *("node", "./bin/node", "./bin/python3.99"),
        *("./lib/libpython3.99.so", "./lib/libpython3.99.so.1", "./lib/python3.99/os.py"),
    ]


def test_a_version_that_cannot_be_had_is_our_fault(store, monkeypatch):
    monkeypatch.setattr("grading.environments.installers.tools.find_conda", lambda: None)
    with pytest.raises(EnvironmentUnavailable, match=r"no Python 3\.98, and no micromamba"):
        interpreters.interpreter("3.98", store)
