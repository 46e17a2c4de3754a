"""What a run hands in for one task: a folder, a patch or a layer."""

import codecs
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self, TypeVar
from urllib.parse import urlsplit

from fullpass_formats.benchmarks.task_settings import TaskSettings
from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.files.file_names import parents
from fullpass_formats.files.trees import Tree, below, lay_over
from fullpass_formats.limits import DEFAULT_LIMITS, Limits, size_in_words
from fullpass_formats.problems import InvalidInput
from fullpass_formats.text_files import decode_text

PATCH_SUFFIXES = (".patch", ".diff")
# A file header as diff and git write it: in single bytes, with a bare line feed.
_HEADER_AS_WRITTEN = re.compile(rb"^\+\+\+ [^\r\n]*\n", re.MULTILINE)
_UTF_16 = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_COLOUR = re.compile(rb"\x1b\[[0-9;]*m")
_COLOURED_HEADER = re.compile(rb"^\x1b\[[0-9;]*m(index|\+\+\+) ", re.MULTILINE)


@dataclass(frozen=True)
class Patch:
    # A file is read only when needed, since a run may hold many large ones.
    source: Path | str
    # Where the run has it, for messages.
    place: str
    limits: Limits = DEFAULT_LIMITS

    def read(self) -> bytes:
        """The diff as its tool wrote it, even if a shell or an editor saved it again."""
        content = self._saved()
        if content.startswith(_UTF_16) and not content.startswith(codecs.BOM_UTF32_LE):
            with suppress(UnicodeError):
                content = content.decode("utf-16").encode()
        if _COLOURED_HEADER.search(content):
            content = _COLOUR.sub(b"", content)
        # Untouched, its lines must keep the bytes and line ends of the files that they change.
        if not _HEADER_AS_WRITTEN.search(content):
            # Taking off one carriage return leaves any that the file's own lines had.
            content = content if b"\0" in content else content.replace(b"\r\n", b"\n")
        if not _HEADER_AS_WRITTEN.search(content):
            content = decode_text(content, self.place, self.limits).encode()
        content = content.removeprefix(codecs.BOM_UTF8)
        # git calls a patch corrupt if its last line has no end, and JSON writers often strip it.
        return content + b"\n" if content and not content.endswith(b"\n") else content

    def write(self, file: Path) -> Path:
        file.write_bytes(self.read())
        return file

    def _saved(self) -> bytes:
        if isinstance(self.source, str):
            return self.source.encode()
        if self.source.stat().st_size > self.limits.json_bytes:
            message = (
                f"The patch is over {size_in_words(self.limits.json_bytes)}, the limit on text "
                "size. Leave out dependencies and build output."
            )
            raise InvalidInput.because("json_too_large", message, self.place)
        return self.source.read_bytes()


def patch_stem(name: str) -> str | None:
    """A patch file's name without its ending, or None for any other file."""
    stem, dot, ending = name.rpartition(".")
    return stem if f"{dot}{ending}".lower() in PATCH_SUFFIXES else None


T = TypeVar("T")
PROJECT = "project"
APP_FILES = ("index.html", "package.json")
_README = re.compile(r"readme(\.\w+)?", re.IGNORECASE)
# Notes that the starting project may have as well.
_COMMON_NOTES = re.compile(r"\..*|(readme|license)(\.\w+)?", re.IGNORECASE)
# What people and harnesses leave beside a wrapper folder, and no app is made of.
_NOTES = re.compile(r"\..*|readme|license|[^/]*\.(md|txt|log)", re.IGNORECASE)


@dataclass(frozen=True)
class AppShape:
    """How to tell the top folder of a task's finished app."""

    # The app must have one of these. Empty for a task with its own tests or server.
    entry_files: Collection[str] = APP_FILES
    starting_files: Collection[str] = ()
    # A project with its own tests keeps the links that stay inside it. A web app has copies.
    keeps_links: bool = False
    takes_layer: bool = False
    # A Harbor task starts from an image, so its folder has only changes, and they are exact.
    changes_only: bool = False

    @classmethod
    def of(cls, task: Task | TaskSettings, starting_files: Collection[str]) -> Self:
        if isinstance(task, Task) and task.harbor:
            return cls.of_harbor_task()
        if task.tests or task.server:
            in_container = bool(task.environment and task.environment.is_container)
            return cls((), starting_files, keeps_links=bool(task.tests), takes_layer=in_container)
        folder = PurePosixPath(task.output or "")
        page = urlsplit(task.entry).path
        pages = [folder / "index.html", *([folder / page] if page else [])]
        return cls(list(dict.fromkeys([*APP_FILES, *map(str, pages)])), starting_files)

    @classmethod
    def of_harbor_task(cls) -> Self:
        return cls((), keeps_links=True, takes_layer=True, changes_only=True)

    def fits(self, files: Collection[str]) -> bool:
        # A README may also lie beside a wrapper folder, so it counts only if nothing else could.
        source = [path for path in self.starting_files if not _COMMON_NOTES.fullmatch(path)]
        return any(path in files for path in self.entry_files or source or self.starting_files)


@dataclass(frozen=True)
class SubmittedApp:
    files: Tree
    # Whether the files are only the changes to the starting app.
    delta: bool = False
    deleted: frozenset[str] = frozenset()
    # Whether an extra project/ level was taken off the paths.
    unwrapped: bool = False
    # In place of files: the changes as a diff, which only the grader's sandbox applies.
    patch: Patch | None = None
    # Or the changes to a container's whole file system.
    layer: Path | None = None
    # Whether the files are an exact tree, to lay over a container's working directory.
    exact: bool = False
    # The folder that holds the files, within the task's own.
    inner: str = ""

    def over(self, starting: Mapping[str, T], files: Mapping[str, T]) -> dict[str, T]:
        """The finished app. `files` has the keys of `self.files`, with values of any kind."""
        if not self.delta:
            return dict(files)
        if self.unwrapped and any(path.startswith(f"{PROJECT}/") for path in starting):
            # The project/ level belongs to the app itself, so put it back.
            files = {f"{PROJECT}/{path}": value for path, value in files.items()}
        kept = {
            path: value
            for path, value in starting.items()
            if self.deleted.isdisjoint([path, *parents(path)])
        }
        return lay_over(kept, files)


def is_wrapped(changes: Collection[str]) -> bool:
    """Whether a delta's files lie in an extra project/ level, with at most a README beside it."""
    outside = [path for path in changes if not path.startswith(f"{PROJECT}/")]
    return all(map(_README.fullmatch, outside)) and len(outside) < len(changes)


def delta_app(files: Tree, deleted: Collection[str]) -> SubmittedApp:
    unwrapped = is_wrapped(files)
    changes = below(files, PROJECT) if unwrapped else files
    return SubmittedApp(
        changes, True, frozenset(deleted), unwrapped, inner=PROJECT if unwrapped else ""
    )


def whole_app(files: Tree, shape: AppShape) -> SubmittedApp | None:
    """The app at the top of these files, or inside wrapper folders that leave no doubt."""
    if shape.fits(files):
        return SubmittedApp(files)
    if shape.fits(inner := below(files, PROJECT)):
        return SubmittedApp(inner, unwrapped=True, inner=PROJECT)
    wrappers = []
    while wrapper := only_folder(files):
        wrappers.append(wrapper)
        if shape.fits(files := below(files, wrapper)):
            return SubmittedApp(files, inner="/".join(wrappers))
    return None


def only_folder(paths: Collection[str]) -> str | None:
    """The one folder that holds all of these but for notes, such as a README."""
    tops = {path.partition("/")[:2] for path in paths if not _NOTES.fullmatch(path)}
    if len(tops) != 1:
        return None
    [(name, is_folder)] = tops
    return name if is_folder else None
