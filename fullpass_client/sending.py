"""Send an archive in parts, and follow its run."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from fullpass_client.site import Refused, SiteClient
from fullpass_formats.files.digests import sha256_of
from fullpass_formats.limits import size_in_words

POLL_SECONDS = 2
CUT_PARTS_BEFORE_GIVING_UP = 5
_UNDER_WAY = ("uploading", "validating", "grading")
Say = Callable[[str], None]


def send(site: SiteClient, archive: Path, fields: Mapping[str, object], say: Say) -> dict[str, Any]:
    """Upload whatever of the archive the site lacks. Returns the run."""
    size = archive.stat().st_size
    opening = {**fields, "size": size, "sha256": sha256_of(archive)}
    upload = site.request("POST", "uploads/", json=opening, repeatable=True)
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
