"""Turn the results of tests into verdicts on a task's criteria."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from fullpass_formats.benchmarks.task_settings import Suite
from fullpass_formats.grades.results import TEST_OUTPUT, TEST_RESULTS, Finding
from fullpass_formats.grades.suite_reports import CaseResult, Status
from fullpass_formats.grades.verdicts import Verdict
from grading.evidence import printable

_MOST_NAMED = 10
_LONGEST_OUTPUT = 1500
_NUMBERED = re.compile(r"(.*) #([1-9][0-9]{0,5})", re.DOTALL)


class ListedTests:
    """A report's tests, found by the names that a task lists.

    Some runners give tests of different files one id, and leave out a file that does not load.
    Only the results of a `control` run then show that a test is missing.
    """

    def __init__(
        self, tests: Suite, results: Sequence[CaseResult], control: "ListedTests | None" = None
    ) -> None:
        self._tests, self._results, self._control = tests, results, control
        self._by_id: dict[str, list[CaseResult]] = defaultdict(list)
        self._by_name: dict[str, list[CaseResult]] = defaultdict(list)
        for result in results:
            self._by_id[result.id].append(result)
            self._by_name[result.name].append(result)
        # Jest reports its files as they finish, and a number must always pick the same test.
        for namesakes in self._by_id.values():
            namesakes.sort(key=lambda result: result.file)

    def find(self, name: str) -> list[CaseResult]:
        """A test may be reported twice, as when it passes and its teardown fails."""
        namesakes, number = self._namesakes(name)
        return namesakes[number - 1 : number] if number else namesakes

    def _namesakes(self, name: str) -> tuple[list[CaseResult], int]:
        """The results that a name stands for, and which of them it numbers, if it does."""
        if self._tests.unit == "file":
            return [result for result in self._results if _is_in(result, name)], 0
        by_id = self._by_id
        if found := by_id.get(name) or by_id.get(_junit_id(name)) or self._by_name.get(name):
            return found, 0
        # A title may end in a number of its own, such as an issue's.
        if (numbered := _NUMBERED.fullmatch(name)) and len(by_id.get(numbered[1], [])) > 1:
            return by_id[numbered[1]], int(numbered[2])
        file, _, rest = name.partition("::")
        return [each for each in by_id.get(rest, []) if f"/{each.file}".endswith(f"/{file}")], 0

    def names(self) -> list[str]:
        """A name for each test or file. Tests with one id are told apart by file, or by number."""
        if self._tests.unit == "file":
            return list(dict.fromkeys(each.file or each.group for each in self._results))
        names = []
        for name, namesakes in self._by_id.items():
            files = [each.file for each in namesakes]
            if len(files) == 1:
                names.append(name)
            elif all(files) and len(set(files)) == len(files):
                short = [file.rpartition("/")[2] for file in files]
                places = short if len(set(short)) == len(short) else files
                names += [f"{place.lstrip('/')}::{name}" for place in places]
            else:
                names += [f"{name} #{number}" for number in range(1, len(files) + 1)]
        return names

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
            if result.status not in (Status.PASSED, Status.TODO) and not excused:
                output = printable(result.output, _LONGEST_OUTPUT)
                return f"{printable(result.id, 500)}: {result.status}.\n{output}".strip()
        ran, expected = self._counts(name)
        return f"Only {ran} of the {expected} tests of {name} ran." if ran < expected else ""

    def is_unclear(self, name: str) -> bool:
        """Whether it is missing, or has namesakes, and so did not simply pass or fail."""
        ran, expected = self._counts(name)
        if self._tests.unit == "file":
            return not ran or ran < expected
        return ran != (expected or 1)

    def _counts(self, name: str) -> tuple[int, int]:
        expected = self._control._namesakes(name)[0] if self._control else []
        return len(self._namesakes(name)[0]), len(expected)

    def failures(self) -> dict[str, str]:
        return {name: reason for name in self._tests.listed if (reason := self.failure(name))}


def tests_by_criterion(tests: Suite) -> list[tuple[str, ...]]:
    """In the order of the task's criteria."""
    groups = [*((name,) for name in tests.fail_to_pass), tests.pass_to_pass]
    return [group for group in groups if group]


def findings(tests: Suite, failures: Mapping[str, str]) -> list[Finding]:
    """In the order of the task's criteria."""
    found = [_finding(failures.get(name, ""), f"{name} passed.") for name in tests.fail_to_pass]
    if kept := tests.pass_to_pass:
        broken = [failures[name] for name in kept if name in failures]
        lines = [reason.partition("\n")[0] for reason in broken[:_MOST_NAMED]]
        summary = f"{len(broken)} of the {len(kept)} tests that passed before no longer do."
        failure = "\n".join([summary, *lines]) if broken else ""
        found.append(_finding(failure, "Every test that passed before still does."))
    return found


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
