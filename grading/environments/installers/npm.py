"""Find Node and npm, and install an app's dependencies without running any of its code."""

import json
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from grading.faults import BuildFailed, NodeUnavailable, PlatformFault, RegistryOutage
from grading.options import GradingOptions, node_search_path
from grading.sandbox.bubblewrap import SYSTEM_PATH, Command, Sandbox, is_system
from grading.sandbox.execution import KILLED_STATUSES, Completed, run, run_soundly
from grading.sandbox.proxy import address_of, allow_only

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


# A package.json or a lock file.
Json = dict[str, Any]

_FLAGS = (
    *("--ignore-scripts", "--git=/bin/false", "--no-audit", "--no-fund", "--prefer-offline"),
    *("--fetch-retries=1", "--fetch-retry-mintimeout=500", "--fetch-timeout=60000"),
    "--loglevel=http",
)
_ERROR_CODE = re.compile(r"^npm (?:error|ERR!) code (\S+)", re.MULTILINE)
_GOT_A_SIGNAL = re.compile(r"^npm (?:error|ERR!) signal SIG", re.MULTILINE)
_REQUEST_LINE = re.compile(r"^npm http .*\n", re.MULTILINE)
# npm skips an optional package that it cannot fetch, and the build then fails for lack of it.
_GAVE_UP = re.compile(
    r"^npm http fetch GET (5\d\d |429 |\S+ attempt 2 failed(?! with EINTEGRITY))", re.MULTILINE
)
# What npm says of a package.json or lock file that cannot be met. Any other code is ours.
_SUBMISSION_CODES = re.compile(
    r"E404|ETARGET|ENOVERSIONS|ERESOLVE|EOVERRIDE|EINTEGRITY|EJSONPARSE|EUSAGE|EMISSINGTARGET"
    r"|EBAD(PLATFORM|ENGINE)|EINVALID\w+|EUNSUPPORTED\w+|EALLOW\w+|ERR_INVALID_\w+"
    # The exit status of git, which is disabled, for a dependency of a dependency.
    r"|\d+"
)
# Every registry that mirrors npm's has this package, as npm itself depends on it.
_KNOWN_PACKAGE = "semver"


class Installer:
    """Its downloads are shared with no other installer."""

    def __init__(self, sandbox: Sandbox, node: Node, options: GradingOptions) -> None:
        self._sandbox = sandbox
        self._node = node
        self._options = options
        self._cache = sandbox.new_folder()
        self._authorities = copy_authorities(sandbox)

    def install(self, files: dict[str, Json], log: Callable[[str], None]) -> Path:
        """Install what the manifest and lock file in `files` ask for; return node_modules."""
        folder = self._sandbox.new_folder()
        for name, content in files.items():
            (folder / name).write_text(json.dumps(content))
        self._sandbox.chown(folder)
        # Not `npm ci`, which refuses a lock file that lags behind package.json.
        for arguments in (["install"], ["install", "--legacy-peer-deps"]):
            result, refused = self._npm(arguments, folder)
            log(f"$ npm {' '.join(arguments)}\n{_REQUEST_LINE.sub('', result.output)}")
            if _error_code(result) != "ERESOLVE":
                break
        # With an error code, npm may be quoting the app's own words.
        caught_a_signal = _GOT_A_SIGNAL.search(result.output) and not _error_code(result)
        if not (result.ok or result.exceeded) and (
            result.status in KILLED_STATUSES or caught_a_signal
        ):
            # None of the app's code has run, so it cannot have sent the signal.
            raise PlatformFault("One of the grader's processes was killed.", result.output[-8000:])
        if refused and not result.ok:
            raise BuildFailed(
                f"A dependency comes from {', '.join(refused)}. "
                "Only packages from the npm registry are installed."
            )
        if not result.ok or (not refused and _GAVE_UP.search(result.output)):
            raise self._fault(result)
        return folder / "node_modules"

    def _npm(self, arguments: list[str], folder: Path) -> tuple[Completed, list[str]]:
        """Run npm. Also returns the hosts that it was kept from."""
        registry = self._options.npm_registry
        if not registry:
            raise NodeUnavailable("npm names no usable registry. Set FULLPASS_NPM_REGISTRY.")
        places = [f"--registry={registry}", f"--cache={self._cache}", f"--prefix={folder}"]
        command = self._node.command(["npm", *arguments, *_FLAGS, *places], folder)
        command = replace(command, writable=[self._cache])
        if self._authorities:
            command = replace(
                command,
                readable=[*command.readable, self._authorities],
                environment={**command.environment, "NODE_EXTRA_CA_CERTS": str(self._authorities)},
            )
        with allow_only(self._sandbox, {address_of(registry)}) as proxy:
            result = run(self._sandbox, proxy.connect(command), self._options.install_seconds)
        return result, sorted({host for host, _ in proxy.refused})

    def _fault(self, result: Completed) -> BuildFailed | RegistryOutage:
        self._node.verify()
        if result.exceeded in ("memory", "disk"):
            return BuildFailed(f"Installing the dependencies took too much {result.exceeded}.")
        code = _error_code(result)
        # npm gives no code for some malformed lock files.
        blamed = _SUBMISSION_CODES.fullmatch(code) if code else "npm error" in result.output
        answered = not result.exceeded and not _GAVE_UP.search(result.output)
        # A wrong registry address answers 404 too, to everything.
        if blamed and answered and (code != "E404" or self._registry_has_packages()):
            return BuildFailed(
                f"The dependencies could not be installed ({code or 'npm failed'}). "
                "The build log has npm's reason."
            )
        return RegistryOutage(
            "The grader could not get packages from the npm registry.", result.output[-8000:]
        )

    def _registry_has_packages(self) -> bool:
        result, _ = self._npm(["view", _KNOWN_PACKAGE, "name"], self._sandbox.new_folder())
        return result.ok


def _error_code(result: Completed) -> str | None:
    found = _ERROR_CODE.search(result.output)
    return found[1] if found else None


def copy_authorities(sandbox: Sandbox) -> Path | None:
    """The operator's own certificate authorities, which a private mirror may need."""
    named = {os.environ.get(name, "") for name in ("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE")}
    bundles = [Path(name) for name in sorted(named) if Path(name).is_file()]
    if not bundles:
        return None
    copy = sandbox.new_folder() / "authorities.pem"
    copy.write_bytes(b"\n".join(bundle.read_bytes() for bundle in bundles))
    sandbox.chown(copy.parent)
    return copy
