"""A folder of files, served over HTTP by the grader itself."""

import mimetypes
import re
import socket
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from grading.faults import PlatformFault
from grading.sites.site import ORIGIN

# A build that expects to be served below a path, such as /shop/, has that path in this file.
BASE_PATH_FILE = ".fullpass-base"
BASE_PATH = re.compile(r"(/[\w@~-][\w.@~-]{0,99}){1,8}/")

# Python's own table and not the machine's, so that every grader answers alike.
_TYPES = mimetypes.MimeTypes().types_map[True] | {
    ".avif": "image/avif",
    ".cjs": "text/javascript",
    ".flac": "audio/flac",
    ".js": "text/javascript",
    ".m4a": "audio/mp4",
    ".map": "application/json",
    ".md": "text/markdown",
    ".mjs": "text/javascript",
    ".ogg": "audio/ogg",
    ".ogv": "video/ogg",
    ".otf": "font/otf",
    ".ttf": "font/ttf",
    ".vtt": "text/vtt",
    ".wasm": "application/wasm",
    ".wav": "audio/wav",
    ".webp": "image/webp",
    ".woff": "font/woff",
    ".woff2": "font/woff2",
}
_RANGE = re.compile(r"bytes=(\d{0,18})-(\d{0,18})")


@dataclass(frozen=True)
class FileReply:
    status: int
    headers: dict[str, str] = field(default_factory=dict)
    # The body is either this text, or these bytes of a file.
    text: bytes = b""
    file: Path | None = None
    span: range = range(0)


def base_path(root: Path) -> str:
    """Where the app's first page is."""
    if file := _file_within(root, BASE_PATH_FILE):
        with file.open(errors="replace") as stream:
            if named := BASE_PATH.fullmatch(stream.read(1024)):
                return named[0]
    return "/"


def answer(root: Path, url_path: str, *, navigation: bool, byte_range: str = "") -> FileReply:
    """A navigation to a path with no file is a client-side route; anything else missing is 404."""
    path = f"{unquote(url_path)}/".removeprefix(base_path(root)).strip("/")
    candidates = [path, f"{path}/index.html"]
    if navigation:
        candidates.append(f"{path}.html")
        # A route may hold a dot, as /users/j.doe does, but it does not end like a file.
        if PurePosixPath(path).suffix.lower() not in _TYPES:
            candidates.append("index.html")
    for candidate in candidates:
        if file := _file_within(root, candidate.lstrip("/")):
            return _send(file, byte_range)
    return FileReply(404, {"content-type": "text/plain"}, b"Not found")


def _file_within(root: Path, relative: str) -> Path | None:
    try:
        file = (root / relative).resolve()
        return file if file.is_relative_to(root.resolve()) and file.is_file() else None
    except (OSError, ValueError):
        # A name that is too long or holds a NUL names no file.
        return None


def _send(file: Path, byte_range: str) -> FileReply:
    kind = _TYPES.get(file.suffix.lower(), "application/octet-stream")
    headers = {
        "content-type": f"{kind}; charset=utf-8" if kind.startswith("text/") else kind,
        "accept-ranges": "bytes",
    }
    size = file.stat().st_size
    wanted = _RANGE.fullmatch(byte_range)
    if not wanted or not any(wanted.groups()):
        return FileReply(200, headers, file=file, span=range(size))
    first, last = wanted.groups()
    start = int(first) if first else max(0, size - int(last))
    stop = min(int(last) + 1 if first and last else size, size)
    if start >= stop:
        return FileReply(416, {"content-range": f"bytes */{size}"})
    headers["content-range"] = f"bytes {start}-{stop - 1}/{size}"
    return FileReply(206, headers, file=file, span=range(start, stop))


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
