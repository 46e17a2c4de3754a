"""Choose the file that answers a request, as a static host would."""

import mimetypes
import re
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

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
