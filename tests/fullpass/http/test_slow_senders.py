"""Uploads that stop halfway, against the real web server."""

import http.client
import socket
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from fullpass.http.slow_senders import BODIES_AT_ONCE
from fullpass.startup.supervisor import web_command
from tests import factories
from tests.live import Site, process
from tests.services import listens, wait_for

SIZE = 2 * 1024**2
TAGS = {"benchmark": "demo", "model": "M", "harness": "H", "harness_version": "1"}
IMPATIENT = """
from fullpass.wsgi import application
from fullpass.http import slow_senders
slow_senders.BLOCK_SECONDS = 2
"""

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    site = Site.migrated(folder, FULLPASS_WEB_WORKERS="1")
    site.run("benchmark", "add", factories.benchmark_folder(folder / "b"), "--slug=demo")
    return site


@pytest.fixture(scope="module")
def token(site):
    return site.token()


@contextmanager
def serving(site, command):
    with process(command, site.folder / "serve.log", env=site.environment, cwd=site.folder):
        wait_for(lambda: listens(site.port), what="the web server")
        yield
    assert "Traceback" not in site.log


def first_part(site, token, key):
    upload = site.api(token).post("uploads/", json=TAGS | {"size": SIZE, "key": key}).json()
    return f"PUT /api/v1/uploads/{upload['run']['id']}/parts/0/"


def stalled(site, token, request, size=SIZE):
    """A connection that has sent ten bytes of its body."""
    sender = socket.create_connection(("127.0.0.1", site.port), timeout=60)
    head = [f"{request} HTTP/1.1", "Host: localhost", f"Content-Length: {size}"]
    head += [f"Authorization: Bearer {token}", "Content-Type: multipart/form-data; boundary=b"]
    sender.sendall("\r\n".join([*head, "", 10 * "x"]).encode())
    return sender


def reply_on(sender):
    reply = http.client.HTTPResponse(sender)
    reply.begin()
    return reply.status, reply.read().decode()


def test_boards_and_health_answer_beside_stalled_uploads(site, token):
    web = [site.program, "web", "--empty", f"--port={site.port}"]
    with serving(site, web), ExitStack() as senders:

        def stall(request, size=SIZE):
            return senders.enter_context(stalled(site, token, request, size))

        def assert_readers_are_answered():
            for path in ("/livez", "/healthz", "/b/demo/", "/api/v1/benchmarks/demo/leaderboard/"):
                assert httpx.get(site.url + path, timeout=30).status_code == 200, path
            assert site.api(token).get("runs/").status_code == 200

        paused = stall(first_part(site, token, "paused"))
        part = first_part(site, token, "stalled")
        for _ in range(33):
            stall(part)
            stall("POST /api/v1/runs/")
            stall("POST /api/v1/uploads/", size=1000)
        assert_readers_are_answered()
        assert first_part(site, token, "a newcomer")

        paused.sendall(bytes(SIZE - 10))
        assert f'"offset":{SIZE}' in reply_on(paused)[1]

        for _ in range(BODIES_AT_ONCE):
            stall(part)
        assert_readers_are_answered()
        assert site.api(token).post("uploads/", json={}).status_code == 503
        senders.close()
        wait_for(lambda: site.api(token).post("uploads/", json={}).status_code == 400, 60)


def test_a_sender_that_stays_silent_gets_a_408(site, token):
    (site.folder / "impatient.py").write_text(IMPATIENT)
    web = web_command("127.0.0.1", site.port, 1)
    web[web.index("fullpass.wsgi:application")] = "impatient:application"
    with serving(site, web), stalled(site, token, first_part(site, token, "silent")) as sender:
        status, body = reply_on(sender)
        assert status == 408
        assert "request_timeout" in body
