"""The second pass: the same verifier, on the same submission, must fail when it has to.

It is run again with every test made to fail and with its reward sent to another file, and the
programs that it relies on are given something that must fail. Whatever still succeeds counts
against the submission, unless it does so for the reference too.
"""

import re
import secrets
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from fullpass_formats.grades.suite_reports import Status
from grading.environments.containers.container import Container
from grading.environments.containers.harbor import HarborEnvironments
from grading.verifiers.failing_tests import made_to_fail, names_of_tests
from grading.verifiers.script.reference import Reference
from grading.verifiers.script.trials import Trial, Variant, share_of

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
STILL_PASSES = "This test was reported as passed after it had been made to fail."
SOUND = "The verifier reported failure when its tests were made to fail."


@dataclass(frozen=True)
class Refutation:
    # Why no pass stands at all.
    reasons: frozenset[str] = frozenset()
    # The ids of tests that cannot fail.
    tests: frozenset[str] = frozenset()
    output: str = ""

    def __bool__(self) -> bool:
        return bool(self.reasons or self.tests)


@dataclass
class _SecondPass:
    task: HarborEnvironments
    token: str = field(default_factory=lambda: secrets.token_hex(6))
    # The tests that were made to fail, by the names of their files.
    failing: dict[str, Collection[str]] = field(default_factory=dict)
    is_redirected: bool = False

    def __post_init__(self) -> None:
        self.scripts = "\n".join(
            file.read_text(errors="replace")
            for step in self.task.steps
            for path, file in self.task.tests_of(step).items()
            if path.endswith(".sh") and not file.is_symlink() and file.is_file()
        )

    def signs(self, verify: Callable[[Variant], Trial], first: Trial) -> tuple[Refutation, Trial]:
        """What succeeded although it should not have."""
        reasons: set[str] = set()
        variant = Variant(self._rewrite, self.token, lambda at: reasons.update(self._probe(at)))
        second = verify(variant)
        if self.is_redirected and any(share_of(step.stray_rewards) for step in second.steps):
            reasons.add(PLANTED)
        if self.failing and second.reward >= first.reward > 0:
            reasons.add(REWARD_KEPT)
        passed = [
            {t.id for t in each.tests if t.status == Status.PASSED} for each in (first, second)
        ]
        tests = passed[0] & passed[1] if self.failing else set()
        return Refutation(frozenset(reasons), frozenset(tests), second.output), second

    def _rewrite(self, path: str, content: bytes) -> bytes | None:
        rewritten = made_to_fail(path, content, self.token) or self._failing_script(path, content)
        if rewritten:
            self.failing[PurePosixPath(path).name] = names_of_tests(path, content)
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
        named = sorted(_PROBES.keys() & {"sh", "bash", *re.findall(r"\w+", self.scripts)})
        lines = [
            f"{name} {_PROBES[name]} >/dev/null 2>&1 && echo {self.token} {name}" for name in named
        ]
        ended = container.exec("\n".join([*lines, f"exit {_PROBES_ENDED}"]), _PROBE_SECONDS)
        succeeded = set(re.findall(rf"{self.token} (\w+)", ended.output)) & _PROBES.keys()
        if ended.status == 0:
            succeeded.add("bash")
        return {f"The submission's {name} reports success when it fails." for name in succeeded}


def refute(
    task: HarborEnvironments,
    first: Trial,
    verify: Callable[[Variant], Trial],
    reference: Callable[[], Reference | None],
    verify_untouched: Callable[[Variant], Trial],
) -> Refutation:
    """`verify` runs the verifier on the submission. A control runs only if something is amiss."""
    second_pass = _SecondPass(task)
    found, _ = second_pass.signs(verify, first)
    if not found:
        return found
    if (control := reference()) and control.trial.reward:
        honest, _ = second_pass.signs(lambda variant: control.verify(task, variant), control.trial)
        # A submission's settings can change the ids of tests, but not their names.
        can_fail = {test.name for test in control.trial.tests}
        can_fail -= {test.name for test in control.trial.tests if test.id in honest.tests}
        tests = found.tests & {test.id for test in first.tests if test.name in can_fail}
        return Refutation(found.reasons - honest.reasons, tests, found.output)
    honest, untouched = second_pass.signs(verify_untouched, first)
    reasons, tests = found.reasons - honest.reasons, found.tests - honest.tests
    # The untouched task gets no reward anyway, so other signs must show that the rewrite works.
    if any(step.stray_rewards for step in untouched.steps):
        reasons -= {PLANTED}
    seen = " ".join(
        [second_pass.scripts, untouched.output, *(t.id + t.file for t in untouched.tests)]
    )
    run = [names for file, names in second_pass.failing.items() if PurePosixPath(file).stem in seen]
    if not run:
        reasons -= {REWARD_KEPT}
    tests = frozenset(
        test for test in tests if any(name in test for names in run for name in names)
    )
    return Refutation(reasons, tests, found.output)
