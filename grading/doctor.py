"""Whether this machine can grade, and what to type if it cannot."""

import shlex
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from grading.browser.locate import find_chromium
from grading.build.node import Node
from grading.faults import BrowserUnavailable, PlatformFault, SandboxUnavailable
from grading.options import GradingOptions
from grading.sandbox.bubblewrap import Command, Sandbox
from grading.sandbox.execution import run
from grading.sandbox.scratch import scratch_folder

_PROBE_SECONDS = 60
# Kernel settings that block user namespaces: the value that blocks, and one that allows.
_NAMESPACE_SETTINGS = {
    "kernel.apparmor_restrict_unprivileged_userns": ("1", "0"),
    "kernel.unprivileged_userns_clone": ("0", "1"),
    "user.max_user_namespaces": ("0", "15000"),
}


@dataclass(frozen=True)
class Diagnosis:
    name: str
    ok: bool
    required: bool
    detail: str
    # Empty when `ok`.
    remedy: str = ""


def diagnose(options: GradingOptions) -> list[Diagnosis]:
    """Try each program for real, as grading would run it."""
    bubblewrap = _diagnosis("bubblewrap", options.sandbox, _try_sandbox, _sandbox_remedy())
    download = f"{shlex.quote(sys.executable)} -m playwright install --with-deps chromium"
    with scratch_folder() as scratch:
        # A broken sandbox is reported once, and not again for each program.
        sandbox = Sandbox(scratch, enabled=options.sandbox and bubblewrap.ok)
        return [
            _diagnosis("Chromium", True, lambda: _try_chromium(sandbox, options), download),
            bubblewrap,
            _diagnosis("Node", False, lambda: Node(sandbox).verify(), _install("nodejs npm")),
            _diagnosis("ffmpeg", False, _find_ffmpeg, _install("ffmpeg")),
        ]


def require_sandbox(options: GradingOptions) -> None:
    """Raise SandboxUnavailable unless bubblewrap works or the options do without it."""
    if options.sandbox:
        try:
            _try_sandbox()
        except SandboxUnavailable as fault:
            message = f"{fault} To mend it: {_sandbox_remedy()}"
            raise SandboxUnavailable(message, fault.detail) from None


def _diagnosis(name: str, required: bool, attempt: Callable[[], str], remedy: str) -> Diagnosis:
    try:
        return Diagnosis(name, True, required, attempt())
    except PlatformFault as fault:
        return Diagnosis(name, False, required, f"{fault} {fault.detail[-500:]}".strip(), remedy)


def _find_ffmpeg() -> str:
    if found := shutil.which("ffmpeg"):
        return found
    raise PlatformFault("Without it, a model judge is shown no frames of attached videos.")


def _try_sandbox() -> str:
    with scratch_folder() as scratch:
        sandbox = Sandbox(scratch)
        result = run(sandbox, Command(["true"], sandbox.new_folder()), _PROBE_SECONDS)
    if not result.ok:
        raise SandboxUnavailable(f"bubblewrap cannot make a sandbox ({result.output.strip()}).")
    return "A sandbox starts."


def _try_chromium(sandbox: Sandbox, options: GradingOptions) -> str:
    program = find_chromium(options)
    command = Command([str(program), "--version"], sandbox.new_folder(), readable=[program.parent])
    result = run(sandbox, command, _PROBE_SECONDS)
    if not result.ok or not result.output.strip():
        raise BrowserUnavailable(f"{program} does not run.", result.output)
    return f"{result.output.strip().splitlines()[-1]} at {program}"


def _sandbox_remedy() -> str:
    if not (shutil.which("bwrap") and shutil.which("prlimit") and shutil.which("setpriv")):
        return _install("bubblewrap util-linux")
    for name, (blocking, allowing) in _NAMESPACE_SETTINGS.items():
        setting = Path("/proc/sys", *name.split("."))
        if setting.exists() and setting.read_text().strip() == blocking:
            return f"sudo sysctl -w {name}={allowing}"
    return (
        "allow user namespaces; for a container, docker run --security-opt seccomp=unconfined "
        "--security-opt apparmor=unconfined --security-opt systempaths=unconfined"
    )


def _install(packages: str) -> str:
    for manager, verb in (("dnf", "install"), ("pacman", "-S"), ("zypper", "install")):
        if shutil.which(manager):
            return f"sudo {manager} {verb} {packages}"
    return f"sudo apt-get install {packages}"
