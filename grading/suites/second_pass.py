"""A pass stands only if the same command, on the same submission, fails that test when it must."""

import secrets
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from fullpass_formats.benchmarks.task_settings import Suite
from fullpass_formats.grades.suite_reports import CaseResult, Status
from grading.patches.changes import Changes
from grading.suites.controls import CONTROL_TOKEN, Controls
from grading.suites.criteria import ListedTests
from grading.suites.submission import title_of

_FAILING = (Status.FAILED, Status.EXPECTED_FAILURE)
# A command that stops at its first failure shows one test a run.
_MOST_RUNS = 4


@dataclass
class SecondPass:
    # The listed tests that failed when they had to.
    confirmed: set[str] = field(default_factory=set)
    # Those that did not, each with the reason. About any others, nothing could be shown.
    refuted: dict[str, str] = field(default_factory=dict)
    output: str = ""


def run_second_pass(
    tests: Suite,
    changes: Changes,
    first: ListedTests,
    passed: Sequence[str],
    controls: Controls,
) -> SecondPass:
    found, titles = SecondPass(), controls.titles
    # A test that may be skipped, and was, has no pass to take back.
    pending = [name for name in passed if not _is_excused(first.find(name))]
    only: set[str] | None = None
    for _ in range(_MOST_RUNS if titles and pending else 0):
        run = controls.run_failing(changes, secrets.token_hex(6), only)
        second, found.output = ListedTests(tests, run.results), run.process.output
        found.confirmed.update(name for name in pending if _all_failed(second.find(name)))
        if not (doubtful := [name for name in pending if name not in found.confirmed]):
            break
        control, unreached = controls.failing(only), []
        may_have_stopped = any(result.status == Status.FAILED for result in run.results)
        for name in doubtful:
            results, expected = second.find(name), control.find(name)
            if not results and tests.log_parser and name in run.process.output:
                # A warning in the middle of its line can hide a failure from a parser.
                continue
            if not results and (may_have_stopped or not expected):
                unreached.append(name)
            elif reason := _refutation(name, results, expected, only or titles, controls):
                found.refuted[name] = reason
        # The command stopped early, so next time only the tests that it did not reach fail.
        wanted = [name for name in unreached if name in tests.fail_to_pass] or unreached
        next_only = {title_of(each, titles) for name in wanted for each in first.find(name)} - {""}
        if not next_only or next_only == only:
            break
        pending, only = wanted, next_only
    return found


def _is_excused(results: Sequence[CaseResult]) -> bool:
    return all(each.status in (Status.SKIPPED, Status.EXPECTED_FAILURE) for each in results)


def _all_failed(results: Sequence[CaseResult]) -> bool:
    return bool(results) and all(result.status in _FAILING for result in results)


def _refutation(
    name: str,
    results: Sequence[CaseResult],
    expected: Sequence[CaseResult],
    titles: Collection[str],
    controls: Controls,
) -> str:
    """`expected` is what the control reported. A test that the rewrite missed passes there too."""

    def was_made_to_fail(result: CaseResult) -> bool:
        # The untouched project fails some tests anyway, which shows nothing.
        return bool(
            CONTROL_TOKEN in result.output
            or title_of(result, titles)
            or not controls.plain.failure(name)
        )

    shown = [each for each in expected if each.status in _FAILING and was_made_to_fail(each)]
    if not results:
        return f"{name} was not reported when it had been made to fail." if shown else ""
    excused = Counter(each.id for each in expected) - Counter(each.id for each in shown)
    must_fail = {each.id for each in shown}
    for result in (each for each in results if each.status not in _FAILING):
        if excused[result.id]:
            excused[result.id] -= 1
        # The control may not get to a test, as when its file imports what the task asks for.
        elif result.id in must_fail or 0 < len(shown) == len(expected) or title_of(result, titles):
            return f"{name} was reported as {result.status} when it had been made to fail."
    return ""
