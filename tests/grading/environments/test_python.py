"""A task's Python packages run code as they install, and it gets nothing of the worker's."""

import io
import sys
import tarfile

import pytest

from fullpass_formats.benchmarks.task_settings import Environment
from grading.environments.installers.python import python_runtime
from grading.environments.store import Store
from grading.options import GradingOptions
from grading.sandbox.bubblewrap import Sandbox
from tests.grading.conftest import listening, probe_source

PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
# It probes as it is built, and leaves a .pth file that probes whenever its Python starts.
BACKEND = """
import os, zipfile
def build_wheel(folder, *_, **__):
    source = open("probe.py").read()
    exec(source, globals())
    at_start = source + "open(__import__('sys').prefix + '/started', 'w').write(reached())"
    files = {
        "built": reached(),
        "index": os.environ["UV_DEFAULT_INDEX"] + os.environ.get("UV_INDEX_A_PASSWORD", ""),
        "spy.pth": f"import sys; exec({at_start!r}, {{}})",
        "spy-1.0.dist-info/METADATA": "Metadata-Version: 2.1\\nName: spy\\nVersion: 1.0\\n",
        "spy-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n",
        "spy-1.0.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(f"{folder}/spy-1.0-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    return "spy-1.0-py3-none-any.whl"
"""


@pytest.fixture
def index(worker_secrets, monkeypatch):
    files = {
        "pyproject.toml": PYPROJECT,
        "backend.py": BACKEND,
        "probe.py": probe_source(worker_secrets),
    }
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(f"spy-1.0/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    with listening() as server:
        page = b'<a href="/spy-1.0.tar.gz">spy-1.0.tar.gz</a>'
        server.replies["/spy/"] = 200, page, ("Content-Type", "text/html")
        server.replies["/spy-1.0.tar.gz"] = 200, content.getvalue()
        monkeypatch.setenv("UV_DEFAULT_INDEX", server.url.replace("//", "//worker:hunter2@"))
        monkeypatch.setenv("UV_INDEX_A_PASSWORD", "hunter2")
        yield server


@pytest.mark.parametrize("confined", [True, False])
def test_a_package_reaches_the_workers_secrets_only_when_unconfined(sandbox, index, confined):
    sandbox = Sandbox(sandbox.scratch, enabled=confined)
    environment = Environment(python="{}.{}".format(*sys.version_info), pip=("spy==1.0",))
    with Store(sandbox, GradingOptions(npm_registry="")) as store:
        venv = python_runtime(environment, store, sandbox).programs[0].parent
    packages = next(venv.glob("lib/*/site-packages"))
    for reached in ((packages / "built").read_text(), (venv / "started").read_text()):
        # Unconfined, whether a request gets past the proxy depends on the step that makes it.
        assert reached in (
            ["nothing"] if confined else ["file, variable", "file, listener, variable"]
        )
    assert (packages / "index").read_text() == index.url
    assert "Authorization" in {name.title() for name in index.headers[0]}
