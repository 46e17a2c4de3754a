"""The deployment guide's several workers and remote engine, by its own commands, on loopback."""

import json
import os
import re
import signal
import ssl
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest

from grading.environments.containers.client import connected
from grading.faults import EngineUnavailable
from tests import services
from tests.containers import HALF_RIGHT, RIGHT, write_layer, write_task
from tests.live import FULLPASS, Site, process

GUIDE = Path(__file__).parents[2] / "docs/deployment.md"
SECTION = GUIDE.read_text().partition("### Several workers and a remote container engine")[2]
CERTIFICATES, ENGINE, WORKER, *_ = re.findall(r"```sh\n(.*?)```", SECTION, re.DOTALL)
PLACE = {"ENGINE": "127.0.0.1", "PATH": f"{Path(FULLPASS).parent}:{os.environ['PATH']}"}


@contextmanager
def running(commands, port, folder, log, variables):
    command = ["bash", "-ec", commands.replace("2376", str(port))]
    with process(command, log, cwd=folder, env=variables | PLACE, start_new_session=True) as shell:
        try:
            yield
        finally:
            os.killpg(shell.pid, signal.SIGTERM)


def make_certificates(folder):
    subprocess.run(["bash", "-ec", CERTIFICATES], cwd=folder, env=os.environ | PLACE, check=True)


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    """The folder with both sides' certificates, and the engine's port."""
    folder, port = tmp_path_factory.mktemp("tls"), services.free_port()
    make_certificates(folder)
    with running(ENGINE, port, folder / "engine", folder / "engine.log", os.environ):
        services.wait_for(lambda: services.listens(port) and any(folder.glob("engine/*.sock")))
        yield folder, port


@pytest.mark.slow
def test_two_workers_grade_one_run(engine, tmp_path):
    folder, port = engine
    (run := tmp_path / "run").mkdir()
    for name, source in {"a": RIGHT, "b": RIGHT, "c": RIGHT, "d": HALF_RIGHT}.items():
        write_task(tmp_path / "tasks" / name)
        write_layer(run / f"{name}.layer.tar", {"/app/sums.py": source})
    logs = [tmp_path / f"{name}.log" for name in ("one", "other")]
    with ExitStack() as stack:
        site = Site.at(
            tmp_path,
            DATABASE_URL=stack.enter_context(services.PostgreSQL()).url,
            REDIS_URL=stack.enter_context(services.Redis()).url,
            FULLPASS_WEB_WORKERS="1",
            FULLPASS_GRADING_SLOTS="1",
            FULLPASS_LOG_FORMAT="json",
        )
        site.run("benchmark", "add", "tasks", "--slug=sums")
        web = [site.program, "web", "--empty", f"--port={site.port}"]
        stack.enter_context(process(web, tmp_path / "web.log", env=site.environment))
        for log in logs:
            variables = site.environment | {"FULLPASS_CACHE": str(log.with_suffix(""))}
            stack.enter_context(running(WORKER, port, folder, log, variables))
        site.environment["FULLPASS_TOKEN"] = site.token()
        services.wait_for(lambda: services.listens(site.port), what="the web server")
        tags = ["--model=Example model", "--harness=Example harness", "--harness-version=1"]
        flags = [f"--site={site.url}", "--benchmark=sums", "--wait", "--json"]
        graded = json.loads(site.run("submit", run, *tags, *flags).stdout)
    assert graded["scores"]["full_pass"] == 75
    assert graded["scores"]["strict"] == 87.5
    for log in logs:
        assert '"queue": "containers"' in log.read_text()


def test_the_engine_refuses_a_client_with_no_certificate(engine):
    folder, port = engine
    trust = ssl.create_default_context(cafile=folder / "worker/ca.pem")
    with pytest.raises(httpx.TransportError):
        httpx.get(f"https://127.0.0.1:{port}/_ping", verify=trust)


@pytest.fixture
def worker(engine, monkeypatch):
    folder, port = engine
    monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{port}")
    monkeypatch.setenv("DOCKER_TLS_VERIFY", "1")
    monkeypatch.setenv("DOCKER_CERT_PATH", str(folder / "worker"))
    return folder / "worker"


def test_the_machines_own_authorities_do_not_replace_the_engines(worker, monkeypatch, tmp_path):
    make_certificates(tmp_path)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "worker/ca.pem"))
    with connected() as api:
        assert api.ping()


def test_a_worker_refuses_an_engine_with_another_certificate(worker, monkeypatch, tmp_path):
    make_certificates(tmp_path)
    for name in ("cert.pem", "key.pem"):
        (tmp_path / "worker" / name).write_bytes((worker / name).read_bytes())
    monkeypatch.setenv("DOCKER_CERT_PATH", str(tmp_path / "worker"))
    with pytest.raises(EngineUnavailable) as raised, connected():
        pass
    assert "CERTIFICATE_VERIFY_FAILED" in raised.value.detail
