"""A folder's files as a mapping, which can be laid over another without copying a byte."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TypeVar

from fullpass_formats.files import file_names
from fullpass_formats.files.archive_entries import too_many_entries
from fullpass_formats.files.symlinks import Links
from fullpass_formats.limits import DEFAULT_LIMITS, MIB, Limits
from fullpass_formats.problem_list import ProblemList
from fullpass_formats.problems import Problem

T = TypeVar("T")
# Each relative POSIX path, and the file that holds its bytes.
Tree = dict[str, Path]


@dataclass(frozen=True)
class Listing:
    files: Tree
    folders: set[str]
    # What was left out: links that lead outside, special files, names that cannot be stored.
    warnings: list[Problem]


def read_tree(folder: Path) -> Tree:
    """The files below a folder, without skipped ones such as node_modules.

    No link is followed out of the folder.
    """
    return list_folder(folder).files


def list_folder(folder: Path, limits: Limits = DEFAULT_LIMITS) -> Listing:
    files: Tree = {}
    folders: set[str] = set()
    links: dict[str, str] = {}
    problems, left_out = ProblemList(), ProblemList()
    ahead = [("", folder)]
    while ahead:
        above, place = ahead.pop()
        with os.scandir(place) as entries:
            for entry in entries:
                with left_out.collecting():
                    parts = file_names.safe_parts(f"./{above}/{entry.name}")
                    if any(map(file_names.is_skipped, parts)):
                        continue
                    path = "/".join(parts)
                    file_names.require_storable(path)
                    if entry.is_dir(follow_symlinks=False):
                        folders.add(path)
                        ahead.append((path, Path(entry)))
                    elif path in files or path in links or not path:
                        message = "Two files have this name, once it is normalised. Keep one."
                        problems.add("duplicate_name", message, path)
                    elif entry.is_symlink():
                        links[path] = _link_target(Path(entry), folder)
                    elif entry.is_file():
                        files[path] = Path(entry)
                    else:
                        message = "This is a device, pipe or socket, so it was left out."
                        left_out.add("special_file", message, path)
                    # Backslashes in a name are read as folder separators, as Windows meant them.
                    if "\\" in entry.name:
                        folders.update(file_names.parents(path))
        if len(files) + len(folders) + len(links) > limits.entries:
            raise too_many_entries(limits.entries)

    for path, original in Links(frozenset(files), links).copies(left_out, left_out):
        files[path] = files[original]
        folders.update(file_names.parents(path))
        if len(files) > limits.entries:
            raise too_many_entries(limits.entries)
    for path in sorted(folders & files.keys()):
        problems.add("duplicate_name", "A file and a folder have this name. Keep one.", path)
    problems.refuse_if_any()
    return Listing(dict(sorted(files.items())), folders, left_out.listed())


def write_tree(tree: Mapping[str, Path], folder: Path) -> None:
    """Copy the files into a folder, which is made if need be."""
    folder.mkdir(parents=True, exist_ok=True)
    for path, source in tree.items():
        with source.open("rb") as content:
            write_file(content, folder, path)


def write_file(content: IO[bytes], folder: Path, path: str) -> None:
    place = folder.joinpath(*file_names.safe_parts(path))
    place.parent.mkdir(parents=True, exist_ok=True)
    start = content.read(2)
    with place.open("wb") as output:
        output.write(start)
        shutil.copyfileobj(content, output, MIB)
    # An upload loses file modes, so scripts are made executable for builds that run them.
    if start == b"#!":
        place.chmod(0o755)


def lay_over(below: Mapping[str, T], above: Mapping[str, T]) -> dict[str, T]:
    """Merge two trees. Where a file meets a file or a folder, `above` wins."""
    folders_above = {folder for path in above for folder in file_names.parents(path)}
    kept = {
        path: value
        for path, value in below.items()
        if path not in folders_above and not any(p in above for p in file_names.parents(path))
    }
    return {**kept, **above}


def _link_target(link: Path, top: Path) -> str:
    """The link's target. An absolute one inside the top folder is made relative."""
    target = link.readlink()
    if target.is_absolute() and target.is_relative_to(top.resolve()):
        return os.path.relpath(target, link.parent.resolve())
    return str(target)
