"""Copy an app, give it its dependencies, and run its build script.

A build has no network, so Next.js reads Google Fonts' style sheets from a file. Which ones it wants
shows only in the output of a build that failed for lack of them.
"""

import json
import platform
import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from grading.build.files import copy_files
from grading.build.manifest import has_build_script, install_files, read_manifest
from grading.build.node_version import require_new_enough_node
from grading.cache import key_of
from grading.cdn import Blocked, Gateway
from grading.environments.installers.npm import Installer, Json, Node
from grading.environments.installers.runtime import Runtime
from grading.environments.store import Store
from grading.faults import BuildFailed, DiskFull
from grading.options import GradingOptions
from grading.sandbox.bubblewrap import SYSTEM_PATH, Command, Sandbox
from grading.sandbox.execution import Completed, run
from grading.sandbox.scratch import remove_tree
from grading.sandbox.soundness import on_sound_machine
from grading.settings.cdn import CdnOptions

MAX_REBUILDS = 2
MAX_SHEETS = 50
_SHEET_ADDRESS = re.compile(r"https://fonts\.googleapis\.com/css2\?[\w+:;,.@=&%-]+&display=\w+")


class GoogleFonts:
    """What one task's builds have asked for so far."""

    def __init__(self, sandbox: Sandbox, options: CdnOptions) -> None:
        self._sandbox, self._options = sandbox, options
        self._sheets: dict[str, str] = {}
        self._offering = False

    def fetch_wanted(self, output: str) -> bool:
        """Fetch what a failed build says that it lacked. True if it should be tried again."""
        if "next/font" not in output or "fonts.googleapis.com" not in output:
            return False
        wanted = sorted(set(_SHEET_ADDRESS.findall(output)) - self._sheets.keys())
        if len(self._sheets) + len(wanted) > MAX_SHEETS:
            raise BuildFailed(f"The build asks for more than {MAX_SHEETS} Google fonts.")
        gateway = Gateway(self._options)
        try:
            self._sheets |= {address: _sheet(gateway, address) for address in wanted}
        finally:
            gateway.disconnect()
        # Next.js 15 names an address only once it has looked for it in the file.
        was_offering, self._offering = self._offering, True
        return bool(wanted) or not was_offering

    def offered_to(self, command: Command) -> Command:
        if not self._offering:
            return command
        folder = self._sandbox.new_folder()
        file = folder / "fonts.js"
        file.write_text(f"module.exports = {json.dumps(self._sheets)};")
        self._sandbox.chown(folder)
        environment = {**command.environment, "NEXT_FONT_GOOGLE_MOCKED_RESPONSES": str(file)}
        return replace(command, readable=[*command.readable, folder], environment=environment)


def _sheet(gateway: Gateway, address: str) -> str:
    try:
        answer = gateway.get(address)
    except Blocked as reason:
        message = f"A font for next/font/google was not fetched: {reason}. Use next/font/local."
        raise BuildFailed(message) from None
    if answer.status != 200:
        raise BuildFailed(f"Google Fonts answered {answer.status} for a font of next/font/google.")
    # Next.js would download each file named after "src: url(". Without the space it leaves the
    # address as it is, and the page loads the font as it would from any CDN.
    return answer.body.decode(errors="replace").replace("src: url(", "src:url(")


Log = Callable[[str], None]

# An .npmrc can name programs to run, and node_modules is ours to make.
_NEVER_BUILT_WITH = (".npmrc", "node_modules", ".git")
_FULL_DISK_BYTES = 64 * 2**20

# A range can come to mean a newer version, also under a lock file that lags behind package.json.
MAX_AGE_SECONDS = 24 * 3600
_LOG = "install.log"


@dataclass
class BuildWorkspace:
    """One attempt at building an app."""

    folder: Path
    install_log: list[str] = field(default_factory=list)
    build_log: list[str] = field(default_factory=list)
    # None if the app has no build script.
    result: Completed | None = None

    @property
    def failed(self) -> bool:
        return self.result is not None and not self.result.ok


class BuildWorkspaces:
    """`runtime` gives the task's environment, and is first called when something has to run."""

    def __init__(
        self, sandbox: Sandbox, options: GradingOptions, runtime: Callable[[], Runtime]
    ) -> None:
        self._sandbox, self._options, self._get_runtime = sandbox, options, runtime
        self._fonts = GoogleFonts(sandbox, options.cdn)

    def built(self, app: Path, log: Log, on_stage: Callable[[str], None]) -> BuildWorkspace:
        """A copy of `app` in which the build has succeeded. Raises BuildFailed otherwise."""
        attempts: list[BuildWorkspace] = []

        def attempt() -> BuildWorkspace:
            if attempts:
                remove_tree(attempts[-1].folder)
            attempts.append(BuildWorkspace(self._sandbox.new_folder()))
            # To the caller, the repeats are part of the first attempt's last stage.
            self._build(app, attempts[-1], on_stage if len(attempts) == 1 else lambda _: None)
            return attempts[-1]

        try:
            workspace = on_sound_machine(attempt, lambda workspace: workspace.failed)
            self._require_success(workspace)
        except BaseException:
            remove_tree(attempts[-1].folder)
            raise
        finally:
            for text in (*attempts[-1].install_log, *attempts[-1].build_log):
                log(text)
            if len(attempts) > 1:
                log(f"This was attempt {len(attempts)}, after trouble on the grader's machine.")
        return workspace

    def command(self, arguments: Sequence[str], folder: Path, *, with_node: bool) -> Command:
        runtime = self._runtime
        base = self.node.command(arguments, folder) if with_node else Command(arguments, folder)
        path = [*map(str, runtime.programs), base.environment.get("PATH", SYSTEM_PATH)]
        return Command(
            arguments,
            folder,
            readable=list(dict.fromkeys([*base.readable, *runtime.readable])),
            environment={**base.environment, **runtime.variables, "PATH": ":".join(path)},
        )

    @cached_property
    def node(self) -> Node:
        """The one that the task's environment names, or else the machine's."""
        return Node(self._sandbox, self._runtime.node)

    @cached_property
    def _runtime(self) -> Runtime:
        return self._get_runtime()

    @cached_property
    def _dependencies(self) -> "Dependencies":
        return Dependencies(self._sandbox, self.node, self._options)

    def _build(self, app: Path, workspace: BuildWorkspace, on_stage: Callable[[str], None]) -> None:
        folder, manifest = workspace.folder, read_manifest(app)
        copy_files(app.resolve(), folder, ignored=_NEVER_BUILT_WITH)
        if manifest.pop("devEngines", None):
            # npm refuses to run scripts if this names another package manager.
            (folder / "package.json").write_text(json.dumps(manifest))
        self._sandbox.chown(folder)
        if files := install_files(folder):
            on_stage("installing")
            modules = self._dependencies.provide(files, workspace.install_log.append)
            if modules.exists():
                modules.rename(folder / "node_modules")
        for add in self._runtime.additions:
            add(folder)
            self._sandbox.chown(folder)
        if has_build_script(manifest):
            on_stage("building")
            workspace.result = self._run_script(folder, workspace.build_log.append)

    def _run_script(self, folder: Path, log: Log) -> Completed:
        result = self._run_once(folder, log)
        for _ in range(MAX_REBUILDS):
            if result.ok or result.exceeded or not self._fonts.fetch_wanted(result.output):
                break
            log("Building again, with Google's fonts supplied by the grader.")
            result = self._run_once(folder, log)
        return result

    def _run_once(self, folder: Path, log: Log) -> Completed:
        command = self.command(["npm", "run", "build"], folder, with_node=True)
        result = run(self._sandbox, self._fonts.offered_to(command), self._options.build_seconds)
        log(f"$ npm run build\n{result.output}")
        return result

    def _require_success(self, workspace: BuildWorkspace) -> None:
        result = workspace.result
        if result is None or result.ok:
            return
        # Rule out a platform fault before this becomes a score.
        if not result.exceeded:
            if shutil.disk_usage(workspace.folder).free < _FULL_DISK_BYTES:
                raise DiskFull("The grader's disk is full.")
            require_new_enough_node("\n".join(workspace.install_log), result.output)
        self.node.verify()
        limits, seconds = self._sandbox.limits, self._options.build_seconds
        reasons = {
            "time": f"The build did not finish within {seconds:g} seconds.",
            "memory": f"The build used more than {limits.memory_bytes // 2**20} MiB of memory.",
            "disk": f"The build wrote more than {limits.disk_bytes // 2**20} MiB.",
            None: f"The build script ended with status {result.status}. See the build log.",
        }
        raise BuildFailed(reasons[result.exceeded])


class Dependencies:
    def __init__(self, sandbox: Sandbox, node: Node, options: GradingOptions) -> None:
        self._sandbox, self._node, self._options = sandbox, node, options

    def provide(self, files: dict[str, Json], log: Callable[[str], None]) -> Path:
        """A node_modules for the manifest and lock file in `files`, which is the caller's alone."""
        options = self._options
        system = [platform.machine(), platform.libc_ver(), options.sandbox]
        key = key_of("dependencies", files, options.npm_registry, self._node.versions(), system)
        lines: list[str] = []

        def install() -> Path:
            # With an empty npm cache, so that what others will get owes nothing to another install.
            installer = Installer(self._sandbox, self._node, options)
            try:
                folder = installer.install(files, lines.append).parent
            finally:
                log("\n".join(lines))
            with (folder / _LOG).open("x", encoding="utf-8") as kept:
                kept.write("\n".join(lines))
            return folder

        with Store(self._sandbox, options) as store:
            folder = store.copy_of(key, install, MAX_AGE_SECONDS)
        if not lines:
            self._sandbox.chown(folder)
            log("These dependencies were installed earlier, as follows.")
            log((folder / _LOG).read_text(encoding="utf-8"))
        return folder / "node_modules"
