"""What a folder, a patch or a layer changes in a container, and the diff that shows it."""

import posixpath
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from fullpass_formats.files.layers import is_layer
from fullpass_formats.files.trees import read_exact
from fullpass_formats.limits import MIB
from fullpass_formats.problems import InvalidInput
from grading.apps.source_diff import file_diff
from grading.environments.containers.container import Container
from grading.environments.containers.layers import (
    LayerContents,
    apply_layer,
    files_at,
    is_below,
    read_contents,
)
from grading.evidence import MAX_TEXT_CHARACTERS
from grading.faults import BuildFailed
from grading.patches.applying import apply_patch
from grading.patches.changes import Changes
from grading.patches.named_files import named_files
from grading.sandbox.bubblewrap import Sandbox

_MOST_COMPARED = 200
_MOST_LISTED = 2000
_MOST_PATCHED_BYTES = 512 * MIB


@dataclass(frozen=True)
class Submission:
    """With nothing given, it is the untouched task."""

    # By absolute path. Of a layer, only the files that a person might read, and its deletions.
    changes: Changes
    layer: LayerContents | None = None

    def __bool__(self) -> bool:
        return bool(self.changes or self.layer)

    @property
    def others(self) -> tuple[str, ...]:
        return self.layer.others if self.layer else ()

    def apply(self, main: Container) -> None:
        if self.layer:
            apply_layer(main, self.layer)
        else:
            main.put(self.changes)

    def diff(self, untouched: Container, scratch: Path) -> str:
        """Paths are relative to the working directory, as in a patch, and its own come first."""
        top = untouched.workdir
        files = (
            path
            for path, new in self.changes.items()
            if not new or new.is_symlink() or not new.is_dir()
        )
        paths = sorted(files, key=lambda path: (not is_below(path, [top]), path))
        compared = [path for path in paths[:_MOST_COMPARED] if not path.endswith("/")]
        before, diff = files_at(untouched, compared, scratch, 64 * MIB), ""
        for path in paths[:_MOST_LISTED]:
            name = posixpath.relpath(path, top)
            old, new = before.get(path), self.changes[path]
            is_plain = not new or (new.is_file() and not new.is_symlink())
            if path in compared and (old or new) and is_plain and len(diff) < MAX_TEXT_CHARACTERS:
                diff += file_diff(name, old, new)
            else:
                diff += f"{'Changed' if new else 'Deleted'}: {name}\n"
        diff += "".join(f"Changed: {path}\n" for path in self.others[:_MOST_LISTED])
        if unlisted := len(paths[_MOST_LISTED:]) + len(self.others[_MOST_LISTED:]):
            diff += f"[{unlisted:,} more are not listed]\n"
        return diff or "No file differs from the task's image.\n"


def read_submission(
    app: Path, untouched: Container, sandbox: Sandbox, log: Callable[[str], None]
) -> Submission:
    """Raises a SubmissionFault if it cannot be used."""
    try:
        if app.is_dir():
            changes: Mapping[str, Path | None] = read_exact(app)
        elif is_layer(app.name):
            return read_layer_submission(app, sandbox.new_folder())
        else:
            changes = _patched(app, untouched, sandbox, log)
    except InvalidInput as refusal:
        raise BuildFailed(f"The submitted files cannot be used. {refusal}") from None
    return Submission({untouched.path_of(path): new for path, new in changes.items()})


def _patched(
    patch: Path, untouched: Container, sandbox: Sandbox, log: Callable[[str], None]
) -> Changes:
    if not (content := patch.read_bytes()).strip():
        return {}
    names = {
        name
        for name in named_files(content)
        if not posixpath.isabs(name) and ".." not in name.split("/")
    }
    found = files_at(untouched, map(untouched.path_of, names), sandbox.scratch, _MOST_PATCHED_BYTES)
    starting = {name: found[path] for name in names if (path := untouched.path_of(name)) in found}
    return apply_patch(patch, starting, sandbox, log)


def read_layer_submission(layer: Path, folder: Path) -> Submission:
    contents = read_contents(layer, folder)
    return Submission(contents.changes, contents)
