"""Read what a run of the tests left: its report, or its log through the task's own parser."""

import json
from pathlib import Path

from fullpass_formats.grades.suite_reports import CaseResult, Status, read_report
from fullpass_formats.problems import InvalidInput
from grading.faults import BrokenCheck, SandboxUnavailable
from grading.sandbox.bubblewrap import Sandbox
from grading.sandbox.execution import KILLED_STATUSES, run
from grading.sandbox.own_python import python_command

_PARSER_SECONDS = 120
_MOST_ANSWER_BYTES = 64 * 2**20
_CALL_PARSER = """
import json, os, runpy, sys
answer = os.fdopen(os.dup(1), "w")
for stream in (1, 2):
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
try:
    parse = runpy.run_path("parser.py")["parse"]
    try:
        statuses = parse(open("log", encoding="utf-8", newline="").read())
    except Exception as error:
        parse("")
        json.dump(repr(error), answer)
    else:
        json.dump({str(name): str(status) for name, status in statuses.items()}, answer)
    answer.flush()
finally:
    sys.stderr = answer
"""
_STATUSES = {"PASSED": Status.PASSED, "SKIPPED": Status.SKIPPED, "XFAIL": Status.EXPECTED_FAILURE}


class NoReport(Exception):
    """The tests left nothing that can be read. The message is as hidden as the criteria."""


def read_report_file(file: Path | None) -> list[CaseResult]:
    """There is none either if the submission put a link, a pipe or a huge file in its place."""
    if file is None:
        raise NoReport("The tests left no report.")
    try:
        return read_report(file.read_bytes(), "report")
    except InvalidInput as refusal:
        raise NoReport(f"The tests' report cannot be read. {refusal.problems[0].message}") from None


def parse_log(parser: Path, log: str, sandbox: Sandbox) -> list[CaseResult]:
    """A parser that fails on an empty log too is broken. Otherwise the log is to blame.

    It has a sandbox of its own, since anyone may have written the benchmark.
    """
    command = python_command(sandbox, _CALL_PARSER)
    (command.folder / "parser.py").write_bytes(parser.read_bytes())
    (command.folder / "log").write_bytes(log.encode())
    sandbox.chown(command.folder)
    answer = run(sandbox, command, _PARSER_SECONDS, _MOST_ANSWER_BYTES)
    # A log can be made to keep a regular expression busy for ever.
    if answer.exceeded or answer.status in KILLED_STATUSES:
        raise NoReport("The tests' output took too long to read.")
    if answer.sandbox_failed:
        raise SandboxUnavailable("The sandbox for the log parser did not start.", answer.output)
    if answer.status:
        raise BrokenCheck("The task's log parser failed.", answer.output)
    if isinstance(statuses := json.loads(answer.output), str):
        raise NoReport(f"The tests' output cannot be read: {statuses}.")
    if not statuses:
        raise NoReport("The tests' output names no test.")
    return [
        CaseResult(name, _STATUSES.get(status.upper(), Status.FAILED))
        for name, status in statuses.items()
    ]
