"""Which of this machine's files a harness is shown. Never the benchmark or the output."""

import os
import re
import shlex
import shutil
import stat
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from fullpass_formats.problems import InvalidInput
from grading.sandbox.bubblewrap import SYSTEM_PATH, Sandbox, is_system
from grading.sandbox.scratch import drops_root, reachable

_ABSOLUTE_PATH = re.compile(r"(?<![\w./~-])/[^\s'\";&|<>()]+")
_PYTHON = re.compile(r"python[\d.]*")
# The word after one of these is a program.
_BEFORE_PROGRAM = re.compile(r"[;&|(]+|\w+=.*|env|exec|then|do|else|time")
_KERNEL = ("/dev", "/proc", "/sys")


class Visible:
    """Files to bind read-only. `private` ones, and what holds them, are never among them."""

    def __init__(self, private: Sequence[Path], say: Callable[[str], None]) -> None:
        self._private = [path.resolve() for path in private]
        self._say = say
        # Where each appears in the sandbox, and what appears there.
        self._shown: dict[Path, Path] = {}
        # Names to put on PATH, and what they start.
        self.programs: dict[str, Path] = {}
        # Those that the user named. A container gets copies of them, and has programs of its own.
        self.named: list[Path] = []
        for path in filter(is_system, self._private):
            message = "Every sandbox can read this system folder. Use another place."
            raise InvalidInput.because("not_private", message, str(path))

    def add(self, path: Path) -> None:
        if not path.exists():
            raise InvalidInput.because("not_found", "There is no such file or folder.", str(path))
        if self._is_private(path):
            message = "A harness may read nothing inside or above the benchmark or the output."
            raise InvalidInput.because("not_private", message, str(path))
        self._shown[Path(os.path.abspath(path))] = path.resolve()  # noqa: PTH100

    def add_named(self, path: Path) -> None:
        self.add(path)
        self.named.append(Path(os.path.abspath(path)))  # noqa: PTH100

    def add_program(self, name: str, path: Path) -> None:
        """With the npm packages or the Python installation that it needs."""
        real = path.resolve()
        if _PYTHON.fullmatch(path.name):
            self._add_python(name, path)
            return
        if is_system(real):
            # A link to it may lie elsewhere, such as in /usr/local/bin.
            self.programs[name] = real
            return
        packages = [folder for folder in real.parents if folder.name == "node_modules"]
        self.add(packages[-1] if packages else real)
        self.programs[name] = real
        self._add_interpreter(real)

    def add_command(self, command: str) -> None:
        """The programs that a shell command starts, and the files it names by absolute path."""
        words = _words(command)
        for before, word in zip([";", *words], words, strict=False):
            is_name = _BEFORE_PROGRAM.fullmatch(before) and "/" not in word
            found = shutil.which(word) if is_name else None
            if found and not is_system(Path(found)) and not self._is_private(Path(found)):
                self.add_program(word, Path(found).absolute())
        for path in dict.fromkeys(_named_files(words)):
            if self._is_private(path):
                self._say(f"{path} is in the benchmark or the output, so it stays hidden.")
            elif _PYTHON.fullmatch(path.name):
                self._add_python("", path)
            else:
                self.add_named(path)
                self._add_interpreter(path)

    def stage(self, sandbox: Sandbox) -> list[Path]:
        """Prepare one sandbox, and return what its commands may read."""
        folders = [path for path, source in self._shown.items() if source.is_dir()]
        # What lies in a folder that is shown needs no binding of its own.
        paths = [path for path in self._shown if not set(path.parents) & set(folders)]
        for path in paths:
            source = self._shown[path]
            if source.is_file() and not _anyone_may_use(source):
                source = Path(shutil.copy(source, sandbox.new_folder()))
                sandbox.chown(source.parent)
            if source.is_file() or reachable(source):
                sandbox.show_as(path, source)
        return paths

    def _is_private(self, path: Path) -> bool:
        real = path.resolve()
        return any(real.is_relative_to(p) or p.is_relative_to(real) for p in self._private)

    def _add_interpreter(self, script: Path) -> None:
        with script.open("rb") as content:
            first = content.readline(256).decode(errors="replace")
        words = first[2:].split() if first.startswith("#!") else []
        if words[:1] == ["/usr/bin/env"] and words[1:] and _PYTHON.fullmatch(words[1]):
            if found := shutil.which(words[1]):
                self._add_python(words[1], Path(found))
        elif words and _PYTHON.fullmatch((path := Path(words[0])).name) and path.exists():
            self._add_python("", path)

    def _add_python(self, name: str, path: Path) -> None:
        """`name` is empty for a Python that is started by its path."""
        if is_system(path) or name in self.programs:
            return
        real = path.resolve()
        folders = [] if is_system(real) else [real.parent.parent]
        if (path.parent.parent / "pyvenv.cfg").exists():
            folders.append(path.parent.parent)
        # A version manager's shim has no installation around it.
        installed = is_system(real) or any(real.parent.parent.glob("lib/python3*/os.py"))
        if installed and all(reachable(f) and not self._is_private(f) for f in folders):
            for folder in folders:
                self.add(folder)
            source = real
        elif system := shutil.which("python3", path=SYSTEM_PATH):
            self._say(f"{path} cannot be shown to the sandbox, so {system} is used in its place.")
            source = Path(system).resolve()
        else:
            message = "The sandbox cannot be shown this Python. Install the system's python3."
            raise InvalidInput.because("not_found", message, str(path))
        self._shown[path] = source
        if name:
            self.programs[name] = path


def _words(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        return list(lexer)
    # The shell accepts more than shlex does, such as a lone quote in a here-document.
    except ValueError:
        return command.split()


def _named_files(words: Sequence[str]) -> Iterator[Path]:
    for word in words:
        for text in (word, *_ABSOLUTE_PATH.findall(word)):
            # Unlike Path.is_file, this takes a word that is too long for a name.
            if text.startswith("/") and os.path.isfile(text):  # noqa: PTH113
                path = Path(os.path.normpath(text))
                if not is_system(path) and not any(map(path.is_relative_to, _KERNEL)):
                    yield path


def _anyone_may_use(file: Path) -> bool:
    mode = file.stat().st_mode
    needed = stat.S_IROTH | (stat.S_IXOTH if mode & stat.S_IXUSR else 0)
    return not drops_root() or (reachable(file) and mode & needed == needed)
