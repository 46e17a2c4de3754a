"""Run the functions of a task's checks.py against an app."""

import sys
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from playwright.sync_api import Error, Page

from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.grades.results import Finding, ObservationKind
from fullpass_formats.grades.verdicts import Verdict
from grading.browser.actions import recording_actions
from grading.browser.attempts import observe
from grading.browser.chromium import Chromium
from grading.browser.visit import Visit
from grading.checks.assertions import compile_explained
from grading.checks.errors import caused_by_page
from grading.checks.helper_modules import allow_importing
from grading.evidence import Evidence, printable
from grading.faults import BrokenCheck
from grading.sites.site import Site

_BROKEN = "One of the benchmark's checks is broken. A maintainer has to fix it."
_MAX_REASON_CHARACTERS = 2000


@dataclass(frozen=True)
class Check:
    name: str
    function: Callable[[Page], object]


class Checks:
    """A task's checks.py, which its maintainer wrote and which is trusted."""

    def __init__(self, task: Task) -> None:
        self._broken: list[str] = []
        allow_importing(task.helper_modules)
        module = sys.modules["checks"] = ModuleType("checks")
        module.__file__ = str(task.checks_file)
        self._names: dict[str, Any] = vars(module)
        try:
            exec(compile_explained(task.checks_file), self._names)
        except (Exception, SystemExit) as error:
            raise BrokenCheck(_BROKEN, traceback.format_exc()) from error

    def criterion(self, number: int) -> Check:
        if check := self._find(f"criterion_{number}"):
            return check
        raise BrokenCheck(_BROKEN, f"checks.py has no function criterion_{number}.")

    def refutation(self, number: int) -> Check | None:
        return self._find(f"refute_{number}")

    def run(
        self, checks: Mapping[int, Check], site: Site, chromium: Chromium, evidence: Evidence
    ) -> dict[int, Finding]:
        """A broken check is only noted, so that `raise_if_broken` can report them all at once."""
        findings = {}
        for number, check in checks.items():
            try:
                findings[number] = run_check(check, site, chromium, evidence)
            except BrokenCheck as fault:
                self._broken.append(fault.detail)
                findings[number] = Finding(verdict=Verdict.FAIL, source="rule", reason=_BROKEN)
        return findings

    def raise_if_broken(self) -> None:
        if self._broken:
            raise BrokenCheck(_BROKEN, "\n".join(self._broken))

    def _find(self, name: str) -> Check | None:
        return Check(name, self._names[name]) if name in self._names else None


@dataclass
class _Performed:
    verdict: Verdict
    reason: str
    image: bytes | None = None
    actions: str = ""
    console: str = ""
    server_log: str = ""


def run_check(check: Check, site: Site, chromium: Chromium, evidence: Evidence) -> Finding:
    return _finding(check, _perform(check, site, chromium), evidence)


def _perform(check: Check, site: Site, chromium: Chromium) -> _Performed:
    """Run one check on a fresh visit. A page that hangs or crashes fails this check alone."""
    actions: list[str] = []

    def call(visit: Visit) -> _Performed:
        actions.clear()
        visit.lend_browser()
        with recording_actions(actions):
            called = _Performed(*_call(check, visit.page))
        # The verdict is kept even if the check left no page to take a screenshot of.
        with suppress(Error):
            called.image = visit.screenshot()
        return called

    attempt = observe(chromium, site, call, lambda called: called.verdict != Verdict.PASS)
    performed = attempt.seen or _Performed(Verdict.FAIL, "")
    if attempt.fault:
        performed.verdict, performed.reason = Verdict.FAIL, str(attempt.fault)
    performed.actions = "\n".join(actions) or "The check made no action."
    performed.console = "\n".join(attempt.visit.console) if attempt.visit else ""
    performed.server_log = attempt.server_log
    return performed


def _finding(check: Check, performed: _Performed, evidence: Evidence) -> Finding:
    name, prefix = check.name, check.name.replace("_", "-")
    found: list[tuple[str, ObservationKind, str, str | bytes | None]] = [
        (prefix, "screenshot", f"The page after {name}", performed.image),
        (f"{prefix}-actions", "actions", f"What {name} did", performed.actions),
        (f"{prefix}-console", "console", f"The console during {name}", performed.console),
        (f"{prefix}-server", "text", f"The server's output during {name}", performed.server_log),
    ]
    return Finding(
        verdict=performed.verdict,
        source="check",
        reason=printable(performed.reason, _MAX_REASON_CHARACTERS),
        observations=[
            evidence.save(id, kind, caption, content)
            for id, kind, caption, content in found
            if content
        ],
    )


def _call(check: Check, page: Page) -> tuple[Verdict, str]:
    try:
        returned = check.function(page)
    except (Exception, SystemExit) as error:
        if not caused_by_page(error):
            raise BrokenCheck(_BROKEN, _describe(check, error)) from error
        return Verdict.FAIL, str(error) or f"Failed: {_failing_line(error)}"
    if returned is None:
        return Verdict.PASS, ""
    if returned == "PARTIAL":
        return Verdict.PARTIAL, ""
    raise BrokenCheck(_BROKEN, f'{check.name} returned {returned!r}, not None or "PARTIAL".')


def _failing_line(error: BaseException) -> str | None:
    return traceback.extract_tb(error.__traceback__)[-1].line


def _describe(check: Check, error: BaseException) -> str:
    """The error, with the lines of the author's files that led to it."""
    _, *frames = traceback.extract_tb(error.__traceback__)
    folder = Path(frames[0].filename).parent if frames else None
    own = [frame for frame in frames if Path(frame.filename).parent == folder]
    lines = [*traceback.format_list(own), *traceback.format_exception_only(error)]
    return f"{check.name} is broken:\n{''.join(lines).rstrip()}"
