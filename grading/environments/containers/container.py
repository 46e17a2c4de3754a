"""One running container as an environment. Files go in and out through the engine's API."""

import io
import posixpath
import shutil
import tarfile
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile, mkdtemp
from typing import IO

import docker
from docker.errors import APIError, NotFound

from fullpass_formats.files.trees import is_plain_file, read_exact
from fullpass_formats.limits import MIB
from grading.environments.base import REPEATABLE, Environment
from grading.environments.containers.client import ENGINE_ERRORS, Stream, start_process
from grading.faults import AppTimeout, EngineFailed, ReferenceFailed
from grading.patches.changes import Changes
from grading.sandbox.execution import KEPT_OUTPUT_BYTES, Completed, Exceeded
from grading.sandbox.soundness import watched

# A command waits for a line, since the SDK loses output that arrives with the reply's headers.
# Names in /etc/hosts are the task's own, so no request for them goes to the proxy.
# What bash prints as it starts, such as a warning about the image's locale, is no command's output.
_PRELUDE = """read -r _; exec </dev/null; [ -n "$2" ] || exec 2>&1
no_proxy=127.0.0.1,::1,0.0.0.0
while read -r _ names; do for name in $names; do no_proxy=$no_proxy,$name; done; done </etc/hosts
export no_proxy NO_PROXY="$no_proxy"
command -v bash >/dev/null && exec bash -c "exec >&3 2>&4 3>&- 4>&-
$1" 3>&1 4>&2 >/dev/null 2>&1
exec sh -c "$1"
"""
_CHORE_SECONDS = 900
_DISK_SAMPLE_SECONDS = 5
_MOST_FETCHED = 4096 * MIB
# As many as git looks at.
_SNIFFED_BYTES = 8000
_KILLED, NOT_FOUND = 137, 127
_DELETED = 2
ROOT = "0"


class Container(Environment):
    logs = "/logs/verifier"
    # Until a container runs, Podman writes to a volume only if an archive is unpacked inside it.
    unpacks_at = "/"

    def __init__(
        self,
        api: docker.APIClient,
        name: str,
        workdir: str,
        disk_bytes: int,
        scratch: Path,
        built_at: float = 0,
    ) -> None:
        self.api, self.name, self.workdir, self.disk_bytes = api, name, workdir, disk_bytes
        self.owner, self._scratch = (0, 0), scratch
        # When its image was made, in seconds since the epoch.
        self.built_at = built_at
        # Whether each of its volumes can be written to, by where it is mounted.
        self.mounts: dict[str, bool] = {}
        self._mounted_at_start: dict[str, str] = {}
        # For a service beside "main": the container that sees its processes.
        self.relay = ""

    def exec(
        self,
        line: str,
        seconds: float,
        *,
        variables: Mapping[str, str] | None = None,
        user: str = "",
        kept_bytes: int = KEPT_OUTPUT_BYTES,
    ) -> Completed:
        kept = bytearray()

        def keep(chunk: bytes) -> None:
            kept.extend(chunk)
            del kept[:-kept_bytes]

        with watched():
            status, exceeded = self.stream(line, seconds, keep, variables=variables, user=user)
        if exceeded:
            self.kill_processes()
        return Completed(status, kept.decode(errors="replace"), exceeded)

    def stream(
        self,
        line: str,
        seconds: float,
        on_output: Callable[[bytes], object],
        *,
        on_errors: Callable[[bytes], object] | None = None,
        variables: Mapping[str, str] | None = None,
        user: str = "",
    ) -> tuple[int, Exceeded | None]:
        """Like `exec`, with the output passed on as it comes. Past a limit, it is left running."""
        execution, stream = start_process(
            self.api,
            self.name,
            ["sh", "-c", _PRELUDE, "sh", line, *(["apart"] if on_errors else [])],
            user=user,
            environment={**REPEATABLE, **(variables or {})},
        )
        with stream, self._within_limits(seconds, stream) as passed, suppress(ConnectionError):
            stream.send(b"\n")
            while chunk := stream.read(2**16):
                (on_errors if on_errors and stream.is_error else on_output)(chunk)
        return (_KILLED, passed[0]) if passed else (self._status(execution), None)

    def _status(self, execution: str) -> int:
        """The engine may end the stream just before it notes the status."""
        for _ in range(600):
            if not (found := self.api.exec_inspect(execution))["Running"]:
                return int(found["ExitCode"])
            time.sleep(0.05)
        raise EngineFailed("The connection to the container engine was lost.")

    @contextmanager
    def _within_limits(self, seconds: float, stream: Stream) -> Iterator[list[Exceeded]]:
        """Few file systems let an engine limit a container's disk, so its use is sampled."""
        ended, deadline = threading.Event(), time.monotonic() + seconds
        passed: list[Exceeded] = []

        def watch() -> None:
            while not ended.wait(min(_DISK_SAMPLE_SECONDS, max(0, deadline - time.monotonic()))):
                is_late = time.monotonic() >= deadline
                if is_late or self._disk_used() > self.disk_bytes:
                    passed.append("time" if is_late else "disk")
                    stream.hang_up()
                    return

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield passed
        finally:
            ended.set()

    def _disk_used(self) -> int:
        with suppress(*ENGINE_ERRORS, IndexError):
            return int(
                self.api.containers(size=True, filters={"id": self.name})[0].get("SizeRw", 0)
            )
        return 0

    def kill_processes(self) -> None:
        """All but the first, so that the container's files can still be read."""
        with suppress(APIError):
            killing = self.api.exec_create(self.name, ["sh", "-c", "kill -9 -1"], user=ROOT)
            self.api.exec_start(killing["Id"], detach=True)

    def path_of(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.workdir, path))

    def is_read_only(self, path: str) -> bool:
        above = [top for top in self.mounts if f"{path}/".startswith(f"{top}/")]
        return bool(above) and not self.mounts[max(above, key=len)]

    def note_mounted_files(self) -> None:
        """`changed_paths` compares with this moment."""
        self._mounted_at_start = self._mounted_files()

    def changed_paths(self) -> dict[str, bool]:
        """Whether each still exists. The engine's own list has nothing that is in a volume."""
        found = {each["Path"]: each["Kind"] != _DELETED for each in self.api.diff(self.name) or ()}
        before, now = self._mounted_at_start, self._mounted_files()
        found |= {path: path in now for path in before | now if before.get(path) != now.get(path)}
        return {path: exists for path, exists in found.items() if not self.is_read_only(path)}

    def _mounted_files(self) -> dict[str, str]:
        """The mode, size and time of change of each. No path holds "//", so that ends a record."""
        writable = (top for top, is_writable in self.mounts.items() if is_writable)
        script = 'find "$@" -exec stat -c "%f %s %z %n//" {} + || :'
        self._each(script, writable, listing := io.BytesIO())
        records = listing.getvalue().decode(errors="surrogateescape").split("//\n")[:-1]
        return {f"/{path}": state for state, _, path in (each.partition(" /") for each in records)}

    def put(
        self, changes: Changes, *, for_all: bool = False, unchanged: Collection[str] = ()
    ) -> None:
        """With `for_all`, every user can read the files, whatever the worker's umask was.

        Files come with no times, and a build must not take what it once made for up to date. So
        text is dated now, binary files before it, and the `unchanged` before those.
        """
        self.delete(self.path_of(path) for path, file in changes.items() if file is None)
        files = {self.path_of(path): file for path, file in changes.items() if file}
        files = {path: file for path, file in files.items() if not self.is_read_only(path)}
        parents = {str(parent) for path in files for parent in PurePosixPath(path).parents}
        now = time.time()
        times = {path: now - 1 for path, file in files.items() if _is_binary(file)}
        times |= dict.fromkeys(unchanged, now - 2)
        try:
            self._write(files, parents, for_all, times)
        except APIError:
            # The engine makes no folder where a file is. Looking first would slow every task.
            self._each('for path; do [ -d "$path" ] || rm -f "$path"; done', parents)
            self._write(files, parents, for_all, times)

    def _write(
        self, files: Mapping[str, Path], parents: set[str], for_all: bool, times: dict[str, float]
    ) -> None:
        folders = {path for path, file in files.items() if not file.is_symlink() and file.is_dir()}
        # The engine makes missing folders as root would, which is mostly what is wanted.
        is_usual = for_all or all(files[path].stat().st_mode & 0o777 == 0o755 for path in folders)
        new = (
            folders - parents
            if is_usual and not any(self.owner)
            else self._absent(folders | parents)
        )

        def as_ours(header: tarfile.TarInfo) -> tarfile.TarInfo:
            header.uid, header.gid = self.owner
            header.mtime = times.get(f"/{header.name}", time.time())
            header.uname = header.gname = ""
            header.mode |= (0o755 if header.mode & 0o100 else 0o644) if for_all else 0
            return header

        with self.putting() as archive:
            for path in sorted(files.keys() - folders | new):
                if path in files:
                    archive.add(files[path], path, recursive=False, filter=as_ours)
                else:
                    archive.addfile(as_ours(folder_entry(path, 0o755)))

    def _absent(self, paths: set[str]) -> set[str]:
        """A folder that the image has keeps its owner and mode."""
        script = 'for path; do [ -d "$path" ] || printf "%s\\0" "$path"; done'
        self._each(script, paths, found := io.BytesIO())
        return set(found.getvalue().decode(errors="surrogateescape").split("\0")) & paths

    def put_all(self, source: Path, target: str = ".") -> None:
        """One of the task's own files, or all that is in one of its folders."""
        tree = read_exact(source) if source.is_dir() else {".": source.resolve()}
        self.put({posixpath.join(target, path): file for path, file in tree.items()}, for_all=True)

    def work_as(self, user: str) -> None:
        """Give what is put from now on to this user. An empty name is the image's own."""
        found = self.exec("echo $(id -u) $(id -g)", _CHORE_SECONDS, user=user).output.split()
        if len(found) == 2 and all(map(str.isdecimal, found)):
            self.owner = (int(found[0]), int(found[1]))

    @contextmanager
    def putting(self) -> Iterator[tarfile.TarFile]:
        """What is added to the archive is unpacked at the container's root."""
        with TemporaryFile(dir=self._scratch) as file:
            with tarfile.open(fileobj=file, mode="w") as archive:
                yield archive
                is_empty = not archive.getmembers()
            if not is_empty:
                file.seek(0)
                self.unpack(iter(lambda: file.read(MIB), b""))

    def unpack(self, archive: Iterable[bytes]) -> None:
        # Unless told not to, Podman gives every file to the container's user.
        address = f"{self.api.base_url}/v{self.api.api_version}/containers/{self.name}/archive"
        options = {"path": self.unpacks_at, "copyUIDGID": "false"}
        reply = self.api.put(address, params=options, data=archive)
        if not reply.ok:
            raise APIError("Files could not be put in a container.", reply, reply.text)

    def delete(self, paths: Iterable[str]) -> None:
        """A path that ends in a slash has only its contents deleted."""
        script = (
            'for path; do case $path in */) rm -rf "$path"* "$path".[!.]* "$path"..?* ;;'
            ' *) rm -rf "$path" ;; esac; done'
        )
        self._each(script, paths)

    def delete_emptied_folders(self, deleted: Iterable[str]) -> None:
        """As git does, short of the working directory. Python would still import such a folder."""
        above = {folder for path in deleted for folder in PurePosixPath(path).parents}
        inside = (str(folder) for folder in above if PurePosixPath(self.workdir) in folder.parents)
        self._each('rmdir "$@" || :', sorted(inside, reverse=True))

    def _each(self, script: str, paths: Iterable[str], output: IO[bytes] | None = None) -> None:
        if self.for_paths(f"xargs -0 sh -c '{script}' sh <", paths, output) == NOT_FOUND:
            raise ReferenceFailed("Files are changed with xargs, which the task's image lacks.")

    def for_paths(self, command: str, paths: Iterable[str], output: IO[bytes] | None = None) -> int:
        """Run a command that ends in the name of a file of paths, which may be too many to pass."""
        if not (listing := "".join(f"{path}\0" for path in paths)):
            return 0
        with self.putting() as archive:
            add_file(archive, "/logs/paths", listing.encode(errors="surrogateescape"))
        line = f"{command} /logs/paths; status=$?; rm /logs/paths; exit $status"
        keep = output.write if output else len
        return self.stream(line, _CHORE_SECONDS, keep, on_errors=len, user=ROOT)[0]

    def get(self, path: str, most_bytes: int) -> dict[str, Path]:
        with self.getting(path) as archive:
            files = copy_out(archive, self._scratch, most_bytes) if archive else {}
        return {posixpath.join(posixpath.dirname(path), name): file for name, file in files.items()}

    @contextmanager
    def getting(self, path: str) -> Iterator[tarfile.TarFile | None]:
        """An archive of a path, with names that start at its last part. None if it is absent.

        It may lack files unless whatever writes there has ended, or is `held_still`.
        """
        try:
            chunks = self.api.get_archive(self.name, self.path_of(path), MIB)[0]
        except NotFound:
            # The engine says the same of a container that has gone, and that is no empty result.
            self.api.inspect_container(self.name)
            yield None
            return
        with TemporaryFile(dir=self._scratch) as file:
            for chunk in chunks:
                # A sparse file takes no room in the container, and all of its size here.
                if file.tell() + file.write(chunk) > min(self.disk_bytes, _MOST_FETCHED):
                    raise AppTimeout(f"{path} is larger than the task's limit on disk.")
            file.seek(0)
            with tarfile.open(fileobj=file) as archive:
                yield archive


def _is_binary(file: Path) -> bool:
    if not is_plain_file(file):
        return False
    with file.open("rb") as content:
        return b"\0" in content.read(_SNIFFED_BYTES)


def copy_out(archive: tarfile.TarFile, scratch: Path, most_bytes: int) -> dict[str, Path]:
    """The regular files. Each copy has a name of our own, so no entry decides where it goes."""
    folder, files = Path(mkdtemp(dir=scratch)), dict[str, Path]()
    for number, member in enumerate(archive):
        # An empty file takes room too.
        room = member.size + 4096
        if member.isreg() and room <= most_bytes and (content := archive.extractfile(member)):
            most_bytes -= room
            files[member.name] = copy = folder / str(number)
            with copy.open("wb") as output:
                shutil.copyfileobj(content, output)
            copy.chmod(0o755 if member.mode & 0o100 else 0o644)
    return files


def add_file(archive: tarfile.TarFile, path: str, content: bytes, mode: int = 0o644) -> None:
    header = tarfile.TarInfo(path.lstrip("/"))
    header.size, header.mode, header.mtime = len(content), mode, time.time()
    archive.addfile(header, io.BytesIO(content))


def folder_entry(path: str, mode: int) -> tarfile.TarInfo:
    header = tarfile.TarInfo(path.lstrip("/"))
    header.type, header.mode, header.mtime = tarfile.DIRTYPE, mode, time.time()
    return header
