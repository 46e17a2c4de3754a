"""What to type on a machine where the sandbox does not start."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

from grading.faults import SandboxUnavailable
from grading.sandbox.bubblewrap import find_program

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
