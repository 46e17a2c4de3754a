"""Fetch what one task's pages may load from other hosts, on their behalf, and keep it."""

import hashlib
import json
import os
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urljoin

import httpx

from grading.cache import DiskCache
from grading.faults import CdnOutage
from grading.settings.cdn import CdnOptions

MAX_FILE_BYTES = 32 * 2**20
MAX_SECONDS = 20
TOO_LARGE = 413
REDIRECTS = (301, 302, 303, 307, 308)

# These speak of the address. Any other status, such as a firewall's 403, may speak of us.
_LASTING = (200, 204, 400, 404, 405, 410, 414, 422, 451, *REDIRECTS)
_HEADERS = {
    "accept": "*/*",
    "accept-encoding": "gzip",
    # Google Fonts and esm.sh choose formats by the browser that asks.
    "user-agent": "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) "
    "Chrome/131.0.0.0 Safari/537.36",
}

MAX_TASK_FILES = 2000
MAX_TASK_BYTES = 256 * 2**20
MAX_REDIRECTS = 5
MAX_URL_CHARACTERS = 4096


@dataclass(frozen=True)
class CdnAnswer:
    status: int
    content_type: str = ""
    # Where a redirect leads.
    location: str = ""
    body: bytes = b""


def download(client: httpx.Client, url: httpx.URL) -> CdnAnswer:
    """Follows no redirect. Tries twice, since a connection that was kept open may have lapsed."""
    try:
        try:
            return _request(client, url)
        except (httpx.NetworkError, httpx.RemoteProtocolError):
            return _request(client, url)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise _outage(url, repr(error)) from error


def _request(client: httpx.Client, url: httpx.URL) -> CdnAnswer:
    deadline = time.monotonic() + MAX_SECONDS
    # Not built by the client, which would add the cookies of earlier answers.
    request = httpx.Request(
        "GET", url, headers=_HEADERS, extensions={"timeout": httpx.Timeout(MAX_SECONDS).as_dict()}
    )
    response = client.send(request, stream=True, follow_redirects=False)
    try:
        if response.status_code not in _LASTING and not _forbids_only(client, response):
            raise _outage(url, f"status {response.status_code}")
        body = bytearray()
        for chunk in response.iter_bytes():
            body += chunk
            if len(body) > MAX_FILE_BYTES:
                return CdnAnswer(TOO_LARGE)
            if time.monotonic() > deadline:
                raise _outage(url, f"not finished in {MAX_SECONDS} seconds")
    finally:
        response.close()
    kind, location = (response.headers.get(name, "") for name in ("content-type", "location"))
    return CdnAnswer(response.status_code, kind, location, bytes(body))


def _forbids_only(client: httpx.Client, response: httpx.Response) -> bool:
    """Whether this address is forbidden while its host talks to us, which rules out a firewall."""
    if response.status_code not in (401, 403):
        return False
    root = httpx.Request(
        "GET", response.url.join("/"), headers=_HEADERS, extensions=response.request.extensions
    )
    with closing(client.send(root, stream=True, follow_redirects=False)) as answer:
        return answer.status_code in _LASTING


def _outage(url: httpx.URL, reason: str) -> CdnOutage:
    # A page can put what a hidden check typed into an address, so only the detail has it.
    return CdnOutage("The grader could not fetch a file from a CDN.", f"GET {url}: {reason}")


class Blocked(Exception):
    """The request is against the rules. The message says which."""


class Gateway:
    """Cached files count towards the limits too, so that a warm cache changes no result."""

    def __init__(self, options: CdnOptions) -> None:
        self._hosts = options.hosts
        self._cache = Path(options.cache)
        self._client: httpx.Client | None = None
        self._counted: set[str] = set()
        self._bytes = 0
        self.seconds_fetching = 0.0

    def get(self, address: str) -> CdnAnswer:
        """The answer at the end of any redirects. Raises Blocked or CdnOutage."""
        url = self._listed(address, "the host is not on the grader's list")
        for _ in range(MAX_REDIRECTS + 1):
            answer = self._within_limits(url)
            if answer.status == TOO_LARGE:
                raise Blocked(f"it is larger than {MAX_FILE_BYTES // 2**20} MiB")
            if answer.status not in REDIRECTS:
                return answer
            target = urljoin(str(url), answer.location)
            url = self._listed(target, "it redirects to a host that is not on the grader's list")
        raise Blocked("it redirects too often")

    def disconnect(self) -> None:
        """Close the connections that are open. A later request opens new ones."""
        client, self._client = self._client, None
        if client:
            client.close()

    def _listed(self, address: str, otherwise: str) -> httpx.URL:
        if len(address) > MAX_URL_CHARACTERS:
            raise Blocked("the address is too long")
        try:
            url = httpx.URL(address).copy_with(fragment=None)
        except (httpx.InvalidURL, ValueError):
            raise Blocked("the address is malformed") from None
        host = url.netloc.decode()
        if url.scheme in ("http", "https") and not url.userinfo:
            if url.scheme == "http" and f"http://{host}" in self._hosts:
                return url
            if host in self._hosts:
                # The app is served over HTTP, so that is what `//unpkg.com/...` asks for.
                return url.copy_with(scheme="https")
        raise Blocked(otherwise)

    def _within_limits(self, url: httpx.URL) -> CdnAnswer:
        is_new = str(url) not in self._counted
        if is_new and (len(self._counted) >= MAX_TASK_FILES or self._bytes >= MAX_TASK_BYTES):
            raise Blocked("the task has loaded too much from CDNs")
        try:
            answer = first_answer(self._cache, str(url), lambda: self._fetch(url))
        except (OSError, ValueError) as error:
            raise CdnOutage("The grader could not use its CDN cache.", str(error)) from error
        if is_new:
            self._counted.add(str(url))
            self._bytes += MAX_FILE_BYTES if answer.status == TOO_LARGE else len(answer.body)
        return answer

    def _fetch(self, url: httpx.URL) -> CdnAnswer:
        started = time.monotonic()
        try:
            self._client = self._client or httpx.Client()
            return download(self._client, url)
        finally:
            self.seconds_fetching += time.monotonic() - started


def first_answer(folder: Path, url: str, fetch: Callable[[], CdnAnswer]) -> CdnAnswer:
    """It is kept for good, so that every run sees the same bytes. Raises ValueError if damaged."""
    key = hashlib.sha256(url.encode()).hexdigest()

    def keep(entry: Path) -> None:
        # Versions up to 0.2.0 kept the same file here, and their runs saw those bytes.
        with suppress(FileNotFoundError):
            (folder / key[:2] / key).rename(entry / "answer")
            return
        answer = fetch()
        head = {"url": url, **vars(answer), "sha256": hashlib.sha256(answer.body).hexdigest()}
        del head["body"]
        with (entry / "answer").open("xb") as file:
            file.write(json.dumps(head).encode() + b"\n" + answer.body)
            file.flush()
            os.fsync(file.fileno())

    with DiskCache(folder) as cache:
        file = cache.use(key, keep, lambda entry: (entry / "answer").exists()) / "answer"
    line, _, body = file.read_bytes().partition(b"\n")
    with suppress(ValueError, KeyError, TypeError):
        head = json.loads(line)
        if head["sha256"] == hashlib.sha256(body).hexdigest():
            return CdnAnswer(head["status"], head["content_type"], head["location"], body)
    raise ValueError(f"{file} is damaged. Delete it.")
