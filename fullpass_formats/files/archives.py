"""Unpack a stranger's archive into plain files and folders, or refuse it and leave nothing."""

import hashlib
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

from fullpass_formats.files import file_names
from fullpass_formats.files.archive_entries import (
    ArchiveEntry,
    EntryKind,
    read_entries,
    too_large,
    too_many_entries,
)
from fullpass_formats.files.symlinks import Links
from fullpass_formats.limits import DEFAULT_LIMITS, Limits, size_in_words
from fullpass_formats.problem_list import MOST_LISTED, ProblemList
from fullpass_formats.problems import InvalidInput, Problem

__all__ = ["Limits", "Unpacked", "opened", "unpack"]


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
) -> Unpacked:
    """Unpack into a new or empty folder. An OSError, such as a full disk, is raised unchanged.

    With `on_bad_entry`, bad entries are reported to it and skipped, so that the caller can check
    the rest before it refuses. An archive that is damaged or over a limit is still refused here.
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
        return _Unpacker(destination, limits, on_bad_entry).unpack(source)
    except BaseException:
        for child in list(destination.iterdir()):
            if child.is_dir():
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


class _Unpacker:
    """Writes only regular files, under checked names. It stops writing once refusal is certain."""

    def __init__(
        self, destination: Path, limits: Limits, on_bad_entry: Callable[[Problem], None] | None
    ) -> None:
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
            (self.destination / folder).mkdir(parents=True, exist_ok=True)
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
            if file_names.is_skipped(part):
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
        return None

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
        digest = hashlib.sha256()
        with self._place_for(path).open("xb") as file:
            for chunk in entry.chunks():
                digest.update(chunk)
                file.write(chunk)
        self.digests[path] = digest.hexdigest()

    def _copy_links(self) -> None:
        links, self.links = Links(frozenset(self.sizes), self.links), {}
        copies = {}
        for path, original in links.copies(self.problems, self.warnings):
            self._claim(path)
            self._count_file(path, self.sizes[original])
            self._enforce_totals(path)
            copies[path] = original
        if not self._must_refuse:
            for path, original in copies.items():
                shutil.copyfile(self.destination / original, self._place_for(path))
                self.digests[path] = self.digests[original]

    def _place_for(self, path: str) -> Path:
        place = self.destination / path
        place.parent.mkdir(parents=True, exist_ok=True)
        return place


def _duplicate(path: str) -> InvalidInput:
    message = "Two entries have this name, once slashes and accents are spelled alike. Keep one."
    return InvalidInput.because("duplicate_name", message, path)
