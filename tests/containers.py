"""An image and Harbor tasks of our own, for tests that need a container engine."""

import subprocess
import tarfile
import tempfile
from functools import cache
from io import BytesIO
from pathlib import Path

from filelock import FileLock

from grading.environments.containers.client import connected
from grading.environments.containers.images import Images, ImageSource
from grading.settings.containers import ContainerOptions

IMAGE = "localhost/fullpass-tests:1"
REWARD_BY_STATUS = "if [ $? = 0 ]; then echo 1; else echo 0; fi > /logs/verifier/reward.txt\n"
PYTEST = "python3 -m pytest -q /tests --junitxml=/logs/verifier/junit.xml\n" + REWARD_BY_STATUS
STARTING = "def add(a, b):\n    return 0\n\n\ndef double(a):\n    return 0\n"
HALF_RIGHT = "def add(a, b):\n    return a + b\n\n\ndef double(a):\n    return 0\n"
RIGHT = "def add(a, b):\n    return a + b\n\n\ndef double(a):\n    return 2 * a\n"
HIDDEN_TESTS = """import sys

sys.path.insert(0, "/app")
import sums


def test_add():
    assert sums.add(2, 3) == 5


def test_double():
    assert sums.double(4) == 8
"""


@cache
def image():
    """Debian with Python, pytest and curl. The engine keeps it, and no registry is needed."""
    with FileLock(Path(tempfile.gettempdir(), "fullpass-tests-image.lock")), connected() as api:
        if not Images(api, ContainerOptions()).find(ImageSource(IMAGE)):
            with tempfile.TemporaryDirectory() as folder:
                packages = "--include=python3,python3-pytest,curl"
                make = ["mmdebstrap", "--quiet", "--variant=essential", packages, "bookworm"]
                subprocess.run([*make, f"{folder}/root.tar"], check=True)
                path = "ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin"
                api.import_image(f"{folder}/root.tar", IMAGE, changes=[path])
    return IMAGE


def write_files(folder, files):
    """A file whose text is None is left out."""
    for path, text in files.items():
        if text is not None:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text)
    return folder


def write_task(folder, files=()):
    """A Harbor task with two tests. `files` replace or add to its own."""
    return write_files(
        folder,
        {
            "task.toml": 'version = "1.0"\n',
            "instruction.md": "Make add() and double() in /app/sums.py work.\n",
            "environment/Dockerfile": f"FROM {image()}\nWORKDIR /app\nCOPY sums.py .\n",
            "environment/sums.py": STARTING,
            "solution/solve.sh": f"#!/bin/bash\ncat > sums.py <<END\n{RIGHT}END\n",
            "tests/test.sh": f"#!/bin/bash\n{PYTEST}",
            "tests/test_sums.py": HIDDEN_TESTS,
            **dict(files),
        },
    )


def write_layer(file, files, links=()):
    """Text that starts with #! is executable, and None deletes the path."""
    with tarfile.open(file, "w:gz" if file.suffix == ".gz" else "w") as archive:
        for path, text in files.items():
            folder, _, name = path.lstrip("/").rpartition("/")
            entry = tarfile.TarInfo(f"{folder}/{'.wh.' if text is None else ''}{name}".lstrip("/"))
            content = (text or "").encode()
            entry.size, entry.mode = len(content), 0o755 if content[:2] == b"#!" else 0o644
            archive.addfile(entry, BytesIO(content))
        for path, target in dict(links).items():
            entry = tarfile.TarInfo(path.lstrip("/"))
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            archive.addfile(entry)
    return file
