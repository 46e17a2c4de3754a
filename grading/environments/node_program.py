"""Find Node and npm, wherever they were installed, and offer them inside the sandbox."""

import json
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from grading.faults import NodeUnavailable, PlatformFault
from grading.options import node_search_path
from grading.sandbox.bubblewrap import SYSTEM_PATH, Command, Sandbox, is_system
from grading.sandbox.execution import run_soundly

_ENVIRONMENT = {
    "NO_COLOR": "1",
    "NEXT_TELEMETRY_DISABLED": "1",
    "npm_config_update_notifier": "false",
}


class Node:
    """Only Node's own files are shared: its prefix may be a home folder full of other things."""

    def __init__(self, sandbox: Sandbox, program: Path | None = None) -> None:
        self._sandbox = sandbox
        node, self._version = _find_node(program)
        self.program = node
        npm = self._npm = _find_npm(node)
        self._bin = sandbox.new_folder()
        (self._bin / "node").symlink_to(node)
        for name in ("npm", "npx"):
            (self._bin / name).symlink_to(npm / "bin" / f"{name}-cli.js")
        for name in ("pnpm", "yarn"):
            shutil.copyfile(Path(__file__).with_name("package_manager.cjs"), self._bin / name)
            (self._bin / name).chmod(0o755)
        self.own_files = [node, *_private_libraries(node)]
        self._files = [self._bin, npm, *self.own_files]

    def command(self, arguments: Sequence[str], folder: Path) -> Command:
        environment = {"PATH": f"{self._bin}:{SYSTEM_PATH}", **_ENVIRONMENT}
        return Command(arguments, folder, readable=self._files, environment=environment)

    def versions(self) -> list[str]:
        """Node's and npm's, found without starting either again."""
        return [self._version, json.loads((self._npm / "package.json").read_bytes())["version"]]

    def verify(self) -> str:
        """Prove that both run in the sandbox, and return their versions."""
        script = 'npm=$(npm --version) && echo "Node $(node --version), npm $npm"'
        command = self.command(["sh", "-c", script], self._sandbox.new_folder())
        result = run_soundly(self._sandbox, command, 60)
        if not result.ok:
            raise NodeUnavailable("Node does not run in the grader's sandbox.", result.output)
        return result.output.strip().splitlines()[-1]


def _find_node(program: Path | None) -> tuple[Path, str]:
    if found := program or shutil.which("node", path=node_search_path()):
        # What is on PATH may be a version manager's shim.
        question = "process.version + ' ' + process.execPath"
        asked = subprocess.run([found, "-p", question], capture_output=True, text=True, check=False)
        if asked.returncode == -signal.SIGKILL:
            raise PlatformFault("One of the grader's processes was killed.")
        if asked.returncode == 0:
            version, _, path = asked.stdout.strip().partition(" ")
            return Path(path).resolve(), version
    raise NodeUnavailable("Apps with a build script need Node, and the grader has none.")


def _find_npm(node: Path) -> Path:
    candidates = [node.parent.parent / "lib/node_modules/npm"]
    if found := shutil.which("npm"):
        candidates.append(Path(found).resolve().parent.parent)
    for folder in candidates:
        if (folder / "bin/npm-cli.js").is_file():
            return folder.resolve()
    raise NodeUnavailable("Apps with a build script need npm, and the grader has none.")


def _private_libraries(node: Path) -> list[Path]:
    """The shared libraries that conda's or Homebrew's Node keeps outside the system's folders."""
    if is_system(node) or not shutil.which("ldd"):
        return []
    listing = subprocess.run(["ldd", node], capture_output=True, text=True, check=False).stdout
    return sorted({Path(os.path.normpath(path)) for path in re.findall(r"(/\S+) \(0x", listing)})
