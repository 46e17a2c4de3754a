"""The client against a loopback server that fails as scripted."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from fullpass_client import cli, site
from fullpass_formats.problems import InvalidInput
from tests import factories


@pytest.fixture
def serve(monkeypatch):
    """Each reply is a status, a body and any headers, or None to hang up."""
    monkeypatch.setattr(site, "PAUSES_SECONDS", (0, 0, 0))
    monkeypatch.setattr(site, "POLL_SECONDS", 0)
    script = []

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if reply := script.pop(0):
                self.send_response(reply[0])
                for header in reply[2:]:
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(json.dumps(reply[1]).encode())

        do_GET = do_POST = do_PUT = answer

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield lambda *replies: script.extend(replies) or f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
    assert not script


def errors(code):
    return [{"code": code, "message": f"Because of {code}.", "path": None}]


def test_a_post_is_not_repeated_unless_it_is_safe(serve):
    with pytest.raises(InvalidInput, match="HTTP 503"):
        site.SiteClient(serve((503, "")), "token").request("POST", "runs/")


def test_a_short_rate_limit_is_waited_out_and_a_spent_quota_is_reported(serve):
    url = serve(
        (429, {"errors": errors("rate_limited")}, ("Retry-After", "1")),
        (202, {"id": "r"}),
        (429, {"errors": errors("quota")}, ("Retry-After", "80000")),
    )
    said = []
    client = site.SiteClient(url, "token", said.append)
    assert client.request("POST", "runs/") == {"id": "r"}
    with pytest.raises(InvalidInput, match="Because of quota"):
        client.request("POST", "runs/")
    assert said == [f"{url} asks for fewer requests. Trying again in 1 s."]


def test_a_list_is_read_to_its_last_page(serve):
    url = serve((200, {"next": "2", "results": [1]}), (200, {"next": None, "results": [2]}))
    assert site.SiteClient(url, "token").whole_list("runs/")["results"] == [1, 2]


def test_another_kind_of_site_is_named_as_such(serve):
    with pytest.raises(InvalidInput, match="Check that it is a Fullpass site"):
        site.SiteClient(serve((200, "Welcome")), "token").request("GET", "limits/")


def test_following_says_once_that_there_is_no_worker(serve):
    run = {"id": "r", "status": "validating", "warnings": errors("no_worker") + errors("other")}
    url, said = serve((200, run), (200, run), (200, run | {"status": "graded"})), []
    site.follow(site.SiteClient(url, "token"), run | {"warnings": []}, said.append)
    assert said == ["Checking the upload.", "Warning: Because of no_worker."]


@pytest.mark.parametrize("status", ["stalled", "rejected", "cancelled"])
def test_submit_outlasts_faults_and_says_why_there_is_no_score(
    serve, tmp_path, monkeypatch, capsys, status
):
    task = {"id": "a", "files": {}, "entry_files": ["index.html"]}
    tasks = {"version": "1", "gradable": True, "next": None, "results": [task]}
    limits = ["archive_bytes", "unpacked_bytes", "entries", "depth", "json_bytes"]
    run = {"id": "r", "url": "/runs/r/", "status": "uploading", "warnings": []}
    url = serve(
        (200, tasks | {"require_logs": False}),
        (200, dict.fromkeys(limits, 10_000)),
        (200, {"subset_of": None}),
        (200, tasks),
        (502, ""),
        (200, {"run": run, "offset": 0, "part_size": 10_000}),
        (400, {"errors": errors("part_cut")}),
        None,
        (409, {"errors": errors("wrong_offset"), "offset": 10_000}),
        (202, {"run": run | {"status": "validating"}}),
        (200, run | {"status": status, "errors": errors("the cause")}),
    )
    monkeypatch.setenv("FULLPASS_TOKEN", "token")
    folder = factories.write_files(tmp_path, factories.run_files(["a"]))
    tags = ["--model=M", "--harness=H", "--harness-version=1"]
    with pytest.raises(SystemExit, match=r"^1$"):
        cli.main(["submit", str(folder), "--site", url, "--benchmark=demo", "--wait", *tags])
    assert re.search(f"{status}.*\nBecause of the cause", capsys.readouterr().err)
