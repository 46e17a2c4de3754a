"""`harbor run --plugin fullpass`: save what each trial's agent changed, as an OCI layer.

It uses only commands and file transfers, which every back end of Harbor has. The container needs
find, stat, date, tar and gzip, from GNU or BusyBox. Only Harbor imports this module.
"""

import asyncio
import io
import logging
import re
import stat
import sys
import tarfile
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from posixpath import dirname
from tempfile import TemporaryDirectory
from typing import Any

from fullpass_formats.files.layers import join_steps, read_layer, start_of_work, whiteout
from fullpass_formats.importers.formats.harbor_trials import LAYER_FILE
from fullpass_formats.limits import DEFAULT_LIMITS, MIB

# Each path's mode in hexadecimal, then whatever else changes when the file does.
Listing = dict[str, str]

_SCRATCH = "/logs/.fullpass"
# These belong to the kernel, the container engine or Harbor.
_NOT_SAVED = (
    *("/proc", "/sys", "/dev", "/etc/hosts", "/etc/hostname", "/etc/resolv.conf"),
    *("/logs", "/tests", "/solution", "/installed-agent"),
)
_PRUNE = " -o ".join(f"-path {path}" for path in _NOT_SAVED)
# No path holds "//", so that ends a record even if a name has a line break. A file may vanish
# while it is listed, so the time on the last line shows that the listing is whole.
_LIST = f"""mkdir -p {_SCRATCH} && {{
  TZ=UTC0 find / \\( {_PRUNE} \\) -prune -o -exec stat -c '%f %u %g %s %z %n//' {{}} +
  date +%s
}} > {_SCRATCH}/listing"""
_PACK = f"""cd {_SCRATCH} && if tar --version 2>&1 | grep -q GNU
then tar -c --no-recursion --xattrs --xattrs-include='system.posix_acl_*' --null -T names
else tr '\\0' '\\n' < names | tar -c --no-recursion -T -
fi | gzip -1 > changes"""
_SECONDS = 1800
_HOME = "/(root|home/[^/]+)"
# A harness installs itself in these. Its system packages stay, as later ones depend on them.
_PRIVATE = re.compile(f"({_HOME}|/opt|/tmp)/")
_SHORTEST_SECRET, _LARGEST_WITH_SECRETS = 16, 4 * MIB
_UNLIMITED = replace(DEFAULT_LIMITS, unpacked_bytes=sys.maxsize, entries=sys.maxsize)
_log = logging.getLogger("harbor.fullpass")


class SaveChanges:
    """A job's hooks are not given the environment, so this meets each trial as it is made."""

    async def on_job_start(self, job: Any) -> None:
        from harbor.trial.trial import Trial

        self._create = create = Trial.create

        async def create_watched(*arguments: Any, **options: Any) -> Any:
            trial = await create(*arguments, **options)
            _watch(trial)
            return trial

        Trial.create = staticmethod(create_watched)

    async def on_job_end(self, job_result: Any) -> None:
        from harbor.trial.trial import Trial

        Trial.create = self._create


def _watch(trial: Any) -> None:
    from harbor.agents.installed.base import BaseInstalledAgent
    from harbor.trial.hooks import TrialEvent
    from harbor.utils.env import is_sensitive_env_key

    agent, install = trial.agent, trial.agent.setup
    is_installed = isinstance(agent, BaseInstalledAgent)
    recorder = Recorder(trial.agent_environment)
    scratch, steps = TemporaryDirectory(prefix="fullpass-"), list[Path]()

    async def set_up(*arguments: Any, **options: Any) -> None:
        # A failure here ends the trial before any model is paid for work that could not be saved.
        await recorder.start()
        await install(*arguments, **options)
        if is_installed:
            await recorder.leave_out_harness(agent.name())

    async def save(event: Any) -> None:
        layer = trial.paths.trial_dir / LAYER_FILE
        # That of an earlier step must not pass for this one's.
        layer.unlink(missing_ok=True)
        steps.append(Path(scratch.name, str(len(steps))))
        try:
            secrets = [v for name, v in agent.extra_env.items() if is_sensitive_env_key(name)]
            if is_installed:
                secrets.append(agent.model_connection.api_key or "")
            await recorder.save(steps[-1], secrets)
            # It fails if any step was not saved, and what it leaves then must not be collected.
            await asyncio.to_thread(join_steps, steps, draft := layer.with_suffix(".part"))
            draft.replace(layer)
        # Back ends raise errors of their own, and Harbor can still verify the trial.
        except Exception as error:
            _log.warning("The changes of %s were not saved: %s", event.trial_name, error)

    async def clean_up(event: Any) -> None:
        scratch.cleanup()

    agent.setup = set_up
    trial.add_hook(TrialEvent.AGENT_END, save)
    trial.add_hook(TrialEvent.END, clean_up)


class Recorder:
    """Compares listings of an environment's files, which are kept where no agent can reach."""

    def __init__(self, environment: Any) -> None:
        self._environment = environment
        self._before: Listing = {}
        self._started = 0
        self._with_harness: Listing = {}
        self._harness_state: re.Pattern[str] | None = None

    async def start(self) -> None:
        self._before, self._started = await self._list()

    async def leave_out_harness(self, name: str) -> None:
        """Call it once the harness is installed. Its logins are in places that bear its name."""
        self._with_harness, _ = await self._list()
        places = rf"{_HOME}/\.((config|cache|local/share|local/state)/)?|/tmp/"
        self._harness_state = re.compile(rf"({places}){re.escape(name.split('-')[0])}\b")

    async def save(self, layer: Path, secrets: Collection[str] = ()) -> None:
        after, _ = await self._list()
        with TemporaryDirectory(prefix=".fullpass-", dir=layer.parent) as scratch:
            names, changes, draft = (Path(scratch, name) for name in ("names", "changes", "layer"))
            if changed := self._changed(after):
                names.write_bytes("\0".join([*changed, ""]).encode(errors="surrogateescape"))
                await self._environment.upload_file(names, f"{_SCRATCH}/names")
                await self._run(_PACK)
                await self._environment.download_file(f"{_SCRATCH}/changes", changes)
                await self._run(f"rm -r {_SCRATCH}")
            marks = [start_of_work(self._started), *map(whiteout, self._deleted(after))]
            await asyncio.to_thread(_write, draft, marks, changes if changed else None, secrets)
            draft.replace(layer)

    def _changed(self, after: Listing) -> list[str]:
        changed = {
            path
            for path, state in after.items()
            if state != self._before.get(path) and not self._is_of_harness(path, state)
        }
        # A folder that the harness made is needed, with its owner and mode, if it holds a change.
        for path in list(changed):
            while (path := dirname(path)) not in self._before and path in after:
                changed.add(path)
        return sorted(changed - {"/"})

    def _is_of_harness(self, path: str, state: str) -> bool:
        if self._harness_state and self._harness_state.match(path) and path not in self._before:
            return True
        return state == self._with_harness.get(path) and bool(_PRIVATE.match(path))

    def _deleted(self, after: Listing) -> Iterator[str]:
        """Only the top of a deleted tree. What has become another kind of file is deleted too."""
        gone = {
            path
            for path, state in self._before.items()
            if path not in after or (state != after[path] and _kind(state) != _kind(after[path]))
        }
        return (path for path in sorted(gone) if dirname(path) not in gone)

    async def _list(self) -> tuple[Listing, int]:
        """With the time by the container's clock, which is the one that dates its files."""
        await self._run(_LIST)
        with TemporaryDirectory(prefix="fullpass-") as scratch:
            await self._environment.download_file(f"{_SCRATCH}/listing", file := Path(scratch, "l"))
            *records, last = file.read_bytes().decode(errors="surrogateescape").split("//\n")
        listing = {
            f"/{path}": state for state, _, path in (each.partition(" /") for each in records)
        }
        if not last.strip().isdecimal() or "/" not in listing:
            raise RuntimeError(
                "Fullpass cannot list this container's files: it needs find, stat and date."
            )
        return listing, int(last)

    async def _run(self, command: str) -> None:
        done = await self._environment.exec(command, cwd="/", user="root", timeout_sec=_SECONDS)
        if done.return_code:
            raise RuntimeError(f"A command of Fullpass failed: {done.stderr or done.stdout}")


def _kind(state: str) -> int:
    return stat.S_IFMT(int(state.split()[0], 16))


def _write(
    layer: Path, marks: list[tarfile.TarInfo], changes: Path | None, secrets: Collection[str]
) -> None:
    """Reading `changes` as a layer finds an archive that is cut short, as by a full disk."""
    keys = [secret.encode() for secret in secrets if len(secret) >= _SHORTEST_SECRET]
    with tarfile.open(layer, "w:gz", compresslevel=3) as archive:
        for mark in marks:
            archive.addfile(mark)
        for entry in read_layer(changes, limits=_UNLIMITED) if changes else ():
            if not entry.header:
                continue
            content = entry.content
            if content and keys and entry.header.size <= _LARGEST_WITH_SECRETS:
                data = content.read()
                for key in keys:
                    data = data.replace(key, b"*" * len(key))
                content = io.BytesIO(data)
            archive.addfile(entry.header, content)
