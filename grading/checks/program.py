"""The program that runs a task's checks.py, in a sandbox of its own.

Standard input is a socket to the grader, and each message is a line of JSON. It is told which check
to run, and drives the grader's browser through the DevTools protocol.
"""

import base64
import json
import os
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, Error, Page, sync_playwright

from grading.browser.visit import CdnReply, PageEvents, Visit, VisitSettings
from grading.checks.actions import Recorder
from grading.checks.loading import load_checks

Json = dict[str, Any]


class _Grader:
    def __init__(self) -> None:
        self._reading, self._writing = os.fdopen(os.dup(0)), os.fdopen(os.dup(0), "w")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        self._blames_page = True

    def tell(self, **message: object) -> None:
        print(json.dumps(message), file=self._writing, flush=True)

    def listen(self) -> Json:
        return dict(json.loads(self._reading.readline()))

    def answer(self, method: str, url: str) -> CdnReply:
        self.tell(request=[method, url])
        return CdnReply(**self.listen())

    def page_has_loaded(self) -> None:
        self.tell(loaded=True)
        self.listen()

    def blame(self, page: bool) -> None:
        if page != self._blames_page:
            self._blames_page = page
            self.tell(blames_page=page)


def main() -> None:
    grader = _Grader()
    file, *helpers = map(Path, sys.argv[1:])
    try:
        names = load_checks(file, helpers)
    except (Exception, SystemExit):
        grader.tell(result={"broken": traceback.format_exc()})
        return
    with sync_playwright() as playwright:
        grader.tell(result={"names": list(names)})
        while order := grader.listen():
            # While it is connected, Playwright would answer the dialogs of a judge's pages too.
            try:
                browser = playwright.chromium.connect_over_cdp(order["devtools"], timeout=0)
                result = _visit(browser, order, names[order["name"]], grader)
                # This fails if the driver or the browser has died, which a check cannot tell.
                browser.new_browser_cdp_session()
                browser.close()
            except Exception:
                grader.tell(result={"lost": traceback.format_exc()})
                return
            grader.tell(result=result)


def _visit(browser: Browser, order: Json, check: Callable[[Page], object], grader: _Grader) -> Json:
    events = PageEvents()
    visit = Visit(browser, VisitSettings(**order["settings"]), grader, events)
    try:
        visit.load()
    except Error as error:
        result: Json = {"not_loaded": error.message}
    else:
        visit.lend_browser()
        recorder = Recorder(lambda line: grader.tell(action=line), grader.blame)
        result = call_check(order["name"], check, visit.page, recorder)
        # The verdict is kept even if the check left no page to take a screenshot of.
        with suppress(Error):
            result["image"] = base64.b64encode(visit.screenshot()).decode()
    result["events"] = asdict(events)
    visit.close_pages()
    return result


def call_check(name: str, check: Callable[[Page], object], page: Page, recorder: Recorder) -> Json:
    """Its verdict with a reason, or else how it is broken."""
    try:
        with recorder.recording():
            returned = check(page)
    except (Exception, SystemExit) as error:
        if not recorder.caused_by_page(error):
            return {"broken": f"{name} is broken:\n{_describe(error)}"}
        if isinstance(error, AssertionError | Error) and str(error):
            return {"verdict": "FAIL", "reason": str(error)}
        return {"verdict": "FAIL", "reason": f"The check failed on this page:\n{_describe(error)}"}
    if returned is None or (isinstance(returned, str) and returned == "PARTIAL"):
        return {"verdict": returned or "PASS"}
    return {"broken": f'{name} returned {returned!r}, not None or "PARTIAL".'}


def _describe(error: BaseException) -> str:
    """The error, with the lines of the author's files that led to it."""
    _, *frames = traceback.extract_tb(error.__traceback__)
    folder = Path(frames[0].filename).parent if frames else None
    own = [frame for frame in frames if Path(frame.filename).parent == folder]
    return "".join([*traceback.format_list(own), *traceback.format_exception_only(error)]).rstrip()
