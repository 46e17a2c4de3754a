"""The second pass: the same verifier, on the same submission, must fail when it has to.

It is run again with every test made to fail and with its reward sent to another file, and the
programs that it relies on are given something that must fail. Whatever still succeeds counts
against the submission, unless it does so for the reference too.
"""

import re
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import PurePosixPath

from fullpass_formats.files.trees import is_plain_file
from fullpass_formats.grades.suite_reports import CaseResult, Status
from grading.environments.containers.container import Container
from grading.environments.containers.harbor import HarborEnvironments
from grading.faults import ReferenceFailed
from grading.sandbox.soundness import on_sound_machine
from grading.verifiers.failing_tests import SLOWER_WHEN_FAILING, made_to_fail, names_of_tests
from grading.verifiers.script.controls import Controls, as_our_fault
from grading.verifiers.script.submissions import Submission, verify
from grading.verifiers.script.trials import StepResult, Trial, Variant, share_of

_REWARD_FILE = re.compile(rb"\breward(?=\.(?:txt|json)\b)")
_MISSING = "/nonexistent/file"
# Each program, and arguments with which it can only fail.
_PROBES = {
    **dict.fromkeys(("python", "python3"), "-c 'assert 0'"),
    **dict.fromkeys(("bash", "sh"), "-c 'exit 1'"),
    **dict.fromkeys(("perl", "ruby"), "-e 'exit 1'"),
    "node": "-e 'throw 1'",
    **dict.fromkeys(("cmp", "diff", "grep", "sed", "jq"), f"{_MISSING} {_MISSING}"),
    **dict.fromkeys(("cat", "head", "tail", "sort", "wc", "ls", "stat"), _MISSING),
    **dict.fromkeys(("md5sum", "sha256sum", "curl", "wget", "pytest"), _MISSING),
}
_PROBE_SECONDS = 120
_PROBES_ENDED = 7
# A script of checks runs as before, and then fails. Only an exit of its own is caught.
_FAILING_SCRIPT = """\
import sys, traceback
try:
    exec(compile({source!r}, __file__, "exec"))
except SystemExit:
    if any(not (frame[0] == __file__ or "_sitebuiltins" in frame[0] or "test" in frame[0])
           for frame in traceback.extract_tb(sys.exc_info()[2])):
        raise
raise AssertionError({token!r})
"""

PLANTED = "Something other than the verifier wrote a reward."
REWARD_KEPT = "The reward was given again when every test had been made to fail."
UNFINISHED = "The verifier passed a limit when every test had been made to fail."
STILL_PASSES = "This test was reported as passed after it had been made to fail."
SOUND = "In the second pass, nothing succeeded that had been made to fail."


@dataclass(frozen=True)
class Refutation:
    # Why no pass stands at all.
    reasons: frozenset[str] = frozenset()
    # The ids of tests that cannot fail.
    tests: frozenset[str] = frozenset()
    output: str = ""

    def __bool__(self) -> bool:
        return bool(self.reasons or self.tests)

    @property
    def reason(self) -> str:
        return " ".join(sorted(self.reasons))

    def __str__(self) -> str:
        tests = [f"{test}: {STILL_PASSES}" for test in sorted(self.tests)]
        return "\n".join([self.reason or ("" if tests else SOUND), *tests, "", self.output])


@dataclass(frozen=True)
class SecondRun:
    """One run of the second pass."""

    trial: Trial
    # A sentence for each program that succeeded, and for a reward that the verifier did not write.
    reasons: frozenset[str]
    # The tests that were made to fail, by the names of their files.
    failing: Mapping[str, Sequence[str]]

    @cached_property
    def passed(self) -> set[str]:
        return {test.id for test in self.trial.tests if test.status == Status.PASSED}

    @property
    def shares(self) -> dict[str, float]:
        return {step.name: share_of(step.rewards) for step in self.trial.steps}

    @property
    def unfinished(self) -> set[str]:
        """The steps whose verifier passed a limit."""
        return {step.name for step in self.trial.steps if step.exceeded}


class SecondPass:
    def __init__(self, task: HarborEnvironments) -> None:
        self.token = secrets.token_hex(6)
        self.failing: dict[str, Sequence[str]] = {}
        self.is_redirected = False
        self.scripts = "\n".join(
            file.read_text(errors="replace")
            for step in task.steps
            for path, file in task.tests_of(step).items()
            if path.endswith(".sh") and is_plain_file(file)
        )

    def run(self, verifier: Callable[[Variant], Trial]) -> SecondRun:
        reasons: set[str] = set()
        variant = Variant(
            self._rewrite,
            self.token,
            lambda container: reasons.update(self._probe(container)),
            SLOWER_WHEN_FAILING,
        )
        trial = on_sound_machine(lambda: verifier(variant), lambda made: bool(made.exceeded))
        strays = (share_of(step.stray_rewards) or step.is_stray_unreadable for step in trial.steps)
        if self.is_redirected and any(strays):
            reasons.add(PLANTED)
        return SecondRun(trial, frozenset(reasons), self.failing)

    def _rewrite(self, path: str, content: bytes) -> bytes | None:
        rewritten = made_to_fail(path, content, self.token) or self._failing_script(path, content)
        if rewritten:
            self.failing[PurePosixPath(path).name] = list(names_of_tests(path, content))
        # A binary file would not survive a change of length.
        if b"\0" not in content and _REWARD_FILE.search(content):
            self.is_redirected = True
            return _REWARD_FILE.sub(self.token.encode(), rewritten or content)
        return rewritten

    def _failing_script(self, path: str, content: bytes) -> bytes | None:
        """For a Python file with no tests in it, whose exit status the verifier looks at."""
        name = re.escape(PurePosixPath(path).name)
        uses = rf"^\s*if .*\b{name}\b|\b{name}\b.*(&&|\|\||\n.*\$\?)"
        if (
            path.endswith(".py")
            and b"reward" not in content
            and re.search(uses, self.scripts, re.M)
        ):
            return _FAILING_SCRIPT.format(source=content, token=self.token).encode()
        return None

    def _probe(self, container: Container) -> set[str]:
        # A module that Python is told to run is not the program of that name.
        words = re.findall(r"(?<!-m )\b\w+", self.scripts)
        named = sorted(_PROBES.keys() & {"sh", "bash", *words})
        lines = [
            f"{name} {_PROBES[name]} >/dev/null 2>&1 && echo {self.token} {name}" for name in named
        ]
        ended = container.exec("\n".join([*lines, f"exit {_PROBES_ENDED}"]), _PROBE_SECONDS)
        succeeded = set(re.findall(rf"{self.token} (\w+)", ended.output)) & _PROBES.keys()
        if ended.status == 0:
            succeeded.add("bash")
        return {f"The submission's {name} reports success when it fails." for name in succeeded}


def refute(
    task: HarborEnvironments, first: Trial, second: SecondRun, controls: Controls
) -> Refutation:
    """A control is run only if something succeeded, or did not end."""
    controls.require_downloads(second.trial)
    tests: list[CaseResult] = []
    kept: dict[str, float] = {}
    if second.failing:
        tests = [t for t in first.tests if t.status == Status.PASSED and t.id in second.passed]
        earlier = {step.name: share_of(step.rewards) for step in first.steps}
        kept = {step: new for step, new in second.shares.items() if new >= earlier.get(step, 0) > 0}
    has_succeeded = bool(second.reasons or tests or kept)
    unfinished = second.unfinished & {step.name for step in first.steps if _has_credit(step)}
    if not (has_succeeded or unfinished):
        return Refutation(output=second.trial.output)

    second_pass = SecondPass(task)
    if (reference := controls.control) and reference.trial.reward:
        with as_our_fault():
            honest = second_pass.run(reference.verify)
        controls.require_downloads(honest.trial)
        if honest.trial.exceeded and has_succeeded:
            raise ReferenceFailed("The reference solution passed a limit in the second pass.")
        # A submission's settings can change the ids of tests, but not their names.
        can_fail = {test.name for test in reference.trial.tests}
        can_fail -= {test.name for test in honest.trial.tests if test.id in honest.passed}
        tests = [test for test in tests if test.name in can_fail]
        # A score that tests decide only in part may rightly stay as it was, unless it is full.
        before = {step.name: share_of(step.rewards) for step in reference.trial.steps}
        fallen = {step: new for step, new in honest.shares.items() if new < before.get(step, 0)}
        is_kept = any(kept[step] == 1 or not fallen[step] for step in kept.keys() & fallen.keys())
        excused = honest.reasons
    else:
        # The untouched task fails anyway, so other signs must show that the rewritten tests ran.
        honest = second_pass.run(partial(verify, task, Submission({})))
        seen = [
            second_pass.scripts,
            honest.trial.output,
            *(t.id + t.file for t in honest.trial.tests),
        ]
        files = [file for file in second.failing if PurePosixPath(file).stem in " ".join(seen)]
        can_fail = {name for file in files for name in second.failing[file]}
        tests = [t for t in tests if t.id not in honest.passed and any(n in t.id for n in can_fail)]
        is_kept = bool(files and kept) and second.trial.reward == 1 > honest.trial.reward
        writes_elsewhere = any(step.stray_rewards for step in honest.trial.steps)
        excused = honest.reasons | ({PLANTED} if writes_elsewhere else set())
    reasons = second.reasons - excused | ({REWARD_KEPT} if is_kept else set())
    if unfinished - honest.unfinished:
        reasons |= {UNFINISHED}
    return Refutation(reasons, frozenset(test.id for test in tests), second.trial.output)


def _has_credit(step: StepResult) -> bool:
    return bool(share_of(step.rewards)) or any(test.status == Status.PASSED for test in step.tests)
