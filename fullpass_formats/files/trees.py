"""A folder's files as a mapping, which can be laid over another without copying a byte.

A web app's links are read as copies, and a project's are kept where they stay inside it. Of their
modes, only whether a file is executable counts, as in git. What goes into a container is `exact`:
it has every link, mode and folder, and nothing is skipped.
"""

import hashlib
import os
import shutil
import stat
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, NamedTuple, TypeVar

from fullpass_formats.files import file_names
from fullpass_formats.files.archive_entries import too_many_entries
from fullpass_formats.files.file_names import Links, reach
from fullpass_formats.limits import DEFAULT_LIMITS, MIB, Limits
from fullpass_formats.problems import InvalidInput, Problem, ProblemList


def sha256_of(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def is_plain_file(place: Path) -> bool:
    """A link is never followed, since a submission may have made it."""
    return not place.is_symlink() and place.is_file()


def digests_of(tree: Mapping[str, Path]) -> dict[str, str]:
    """In the order of the paths, so that equal trees serialise alike."""
    return {path: fingerprint(place) for path, place in sorted(tree.items())}


def fingerprint(place: Path) -> str:
    """A plain file's SHA-256. It differs for an executable file, a link and a folder."""
    if place.is_symlink():
        return f"link to {place.readlink()}"
    if place.is_dir():
        return "folder"
    return sha256_of(place) + (" executable" if place.stat().st_mode & stat.S_IXUSR else "")


T = TypeVar("T")
# Each relative POSIX path, and the file that holds its bytes. Where links are kept, a link's value
# is itself a link. An exact tree has its folders too.
Tree = dict[str, Path]
EXECUTABLE, PLAIN = 0o755, 0o644
SCRIPT_START = b"#!"


class Entry(NamedTuple):
    """What is at a path: a file's SHA-256, or a link's target, or else a folder."""

    digest: str = ""
    # Zero is the usual mode: executable for a file that starts with #!, and plain for others.
    mode: int = 0
    link: str = ""


@dataclass(frozen=True)
class Listing:
    # With each link read as a copy of what it leads to.
    files: Tree
    folders: set[str]
    # Where each real folder and each link is on disk.
    places: dict[str, Path]
    links: Links
    # Special files, and names that cannot be stored.
    left_out: list[Problem]

    @property
    def warnings(self) -> list[Problem]:
        return self.warnings_keeping(())

    def warnings_keeping(self, links: Collection[str]) -> list[Problem]:
        """What is left out if these links are kept, and the others become copies."""
        found = ProblemList()
        list(replace(self.links, kept=links).copies(found, found))
        return [*self.left_out, *found.listed()]

    def without(self, folder: str) -> "Listing":
        def is_kept(path: str) -> bool:
            return not f"{path}/".startswith(f"{folder}/")

        targets = {path: to for path, to in self.links.targets.items() if is_kept(path)}
        return Listing(
            {path: file for path, file in self.files.items() if is_kept(path)},
            set(filter(is_kept, self.folders)),
            self.places,
            replace(self.links, targets=targets),
            [problem for problem in self.left_out if is_kept(problem.path or "")],
        )

    def links_within(self, folder: str = "") -> Tree:
        """The links below a folder that cannot lead out of it, by their paths from there."""
        links = below({path: self.places[path] for path in self.links.targets}, folder)
        return {p: link for p, link in links.items() if reach(p, str(link.readlink())) is not None}


def read_tree(folder: Path, *, links: bool = False) -> Tree:
    """The files below a folder, without skipped ones such as node_modules.

    No link is followed out of the folder. With `links`, those that stay inside are kept as links.
    """
    listing = list_folder(folder)
    return lay_over(listing.files, listing.links_within()) if links else listing.files


def read_exact(folder: Path, limits: Limits = DEFAULT_LIMITS) -> Tree:
    """Every file, folder and link below a folder. Its links may lead anywhere, so follow none."""
    tree: Tree = {}
    ahead = [folder]
    while ahead:
        for place in ahead.pop().iterdir():
            file_names.require_storable(path := place.relative_to(folder).as_posix())
            mode = place.lstat().st_mode
            if stat.S_ISDIR(mode):
                ahead.append(place)
            elif not (stat.S_ISREG(mode) or stat.S_ISLNK(mode)):
                message = "This is a device, pipe or socket. Remove it."
                raise InvalidInput.because("special_file", message, f"{folder.name}/{path}")
            tree[path] = place
        if len(tree) > limits.entries:
            raise too_many_entries(limits.entries)
    return dict(sorted(tree.items()))


def list_folder(folder: Path, limits: Limits = DEFAULT_LIMITS) -> Listing:
    files: Tree = {}
    folders: set[str] = set()
    places: dict[str, Path] = {}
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
                        places[path] = Path(entry)
                        ahead.append((path, Path(entry)))
                    elif path in files or path in links or not path:
                        message = "Two files have this name, once it is normalised. Keep one."
                        problems.add("duplicate_name", message, path)
                    elif entry.is_symlink():
                        links[path], places[path] = _link_target(Path(entry), folder), Path(entry)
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

    found = Links(frozenset(files), links)
    for path, original in found.copies(ProblemList(), ProblemList()):
        files[path] = files[original]
        folders.update(file_names.parents(path))
        if len(files) > limits.entries:
            raise too_many_entries(limits.entries)
    for path in sorted(folders & files.keys()):
        problems.add("duplicate_name", "A file and a folder have this name. Keep one.", path)
    problems.refuse_if_any()
    return Listing(dict(sorted(files.items())), folders, places, found, left_out.listed())


def mode_of(place: Path, *, exact: bool = False) -> int:
    """As an `Entry` has it. Windows keeps no modes."""
    mode = place.stat().st_mode
    if stat.S_ISDIR(mode):
        return mode & 0o777 if os.name == "posix" else EXECUTABLE
    if os.name != "posix" or not (exact or mode & stat.S_IXUSR):
        return 0
    if exact:
        return mode & 0o777
    with place.open("rb") as content:
        return 0 if content.read(2) == SCRIPT_START else EXECUTABLE


def entry_of(place: Path, digest: str | None = None, *, exact: bool = False) -> Entry:
    """Pass `digest` where the file was hashed as it was written."""
    if place.is_symlink():
        return Entry(link=place.readlink().as_posix())
    digest = "" if place.is_dir() else digest or sha256_of(place)
    return Entry(digest, mode_of(place, exact=exact))


def write_tree(tree: Mapping[str, Path], folder: Path, *, exact: bool = False) -> None:
    """Copy the files into a folder, which is made if need be."""
    folder.mkdir(parents=True, exist_ok=True)
    for path, source in tree.items():
        copy_file(source, place_for(folder, path), exact=exact)


def copy_file(source: Path, target: Path, *, exact: bool = False) -> None:
    """Copy one value of a tree. A link stays a link."""
    if source.is_symlink() or source.is_dir():
        write_entry(entry_of(source), target)
        return
    with source.open("rb") as content:
        write_content(content, target, mode_of(source, exact=exact))


def place_for(folder: Path, path: str) -> Path:
    """Where a path of a tree goes, with the folders above it made."""
    if ".." in Path(path).parts or Path(path).anchor:
        raise InvalidInput.because("escaping_path", "The path leaves its folder.", path)
    place = folder / path
    place.parent.mkdir(parents=True, exist_ok=True)
    return place


def write_entry(entry: Entry, place: Path) -> None:
    """Make a link or a folder. We must be able to fill a folder, and to delete it."""
    if entry.link:
        place.unlink(missing_ok=True)
        place.symlink_to(entry.link)
    else:
        place.mkdir(exist_ok=True)
        place.chmod(entry.mode | stat.S_IRWXU)


def write_file(content: IO[bytes], folder: Path, path: str) -> None:
    write_content(content, place_for(folder, "/".join(file_names.safe_parts(path))))


def write_content(content: IO[bytes], place: Path, mode: int = 0) -> None:
    start = content.read(2)
    place.unlink(missing_ok=True)
    with place.open("xb") as output:
        output.write(start)
        shutil.copyfileobj(content, output, MIB)
    place.chmod(mode or usual_mode(start))


def usual_mode(start: bytes) -> int:
    """Windows and many zip tools lose modes, so a script is made executable."""
    return EXECUTABLE if start.startswith(SCRIPT_START) else PLAIN


def below(files: Mapping[str, T], folder: str) -> dict[str, T]:
    prefix = f"{folder}/" if folder else ""
    return {p.removeprefix(prefix): file for p, file in files.items() if p.startswith(prefix)}


def lay_over(lower: Mapping[str, T], above: Mapping[str, T]) -> dict[str, T]:
    """Merge two trees. Where a file meets a file or a folder, `above` wins."""
    folders_above = {folder for path in above for folder in file_names.parents(path)}
    kept = {
        path: value
        for path, value in lower.items()
        if path not in folders_above and not any(p in above for p in file_names.parents(path))
    }
    return {**kept, **above}


def _link_target(link: Path, top: Path) -> str:
    """The link's target. An absolute one inside the top folder is made relative."""
    target = link.readlink()
    if target.is_absolute() and target.is_relative_to(top.resolve()):
        return os.path.relpath(target, link.parent.resolve())
    return str(target)
