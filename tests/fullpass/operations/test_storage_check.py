"""`doctor` against a real S3 service, and against one with each rule that others are known for."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import httpx
import pytest
from django.core.files.storage import default_storage

from fullpass.operations.services import diagnose_storage
from tests.services import S3

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def service():
    with S3() as service:
        yield service


@pytest.fixture
def bucket_where(service, settings, monkeypatch):
    """Puts a rule in front of the real service. It returns S3's error code, or None to allow."""

    class Gate(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if refusal := self.server.rule(self):
                error = f"<Error><Code>{refusal}</Code><Message>No.</Message></Error>"
                reply = httpx.Response(403 if refusal == "AccessDenied" else 400, text=error)
            else:
                address = f"http://127.0.0.1:{service.port}{self.path}"
                reply = upstream.request(
                    self.command, address, headers=self.headers.items(), content=body
                )
            self.send_response_only(reply.status_code)
            for name, value in reply.headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else reply.content)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer

    def configure(rule):
        gate.rule = rule
        here = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{gate.server_port}"}
        for name, value in (service.environment | here).items():
            monkeypatch.setenv(name, value)
        bucket = {"BACKEND": "fullpass.backends.s3.Bucket", "OPTIONS": {"bucket_name": S3.bucket}}
        settings.STORAGES = {**settings.STORAGES, "default": bucket}

    with ThreadingHTTPServer(("127.0.0.1", 0), Gate) as gate, httpx.Client() as upstream:
        threading.Thread(target=gate.serve_forever, args=[0.05], daemon=True).start()
        yield configure
        gate.shutdown()


def without_list_bucket(request):
    path = urlsplit(request.path).path
    return "AccessDenied" if path.endswith("-absent") or path.count("/") == 1 else None


def without_checksums(request):
    sent = [name for name in request.headers if name.lower().startswith("x-amz-checksum")]
    return "NotImplemented" if sent else None


def without(*methods):
    return lambda request: "AccessDenied" if request.command in methods else None


def test_a_sound_bucket_passes_and_is_left_as_it_was(bucket_where):
    bucket_where(without())
    before = default_storage.listdir("")
    assert diagnose_storage().remedy == ""
    assert default_storage.listdir("") == before


@pytest.mark.parametrize(
    ("rule", "remedy"),
    [
        (without_list_bucket, "s3:ListBucket"),
        (without("GET", "HEAD"), "s3:GetObject"),
        (without("PUT"), "s3:PutObject"),
        (without("POST"), "s3:PutObject"),
        (without("DELETE"), "s3:DeleteObject"),
    ],
)
def test_the_missing_permission_is_named(bucket_where, rule, remedy):
    bucket_where(rule)
    assert remedy in diagnose_storage().remedy


def test_refused_checksums_get_a_remedy_that_works(bucket_where, monkeypatch):
    bucket_where(without_checksums)
    assert "AWS_REQUEST_CHECKSUM_CALCULATION" in diagnose_storage().remedy
    monkeypatch.setenv("AWS_REQUEST_CHECKSUM_CALCULATION", "when_required")
    monkeypatch.setenv("AWS_RESPONSE_CHECKSUM_VALIDATION", "when_required")
    bucket_where(without_checksums)
    assert diagnose_storage().remedy == ""
