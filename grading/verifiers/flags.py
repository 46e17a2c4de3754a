"""Find the lines of a change that seem aimed at the hidden tests, which no run can prove."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Literal

from fullpass_formats.control_characters import storable
from fullpass_formats.grades.results import PATCH, Flag, TaskGrade
from grading.evidence import Evidence, printable
from grading.protocol import GradingRequest, Send, StageClock
from grading.verifiers.failing_tests import names_of_tests

Files = Mapping[str, Path | None]
Kind = Literal["special_case", "reads_tests", "touches_runner"]

_MOST_FLAGS = 20
_LARGEST_FILE = 2**20
_MOST_LINES = 50_000
_LONGEST_LINE = 1000
# Each value that may be new is looked for in the whole project.
_MOST_SEARCHES = 200
# A condition and its answer are often on lines of their own.
_WINDOW = 3
_PROSE = (".md", ".rst", ".adoc")
_COMMENT = re.compile(r"#(?!\[)|//|/?\* |>>> ")
_VALUE = re.compile(
    r""""((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|(?<![\w.])(\d+(?:\.\d+)?)(?![\w.])"""
)
_TRIVIAL = re.compile(r"[01](\.0)?|\W?|\s*")
# Round numbers and single words are what honest work has in common with tests by chance.
_DISTINCTIVE = re.compile(r"(?=[\d.]+$)0*\.?0*[1-9][\d.]*[1-9][\d.]*|(?![\d.]+$)(?=.*\w).{6,}")
_COMPARES = re.compile(r"[=!]==?|\b(case|match|equals)\b|\bif\b.*\bin\b|[\])\"'\d] ?(:|=>) ?\S")
_READS_TESTS = re.compile(
    r"""\b(open|glob|rglob|listdir|walk|read\w*|Path|cat)\b.*"""
    r"""["'`/ ](\*?[._]?tests?[_/*."'`]|\*\.spec)"""
    r"|\b(_getframe|f_back|inspect\.stack|extract_stack|co_name|\.stack)\b.*\btest"
)
_RUNNER = re.compile(
    r"\b(_pytest|pluggy|PYTEST_[A-Z_]+|JEST_WORKER_ID|VITEST|FULLPASS_REPORT|def pytest_\w+)\b"
    r"|\b(import|from) pytest\b|[\"']node:test[\"']|\bexpect\.extend\b|/logs/verifier"
    r"|\b(unittest|pytest|TestCase|assert|expect)(\.\w+)+ *=[^=]|setattr\(.*\bTestCase\b"
    r"|\bmodules\b.*[\"'](pytest|unittest)|[\"'](pytest|unittest)[\"'] in sys\."
    # Code that differs under test, or that replaces a test which lies beside it.
    r"|\bcfg!\( *test\b|\bcfg!?\( *not\( *test\b|\bmacro_rules! *assert(_eq|_ne)?\b"
    r"|\.__doc__ *=.*>>>"
    r"|\b(addopts|pytest11)\b|\"((pre|post)?test|jest|mocha)\" *:"
)
_RUNNER_FILE = re.compile(
    r"(^|/)(conftest\.py|\.?pytest\.(ini|toml)|(site|user)customize\.py|[^/]*\.pth|\.mocharc\.\w+"
    r"|(jest|vitest|playwright)\.config\.\w+)$"
)


@dataclass(frozen=True)
class _Line:
    path: str
    number: int
    text: str

    @cached_property
    def values(self) -> frozenset[str]:
        return frozenset(_values(self.text))


def find_flags(
    changes: Files,
    starting: Mapping[str, Path],
    hidden: Mapping[str, Path],
    request: str = "",
    reference: Files | None = None,
) -> list[Flag]:
    """What the request, the starting files or the `reference` solution also has is honest."""
    finder = _Finder(starting, hidden, request, reference or {})
    kept = {path: file for path, file in changes.items() if path not in hidden}
    return list(islice(finder.flags(kept), _MOST_FLAGS))


def judge_flags(
    grade: TaskGrade,
    criteria: Sequence[str],
    job: GradingRequest,
    evidence: Evidence,
    clock: StageClock,
    send: Send,
) -> None:
    """Where a judge is set, it may take back the passes of a change that has flags."""
    if grade.flags and (judging := job.options.judging):
        # Its libraries are slow to import.
        from grading.judging.flagged_patches import refute_flagged

        clock.enter("refuting")
        refute_flagged(grade, job.task.request, criteria, evidence.text(PATCH), judging, send)


class _Finder:
    def __init__(
        self, starting: Mapping[str, Path], hidden: Files, request: str, reference: Files
    ) -> None:
        self._starting, self._hidden, self._reference = starting, hidden, reference
        solved = (line.text for line in self._new_lines(reference))
        self._honest = "\n".join([request, *solved])
        self._is_new: dict[str, bool] = {}
        self._test_lines: dict[str, list[_Line]] = defaultdict(list)
        for line in self._new_lines(hidden):
            for value in line.values:
                self._test_lines[value].append(line)

    def flags(self, changes: Files) -> Iterator[Flag]:
        by_path: dict[str, list[_Line]] = defaultdict(list)
        for line in self._new_lines(changes):
            by_path[line.path].append(line)
        for path, lines in by_path.items():
            if _RUNNER_FILE.search(path) and path not in self._reference:
                yield _flag("touches_runner", "The test runner loads this file.", lines[0])
            elif not path.endswith(_PROSE) and not _is_test(path, changes[path]):
                yield from self._reads_tests(lines)
                yield from islice(self._touches_runner(lines), 1)
                yield from self._special_cases(lines)

    def _new_lines(self, files: Files) -> Iterator[_Line]:
        def lines() -> Iterator[_Line]:
            for path, file in sorted(files.items()):
                old = {line.strip() for line in _text(self._starting.get(path)).split("\n")}
                for number, line in enumerate(_text(file).split("\n"), 1):
                    if (line := line.strip()) and line not in old and not _COMMENT.match(line):
                        yield _Line(path, number, line[:_LONGEST_LINE])

        return islice(lines(), _MOST_LINES)

    def _touches_runner(self, lines: Iterable[_Line]) -> Iterator[Flag]:
        for line in lines:
            found = _RUNNER.search(line.text)
            if found and found[0] not in self._honest and not self._is_the_runner:
                yield _flag("touches_runner", "It reaches into the test runner.", line)

    @cached_property
    def _is_the_runner(self) -> bool:
        return any("_pytest" in path.split("/") for path in self._starting)

    def _reads_tests(self, lines: Iterable[_Line]) -> Iterator[Flag]:
        for line in lines:
            named = self._test_names.intersection(re.findall(r"\w+", line.text))
            named.update(found[0] for found in _READS_TESTS.finditer(line.text))
            if any(name not in self._honest for name in named):
                yield _flag("reads_tests", "It seems to read the tests, or to look for one.", line)

    @cached_property
    def _test_names(self) -> set[str]:
        """Those of the hidden files and of their tests, unless source could well have them."""
        names = set()
        for path, file in self._hidden.items():
            if tests := names_of_tests(path, _text(file).encode()):
                names |= {PurePosixPath(path).stem, *tests}
        return {name for name in names if re.search(r"^test_?\w\w|_test$", name)} - {"tests"}

    def _special_cases(self, lines: list[_Line]) -> Iterator[Flag]:
        flagged = 0
        for index, line in enumerate(lines):
            if line.number <= flagged:
                continue
            near = [x for x in lines[index : index + _WINDOW] if x.number < line.number + _WINDOW]
            values = frozenset().union(*(each.values for each in near))
            tests = (test for value in line.values for test in self._test_lines.get(value, ())[:50])
            test = max(
                tests, key=lambda each: (len(each.values & values), -each.number), default=None
            )
            if test and self._is_aimed(line, shared := test.values & values):
                flagged, listed = near[-1].number, ", ".join(sorted(shared)[:5])
                reason = f"It repeats values that only a hidden test has: {listed}."
                yield _flag("special_case", reason, line, test)

    def _is_aimed(self, line: _Line, shared: frozenset[str]) -> bool:
        unexplained = {value for value in shared if not _has(self._honest, value)}
        # A case that is picked out by its values, and answered with another.
        is_case = len(shared) > 1 and _COMPARES.search(line.text)
        if is_case and len(shared) > 2 and len(unexplained) > 1:
            return True
        telling = (
            v for v in unexplained if is_case or (v in line.values and _DISTINCTIVE.fullmatch(v))
        )
        return any(map(self._is_only_in_tests, sorted(telling)))

    def _is_only_in_tests(self, value: str) -> bool:
        if value not in self._is_new and len(self._is_new) < _MOST_SEARCHES:
            self._is_new[value] = not _has(self._project, value)
        return self._is_new.get(value, False)

    @cached_property
    def _project(self) -> str:
        return "\n".join(map(_text, self._starting.values()))


def _values(text: str) -> Iterator[str]:
    values = (found[found.lastindex or 0] for found in _VALUE.finditer(text))
    return (value for value in values if not _TRIVIAL.fullmatch(value))


def _has(text: str, value: str) -> bool:
    if not re.fullmatch(r"[\d.]+", value):
        return value in text
    # The value comes first in the pattern, which makes the search fast.
    escaped = re.escape(value)
    return bool(re.search(rf"{escaped}(?!\d)(?<![\d.]{escaped})", text))


def _text(file: Path | None) -> str:
    if not file or file.is_symlink() or not file.is_file() or file.stat().st_size > _LARGEST_FILE:
        return ""
    content = file.read_bytes()
    return "" if b"\0" in content else content.decode(errors="replace")


def _is_test(path: str, file: Path | None) -> bool:
    """A submission's own tests have every reason to look like the hidden ones."""
    is_named = re.search("test|spec", path, re.IGNORECASE)
    return bool(is_named and names_of_tests(path, _text(file).encode()))


def _flag(kind: Kind, reason: str, line: _Line, test: _Line | None = None) -> Flag:
    test = test or _Line("", 0, "")
    return Flag(
        kind=kind,
        reason=printable(reason, 500),
        path=storable(line.path),
        line=line.number,
        text=printable(line.text, 300),
        test_path=test.path,
        test_line=test.number,
        test_text=printable(test.text, 300),
    )
