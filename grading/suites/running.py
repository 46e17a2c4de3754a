"""Run a task's tests once, in the sandbox, on the project with some changes."""

from dataclasses import dataclass, replace

from fullpass_formats.benchmarks.task_settings import Suite
from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.files.trees import read_tree
from fullpass_formats.grades.suite_reports import CaseResult
from grading.environments.python import INSTALLED
from grading.environments.runtime import Runtime
from grading.environments.store import Store
from grading.evidence import printable
from grading.patches.changes import Changes, with_emptied_folders
from grading.sandbox.bubblewrap import Sandbox
from grading.sandbox.execution import KEPT_OUTPUT_BYTES, Completed, run
from grading.sandbox.soundness import on_sound_machine
from grading.suites.commands import shell_command
from grading.suites.criteria import ListedTests
from grading.suites.projects import prepared_project
from grading.suites.reports import NoReport, parse_log, read_report_file
from grading.suites.workspaces import Workspaces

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
    """The sandbox holds the project, the environment and the hidden files, and nothing else."""

    def __init__(
        self, task: Task, tests: Suite, runtime: Runtime, store: Store, sandbox: Sandbox
    ) -> None:
        self._task, self._tests, self._sandbox = task, tests, sandbox
        self.project = prepared_project(task, runtime, store, sandbox)
        if tests.setup:
            installed = store.share(self.project.installed, at=INSTALLED)
            runtime = replace(runtime, readable=(*runtime.readable, installed))
        self._runtime = runtime
        self._workspaces = Workspaces(self.project, runtime, store, sandbox)
        original = self._workspaces.original
        self.starting = {path: original / path for path in self.project.digests}
        self.hidden = read_tree(task.hidden_folder) if task.hidden_folder.is_dir() else {}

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
        # The ending is for runners that add one to a name without it. Content decides the format.
        report = sandbox.new_folder() / ("report.json" if "ctrf" in tests.command else "report.xml")
        command = shell_command(
            tests.command,
            [
                self._workspaces.new(
                    [with_emptied_folders(changes, self.starting, self.hidden), hidden]
                )
            ],
            self._runtime,
            sandbox,
            self.project.installed,
            variables={**_RUNNER_SETTINGS, **tests.variables, "FULLPASS_REPORT": str(report)},
            writable=[report.parent],
        )
        kept = _KEPT_LOG_BYTES if tests.log_parser else KEPT_OUTPUT_BYTES
        seconds = tests.seconds * (_SLOWER_WHEN_FAILING if failing else 1)
        process = run(sandbox, command, seconds, kept_bytes=kept)
        try:
            if tests.log_parser:
                results = parse_log(self._task.folder / tests.log_parser, process.output, sandbox)
            else:
                results = read_report_file(report)
        except NoReport as reason:
            return SuiteRun(process, [], printable(str(reason), 1000))
        return SuiteRun(process, results)
