"""Build an app: as it stands if it is static, or with its build script."""

import json
import shutil
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from grading.build.dependencies import Dependencies
from grading.build.files import copy_files
from grading.build.fonts import MAX_REBUILDS, GoogleFonts
from grading.build.manifest import Json, has_build_script, install_files, read_manifest
from grading.build.node import Node
from grading.build.output import nothing_to_serve, output_folder, record_base_path
from grading.faults import BuildFailed, PlatformFault
from grading.options import GradingOptions
from grading.sandbox.bubblewrap import Sandbox
from grading.sandbox.execution import Completed, run
from grading.sandbox.scratch import remove_tree

Log = Callable[[str], None]

# An .npmrc can name programs to run, and node_modules is ours to make.
_NEVER_BUILT_WITH = (".npmrc", "node_modules", ".git")
_FULL_DISK_BYTES = 64 * 2**20


class Builder:
    """Builds the apps of one task. Never changes the folders that it is given."""

    def __init__(self, sandbox: Sandbox, options: GradingOptions) -> None:
        self._sandbox = sandbox
        self._options = options
        self._fonts = GoogleFonts(sandbox, options.cdn)

    def with_overlay(self, app: Path, overlay: Path) -> Path:
        """A scratch copy of `app` with `overlay` laid over it."""
        copy = self._sandbox.new_folder()
        copy_files(app.resolve(), copy)
        copy_files(overlay.resolve(), copy)
        return copy

    def build(self, app: Path, log: Log, on_stage: Callable[[str], None] = lambda _: None) -> Path:
        """Return the folder to serve, which holds index.html and regular files only."""
        manifest = read_manifest(app)
        if not has_build_script(manifest):
            if not (app / "index.html").is_file():
                raise nothing_to_serve(
                    manifest,
                    "The app has neither index.html nor a package.json with a build script "
                    "in its top folder.",
                )
            log("No build script, so the app is served as it stands.")
            return app
        workspace = self._sandbox.new_folder()
        try:
            copy_files(app.resolve(), workspace, ignored=_NEVER_BUILT_WITH)
            if manifest.pop("devEngines", None):
                # npm refuses to run scripts if this names another package manager.
                (workspace / "package.json").write_text(json.dumps(manifest))
            self._sandbox.hand_over(workspace)
            if files := install_files(workspace):
                on_stage("installing")
                modules = self._dependencies.provide(files, log)
                if modules.exists():
                    modules.rename(workspace / "node_modules")
            on_stage("building")
            self._run_script(workspace, log)
            return self._collect(workspace, manifest, log)
        finally:
            remove_tree(workspace)

    @cached_property
    def _node(self) -> Node:
        return Node(self._sandbox)

    @cached_property
    def _dependencies(self) -> Dependencies:
        return Dependencies(self._sandbox, self._node, self._options)

    def _run_script(self, workspace: Path, log: Log) -> None:
        result = self._run_once(workspace, log)
        for _ in range(MAX_REBUILDS):
            if result.ok or result.exceeded or not self._fonts.fetch_wanted(result.output):
                break
            log("Building again, with Google's fonts supplied by the grader.")
            result = self._run_once(workspace, log)
        if result.ok:
            return
        # Rule out our own failings before this becomes a score.
        if not result.exceeded and shutil.disk_usage(workspace).free < _FULL_DISK_BYTES:
            raise PlatformFault("The grader's disk is full.")
        self._node.verify()
        raise BuildFailed(self._explain(result))

    def _run_once(self, workspace: Path, log: Log) -> Completed:
        command = self._fonts.offered_to(self._node.command(["npm", "run", "build"], workspace))
        result = run(self._sandbox, command, self._options.build_seconds)
        log(f"$ npm run build\n{result.output}")
        return result

    def _explain(self, result: Completed) -> str:
        limits = self._sandbox.limits
        return {
            "time": f"The build did not finish within {self._options.build_seconds:g} seconds.",
            "memory": f"The build used more than {limits.memory_bytes // 2**20} MiB of memory.",
            "disk": f"The build wrote more than {limits.disk_bytes // 2**20} MiB.",
            None: f"The build script ended with status {result.status}. See the build log.",
        }[result.exceeded]

    def _collect(self, workspace: Path, manifest: Json, log: Log) -> Path:
        if not (output := output_folder(workspace)):
            raise nothing_to_serve(
                manifest,
                "The build left no index.html in dist/, build/ or out/. Links do not count.",
            )
        site = self._sandbox.new_folder()
        try:
            left_out = copy_files(output, site)
        except PermissionError:
            raise BuildFailed("The build left files that cannot be read.") from None
        for path in left_out[:20]:
            log(f"Not served, as it is a link or a special file: {path}")
        if base := record_base_path(site):
            log(f"Served at {base}, as the build expects.")
        return site
