"""Run a task's tests once, in a fresh environment, on the project with some changes."""

from dataclasses import dataclass

from fullpass_formats.benchmarks.task_settings import Suite
from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.files.trees import read_tree
from fullpass_formats.grades.suite_reports import CaseResult
from fullpass_formats.limits import DEFAULT_LIMITS
from grading.environments.projects import Project
from grading.evidence import printable
from grading.patches.changes import Changes, with_emptied_folders
from grading.sandbox.bubblewrap import Sandbox
from grading.sandbox.execution import KEPT_OUTPUT_BYTES, Completed
from grading.sandbox.soundness import on_sound_machine
from grading.suites.criteria import ListedTests
from grading.suites.reports import NoReport, parse_log, read_report_file

# A log parser needs all of the output, since each test's result is a line of it.
_KEPT_LOG_BYTES = 32 * 2**20
# Runners are slower when every test fails, since they describe each failure.
_SLOWER_WHEN_FAILING = 2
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
                tests.seconds * (_SLOWER_WHEN_FAILING if failing else 1),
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
