"""Find a Python of a given version: the machine's own if it has one, or else conda-forge's."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from grading.cache import key_of
from grading.environments.installers.tools import install_from_conda_forge
from grading.environments.store import Store
from grading.sandbox.bubblewrap import UNUSED_LIBRARY, is_system

_ASK = "import platform, sys; print(platform.python_version()); print(sys.executable)"


@dataclass(frozen=True)
class Interpreter:
    program: Path
    # What a sandbox must be able to read in order to run it.
    readable: tuple[Path, ...]


def interpreter(version: str, store: Store) -> Interpreter:
    entry = store.use(
        key_of("python", version),
        partial(_install, version),
        is_sound=lambda entry: (entry / "python").exists(),
    )
    program = (entry / "python").resolve()
    if is_system(program):
        return Interpreter(program, ())
    prefix = program.parent.parent
    if prefix.is_relative_to(entry):
        return Interpreter(program, (store.share(prefix),))
    # A Python finds its libraries by the path that it was installed at, so the copy shows there.
    # It is shown piece by piece, or it would hide a Node that has the same prefix.
    copy = store.within_reach(entry / "prefix")
    pieces = (p for p in copy.glob("*/*") if p.exists() and p.resolve().is_relative_to(copy))
    shown = (store.share(piece, at=prefix / piece.relative_to(copy)) for piece in pieces)
    return Interpreter(program, tuple(shown))


def _install(version: str, entry: Path) -> None:
    prefix = entry / "prefix"
    if program := next((p for found, p in _pythons(version) if _matches(found, version)), None):
        if not is_system(program):
            _copy_installation(program, prefix)
    else:
        install_from_conda_forge("Python", "python", version, prefix)
        program = prefix / "bin/python"
    (entry / "python").symlink_to(program)


def machine_versions() -> list[str]:
    """The versions of Python 3 that need no download."""
    found = {version for version, _ in _pythons("3")}
    return sorted(found, key=lambda version: [part.zfill(3) for part in version.split(".")])


def _matches(found: str, wanted: str) -> bool:
    return f"{found}.".startswith(f"{wanted}.")


def _pythons(version: str) -> Iterator[tuple[str, Path]]:
    """Each Python whose name fits the version, with the version that it reports."""
    major, minor, *_ = [*version.split("."), "[0-9]*"]
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    folders = [
        Path(sys.base_prefix, "bin"),
        # pyenv's shims run only the versions that are switched on.
        *(Path(folder) for folder in os.get_exec_path() if Path(folder).name != "shims"),
        *sorted(pyenv.glob("versions/*/bin"), reverse=True),
    ]
    programs = (p.resolve() for folder in folders for p in folder.glob(f"python{major}.{minor}"))
    for program in dict.fromkeys(p for p in programs if p.name[-1].isdigit()):
        with suppress(OSError, ValueError, subprocess.SubprocessError):
            answer = subprocess.check_output([program, "-E", "-c", _ASK], text=True, timeout=60)
            found, executable = answer.splitlines()
            yield found, Path(executable).resolve()


def _copy_installation(program: Path, copy: Path) -> None:
    """Only Python's own files, since its prefix may be /usr/local, which holds much else."""
    prefix = program.parent.parent
    library = f"lib*/{program.name.removesuffix('m')}"
    patterns = (f"bin/{program.name}", library, "lib*/*.so*", f"include/{program.name}*")
    for path in (path for pattern in patterns for path in prefix.glob(pattern)):
        target = copy / path.relative_to(prefix)
        target.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir():
            shutil.copytree(path, target, symlinks=True, ignore=UNUSED_LIBRARY)
        else:
            shutil.copy2(path, target, follow_symlinks=False)
