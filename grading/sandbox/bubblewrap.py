"""The command line that confines a program."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import grading
from grading.faults import SandboxUnavailable
from grading.sandbox.scratch import NOBODY, drops_root, reachable, remove_tree

GIB = 2**30
SYSTEM_PATH = "/usr/bin:/bin"

# Not the whole of /usr: deployments keep code and data in /usr/src and /usr/local.
_SYSTEM = [
    Path(name)
    for name in (
        *("/bin", "/lib", "/lib64", "/usr/bin", "/usr/lib", "/usr/lib64", "/usr/libexec"),
        *("/usr/share", "/usr/local/share/fonts", "/var/cache/fontconfig"),
        *("/etc/alternatives", "/etc/chromium.d", "/etc/fonts", "/etc/ld.so.cache"),
    )
]
_ETC = {
    "hosts": "127.0.0.1 localhost\n",
    "passwd": f"nobody:x:{NOBODY}:{NOBODY}::/tmp:/bin/sh\n",
}


@dataclass(frozen=True)
class SandboxLimits:
    memory_bytes: int = 4 * GIB
    disk_bytes: int = 4 * GIB
    temporary_bytes: int = GIB
    # Threads count too.
    processes: int = 1024


@dataclass(frozen=True)
class Mount:
    """A writable folder that shows at another path. It needs a sandbox that is enabled."""

    source: Path
    target: Path
    # For an overlay: a folder whose files show through `source` and stay unchanged, and the empty
    # folder beside `source` that the kernel works in.
    below: Path | None = None
    work: Path | None = None


@dataclass(frozen=True)
class Command:
    """A program and all that it may touch. Paths are the same inside the sandbox as outside."""

    arguments: Sequence[str]
    # Where it starts. It may write here.
    folder: Path
    readable: Sequence[Path] = ()
    writable: Sequence[Path] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    # A `folder` or `writable` that is the source of one of these shows only at its target.
    mounts: Sequence[Mount] = ()
    # The open file that holds a seccomp program, which whoever starts the command passes on.
    filter_descriptor: int | None = None


def is_system(path: Path) -> bool:
    """Whether every sandbox can read `path`."""
    return any(path.is_relative_to(folder) for folder in _SYSTEM)


class Sandbox:
    """Confines commands that work in one scratch folder. If not `enabled`, it only limits them."""

    def __init__(self, scratch: Path, *, enabled: bool = True, limits: SandboxLimits | None = None):
        self.scratch = scratch
        self.enabled = enabled
        self.limits = limits or SandboxLimits()
        self._staged: dict[Path, Path] = {}
        self._etc = self.new_folder()
        for name, text in _ETC.items():
            (self._etc / name).write_text(text)
        self.chown(self._etc)

    def new_folder(self) -> Path:
        """An empty folder that commands can be given. Its name says nothing of its purpose."""
        folder = Path(tempfile.mkdtemp(prefix="", dir=self.scratch))
        if self.enabled and drops_root():
            os.chown(folder, NOBODY, NOBODY)
        return folder

    def chown(self, folder: Path) -> None:
        """Make the sandbox's user the owner of what we wrote into `folder`."""
        if self.enabled and drops_root():
            subprocess.run(["chown", "-RhP", f"{NOBODY}:{NOBODY}", folder], check=True)

    def show_as(self, path: Path, source: Path) -> None:
        """Commands that may read `path` will find `source` there."""
        self._staged[path] = source

    def shows(self, path: Path) -> bool:
        return path in self._staged

    def within_reach(self, path: Path) -> Path:
        """`path`, or a copy made of hard links if it lies where only root may go."""
        if not self.enabled or path.is_relative_to(self.scratch) or reachable(path):
            return path
        copy = self.new_folder() / path.name
        if subprocess.run(["cp", "-alH", path, copy], capture_output=True).returncode:
            remove_tree(copy)
            subprocess.run(["cp", "-aH", path, copy], capture_output=True, check=True)
        if copy.is_dir():
            copy.chmod(0o755)
        return copy

    def command_line(self, command: Command) -> list[str]:
        """Start this in `command.folder`. It clears the environment itself."""
        home = "/tmp" if self.enabled else str(self.new_folder())
        environment = {"PATH": SYSTEM_PATH, "HOME": home, "LANG": "C.UTF-8", **command.environment}
        limits = [
            "--core=0",
            f"--data={self.limits.memory_bytes}",
            f"--fsize={self.limits.disk_bytes}",
        ]
        if self.enabled:
            # Set inside the user namespace, where only this sandbox's processes are counted.
            limits.append(f"--nproc={self.limits.processes}")
        return [
            # Cleared before bubblewrap starts, as its own environment shows in /proc/1.
            *("/usr/bin/env", "-i", *(f"{name}={value}" for name, value in environment.items())),
            *(self._confinement(command) if self.enabled else []),
            *(find_program("prlimit"), *limits, "--"),
            *command.arguments,
        ]

    def _confinement(self, command: Command) -> list[str]:
        line = []
        if drops_root():
            # Root is exempt from process limits, and could write to parts of /proc/sys.
            line += [find_program("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}"]
            line += ["--clear-groups"]
        line += [find_program("bwrap"), "--unshare-all", "--unshare-user", "--die-with-parent"]
        line += ["--new-session", "--cap-drop", "ALL", "--hostname", "sandbox"]
        line += ["--uid", str(NOBODY), "--gid", str(NOBODY), "--proc", "/proc", "--dev", "/dev"]
        if command.filter_descriptor is not None:
            line += ["--seccomp", str(command.filter_descriptor)]
        for folder in ("/tmp", "/dev/shm"):
            line += ["--size", str(self.limits.temporary_bytes), "--tmpfs", folder]
        for path in _SYSTEM:
            line += ["--ro-bind-try", str(path), str(path)]
        for name in _ETC:
            line += ["--ro-bind", str(self._etc / name), f"/etc/{name}"]
        for path in command.readable:
            if not is_system(path):
                line += ["--ro-bind", str(self._source_of(path)), str(path)]
        targets = {mount.source: mount.target for mount in command.mounts}
        for path in (command.folder, *command.writable):
            if path not in targets:
                line += ["--bind", str(path), str(path)]
        for mount in command.mounts:
            if mount.below:
                line += ["--overlay-src", str(mount.below), "--overlay", str(mount.source)]
                line += [str(mount.work), str(mount.target)]
            else:
                line += ["--bind", str(mount.source), str(mount.target)]
        # Both are held in memory, and have no size limit.
        line += ["--remount-ro", "/dev", "--remount-ro", "/"]
        return [*line, "--chdir", str(targets.get(command.folder, command.folder)), "--"]

    def _source_of(self, path: Path) -> Path:
        if path not in self._staged:
            self._staged[path] = self.within_reach(path)
        return self._staged[path]


def link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)


def find_program(name: str) -> str:
    # The system's copy comes first: it is the one that every sandbox can read.
    found = shutil.which(name, path=SYSTEM_PATH) or shutil.which(name)
    if found is None:
        package = "bubblewrap" if name == "bwrap" else "util-linux"
        raise SandboxUnavailable(f"The sandbox needs {name}, from the package {package}.")
    return found


# The machine's own packages stay out of the sandbox, and the rest is large and never imported.
UNUSED_LIBRARY = shutil.ignore_patterns("site-packages", "test", "idlelib", "*.opt-?.pyc", "*.a")


def python_command(
    sandbox: Sandbox, code: str, *arguments: str, with_packages: bool = False
) -> Command:
    """It has the standard library, and `with_packages` adds the installed ones and `grading`.

    No prefix or checkout is shared whole, since the site's data may lie there.
    """
    program, library = Path(sys.executable).resolve(), Path(sysconfig.get_path("stdlib"))
    readable = [program, library, *filter(Path.is_file, Path(sys.base_prefix).glob("lib*/*.so*"))]
    if sandbox.enabled and not reachable(library) and not sandbox.shows(library):
        copy = sandbox.new_folder() / library.name
        shutil.copytree(library, copy, ignore=UNUSED_LIBRARY, copy_function=link_or_copy)
        sandbox.show_as(library, copy)
    if with_packages:
        ours = Path(grading.__file__).parent
        installed = [p for p in map(Path, sys.path) if p.name.endswith("-packages") and p.is_dir()]
        readable += installed if ours.parent in installed else [*installed, ours]
        code = f"import sys; sys.path += {list(map(str, (ours.parent, *installed)))!r}\n{code}"
    line = [str(program), "-I", "-S", "-B", "-c", code, *arguments]
    return Command(line, sandbox.new_folder(), readable=readable)
