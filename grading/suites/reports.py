"""Read what a run of the tests left: its report, or its log through the task's own parser."""

import json
import os
import stat
import subprocess
import sys
from pathlib import Path

from fullpass_formats.grades.suite_reports import CaseResult, Status, read_report
from fullpass_formats.limits import DEFAULT_LIMITS, size_in_words
from fullpass_formats.problems import InvalidInput
from grading.faults import BrokenCheck

_PARSER_SECONDS = 120
# In a process of its own, because a log can be made to keep a regular expression busy for ever.
_CALL_PARSER = """
import json, resource, runpy, sys
resource.setrlimit(resource.RLIMIT_CPU, (int(sys.argv[2]), int(sys.argv[2])))
answer, sys.stdout = sys.stdout, sys.stderr
parse = runpy.run_path(sys.argv[1])["parse"]
log = sys.stdin.buffer.read().decode()
try:
    statuses = parse(log)
except Exception as error:
    parse("")
    json.dump(repr(error), answer)
else:
    json.dump({str(name): str(status) for name, status in statuses.items()}, answer)
"""
_STATUSES = {"PASSED": Status.PASSED, "SKIPPED": Status.SKIPPED, "XFAIL": Status.EXPECTED_FAILURE}


class NoReport(Exception):
    """The tests left nothing that can be read. The message is as hidden as the criteria."""


def read_report_file(file: Path) -> list[CaseResult]:
    """The submission may have put a link, a pipe or a huge file in its place."""
    limit = DEFAULT_LIMITS.json_bytes
    try:
        descriptor = os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        raise NoReport("The tests left no report.") from None
    try:
        found = os.fstat(descriptor)
        if not stat.S_ISREG(found.st_mode) or found.st_size > limit:
            raise NoReport(f"The tests' report is not a file of up to {size_in_words(limit)}.")
        with open(descriptor, "rb", closefd=False) as content:
            return read_report(content.read(limit), "report")
    except InvalidInput as refusal:
        raise NoReport(f"The tests' report cannot be read. {refusal.problems[0].message}") from None
    finally:
        os.close(descriptor)


def parse_log(parser: Path, log: str) -> list[CaseResult]:
    """A parser that fails on an empty log too is broken. Otherwise the log is to blame."""
    command = [sys.executable, "-I", "-S", "-c", _CALL_PARSER, str(parser), str(_PARSER_SECONDS)]
    answer = subprocess.run(command, input=log.encode(), capture_output=True, check=False)
    if answer.returncode < 0:
        raise NoReport("The tests' output took too long to read.")
    if answer.returncode:
        raise BrokenCheck("The task's log parser failed.", answer.stderr.decode(errors="replace"))
    if isinstance(statuses := json.loads(answer.stdout), str):
        raise NoReport(f"The tests' output cannot be read: {statuses}.")
    if not statuses:
        raise NoReport("The tests' output names no test.")
    return [
        CaseResult(name, _STATUSES.get(status.upper(), Status.FAILED))
        for name, status in statuses.items()
    ]
