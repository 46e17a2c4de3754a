"""What the plug-in saves of a real container. Harbor itself runs it in the slow tier."""

import asyncio
import tarfile
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path
from types import SimpleNamespace

import pytest

from fullpass_client.harbor_plugin import Recorder
from fullpass_formats.files.layers import STARTED, read_layer
from fullpass_formats.problems import InvalidInput
from grading.environments.containers.client import (
    connected,
    create_container,
    expiring,
    start_container,
)
from tests.containers import image

KEY = "made-up-key-0123456789"
STARTING = """mkdir -p /app/old/deep /app/folder; cd /app
touch old/deep/file folder/inner gone mode untouched; echo 1 > same-size"""
INSTALL = """mkdir -p ~/.local/bin /installed-agent; touch ~/.local/bin/harness /installed-agent/run
touch /usr/lib/needed-by-harness"""
WORK = f"""cd /app; rm -r old gone folder; touch folder; chmod 4711 mode; ln -s /etc/passwd link
echo 2 > new; touch -r same-size new; cat new > same-size; touch -r new same-size; ln new hard
touch -- $'-odd \\\\n\\nname' $'\\xff'; echo {KEY} > .env; chown 12:34 .env
mkdir -p /tests /solution ~/.codex; touch /tests/a /solution/b /logs/c ~/.codex/auth.json
touch ~/.local/bin/agents-own"""


class Environment:
    """The three calls of Harbor's interface that the plug-in uses."""

    def __init__(self, api, container):
        self.api, self.container = api, container

    async def exec(self, command, cwd="/", user="root", timeout_sec=None):
        call = self.api.exec_create(self.container, ["bash", "-c", command], workdir=cwd, user=user)
        output = self.api.exec_start(call).decode(errors="replace")
        status = self.api.exec_inspect(call)["ExitCode"]
        return SimpleNamespace(return_code=status, stdout=output, stderr=None)

    async def upload_file(self, source, target):
        with tarfile.open(fileobj=(packed := BytesIO()), mode="w") as archive:
            archive.add(source, Path(target).name)
        self.api.put_archive(self.container, str(Path(target).parent), packed.getvalue())

    async def download_file(self, source, target):
        packed = BytesIO(b"".join(self.api.get_archive(self.container, source)[0]))
        with tarfile.open(fileobj=packed) as archive:
            target.write_bytes(archive.extractfile(archive.next()).read())


@pytest.fixture(scope="module")
def environment():
    with connected() as api, ExitStack() as stack:
        host = {"network_mode": "none"}
        container = create_container(api, stack, image(), ["cat"], expiring(600), host)
        start_container(api, stack, container)
        yield Environment(api, container)


@pytest.fixture(scope="module")
def layer(environment, tmp_path_factory):
    async def record(file):
        recorder = Recorder(environment)
        await environment.exec(STARTING)
        await recorder.start()
        await environment.exec(INSTALL)
        await recorder.leave_out_harness("codex-cli")
        await environment.exec(WORK)
        await recorder.save(file, [KEY, "2"])
        return file

    return asyncio.run(record(tmp_path_factory.mktemp("trial") / "changes.layer.tar.gz"))


@pytest.fixture(scope="module")
def saved(layer):
    return {entry.path: entry.header for entry in read_layer(layer) if entry.header}


def content(layer, path):
    with tarfile.open(layer) as archive:
        return archive.extractfile(path).read()


def test_every_change_is_saved_and_nothing_else(saved):
    names = (
        "folder",
        "mode",
        "link",
        "new",
        "hard",
        "same-size",
        ".env",
        "-odd \\n\nname",
        "\udcff",
    )
    assert {path for path in saved if path.startswith("/app/")} == {f"/app/{n}" for n in names}


def test_only_the_top_of_what_was_deleted_or_replaced_is_a_whiteout(layer):
    deleted = [entry.path for entry in read_layer(layer) if not entry.header]
    assert deleted == ["/app/folder", "/app/gone", "/app/old"]


def test_modes_owners_and_links_are_kept(saved):
    assert saved["/app/mode"].mode == 0o4711
    assert saved["/app/.env"].uid == 12
    assert saved["/app/link"].linkname == "/etc/passwd"
    assert saved["/app/new"].islnk()


def test_the_harness_and_harbors_folders_are_left_out_but_not_system_packages(saved):
    # The overlay file system touches the folders above a change.
    assert {path for path in saved if not path.startswith("/app")} - {"/usr", STARTED} == {
        *("/root", "/root/.local", "/root/.local/bin", "/root/.local/bin/agents-own"),
        *("/usr/lib", "/usr/lib/needed-by-harness"),
    }


def test_the_start_of_the_work_is_just_before_its_first_change(saved):
    assert 0 <= saved["/app/folder"].mtime - saved[STARTED].mtime < 600


def test_a_key_is_blanked_and_a_short_value_is_not_taken_for_one(layer):
    assert content(layer, "app/.env") == b"*" * len(KEY) + b"\n"
    assert content(layer, "app/same-size") == b"2\n"


def test_a_trial_that_changed_nothing_has_only_its_start(environment, tmp_path):
    asyncio.run((recorder := Recorder(environment)).start())
    asyncio.run(recorder.save(tmp_path / "layer"))
    assert [entry.path for entry in read_layer(tmp_path / "layer")] == [STARTED]


@pytest.mark.usefixtures("layer")
def test_an_archive_that_was_cut_short_leaves_no_layer(environment, tmp_path):
    asyncio.run((recorder := Recorder(environment)).start())
    cut = """printf '#!/bin/sh\\nhead -c 512 | /usr/bin/gzip' > /usr/local/bin/gzip"""
    asyncio.run(environment.exec(f"{cut}; chmod +x /usr/local/bin/gzip"))
    with pytest.raises(InvalidInput, match="damaged"):
        asyncio.run(recorder.save(tmp_path / "layer"))
    asyncio.run(environment.exec("rm /usr/local/bin/gzip"))
    assert list(tmp_path.iterdir()) == []
