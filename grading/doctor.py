"""Whether this machine can grade, and what to type if it cannot."""

import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from grading.environments.installers.chromium import find_chromium
from grading.environments.installers.interpreters import machine_versions
from grading.environments.installers.node import missing_compiler_tools
from grading.environments.installers.npm import Node
from grading.environments.installers.tools import find_conda, find_uv
from grading.faults import BrowserUnavailable, NodeUnavailable, PlatformFault, SandboxUnavailable
from grading.options import GradingOptions
from grading.patches.applying import require_patch_programs
from grading.sandbox.bubblewrap import Command, Sandbox, find_program
from grading.sandbox.execution import run_soundly
from grading.sandbox.scratch import scratch_folder

KERNEL_SETTINGS = Path("/proc/sys")
# This is the first version that can limit the size of /tmp.
OLDEST_BUBBLEWRAP = (0, 7)
# Kernel settings that block user namespaces: the value that blocks, and one that allows.
_NAMESPACE_SETTINGS = {
    "kernel.unprivileged_userns_clone": ("0", "1"),
    "user.max_user_namespaces": ("0", "15000"),
}
_IN_A_CONTAINER = (
    "for a container, docker run --security-opt seccomp=unconfined "
    "--security-opt apparmor=unconfined --security-opt systempaths=unconfined"
)


def sandbox_remedy() -> str:
    try:
        bwrap, *_ = map(find_program, ("bwrap", "prlimit", "setpriv"))
    except SandboxUnavailable:
        return install_command("bubblewrap util-linux")
    if (version := bubblewrap_version()) and version < OLDEST_BUBBLEWRAP:
        return (
            f"{bwrap} is bubblewrap {dotted(version)}, and {dotted(OLDEST_BUBBLEWRAP)} or later is "
            "needed. Debian 12, Ubuntu 24.04 and the container image have it. Or remove this one, "
            "and put a newer one on PATH, such as conda-forge's."
        )
    for name, (blocking, allowing) in _NAMESPACE_SETTINGS.items():
        if _kernel_setting(name) == blocking:
            return f"sudo sysctl -w {name}={allowing}"
    if _kernel_setting("kernel.apparmor_restrict_unprivileged_userns") == "1":
        return _apparmor_remedy(Path(bwrap).resolve())
    return f"allow user namespaces; {_IN_A_CONTAINER}"


def bubblewrap_version() -> tuple[int, ...]:
    """Empty if it does not say."""
    question = [find_program("bwrap"), "--version"]
    answer = subprocess.run(question, capture_output=True, text=True, check=False)
    return version_in(answer.stdout)


def version_in(text: str) -> tuple[int, ...]:
    found = re.search(r"\d+(\.\d+)+", text)
    return tuple(map(int, found[0].split("."))) if found else ()


def dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def install_command(packages: str) -> str:
    for manager, verb in (("dnf", "install"), ("pacman", "-S"), ("zypper", "install")):
        if shutil.which(manager):
            return f"sudo {manager} {verb} {packages}"
    return f"sudo apt-get install {packages}"


def _kernel_setting(name: str) -> str | None:
    setting = KERNEL_SETTINGS.joinpath(*name.split("."))
    return setting.read_text().strip() if setting.exists() else None


def _apparmor_remedy(bwrap: Path) -> str:
    """Ubuntu's rule has a sysctl too, but that lifts it for every program, and until a reboot."""
    profile = f'abi <abi/4.0>, profile fullpass-bwrap "{bwrap}" flags=(unconfined) {{ userns, }}'
    file = "/etc/apparmor.d/fullpass-bwrap"
    return (
        f"let AppArmor give bubblewrap user namespaces (on the host, if this is a container): "
        f"echo {shlex.quote(profile)} | sudo tee {file} && sudo apparmor_parser --replace {file}"
    )


_PROBE_SECONDS = 60
# Current Astro, Angular and React Router refuse an older one.
OLDEST_NODE = (22, 22)
# The sandbox sees no other fonts.
FONT_FOLDERS = (Path("/usr/share/fonts"), Path("/usr/local/share/fonts"))
_NEEDS_LINUX = "Grading and solving need Linux, so run this in a container or a virtual machine."
_PYTHONS_REMEDY = "Put micromamba on PATH, or install other Pythons with pyenv."
_ENGINE_REMEDY = (
    "For container tasks, install podman and runc, or set DOCKER_HOST to an engine's address. "
    'If crun refuses the cgroups, set runtime = "runc" in containers.conf. Without root, Podman '
    "needs a range in /etc/subuid and /etc/subgid, and cgroups v2 for limits."
)
_NODE_REMEDY = "scripts/setup installs a current Node; or put one first on PATH."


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
    if sys.platform != "linux":
        return [Diagnosis("Linux", False, True, f"This is {sys.platform}.", _NEEDS_LINUX)]
    bubblewrap = _diagnosis("bubblewrap", options.sandbox, _try_sandbox, sandbox_remedy())
    download = f"{shlex.quote(sys.executable)} -m playwright install --with-deps chromium"
    compiler = install_command("g++ make python3")
    with scratch_folder() as scratch:
        # A broken sandbox is reported once, and not again for each program.
        sandbox = Sandbox(scratch, enabled=options.sandbox and bubblewrap.ok)
        return [
            _diagnosis("Chromium", True, lambda: _try_chromium(sandbox, options), download),
            bubblewrap,
            _diagnosis(
                "Containers", False, lambda: _try_containers(sandbox, options), _ENGINE_REMEDY
            ),
            _diagnosis("Node", False, lambda: _try_node(sandbox), _NODE_REMEDY),
            _diagnosis("Compiler", False, lambda: _find_compiler(sandbox), compiler),
            _diagnosis(
                "Emoji font", False, _find_emoji_font, install_command("fonts-noto-color-emoji")
            ),
            _diagnosis("git and patch", False, _find_patch_programs, install_command("git patch")),
            _diagnosis("uv", False, find_uv, f"{shlex.quote(sys.executable)} -m pip install uv"),
            _diagnosis("Pythons", False, _find_pythons, _PYTHONS_REMEDY),
            _diagnosis("ffmpeg", False, _find_ffmpeg, install_command("ffmpeg")),
        ]


def require_linux() -> None:
    """Even with no sandbox, programs are run and limited with Linux's own tools."""
    if sys.platform != "linux":
        raise SandboxUnavailable(_NEEDS_LINUX)


def require_sandbox(options: GradingOptions) -> None:
    """Raise SandboxUnavailable unless bubblewrap works or the options do without it."""
    require_linux()
    if options.sandbox:
        try:
            _try_sandbox()
        except SandboxUnavailable as fault:
            message = f"{fault} To fix it: {sandbox_remedy()}"
            raise SandboxUnavailable(message, fault.detail) from None


def _diagnosis(name: str, required: bool, attempt: Callable[[], str], remedy: str) -> Diagnosis:
    try:
        return Diagnosis(name, True, required, attempt())
    except PlatformFault as fault:
        return Diagnosis(name, False, required, f"{fault} {fault.detail[-500:]}".strip(), remedy)


def _try_containers(sandbox: Sandbox, options: GradingOptions) -> str:
    # The Docker SDK takes a while to import, and every command imports this module.
    from grading.environments.containers.services import try_engine

    return try_engine(sandbox, options.containers)


def _try_node(sandbox: Sandbox) -> str:
    versions = Node(sandbox).verify()
    if version_in(versions) < OLDEST_NODE:
        raise NodeUnavailable(
            f"{versions}. Current frameworks need {dotted(OLDEST_NODE)} or later."
        )
    return versions


def _find_compiler(sandbox: Sandbox) -> str:
    if missing := missing_compiler_tools(Node(sandbox)):
        raise PlatformFault(
            f"Without {', '.join(missing)}, no task can use a package like sqlite3."
        )
    return "npm packages that a task names under install_scripts can be compiled."


def _find_emoji_font() -> str:
    for folder in FONT_FOLDERS:
        for font in folder.rglob("*[Ee]moji*.[ot]t[fc]"):
            return str(font)
    raise PlatformFault("Without one, screenshots show each emoji as an empty box.")


def _find_patch_programs() -> str:
    require_patch_programs()
    return "Patches can be applied."


def _find_pythons() -> str:
    found = f"Tasks can use this machine's Python {', '.join(machine_versions())}"
    if conda := find_conda():
        return f"{found}, and any other from conda-forge through {conda}."
    raise PlatformFault(f"{found}. Any other needs micromamba or conda.")


def _find_ffmpeg() -> str:
    if found := shutil.which("ffmpeg"):
        return found
    raise PlatformFault("Without it, a model judge is shown no frames of attached videos.")


def _try_sandbox() -> str:
    with scratch_folder() as scratch:
        sandbox = Sandbox(scratch)
        command = Command(["true"], sandbox.new_folder())
        result = run_soundly(sandbox, command, _PROBE_SECONDS)
    if not result.ok:
        raise SandboxUnavailable(f"bubblewrap cannot make a sandbox ({result.output.strip()}).")
    return f"Version {dotted(bubblewrap_version())}. A sandbox starts."


def _try_chromium(sandbox: Sandbox, options: GradingOptions) -> str:
    program = find_chromium(options)
    command = Command([str(program), "--version"], sandbox.new_folder(), readable=[program.parent])
    result = run_soundly(sandbox, command, _PROBE_SECONDS)
    if not result.ok or not result.output.strip():
        raise BrowserUnavailable(f"{program} does not run.", result.output)
    return f"{result.output.strip().splitlines()[-1]} at {program}"
