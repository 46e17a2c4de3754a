"""See what a harness would send, by starting it against a server of ours that answers nothing.

No harness logs the effort that it chose by itself, and some drop one that they were given.
"""

import json
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from authoring.solve.agent import Agent
from authoring.solve.in_sandbox import sandbox_workspace
from authoring.solve.pairing.model_server import small_png
from fullpass_formats.logs.values import Record, name, parsed, record

_SECONDS = 120
_PICTURE = "picture.png"


@dataclass(frozen=True)
class FirstRequest:
    # Empty if it sent none.
    effort: str
    # Whether it attached the picture that the prompt named with an @.
    has_picture: bool


def first_request(agent_at: Callable[[str], Agent]) -> FirstRequest | None:
    """`agent_at` makes the agent for an API's address. None if the harness sent no request."""
    with _Recorder() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            _start(agent_at(f"http://127.0.0.1:{server.server_port}"), server.asked)
        finally:
            server.shutdown()
    if (body := server.body) is None:
        return None
    effort = (
        body.get("reasoning_effort")
        or record(body.get("reasoning")).get("effort")
        or record(body.get("output_config")).get("effort")
    )
    return FirstRequest(name(effort), "data:image/" in json.dumps(body.get("messages") or body))


def _start(agent: Agent, asked: threading.Event) -> None:
    deadline = time.monotonic() + _SECONDS
    with sandbox_workspace(agent) as space:
        (picture := space.folder.with_name(_PICTURE)).write_bytes(small_png())
        space.start_from({_PICTURE: picture})
        space.run_harness(
            f"Describe @{_PICTURE}", len, len, lambda: asked.is_set() or time.monotonic() > deadline
        )


class _Recorder(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.asked = threading.Event()
        self.body: Record | None = None

    def handle_error(self, *_: object) -> None:
        """The harness is killed in the middle of its request, which is no error."""


class _Handler(BaseHTTPRequestHandler):
    server: _Recorder

    def do_POST(self) -> None:
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = record(parsed(sent.decode(errors="replace")))
        # A request without tools is a side job, such as making a title.
        if (body.get("tools") or "input" in body) and not self.server.asked.is_set():
            self.server.body = body
            self.server.asked.set()
        self.send_error(400)

    def log_message(self, *_: object) -> None:
        pass
