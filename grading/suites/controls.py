"""Control runs: what the tests do on this machine when no submitted code is there."""

import platform
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

from pydantic import TypeAdapter

from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.files.trees import digests_of, read_tree
from fullpass_formats.grades.suite_reports import CaseResult
from grading.cache import key_of
from grading.environments.store import Store
from grading.faults import PatchFailed, ReferenceFailed
from grading.patches.applying import apply_patch
from grading.patches.changes import Changes
from grading.sandbox.bubblewrap import SYSTEM_PATH, Sandbox
from grading.suites.criteria import ListedTests, tests_by_criterion
from grading.suites.inline_tests import InlineTests
from grading.suites.running import Runner, SuiteRun
from grading.suites.submission import SuiteFiles, changed_files
from grading.verifiers.failing_tests import made_to_fail, names_of_tests

# No submitted code sees a control, so its token need not be new.
CONTROL_TOKEN = "madetofail"
_RESULTS_FILE = "results.json"
_RESULTS = TypeAdapter(list[CaseResult])
# Installing or removing a tool changes one of these.
_SYSTEM_FOLDERS = (*SYSTEM_PATH.split(":"), "/usr/include", "/usr/lib", "/var/lib/dpkg")


class Controls:
    """They run the reference, or else the untouched project. Each is kept for later submissions."""

    def __init__(
        self, task: Task, runner: Runner, files: SuiteFiles, store: Store, sandbox: Sandbox
    ) -> None:
        assert task.tests, "The task has tests."
        self._task, self._tests, self._runner = task, task.tests, runner
        self._files, self._store, self._sandbox = files, store, sandbox
        self._output = ""
        self.inline_tests = InlineTests(
            self._tests.listed, files, runner.starting, lambda: self.reference, sandbox.new_folder
        )

    @cached_property
    def reference(self) -> Changes:
        """Empty where the task has no solution, or one that does not apply."""
        task, changes = self._task, Changes()
        if task.solution_patch.is_file():
            with suppress(PatchFailed):
                starting = self._runner.starting
                changes = apply_patch(task.solution_patch, starting, self._sandbox, lambda _: None)
        elif task.solution_folder.is_dir():
            files = read_tree(task.solution_folder, links=True)
            changes = changed_files(files, self._runner.starting, self._runner.project.digests)
        restored = self._files.restored(changes, changes)
        return {path: file for path, file in changes.items() if path not in restored}

    @cached_property
    def titles(self) -> set[str]:
        """Those of the task's tests that can be made to fail."""
        inline = (names_of_tests(path, source) for path, source in self._rust_sources.items())
        return set[str]().union(*self._files.titles.values(), *inline)

    @property
    def _rust_sources(self) -> dict[str, bytes]:
        return {p: source for p, source in self.inline_tests.sources.items() if p.endswith(".rs")}

    @cached_property
    def plain(self) -> ListedTests:
        return self._results("plain", None)

    def failing(self, only: Collection[str] | None) -> ListedTests:
        return self._results(["failing", only and sorted(only)], only, is_failing=True)

    def run_failing(self, changes: Changes, token: str, only: Collection[str] | None) -> SuiteRun:
        """Run the tests on these changes, with every test, or `only` some, made to fail."""
        folder, rewritten = self._sandbox.new_folder(), Changes()
        for number, path in enumerate(self._files.titles):
            if content := made_to_fail(path, self._files.content(path, changes), token, only):
                rewritten[path] = file = folder / str(number)
                file.write_bytes(content)
        # Only the task's own are rewritten, so a submission's namesake of one would not fail.
        failing = {
            path: made_to_fail(path, source, token, only) or source
            for path, source in self._rust_sources.items()
        }
        return self._runner.run(changes, rewritten | self.inline_tests.grafted(changes, failing))

    def require_sound(self, failures: Mapping[str, str]) -> None:
        """A criterion that fails only by tests that the reference fails too is our failure."""
        if not (failures and self.reference):
            return
        broken = self.plain.failures()
        for names in tests_by_criterion(self._tests):
            if (failed := failures.keys() & names) and failed <= broken.keys():
                raise ReferenceFailed(
                    "The task's own solution fails its tests on this machine, which may lack a "
                    "program that they need.",
                    f"{broken[min(failed)]}\n{self._output[-4000:]}".strip(),
                )

    def _results(
        self, kind: object, only: Collection[str] | None, *, is_failing: bool = False
    ) -> ListedTests:
        def succeeds(folder: Path) -> bool:
            changes = self.inline_tests.restored(self.reference)
            if is_failing:
                run = self.run_failing(changes, CONTROL_TOKEN, only)
            else:
                run = self._runner.run(changes)
                self._output = run.process.output
            (folder / _RESULTS_FILE).write_bytes(_RESULTS.dump_json(run.results))
            if self.reference and not is_failing:
                return bool(run.results) and not ListedTests(self._tests, run.results).failures()
            return bool(run.results)

        folder = self._store.use_success(key_of("control", kind, self._key), succeeds)
        results = _RESULTS.validate_json((folder / _RESULTS_FILE).read_bytes())
        return ListedTests(self._tests, results)

    @cached_property
    def _key(self) -> str:
        task, runner = self._task, self._runner
        kept = {path: file for path, file in self.reference.items() if file}
        parser = {"": task.folder / self._tests.log_parser} if self._tests.log_parser else {}
        tools = [path.stat().st_mtime_ns for path in map(Path, _SYSTEM_FOLDERS) if path.exists()]
        return key_of(
            [version("fullpass"), platform.node(), tools, self._sandbox.enabled],
            [each and each.model_dump(mode="json") for each in (self._tests, task.environment)],
            [runner.project.digests, runner.project.image, sorted(self.reference)],
            [digests_of(files) for files in (runner.hidden, kept, parser)],
        )
