"""Call a Fullpass site's API, and turn its refusals into `InvalidInput`."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from itertools import count
from pathlib import Path
from typing import Any, Self

import httpx

from fullpass_client.terminal import say
from fullpass_formats.files.trees import sha256_of
from fullpass_formats.limits import size_in_words
from fullpass_formats.problems import InvalidInput, Problem

# The pauses between attempts outlast a restart of the site: two and a half minutes in all.
PAUSES_SECONDS = (1, 2, 4, 8, 15, 30, 30, 30, 30)
# A longer wait, such as for tomorrow's quota, is reported as an error.
MAX_WAIT_SECONDS = 600
_PASSING_FAULTS = {408, 500, 502, 503, 504}


def token_from_environment() -> str:
    return os.environ.get("FULLPASS_TOKEN", "").strip()


def problem_in(reply: dict[str, str]) -> Problem:
    """One error or warning of the API."""
    return Problem(reply["code"], reply["message"], reply["path"])


class Refused(InvalidInput):
    """The site's own errors, with the rest of its reply."""

    def __init__(self, reply: dict[str, Any]) -> None:
        super().__init__(map(problem_in, reply["errors"]))
        self.reply = reply


class SiteClient:
    def __init__(self, url: str, token: str, on_retry: Callable[[str], None] | None = None) -> None:
        self.url, self._on_retry = _checked_address(url), on_retry
        if not (token and token.isascii() and token.isprintable()):
            message = "Set FULLPASS_TOKEN to an API token of the site."
            raise InvalidInput.because("no_token", message)
        self._has_answered = False
        self._http = httpx.Client(
            base_url=f"{self.url}/api/v1/",
            headers={"Authorization": f"Bearer {token.strip()}"},
            timeout=httpx.Timeout(120, connect=15),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._http.close()

    def request(
        self, method: str, path: str, *, repeatable: bool = False, **options: Any
    ) -> dict[str, Any]:
        """`path` is below /api/v1/. A POST is tried again only if it is `repeatable`."""
        # A site that has never answered is more likely mistyped than restarting.
        pauses = list(PAUSES_SECONDS if self._has_answered else PAUSES_SECONDS[:1])
        if method.upper() == "POST" and not repeatable:
            pauses = []
        remaining, waited = iter(pauses), 0
        while True:
            try:
                response = self._http.request(method, path, **options)
            except httpx.RequestError as error:
                fault = str(error) or type(error).__name__
            else:
                if (wait := _rate_limit_seconds(response)) and waited + wait <= MAX_WAIT_SECONDS:
                    # The site did nothing with the request, so even a POST can be sent again.
                    self._pause(wait, f"{self.url} asks for fewer requests.")
                    waited += wait
                    continue
                if response.status_code not in _PASSING_FAULTS:
                    self._has_answered = True
                    return self._read(response)
                fault = f"HTTP {response.status_code}"
            if (pause := next(remaining, None)) is None:
                message = f"{self.url} does not answer ({fault}). Check the address, and try again."
                raise InvalidInput.because("site_unreachable", message)
            self._pause(pause, f"{self.url} does not answer ({fault}).")

    def whole_list(self, path: str, **query: str) -> dict[str, Any]:
        """The first page's reply, with the `results` of all pages."""
        reply = page = self.request("GET", path, params=query)
        numbers = count(2)
        # Pages are fetched by number, since behind a proxy `next` may name another host.
        while page["next"]:
            page = self.request("GET", path, params={**query, "page": next(numbers)})
            reply["results"] += page["results"]
        return reply

    def warn_if_outdated(self) -> None:
        """An older client works, but checks files by older rules. The full package is exempt."""
        with suppress(PackageNotFoundError, Refused):
            installed = version("fullpass-client")
            wheel = self.request("GET", "client/")["wheel"]
            if f"-{installed}-" not in wheel:
                remedy = f"Run: pip install {wheel}"
                say(f"Warning: This site has another version of the client. {remedy}")

    def _pause(self, seconds: int, reason: str) -> None:
        if self._on_retry:
            self._on_retry(f"{reason} Trying again in {seconds} s.")
        time.sleep(seconds)

    def _read(self, response: httpx.Response) -> dict[str, Any]:
        try:
            reply = response.json()
        except ValueError:
            reply = None
        if isinstance(reply, dict):
            if response.is_success:
                return reply
            if isinstance(reply.get("errors"), list):
                raise Refused(reply)
        remedy = "Check that it is a Fullpass site."
        if response.has_redirect_location:
            remedy = f"It has moved to {response.headers['Location']}: give that site's address."
        elif response.status_code == 413:
            remedy = "A proxy in front of it refuses requests of this size. Tell its operator."
        message = f"{self.url} answered with HTTP {response.status_code}. {remedy}"
        raise InvalidInput.because("unexpected_reply", message)


def _rate_limit_seconds(response: httpx.Response) -> int:
    """How long a 429 asks us to wait, or else 0."""
    asked = response.headers.get("Retry-After", "") if response.status_code == 429 else ""
    return max(1, int(asked)) if asked.isdecimal() else 0


def _checked_address(url: str) -> str:
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL:
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host:
        message = f'"{url}" is not the address of a site. Start it with https:// or http://.'
        raise InvalidInput.because("bad_site", message)
    return url.rstrip("/")


POLL_SECONDS = 2
CUT_PARTS_BEFORE_GIVING_UP = 5
_UNDER_WAY = ("uploading", "validating", "grading")
Say = Callable[[str], None]


def send(
    site: SiteClient, archives: Mapping[Path, Mapping[str, object]], say: Say
) -> Iterator[dict[str, Any]]:
    """Upload whatever the site lacks of each archive, and yield its run.

    Several are opened together, so that the quota has room for all before any is sent.
    """
    openings = [
        {**fields, "size": archive.stat().st_size, "sha256": sha256_of(archive)}
        for archive, fields in archives.items()
    ]
    if len(openings) == 1:
        uploads = [site.request("POST", "uploads/", json=openings[0], repeatable=True)]
    else:
        batch = {"uploads": openings}
        uploads = site.request("POST", "uploads/batch/", json=batch, repeatable=True)["uploads"]
    for archive, upload in zip(archives, uploads, strict=True):
        yield _send_rest(site, archive, upload, say)


def _send_rest(site: SiteClient, archive: Path, upload: dict[str, Any], say: Say) -> dict[str, Any]:
    size = archive.stat().st_size
    address, offset = f"uploads/{upload['run']['id']}/", upload["offset"]
    if upload["run"]["status"] != "uploading":
        repeats = [w["message"] for w in upload["run"]["warnings"] if w["code"] == "repeat"]
        say(repeats[0] if repeats else "The site already has this run.")
    elif offset:
        say(f"Resuming after {size_in_words(offset)}.")
    with archive.open("rb") as content:
        while offset < size:
            content.seek(offset)
            before = offset
            offset = _send_part(site, address, offset, content.read(upload["part_size"]))
            if 10 * offset // size > 10 * before // size:
                say(f"Uploaded {size_in_words(offset)} of {size_in_words(size)}.")
    run: dict[str, Any] = site.request("POST", f"{address}finish/", repeatable=True)["run"]
    return run


def _send_part(site: SiteClient, address: str, offset: int, part: bytes) -> int:
    """Returns where the next part starts."""
    cuts = 0
    while True:
        try:
            return int(site.request("PUT", f"{address}parts/{offset}/", content=part)["offset"])
        except Refused as refusal:
            # The part may have arrived before, and only the reply been lost.
            if "offset" in refusal.reply:
                return int(refusal.reply["offset"])
            cuts += 1
            if refusal.problems[0].code != "part_cut" or cuts == CUT_PARTS_BEFORE_GIVING_UP:
                raise


def follow(site: SiteClient, run: dict[str, Any], say: Say) -> dict[str, Any]:
    """The run once it has ended or stalled."""
    said, warned = "", set()
    while run["status"] in _UNDER_WAY:
        news = "Checking the upload."
        if run["status"] == "grading":
            news = "Grading: {done} of {tasks} tasks done.".format(**run["progress"])
        if news != said:
            say(said := news)
        for warning in run["warnings"]:
            # Other warnings are printed with the scores, but this one has ended by then.
            if warning["code"] == "no_worker" and warning["message"] not in warned:
                warned.add(warning["message"])
                say(f"Warning: {warning['message']}")
        time.sleep(POLL_SECONDS)
        run = site.request("GET", f"runs/{run['id']}/")
    return run
