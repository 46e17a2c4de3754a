"""Run a task's tests once, in a fresh environment, and read their report or log."""

import json
from dataclasses import dataclass
from pathlib import Path

from fullpass_formats.benchmarks.task_settings import Suite
from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.files.trees import read_tree
from fullpass_formats.grades.suite_reports import CaseResult, Status, read_report
from fullpass_formats.limits import DEFAULT_LIMITS
from fullpass_formats.problems import InvalidInput
from grading.environments.base import Project
from grading.evidence import printable
from grading.faults import BrokenCheck, SandboxUnavailable
from grading.patches.changes import Changes, with_emptied_folders
from grading.sandbox.bubblewrap import Sandbox, python_command
from grading.sandbox.execution import KEPT_OUTPUT_BYTES, KILLED_STATUSES, Completed, run
from grading.sandbox.soundness import on_sound_machine
from grading.suites.criteria import ListedTests
from grading.verifiers.failing_tests import SLOWER_WHEN_FAILING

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


# A log parser needs all of the output, since each test's result is a line of it.
_KEPT_LOG_BYTES = 32 * 2**20
# Without this, jest-junit does not say which file a test is in.
_RUNNER_SETTINGS = {"JEST_JUNIT_ADD_FILE_ATTRIBUTE": "true"}


@dataclass(frozen=True)
class SuiteRun:
    process: Completed
    results: list[CaseResult]
    # Why there are no results, if the tests left no report.
    no_report: str = ""


class Runner:
    """Each environment holds the project and the hidden files, and nothing else."""

    def __init__(self, task: Task, tests: Suite, project: Project, sandbox: Sandbox) -> None:
        self._task, self._tests, self._sandbox = task, tests, sandbox
        self.project, self.starting = project, project.starting
        hidden = task.hidden_folder
        self.hidden = read_tree(hidden, links=True) if hidden.is_dir() else {}

    def run(self, changes: Changes, failing: Changes | None = None) -> SuiteRun:
        """`failing` are test files that have been made to fail, laid over all the others.

        A failure counts only if the machine was sound while it happened.
        """

        def has_failed(run: SuiteRun) -> bool:
            results = ListedTests(self._tests, run.results)
            missing = not all(map(results.find, self._tests.listed))
            failed = missing if failing else results.failures()
            return bool(run.no_report or run.process.exceeded or failed)

        return on_sound_machine(lambda: self._run_once(changes, failing or {}), has_failed)

    def _run_once(self, changes: Changes, failing: Changes) -> SuiteRun:
        tests, sandbox = self._tests, self._sandbox
        hidden: Changes = {**dict.fromkeys(tests.removed), **self.hidden, **failing}
        merged = self.project.with_setup(changes, sandbox.new_folder())
        with self.project.start() as environment:
            self.project.apply(
                with_emptied_folders(merged, self.starting, self.hidden), environment
            )
            environment.put(hidden)
            # Some runners add an ending to a name without one. Content decides the format.
            report = f"{environment.logs}/report.{'json' if 'ctrf' in tests.command else 'xml'}"
            process = environment.exec(
                tests.command,
                tests.seconds * (SLOWER_WHEN_FAILING if failing else 1),
                variables={**_RUNNER_SETTINGS, **tests.variables, "FULLPASS_REPORT": report},
                kept_bytes=_KEPT_LOG_BYTES if tests.log_parser else KEPT_OUTPUT_BYTES,
            )
            found = environment.get(report, DEFAULT_LIMITS.json_bytes)
        try:
            if tests.log_parser:
                results = parse_log(self._task.folder / tests.log_parser, process.output, sandbox)
            else:
                results = read_report_file(found.get(report))
        except NoReport as reason:
            return SuiteRun(process, [], printable(str(reason), 1000))
        return SuiteRun(process, results)
