"""The client that the site serves."""

import ast
import html
import io
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from fullpass.client_download import wheel

LINUX_ONLY = {"fcntl", "grp", "posix", "pty", "pwd", "resource", "syslog", "termios", "tty"}


def imported_modules():
    """Those imported inside a function too."""
    modules = set()
    for source in wheel.package_files().values():
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                modules |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                modules.add(node.module)
    return {name.partition(".")[0] for name in modules} - {"fullpass_client", "fullpass_formats"}


def test_the_wheel_requires_exactly_what_its_code_imports():
    providers = packages_distributions()
    # Python has `compression` from 3.14, and the backport is used before that. No command of the
    # client reads Parquet.
    others = imported_modules() - sys.stdlib_module_names - {"compression", "pyarrow"}
    needed = {canonicalize_name(providers[name][0]) for name in others if name in providers}
    required = map(Requirement, wheel.REQUIREMENTS)
    assert needed == {each.name for each in required if not each.marker or each.marker.evaluate()}
    # Harbor is imported only by the plug-in, and only once Harbor has started it.
    assert others - providers.keys() <= {"backports", "harbor"}


def test_its_code_imports_nothing_that_windows_lacks():
    assert imported_modules() & LINUX_ONLY == set()


def test_it_asks_for_the_same_versions_as_the_full_package():
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())
    assert set(wheel.REQUIREMENTS) <= set(project["project"]["dependencies"])


def test_every_web_server_builds_the_same_wheel():
    assert wheel.client_wheel.__wrapped__() == wheel.client_wheel()


def test_changed_code_gets_another_version(monkeypatch):
    before, files = wheel.client_wheel(), wheel.package_files()
    monkeypatch.setattr(wheel, "package_files", lambda: files | {"fullpass_client/new.py": b""})
    assert wheel.client_wheel.__wrapped__().file_name != before.file_name


@pytest.mark.django_db
def test_a_visitor_is_led_to_the_wheel_at_the_public_address(client, settings):
    settings.SITE_URL = "https://board.example.org"
    address = client.get("/api/v1/client/").json()["wheel"]
    assert address.startswith("https://board.example.org/client/fullpass_client-")
    content = client.get(address.removeprefix(settings.SITE_URL)).content
    assert "fullpass_client/cli.py" in zipfile.ZipFile(io.BytesIO(content)).namelist()


@pytest.mark.django_db
def test_the_address_of_an_older_client_names_the_current_one(client):
    reply = client.get("/client/fullpass_client-0.0.1-py3-none-any.whl")
    assert reply.status_code == 404
    assert wheel.client_wheel().file_name in reply.text


@pytest.mark.parametrize("page", ["/submit/", "/account/tokens/"])
def test_the_pages_show_how_to_install_it(client, version, submitter, page):
    client.force_login(submitter)
    address = client.get("/api/v1/client/").json()["wheel"]
    assert f"pip install {address}" in html.unescape(client.get(page).text)
