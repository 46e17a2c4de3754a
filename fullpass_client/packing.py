"""Pack a run as its changes to the starting apps. The same run always gives the same bytes."""

import json
import shutil
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from fullpass_formats.files.archives import zip_info
from fullpass_formats.files.layers import layer_stem
from fullpass_formats.files.trees import Entry, Tree, entry_of
from fullpass_formats.limits import MIB
from fullpass_formats.runs.run_folder import Manifest, RunFolder
from fullpass_formats.runs.run_layout import LOGS, MANIFEST, TURNS, join
from fullpass_formats.runs.submitted_apps import PROJECT, SubmittedApp, is_wrapped

StartingApp = Mapping[str, Entry]
_COMPRESSED = (
    ".gif",
    ".gz",
    ".jpeg",
    ".jpg",
    ".mp3",
    ".mp4",
    ".png",
    ".webm",
    ".webp",
    ".zip",
    ".zst",
)
_PLAIN_FILE = Entry("any digest")


@dataclass(frozen=True)
class Delta:
    files: Tree
    # Of the apps' files, links and folders. The other files are plain.
    entries: dict[str, Entry]
    manifest: dict[str, object]
    # How many of the apps' files the site has already.
    unchanged: int
    # The run.json of each later turn, by its path.
    later_manifests: dict[str, dict[str, object]] = field(default_factory=dict)


def finished_app(app: SubmittedApp, starting: StartingApp) -> dict[str, Path | None]:
    """None marks a starting file that a delta leaves as it is."""
    untouched: dict[str, Path | None] = dict.fromkeys(starting)
    return app.over(untouched, app.files)


def delta_of(run: RunFolder, starting_apps: Mapping[str, StartingApp]) -> Delta:
    whole = _delta_of_turn(run, starting_apps)
    for number, turn in enumerate(run.later, 2):
        if turn.apps:
            delta, folder = _delta_of_turn(turn, starting_apps), f"{TURNS}/{number}"
            whole.files.update({join(folder, path): file for path, file in delta.files.items()})
            whole.entries.update({join(folder, path): e for path, e in delta.entries.items()})
            whole.later_manifests[join(folder, MANIFEST)] = delta.manifest
            whole = replace(whole, unchanged=whole.unchanged + delta.unchanged)
    return whole


def _delta_of_turn(run: RunFolder, starting_apps: Mapping[str, StartingApp]) -> Delta:
    files = {f"{LOGS}/{task}{log.suffix.lower()}": log for task, log in run.logs.items()}
    entries: dict[str, Entry] = {}
    deleted, as_changes, unchanged = {}, [], 0
    for task, app in run.apps.items():
        if app.patch:
            assert isinstance(app.patch.source, Path), "`checked_run` gives each patch a file."
            files[f"{task}.patch"] = app.patch.source
            continue
        if app.layer:
            ending = app.layer.name.removeprefix(layer_stem(app.layer.name) or "")
            files[f"{task}{ending.lower()}"] = app.layer
            continue
        as_changes.append(task)
        if app.exact:
            files |= {join(task, path): file for path, file in app.files.items()}
            entries |= {join(task, p): entry_of(file, exact=True) for p, file in app.files.items()}
            continue
        starting = starting_apps[task]
        finished = finished_app(app, starting)
        found = {path: entry_of(file) for path, file in finished.items() if file}
        changed = {p: file for p, file in finished.items() if file and found[p] != starting.get(p)}
        unchanged += len(finished) - len(changed)
        folder = join(task, PROJECT) if _would_be_unwrapped(changed, starting) else task
        files |= {join(folder, path): file for path, file in changed.items()}
        entries |= {join(folder, path): found[path] for path in changed}
        if gone := sorted(starting.keys() - finished.keys()):
            deleted[task] = gone
    manifest = run.manifest.model_dump(
        mode="json", include=set(Manifest.model_fields), exclude_defaults=True
    )
    manifest |= {"format": 1, "delta": True, "tasks": sorted(as_changes), "deleted": deleted}
    return Delta(files, entries, manifest, unchanged)


def _would_be_unwrapped(changed: Tree, starting: StartingApp) -> bool:
    """Whether the only changes are in a new folder named project/.

    The site would strip that folder as a wrapper, so such a task is packed inside another project/.
    """
    is_new = not any(path.startswith(f"{PROJECT}/") for path in starting)
    return is_new and is_wrapped(changed)


def write_archive(delta: Delta, target: Path) -> None:
    with zipfile.ZipFile(target, "w") as archive:
        for path, manifest in {MANIFEST: delta.manifest, **delta.later_manifests}.items():
            archive.writestr(_entry(path, _PLAIN_FILE), json.dumps(manifest, sort_keys=True))
        for path, file in sorted(delta.files.items()):
            found = delta.entries.get(path, _PLAIN_FILE)
            entry = _entry(path, found)
            if not found.digest:
                archive.writestr(entry, found.link)
                continue
            entry.file_size = file.stat().st_size
            with file.open("rb") as content, archive.open(entry, "w") as output:
                shutil.copyfileobj(content, output, MIB)


def _entry(path: str, found: Entry) -> zipfile.ZipInfo:
    entry = zip_info(path, found)
    if found.digest and not path.lower().endswith(_COMPRESSED):
        entry.compress_type = zipfile.ZIP_DEFLATED
    return entry
