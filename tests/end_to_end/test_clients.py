"""The client that the site serves, and the first release's, against a real site."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests import factories
from tests.live import Site

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")
FIRST_RELEASE = "fd5da9d"
TAGS = ["--benchmark=demo", "--harness=Test harness", "--harness-version=3"]
# Python runs this as it starts. Windows has none of these, and its default encoding is not UTF-8.
LIKE_WINDOWS = """
import os, signal, sys, warnings
sys.modules.update(dict.fromkeys(["fcntl", "grp", "pwd", "resource", "termios"]))
del os.O_NOFOLLOW, os.O_DIRECTORY, os.fork, os.geteuid, os.getuid, signal.SIGHUP, signal.SIGKILL
warnings.filterwarnings("error", category=EncodingWarning, module="fullpass")
"""
IMPORT_EVERY_MODULE = """
import importlib, pkgutil, fullpass_client, fullpass_formats
for package in (fullpass_client, fullpass_formats):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
"""

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    site = Site.migrated(folder, FULLPASS_WEB_WORKERS="1")
    benchmark = factories.benchmark_folder(folder / "b", {"a": "X"})
    site.run("benchmark", "add", benchmark, "--slug=demo")
    with site.serving("--empty"):
        yield site
    assert "Traceback" not in site.log


@pytest.fixture(scope="module")
def token(site):
    return site.token("maintainer")


@pytest.fixture(scope="module")
def laptop(site, token, tmp_path_factory):
    """An empty environment, with the site's wheel installed from its address."""
    folder = tmp_path_factory.mktemp("laptop")
    wheel = site.api().get("client/").json()["wheel"]
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "venv"], check=True)
    install = [UV, "pip", "install", "--quiet", "--compile-bytecode", wheel]
    subprocess.run([*install, "--python", folder / "venv/bin/python"], check=True, cwd=folder)
    [packages] = folder.glob("venv/lib/*/site-packages")
    (packages / "sitecustomize.py").write_text(LIKE_WINDOWS)
    variables = {"FULLPASS_TOKEN": token, "PYTHONWARNDEFAULTENCODING": "1", "PYTHONPATH": ""}
    return Site(folder, site.environment | variables, str(folder / "venv/bin/fullpass"))


def assert_submits_and_imports(client, site, model, *start):
    run = factories.write_files(client.folder / "run", factories.run_files(["a"], "one"))
    flags = ["--site", site.url, f"--model={model}", *TAGS]
    submitted = " ".join(client.run(*start, "submit", run, *flags, "--wait").stdout.split())
    assert f"Model {model} Harness Test harness 3" in submitted
    assert "Full-task completion 0.0% Criterion coverage 50.0%" in submitted

    (client.folder / "results.csv").write_text("task,passed\na,true\n")
    imported = client.run(*start, "import", "results.csv", *flags, "--publish")
    assert f"{model} Test harness 3 1 100.00%" in " ".join(imported.stdout.split())
    assert "Warning" not in imported.stderr


def test_the_sites_client_submits_and_imports(site, laptop):
    assert_submits_and_imports(laptop, site, "Modèle 蓝")


def test_it_is_under_40_mb_installed(laptop):
    files = (laptop.folder / "venv/lib").rglob("*")
    assert sum(file.stat().st_size for file in files) < 40e6


def test_all_of_it_imports_with_only_its_own_requirements(laptop):
    python = Site(laptop.folder, laptop.environment, str(laptop.folder / "venv/bin/python"))
    assert python.run("-c", IMPORT_EVERY_MODULE, check=False).stderr == ""
    for absent in ("django", "numpy", "playwright", "fcntl"):
        assert "ModuleNotFoundError" in python.run("-c", f"import {absent}", check=False).stderr


@pytest.mark.parametrize("words", [["serve"], ["import", "x", "--benchmark=demo"]])
def test_what_it_cannot_do_takes_one_sentence(laptop, words):
    [sentence] = laptop.run(*words, check=False).stderr.split(".\n")[:-1]
    assert "the full package" in sentence


def test_it_says_when_the_site_has_another_version(site, laptop, tmp_path):
    older = {"fullpass_client-0.0.1.dist-info/METADATA": "Name: fullpass-client\nVersion: 0.0.1\n"}
    variables = laptop.environment | {"PYTHONPATH": str(factories.write_files(tmp_path, older))}
    outdated = Site(laptop.folder, variables, laptop.program)
    said = outdated.run("submit", "absent", "--site", site.url, *TAGS, check=False).stderr
    assert f"pip install {site.api().get('client/').json()['wheel']}" in said


@pytest.mark.slow
def test_the_first_releases_client_submits_and_imports(site, token, tmp_path):
    release = tmp_path / "release"
    release.mkdir()
    source = subprocess.check_output(["git", "archive", FIRST_RELEASE], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", release], input=source, check=True)
    client = Site.at(tmp_path, sys.executable, FULLPASS_TOKEN=token, PYTHONPATH=str(release))
    where = client.run("-c", "import fullpass.cli as cli; print(cli.__file__)").stdout
    assert where.startswith(str(release))
    assert_submits_and_imports(client, site, "Released model", "-m", "fullpass")
