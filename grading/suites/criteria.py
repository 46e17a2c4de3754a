"""Turn the results of tests into verdicts on a task's criteria."""

from collections import defaultdict
from collections.abc import Sequence

from fullpass_formats.benchmarks.task_settings import Suite
from fullpass_formats.grades.results import TEST_OUTPUT, TEST_RESULTS, Finding
from fullpass_formats.grades.suite_reports import CaseResult, Status
from fullpass_formats.grades.verdicts import Verdict
from grading.evidence import printable

_MOST_NAMED = 10
_LONGEST_OUTPUT = 1500


class ListedTests:
    """A report's tests, found by the names that a task lists."""

    def __init__(self, tests: Suite, results: Sequence[CaseResult]) -> None:
        self._tests, self._results = tests, results
        self._by_id: dict[str, list[CaseResult]] = defaultdict(list)
        self._by_name: dict[str, list[CaseResult]] = defaultdict(list)
        for result in results:
            self._by_id[result.id].append(result)
            self._by_name[result.name].append(result)

    def find(self, name: str) -> list[CaseResult]:
        """A test may be reported twice, as when it passes and its teardown fails."""
        if self._tests.unit == "file":
            return [result for result in self._results if _is_in(result, name)]
        return self._by_id.get(name) or self._by_id.get(_junit_id(name)) or self._by_name[name]

    def failure(self, name: str) -> str:
        """Why a listed test or file has not passed. Empty if it has."""
        if not (found := self.find(name)):
            return f"{name} did not run."
        if self._tests.unit == "test" and len({result.id for result in found}) > 1:
            return f"Several tests are named {name}. List it as classname::name."
        for result in found:
            excused = result.status != Status.FAILED and (
                {name, result.id, result.name} & set(self._tests.may_skip)
            )
            if result.status != Status.PASSED and not excused:
                output = printable(result.output, _LONGEST_OUTPUT)
                return f"{printable(result.id, 500)}: {result.status}.\n{output}".strip()
        return ""

    def findings(self) -> list[Finding]:
        """In the order of the task's criteria."""
        findings = [
            _finding(self.failure(name), f"{name} passed.") for name in self._tests.fail_to_pass
        ]
        if kept := self._tests.pass_to_pass:
            broken = [reason for name in kept if (reason := self.failure(name))]
            lines = [reason.partition("\n")[0] for reason in broken[:_MOST_NAMED]]
            summary = f"{len(broken)} of the {len(kept)} tests that passed before no longer do."
            failure = "\n".join([summary, *lines]) if broken else ""
            findings.append(_finding(failure, f"All {len(kept)} that passed before still pass."))
        return findings


def _finding(failure: str, success: str) -> Finding:
    return Finding(
        verdict=Verdict.FAIL if failure else Verdict.PASS,
        source="check",
        reason=failure or success,
        observations=[TEST_RESULTS, TEST_OUTPUT],
    )


def _junit_id(name: str) -> str:
    """pytest prints tests/test_a.py::B::test_c, and reports it as tests.test_a.B::test_c."""
    path, found, rest = name.partition(".py::")
    if not found:
        return name
    inner, bracket, parameters = rest.partition("[")
    *classes, test = inner.split("::")
    return f"{'.'.join([*path.split('/'), *classes])}::{test}{bracket}{parameters}"


def _is_in(result: CaseResult, file: str) -> bool:
    """Runners name a file from the project's root, from the tests' folder, or as a module."""
    module = file.removesuffix(".py").replace("/", ".")
    if file.endswith(".py") and f"{result.group}.".startswith(f"{module}."):
        return True
    return any(
        f"/{file}".endswith(f"/{name}") or name.endswith(f"/{file}")
        for name in (result.file, result.group)
        if name
    )
