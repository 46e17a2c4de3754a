"""A provider on loopback that answers with the bytes that a test gives it."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.authoring.solve.streaming_model import KEY

# In a stream: wait until the test sets `server.go_on`, and drop the connection.
WAIT, DROP = object(), object()


@dataclass
class Received:
    path: str
    headers: dict
    content: bytes

    @property
    def body(self):
        return json.loads(self.content)


def event(part, end="\n"):
    named = f"event: {part['type']}{end}" if isinstance(part, dict) and "type" in part else ""
    return f"{named}data: {part if isinstance(part, str) else json.dumps(part)}{end}{end}".encode()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        content = self.rfile.read(int(self.headers["Content-Length"]))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.received.append(Received(self.path, headers, content))
        status, reply = self.server.answer
        reply = reply() if callable(reply) else reply
        if KEY not in (headers.get("x-api-key"), headers.get("authorization", "")[7:]):
            status, reply = 401, {"error": {"message": f"Incorrect key {headers}"}}
        self.send_response(status)
        for name, value in self.server.reply_headers.items():
            self.send_header(name, value)
        if isinstance(reply, list):
            with suppress(ConnectionError):
                self._stream(reply)
            return
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text := json.dumps(reply).encode())))
        self.end_headers()
        self.wfile.write(text)

    def _stream(self, parts):
        self.send_header("Content-Type", "text/event-stream; charset=utf-8")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for part in parts:
            if part is DROP:
                self.close_connection = True
                return
            if part is WAIT:
                self.server.go_on.wait(60)
            else:
                chunk = part if isinstance(part, bytes) else event(part)
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


@contextmanager
def scripted_provider(reply=None, status=200):
    """A list is streamed, part by part. Anything else is sent as JSON. A function gives either."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.answer, server.received, server.reply_headers = (status, reply), [], {}
        server.url, server.go_on = f"http://127.0.0.1:{server.server_port}", threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.go_on.set()
            server.shutdown()
