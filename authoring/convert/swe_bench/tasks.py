"""Write one SWE-bench instance as a task."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from authoring.convert.converter import Converter, LeftOut, Request, write_json
from authoring.convert.swe_bench import commands, packages
from authoring.convert.swe_bench.harness import SweBenchPackage
from authoring.convert.swe_bench.instances import Instance, read_instances
from authoring.convert.swe_bench.repositories import Repositories
from fullpass_formats.benchmarks.task_files import list_commit, read_objects
from fullpass_formats.benchmarks.task_ids import folded
from fullpass_formats.benchmarks.task_settings import TASK_FILE
from grading.faults import SubmissionFault
from grading.patches.applying import apply_patch
from grading.patches.changes import lay_changes
from grading.patches.reading import named_files
from grading.sandbox.bubblewrap import Sandbox
from grading.sandbox.scratch import scratch_folder

_VERIFIED_TASKS = 500
# The official harness's limit.
_SECONDS = 1800
_PARSER_FILE = "log_parser.py"
_CAVEATS = [
    "Only tasks whose reference patch passes in this site's sandbox are here, so scores are not "
    "comparable with those on the whole of SWE-bench.",
    "Unlike SWE-bench's own harness, this site drops changes to the tests' folders, and counts "
    "a skipped test as not passed.",
]
_CAVEATS_WITH_IMAGES = [
    "Unlike SWE-bench's own harness, this site runs the tests with no network, and takes a pass "
    "back if the tests still pass when they are made to fail.",
]


def open_swe_bench(request: Request) -> Converter | None:
    instances = read_instances(request.source) if request.source.is_file() else None
    return SweBenchConverter(instances, request) if instances else None


class SweBenchConverter(Converter):
    def __init__(self, instances: list[Instance], request: Request) -> None:
        self._instances = {instance.instance_id: instance for instance in instances}
        self._namespace, self._sandboxed = request.images, request.options.sandbox
        self._harness = SweBenchPackage(request.swebench, needs_versions=not request.images)
        self.runs_references = not request.images
        self.variant = "with its official images" if request.images else ""
        asked = set(map(folded, request.task_ids))
        wanted = [each for each in instances if not asked or folded(each.instance_id) in asked]
        folder = request.out / "repositories"
        self._repositories = Repositories(folder, request.repositories, wanted)
        self.task_ids = list(self._instances)
        # Only the Verified set rates its tasks' difficulty.
        verified = all(instance.difficulty for instance in instances)
        self.settings = {
            "name": "SWE-bench Verified" if verified else "SWE-bench",
            "description": "Real GitHub issues, each graded by the tests that came with its fix.",
            "criteria": "public",
            "caveats": _CAVEATS_WITH_IMAGES if request.images else _CAVEATS,
        }
        if verified:
            # A file may have been cut to some of them, and the board must still say so.
            self.settings["subset_of"] = max(_VERIFIED_TASKS, len(instances))

    def write_case(self, task_id: str, case: Path) -> None:
        instance = self._instances[task_id]
        specification = self._harness.specification(instance)
        repository = self._repositories.holding(instance)
        snapshot = _Snapshot(repository, instance.base_commit)
        passing = sorted(set(instance.pass_to_pass) - set(instance.fail_to_pass))
        endings = self._harness.data_endings
        running: dict[str, Any]
        if self._namespace:
            environment = {"image": _image_of(instance, self._namespace)}
            # No reference is run to learn which tests it skips, so the harness's own rule holds.
            command = commands.image_command(instance, specification, endings)
            running = {"command": command, "may_skip": passing}
        else:
            setup = commands.setup_command(instance, specification)
            environment = self._environment(instance, snapshot, setup)
            command = commands.suite_command(instance, specification, endings)
            running = {"command": command, "setup": setup}
        tests = running | {
            "seconds": _SECONDS,
            "log_parser": _PARSER_FILE,
            "removed": self._write_hidden_files(instance, snapshot, case / "hidden"),
            # By name, as imports number them.
            "fail_to_pass": sorted(instance.fail_to_pass),
            "pass_to_pass": passing,
        }
        labels = {"repository": instance.repo, "difficulty": instance.difficulty}
        settings = {
            "labels": {name: label for name, label in labels.items() if label},
            "repository": {"path": os.path.relpath(repository, case), "commit": snapshot.commit},
            "environment": environment,
            "tests": {key: value for key, value in tests.items() if value},
        }
        write_json(case / TASK_FILE, settings)
        write_json(case / "user_queries.json", [{"text": instance.problem_statement}])
        (case / "solution.patch").write_bytes(instance.patch.encode())
        (case / _PARSER_FILE).write_text(self._harness.log_parser(instance), encoding="utf-8")

    def first_failure_command(self, task_id: str, command: str) -> str:
        return commands.stopping_at_first_failure(self._instances[task_id], command)

    def _environment(self, instance: Instance, snapshot: "_Snapshot", setup: str) -> dict[str, Any]:
        frozen = self._harness.frozen_environment(instance)
        python, pins = packages.python_and_pins(frozen, instance.repo.partition("/")[2])
        if setup:
            files = snapshot.read(["pyproject.toml", "setup.py"])
            needed = packages.build_requirements(files.get("pyproject.toml", b""))
            needed += _sphinx_extensions(instance, setup, b"".join(files.values()).decode())
            pins = packages.with_missing(pins, needed, python)
        return {"python": python, "pip": pins, "pip_dependencies": False}

    def _write_hidden_files(
        self, instance: Instance, snapshot: "_Snapshot", hidden: Path
    ) -> list[str]:
        """Write the files that the test patch adds or changes, and return those that it deletes."""
        content, log = instance.test_patch.encode(), list[str]()
        with scratch_folder() as scratch:
            (patch := scratch / "test.patch").write_bytes(content)
            before = {}
            for number, (path, old) in enumerate(snapshot.read(named_files(content)).items()):
                before[path] = scratch / f"{number}.old"
                before[path].write_bytes(old)
            sandbox = Sandbox(scratch, enabled=self._sandboxed)
            try:
                changes = apply_patch(patch, before, sandbox, log.append)
            except SubmissionFault:
                changes = {}
            if not changes:
                raise LeftOut("Its test patch is empty or does not apply.", "\n".join(log))
            hidden.mkdir()
            lay_changes({path: file for path, file in changes.items() if file}, hidden)
        return sorted(path for path, file in changes.items() if file is None)


class _Snapshot:
    def __init__(self, repository: Path, commit: str) -> None:
        self.commit, self._repository = commit, repository
        self._files = list_commit(repository, commit)

    def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        """Those of the files that exist."""
        found = {path: self._files[path].digest for path in paths if path in self._files}
        return dict(zip(found, read_objects(self._repository, found.values()), strict=True))


def _image_of(instance: Instance, namespace: str) -> str:
    """The harness's name for it. Docker Hub allows no double underscore."""
    name = instance.instance_id.lower().replace("__", "_1776_")
    return f"{namespace.rstrip('/')}/sweb.eval.x86_64.{name}:latest"


def _sphinx_extensions(instance: Instance, setup: str, metadata: str) -> list[str]:
    """Sphinx's frozen files omit them. The harness's own steps say how new they may be."""
    if instance.repo != "sphinx-doc/sphinx":
        return []
    names = set(re.findall(r"sphinxcontrib-[a-z]+", metadata)) - {"sphinxcontrib-websupport"}
    caps = dict(re.findall(r"(sphinxcontrib-[a-z]+)[>=.,\d]*(<=[\d.]+)", setup))
    return [name + caps.get(name, "") for name in names]
