"""Decide what one task's pages may load from other hosts, and get it."""

import hashlib
import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urljoin

import httpx

from grading.cache import DiskCache
from grading.cdn.download import MAX_FILE_BYTES, REDIRECTS, TOO_LARGE, CdnAnswer, download
from grading.cdn.options import CdnOptions
from grading.faults import CdnOutage

MAX_TASK_FILES = 2000
MAX_TASK_BYTES = 256 * 2**20
MAX_REDIRECTS = 5
MAX_URL_CHARACTERS = 4096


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
