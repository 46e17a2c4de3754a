"""Make one request to a CDN, and tell its answer from our failure to get one."""

import time
from contextlib import closing
from dataclasses import dataclass

import httpx

from grading.faults import CdnOutage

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
