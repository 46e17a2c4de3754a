"""Unpack a stranger's archive, or refuse it and leave nothing. And write a tree as a zip."""

import hashlib
import os
import re
import shutil
import stat
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

from fullpass_formats.control_characters import storable
from fullpass_formats.files import file_names
from fullpass_formats.files.archive_entries import (
    ArchiveEntry,
    EntryKind,
    read_entries,
    too_large,
    too_many_entries,
)
from fullpass_formats.files.file_names import Links, reach
from fullpass_formats.files.trees import EXECUTABLE, PLAIN, Entry, usual_mode, write_entry
from fullpass_formats.limits import DEFAULT_LIMITS, Limits, size_in_words
from fullpass_formats.problems import MOST_LISTED, InvalidInput, Problem, ProblemList

__all__ = ["Limits", "Unpacked", "opened", "unpack", "zip_info"]


@dataclass(frozen=True)
class Unpacked:
    # The SHA-256 of each file, by its path below the destination.
    digests: dict[str, str]
    warnings: list[Problem]


def unpack(
    source: Path,
    destination: Path,
    limits: Limits = DEFAULT_LIMITS,
    on_bad_entry: Callable[[Problem], None] | None = None,
    *,
    links_within: Callable[[str], object] = lambda _: False,
    exact: bool = False,
) -> Unpacked:
    """Unpack into a new or empty folder. An OSError, such as a full disk, is raised unchanged.

    With `on_bad_entry`, bad entries are reported to it and skipped, so that the caller can check
    the rest before it refuses. An archive that is damaged or over a limit is still refused here.

    A link becomes a copy, unless `links_within` accepts the folder that it stays within. With
    `exact`, nothing is skipped and every link is kept, so the caller must follow none.
    """
    if (size := source.stat().st_size) > limits.archive_bytes:
        message = (
            f"The archive has {size_in_words(size)}, and the limit on archive size is "
            f"{size_in_words(limits.archive_bytes)}. Leave out node_modules and unused files."
        )
        raise InvalidInput.because("archive_too_large", message)
    existed = destination.exists()
    if existed and any(destination.iterdir()):
        raise FileExistsError(f"{destination} is not empty")
    destination.mkdir(parents=True, exist_ok=True)
    try:
        return _Unpacker(destination, limits, on_bad_entry, links_within, exact).unpack(source)
    except BaseException:
        for child in list(destination.iterdir()):
            if child.is_dir() and not child.is_symlink():
                shutil.rmtree(child)
            else:
                child.unlink()
        if not existed:
            destination.rmdir()
        raise


@contextmanager
def opened(
    path: Path,
    limits: Limits = DEFAULT_LIMITS,
    on_warning: Callable[[Problem], None] | None = None,
    on_bad_entry: Callable[[Problem], None] | None = None,
    unpack: Callable[[Path, Path, Limits, Callable[[Problem], None] | None], Unpacked] = unpack,
) -> Iterator[Path]:
    """A folder as it is, or an archive unpacked to a scratch folder of the same name."""
    if path.is_dir():
        yield path
        return
    if not path.is_file():
        message = "There is no such folder or archive. Check the path."
        raise InvalidInput.because("not_found", message, str(path))
    with TemporaryDirectory(prefix="fullpass-") as scratch:
        name = re.sub(r"(\.tar)?\.\w+$", "", path.name).strip(".") or "archive"
        try:
            unpacked = unpack(path, Path(scratch, name), limits, on_bad_entry)
        except InvalidInput as refusal:
            located = (Problem(p.code, p.message, p.path or path.name) for p in refusal.problems)
            raise InvalidInput(located) from refusal
        if on_warning:
            for warning in unpacked.warnings:
                on_warning(warning)
        yield Path(scratch, name)


def zip_info(path: str, entry: Entry) -> zipfile.ZipInfo:
    """With a fixed date, so that equal trees give equal archives."""
    is_folder = not (entry.digest or entry.link)
    info = zipfile.ZipInfo(f"{path}/" if is_folder else path)
    kind = stat.S_IFDIR if is_folder else stat.S_IFLNK if entry.link else stat.S_IFREG
    info.external_attr = (kind | (0o777 if entry.link else entry.mode or PLAIN)) << 16
    return info


class _Unpacker:
    """Writes under checked names, and stops once refusal is certain.

    Links are made last, so nothing is ever written through one.
    """

    def __init__(
        self,
        destination: Path,
        limits: Limits,
        on_bad_entry: Callable[[Problem], None] | None,
        links_within: Callable[[str], object],
        exact: bool,
    ) -> None:
        self.links_within, self.exact = links_within, exact
        self.is_skipped = file_names.is_added_by_macos if exact else file_names.is_skipped
        self.kept_links: dict[str, str] = {}
        self.folder_modes: dict[str, int] = {}
        self.destination, self.limits, self.on_bad_entry = destination, limits, on_bad_entry
        self.problems, self.warnings = ProblemList(), ProblemList()
        self.folders: set[str] = set()
        self.sizes: dict[str, int] = {}
        self.links: dict[str, str] = {}
        self.total_bytes = 0
        self.digests: dict[str, str] = {}

    def unpack(self, source: Path) -> Unpacked:
        try:
            self._read(source)
        except InvalidInput as refusal:
            # A limit or damage ends the reading, and joins the problems found up to then.
            self.problems.extend(refusal.problems)
            self.problems.refuse_if_any()
        if self._must_refuse:
            self.problems.refuse_if_any()
        if self.on_bad_entry:
            for problem in self.problems.listed():
                self.on_bad_entry(problem)
        for folder in self.folders:
            mode = self.folder_modes.get(folder) or EXECUTABLE
            write_entry(Entry(mode=mode), self._place_for(folder))
        for path, target in self.kept_links.items():
            (self.destination / path).symlink_to(target)
        return Unpacked(self.digests, self.warnings.listed())

    @property
    def _must_refuse(self) -> bool:
        # Once the list is full, the caller's own problems could not be listed anyway.
        return len(self.problems) >= (MOST_LISTED if self.on_bad_entry else 1)

    def _read(self, source: Path) -> None:
        with source.open("rb") as file:
            entries = read_entries(file, self.limits)
            files: Iterable[tuple[str, ArchiveEntry]] = self._admit_all(entries)
            if isinstance(entries, list):
                files = list(files)  # Check the whole index before writing a byte.
            for path, entry in files:
                if not self._must_refuse:
                    self._write(path, entry)
        self._copy_links()

    def _admit_all(self, entries: Iterable[ArchiveEntry]) -> Iterator[tuple[str, ArchiveEntry]]:
        for entry in entries:
            path = None
            with self.problems.collecting():
                path = self._admit(entry)
            self._enforce_totals(entry.name)
            if path:
                yield path, entry

    def _admit(self, entry: ArchiveEntry) -> str | None:
        """Note an entry. Returns its path if it is a file to write."""
        parts, kind = file_names.safe_parts(entry.name), entry.kind
        for position, part in enumerate(parts):
            if self.is_skipped(part):
                parts, kind = parts[:position], EntryKind.FOLDER
                break
        path = "/".join(parts)
        if kind is EntryKind.SPECIAL:
            message = "This is a device, pipe or socket. Remove it and pack the folder again."
            raise InvalidInput.because("special_file", message, entry.name)
        if kind is EntryKind.FOLDER:
            if path and path not in self.folders:
                self._claim(path)
                self.folders.add(path)
            if self.exact and entry.kind is kind:
                self.folder_modes.setdefault(path, entry.mode)
            return None
        if not path:
            raise InvalidInput.because("bad_name", "A file has no name. Pack the folder again.")
        self._claim(path)
        if kind is EntryKind.FILE:
            self._count_file(path, entry.size)
            return path
        target = entry.link_target()
        if kind is EntryKind.HARD_LINK and not file_names.is_absolute(target):
            target = "../" * path.count("/") + target  # Hard links are relative to the top.
        self.links[path] = target
        if kind is EntryKind.SYMLINK and self._keeps(path, target):
            self.kept_links[path] = target
        return None

    def _keeps(self, link: str, target: str) -> bool:
        # Most people on Windows may not make links.
        if os.name != "posix" or not target or storable(target) != target:
            return False
        folder = reach(link, target)
        return self.exact or (folder is not None and bool(self.links_within(folder)))

    def _claim(self, path: str) -> None:
        """Make sure that nothing else is at this path, or in the way of it."""
        self._check_name(path)
        if path in self.sizes or path in self.links or path in self.folders:
            raise _duplicate(path)
        new = list(takewhile(lambda f: f not in self.folders, file_names.parents(path)))
        for folder in new:
            if folder in self.sizes or folder in self.links:
                raise _duplicate(folder)
        self.folders.update(new)

    def _check_name(self, path: str) -> None:
        if path.count("/") >= self.limits.depth:
            message = (
                f"The path has more than {self.limits.depth} levels, the limit on depth. "
                "Move it higher up or remove it."
            )
            raise InvalidInput.because("too_deep", message, path)
        file_names.require_storable(path)

    def _count_file(self, path: str, size: int) -> None:
        self.sizes[path] = size
        self.total_bytes += size

    def _enforce_totals(self, path: str) -> None:
        if len(self.sizes) + len(self.folders) + len(self.links) > self.limits.entries:
            raise too_many_entries(self.limits.entries)
        if self.total_bytes > self.limits.unpacked_bytes:
            raise too_large(self.limits, path)

    def _write(self, path: str, entry: ArchiveEntry) -> None:
        digest, place, start = hashlib.sha256(), self._place_for(path), b""
        with place.open("xb") as file:
            for chunk in entry.chunks():
                start = start or chunk
                digest.update(chunk)
                file.write(chunk)
        self.digests[path] = digest.hexdigest()
        mode = entry.mode or usual_mode(start)
        place.chmod(mode | stat.S_IRUSR if self.exact else EXECUTABLE if mode & 0o100 else PLAIN)

    def _copy_links(self) -> None:
        links, self.links = Links(frozenset(self.sizes), self.links, self.kept_links), {}
        copies = {}
        for path, original in links.copies(self.problems, self.warnings):
            if self.kept_links.keys().isdisjoint([path, *file_names.parents(path)]):
                self._claim(path)
                copies[path] = original
            # A link that is kept counts too, since a later reader may make the copy.
            self._count_file(path, self.sizes[original])
            self._enforce_totals(path)
        if not self._must_refuse:
            for path, original in copies.items():
                shutil.copy(self.destination / original, self._place_for(path))
                self.digests[path] = self.digests[original]

    def _place_for(self, path: str) -> Path:
        place = self.destination / path
        place.parent.mkdir(parents=True, exist_ok=True)
        return place


def _duplicate(path: str) -> InvalidInput:
    message = "Two entries have this name, once slashes and accents are spelled alike. Keep one."
    return InvalidInput.because("duplicate_name", message, path)
