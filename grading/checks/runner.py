"""Run the functions of a task's checks.py against an app, and keep the evidence."""

from collections.abc import Mapping
from functools import cached_property

from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.grades.results import Finding, ObservationKind
from fullpass_formats.grades.verdicts import Verdict
from grading.browser.chromium import Chromium, Observed
from grading.browser.session import Session
from grading.checks.checker import BROKEN, Checker, CheckResult, checker_command
from grading.evidence import Evidence, printable
from grading.faults import BrokenCheck
from grading.sandbox.bubblewrap import Command, Sandbox
from grading.sites.site import Site

_MAX_REASON_CHARACTERS = 2000


class Checks:
    def __init__(self, task: Task, sandbox: Sandbox, chromium: Chromium) -> None:
        self._task, self._sandbox, self._chromium = task, sandbox, chromium
        self._checker: Checker | None = None
        self._broken: list[str] = []

    def defines(self, name: str) -> bool:
        return name in (self._checker or self._start()).names

    def run(self, names: Mapping[int, str], site: Site, evidence: Evidence) -> dict[int, Finding]:
        """A broken check is only noted, so that `raise_if_broken` can report them all at once."""
        return {number: self._run_one(name, site, evidence) for number, name in names.items()}

    def raise_if_broken(self) -> None:
        if self._checker is None:
            self._start()
        if self._broken:
            raise BrokenCheck(BROKEN, "\n".join(self._broken))

    def close(self) -> None:
        if self._checker:
            self._checker.stop()

    def _start(self) -> Checker:
        """It starts when first needed, and again after a hung page has ended it."""
        if not (self._checker and self._checker.is_running):
            self._checker = Checker(self._sandbox, self._command)
        return self._checker

    @cached_property
    def _command(self) -> Command:
        return checker_command(self._task, self._sandbox, self._chromium.downloads)

    def _run_one(self, name: str, site: Site, evidence: Evidence) -> Finding:
        """Each check has a fresh session. A page that hangs or crashes fails this check alone."""
        actions: list[str] = []

        def prepare() -> None:
            actions.clear()
            if name not in self._start().names:
                raise BrokenCheck(BROKEN, f"checks.py has no function {name}.")

        def look(session: Session) -> CheckResult:
            return self._start().run(name, session, actions)

        observed = self._chromium.observe(site, look, _is_failure, prepare)
        if observed.seen and observed.seen.broken and not observed.events.crashed:
            self._broken.append(observed.seen.broken)
            return Finding(verdict=Verdict.FAIL, source="rule", reason=BROKEN)
        return _finding(name, observed, actions, evidence)


def _is_failure(result: CheckResult) -> bool:
    return result.verdict != Verdict.PASS


def _finding(
    name: str, observed: Observed[CheckResult], actions: list[str], evidence: Evidence
) -> Finding:
    result, prefix = observed.seen or CheckResult(), name.replace("_", "-")
    done = "\n".join(actions) or "The check made no action."
    console = "\n".join(observed.events.console)
    found: list[tuple[str, ObservationKind, str, str | bytes | None]] = [
        (prefix, "screenshot", f"The page after {name}", result.image),
        (f"{prefix}-actions", "actions", f"What {name} did", done),
        (f"{prefix}-console", "console", f"The console during {name}", console),
        (f"{prefix}-server", "text", f"The server's output during {name}", observed.server_log),
    ]
    return Finding(
        verdict=Verdict.FAIL if observed.fault else result.verdict,
        source="check",
        reason=printable(str(observed.fault or result.reason), _MAX_REASON_CHARACTERS),
        observations=[
            evidence.save(id, kind, caption, content)
            for id, kind, caption, content in found
            if content
        ],
    )
