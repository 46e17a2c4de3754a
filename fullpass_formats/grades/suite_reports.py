"""Read a test runner's report: JUnit XML or CTRF, told apart by content."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from itertools import islice
from typing import Any
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from fullpass_formats.control_characters import without_controls
from fullpass_formats.problems import InvalidInput
from fullpass_formats.schemas import Document, validated
from fullpass_formats.text_files import open_text, parse_json

_MOST_KEPT = 50_000
_LONGEST_PATH = 1000
_LONGEST_OUTPUT = 10_000
_ALL_OUTPUT = 2_000_000
# Runners write what a test printed as it is, or as a reference, though XML allows neither.
_NOT_IN_XML = re.compile(
    r"(?:\x1b|&#0*27;|&#x0*1b;)\[[0-9;]*[a-z]|[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
    r"|&#0*(?:[0-8]|1[124-9]|2[0-9]|3[01]|6553[45]);|&#x0*(?:[0-8bcef]|1[0-9a-f]|fff[ef]);",
    re.IGNORECASE,
)
# A comment may quote any markup, so it is found too, and dropped.
_CDATA = re.compile(r"<!\[CDATA\[(.*?)(?:\]\]>|\Z)|<!--.*?(?:-->|\Z)", re.DOTALL)
# Maven and Gradle write a report for each class, which a task's command joins with `cat`.
_NEXT_DOCUMENT = re.compile(r"(?<=>)\s*(?=<\?xml\s)")


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"
    EXPECTED_FAILURE = "expected failure"
    # A title with no test yet, which jest-junit writes as if it had passed.
    TODO = "todo"


@dataclass(frozen=True)
class CaseResult:
    """One test's result."""

    name: str
    status: Status
    # JUnit's classname, or CTRF's suite.
    group: str = ""
    file: str = ""
    output: str = ""

    @property
    def id(self) -> str:
        return f"{self.group}::{self.name}" if self.group else self.name


def results_as_json(results: Iterable[CaseResult]) -> bytes:
    """For a task's evidence. Long output is cut, and failures have the first claim on the room."""
    kept = [asdict(result) for result in islice(results, _MOST_KEPT)]
    room = _ALL_OUTPUT
    for result in sorted(kept, key=lambda result: result["status"] != Status.FAILED):
        result["output"] = without_controls(result["output"][: min(room, _LONGEST_OUTPUT)])
        room -= len(result["output"])
        # Names stay whole, since a task's lists are made from them.
        result["file"] = result["file"][-_LONGEST_PATH:]
    return json.dumps(kept, indent=1).encode()


def results_from_json(content: bytes) -> list[CaseResult]:
    return [
        CaseResult(**{**kept, "status": Status(kept["status"])}) for kept in json.loads(content)
    ]


class _CtrfTest(Document):
    name: str
    status: str
    raw_status: str = ""
    suite: str | list[str] = ""
    file_path: str = ""
    message: str = ""
    trace: str = ""


class _CtrfResults(Document):
    tests: list[_CtrfTest]


class _Ctrf(Document):
    results: _CtrfResults


class _NoDoctype(ElementTree.TreeBuilder):
    def doctype(self, name: str, pubid: str | None, system: str | None) -> None:
        # Entities can expand a small file to gigabytes, and no runner writes them.
        raise ElementTree.ParseError("it has a DOCTYPE")


def read_report(content: bytes, name: str) -> list[CaseResult]:
    """Every test in the report, in its order. `name` is what problems call the file."""
    # A failure's text may quote any bytes.
    text = open_text(io.BytesIO(content), errors="replace").read().lstrip()
    if text.startswith("<"):
        return read_junit(text, name)
    if text.startswith("{"):
        return read_ctrf(parse_json(text, name), name)
    raise InvalidInput.because("invalid_report", "This is neither JUnit XML nor CTRF.", name)


def read_ctrf(document: Any, name: str) -> list[CaseResult]:
    return [_ctrf_result(test) for test in validated(_Ctrf, document, name).results.tests]


def _ctrf_result(test: _CtrfTest) -> CaseResult:
    status = {"passed": Status.PASSED, "skipped": Status.SKIPPED, "pending": Status.SKIPPED}.get(
        test.status.strip().casefold(), Status.FAILED
    )
    if "xfail" in test.raw_status.casefold():
        status = Status.EXPECTED_FAILURE
    suite = test.suite if isinstance(test.suite, str) else " > ".join(test.suite)
    output = "\n".join(filter(None, (test.message, test.trace)))
    return CaseResult(test.name, status, suite, test.file_path, output)


def read_junit(text: str, name: str) -> list[CaseResult]:
    text = _NOT_IN_XML.sub("", _CDATA.sub(lambda section: escape(section[1] or ""), text))
    # Node writes this as it is, though it may only end a CDATA section.
    documents = _NEXT_DOCUMENT.split(text.replace("]]>", "]]&gt;"))
    return [result for each in documents for result in _junit_results(_junit_root(each, name))]


def _junit_root(text: str, name: str) -> ElementTree.Element:
    try:
        root = ElementTree.fromstring(text, ElementTree.XMLParser(target=_NoDoctype()))
    except (ElementTree.ParseError, ValueError) as error:
        message = f"This is not valid JUnit XML: {error}."
        raise InvalidInput.because("invalid_report", message, name) from None
    if root.tag not in ("testsuites", "testsuite"):
        message = "This XML has no <testsuites> or <testsuite> at its top, so it is not JUnit's."
        raise InvalidInput.because("invalid_report", message, name)
    return root


def _junit_results(root: ElementTree.Element) -> Iterator[CaseResult]:
    # A stack, because suites may be nested deeper than Python can recurse.
    ahead = [(root, "")]
    attempts, todos = set[ElementTree.Element](), set[ElementTree.Element]()
    while ahead:
        element, file = ahead.pop()
        file = element.get("file", file)
        if element.tag != "testcase":
            ahead.extend((child, file) for child in reversed(element))
            _find_uncounted(element, attempts, todos)
        elif element not in attempts:
            result = _junit_result(element, file)
            yield replace(result, status=Status.TODO) if element in todos else result


def _find_uncounted(
    suite: ElementTree.Element, attempts: set[ElementTree.Element], todos: set[ElementTree.Element]
) -> None:
    """Two things are written as a passed test, and left out of their suite's count of tests."""
    cases, counted = suite.findall("testcase"), suite.get("tests", "")
    surplus = len(cases) - int(counted) if re.fullmatch("[0-9]{1,9}", counted) else 0
    if surplus <= 0 and suite.get("name") != "pytest":
        return
    passed = [case for case in cases if _junit_status(case) == Status.PASSED]
    # jest-junit's todo takes no time. So may a test, and then the report cannot tell them apart.
    if instant := [case for case in passed if case.get("time") == "0"]:
        todos.update(instant if len(instant) == surplus else ())
        return
    # pytest-rerunfailures writes each failed attempt before the one that counts.
    last = {(case.get("classname"), case.get("name")): case for case in cases}
    attempts.update({*passed} - {*last.values()})


def _junit_result(case: ElementTree.Element, file: str) -> CaseResult:
    parts = (
        (child.text or child.get("message", "")).strip()
        for child in case
        if child.tag in ("failure", "error", "skipped", "system-out", "system-err")
    )
    name, group = case.get("name", ""), case.get("classname", "")
    return CaseResult(name, _junit_status(case), group, file, "\n".join(filter(None, parts)))


def _junit_status(case: ElementTree.Element) -> Status:
    if case.find("failure") is not None or case.find("error") is not None:
        return Status.FAILED
    if (skipped := case.find("skipped")) is not None:
        return Status.EXPECTED_FAILURE if "xfail" in skipped.get("type", "") else Status.SKIPPED
    # GoogleTest and CTest mark a disabled test with this attribute alone.
    return Status.SKIPPED if case.get("status") in ("notrun", "disabled") else Status.PASSED
