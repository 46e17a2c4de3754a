"""A folder of files, served over HTTP by the grader itself."""

import socket
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import urlsplit

from grading.faults import PlatformFault
from grading.sites.site import ORIGIN
from grading.sites.static_files import FileReply, answer, base_path


class StaticSite:
    def __init__(self, folder: Path, entry: str = "") -> None:
        self.folder = folder
        self.entry = base_path(folder) + entry

    def start(self) -> "FileServer":
        return FileServer(self.folder)


class FileServer:
    origin = ORIGIN
    origins: tuple[str, ...] = (ORIGIN,)

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.read_error: OSError | None = None

    def serve(self, connection: socket.socket) -> None:
        _Requests(connection, self)

    def has_ended(self) -> bool:
        if self.read_error:
            raise PlatformFault("The grader could not read the app.", str(self.read_error))
        return False

    def log(self) -> str:
        return ""

    def stop(self) -> None:
        pass


class _Requests(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __init__(self, connection: socket.socket, files: FileServer) -> None:
        self._files = files
        super().__init__(connection, ("127.0.0.1", 0), None)  # type: ignore[arg-type]

    def do_GET(self) -> None:
        try:
            reply = answer(
                self._files.folder,
                urlsplit(ORIGIN + self.path).path,
                navigation=self.headers["sec-fetch-mode"] == "navigate",
                byte_range=self.headers.get("range", ""),
            )
            self._send(reply)
        except ConnectionError:
            # A media player hangs up whenever it has enough.
            self.close_connection = True
        except OSError as error:
            self._files.read_error = error
            self.close_connection = True

    do_HEAD = do_GET

    def do_POST(self) -> None:
        # A browser that is cut off while it sends reports a network error, and not the status.
        length = self.headers.get("content-length", "")
        left = int(length) if length.isdecimal() else 0
        while left and (chunk := self.rfile.read(min(left, 2**16))):
            left -= len(chunk)
        self._send(FileReply(405, {"allow": "GET, HEAD", "connection": "close"}))

    do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_POST

    def _send(self, reply: FileReply) -> None:
        self.send_response_only(reply.status)
        for name, value in reply.headers.items():
            self.send_header(name, value)
        self.send_header("content-length", str(len(reply.span) if reply.file else len(reply.text)))
        self.end_headers()
        if self.command == "HEAD":
            return
        if reply.file and reply.span:
            with reply.file.open("rb") as stream:
                self.connection.sendfile(stream, reply.span.start, len(reply.span))
        else:
            self.wfile.write(reply.text)

    def log_message(self, format: str, *args: object) -> None:
        """The page's console reports failed requests."""
