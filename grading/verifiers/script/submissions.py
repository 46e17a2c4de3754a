"""What a folder, a patch or a layer changes in a container, and the diff that shows it."""

import filecmp
import posixpath
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Self

from fullpass_formats.files.layers import earlier_steps
from fullpass_formats.files.trees import is_plain_file, read_exact
from fullpass_formats.limits import MIB
from fullpass_formats.problems import InvalidInput
from grading.environments.containers.container import Container
from grading.environments.containers.harbor import HarborEnvironments
from grading.environments.containers.layers import (
    LayerContents,
    apply_layer,
    files_at,
    is_below,
    is_reserved,
    read_contents,
)
from grading.faults import BuildFailed, ReferenceFailed
from grading.patches.applying import apply_patch
from grading.patches.changes import Changes, diff_of, is_unchanged
from grading.patches.reading import named_files
from grading.sandbox.bubblewrap import Sandbox
from grading.verifiers.script.trials import Trial, Variant, run_trial

_MOST_FETCHED, _MOST_COMPARED = 5000, 200
_MOST_LISTED = 2000
_MOST_PATCHED_BYTES = 512 * MIB


@dataclass(frozen=True)
class Submission:
    """With nothing given, it is the untouched task."""

    # By absolute path. Of a layer, only the files that a person might read, and its deletions.
    changes: Changes
    layer: LayerContents | None = None
    # The states after the steps before the last, where it has them.
    earlier: Sequence["Submission"] = ()
    # Those of its files that are as the image has them.
    unchanged: Collection[str] = ()

    def __bool__(self) -> bool:
        return bool(self.changes or self.layer)

    @property
    def others(self) -> tuple[str, ...]:
        return self.layer.others if self.layer else ()

    @property
    def states(self) -> list[Callable[[Container], object]]:
        return [state.apply for state in (*self.earlier, self)]

    def apply(self, main: Container) -> None:
        if self.layer:
            apply_layer(main, self.layer)
        else:
            main.put(self.changes, unchanged=self.unchanged)
            main.delete_emptied_folders(path for path, new in self.changes.items() if not new)


def verify(
    task: HarborEnvironments, submission: Submission, variant: Variant | None = None
) -> Trial:
    return run_trial(task, submission.states, variant, set_up=not submission.layer)


@dataclass(frozen=True)
class Comparison:
    """A submission's files beside the image's, by their paths from the working directory."""

    new: Changes
    old: Mapping[str, Path]
    # What else it changes. These are only named.
    others: Sequence[str]
    # By absolute path.
    unchanged: Collection[str]

    @classmethod
    def of(cls, submission: Submission, untouched: Container, scratch: Path) -> Self:
        top, changes = untouched.workdir, submission.changes
        files = [path for path, new in changes.items() if not new or is_plain_file(new)]
        files.sort(key=lambda path: (not is_below(path, [top]), path))
        compared = [path for path in files[:_MOST_FETCHED] if not path.endswith("/")]
        old = {}
        # An image with no tar can still be graded, and its files then show as new.
        with suppress(ReferenceFailed):
            old = files_at(untouched, compared, scratch, 64 * MIB)
        # A folder may be the whole working directory, of which most is as it was.
        same = {p for p, file in old.items() if (new := changes.get(p)) and is_unchanged(file, new)}
        compared = [p for p in compared if p not in same and (changes[p] or p in old)]
        del compared[_MOST_COMPARED:]
        links = [path for path, new in changes.items() if new and new.is_symlink()]
        rest = sorted({*files, *links, *submission.others}.difference(compared, same))
        name = partial(posixpath.relpath, start=top)
        # A step is verified on its own state, so what a later one took back is shown too.
        replaced = {
            f"step {number}/{name(path)}": file
            for number, step in enumerate(submission.earlier, 1)
            for path, file in step.changes.items()
            if file and not ((last := changes.get(path)) and filecmp.cmp(file, last, False))
        }
        return cls(
            {name(path): changes[path] for path in compared}
            | dict(islice(replaced.items(), _MOST_COMPARED)),
            {name(path): file for path, file in old.items()},
            [
                f"{'Changed' if changes.get(path, True) else 'Deleted'}: {name(path)}"
                for path in rest
            ],
            same,
        )

    def diff(self) -> str:
        diff = diff_of(self.new, self.old)
        diff += "".join(f"{line}\n" for line in self.others[:_MOST_LISTED])
        if unlisted := len(self.others[_MOST_LISTED:]):
            diff += f"[{unlisted:,} more are not listed]\n"
        return diff or "No file differs from the task's image.\n"


def read_submission(
    app: Path,
    untouched: Container,
    sandbox: Sandbox,
    log: Callable[[str], None],
    dropped: list[str],
) -> Submission:
    """Of a folder or a patch. Raises a SubmissionFault if it cannot be used."""
    with _as_its_fault():
        changes: Mapping[str, Path | None] = (
            read_exact(app) if app.is_dir() else _patched(app, untouched, sandbox, log, dropped)
        )
    placed = {untouched.path_of(path): new for path, new in changes.items()}
    return Submission({path: new for path, new in placed.items() if not is_reserved(path)})


def _patched(
    patch: Path,
    untouched: Container,
    sandbox: Sandbox,
    log: Callable[[str], None],
    dropped: list[str],
) -> Changes:
    names = {
        name
        for name in named_files(patch.read_bytes())
        if not posixpath.isabs(name) and ".." not in name.split("/")
    }
    found = files_at(untouched, map(untouched.path_of, names), sandbox.scratch, _MOST_PATCHED_BYTES)
    starting = {name: found[path] for name in names if (path := untouched.path_of(name)) in found}
    return apply_patch(patch, starting, sandbox, log, dropped, exact=True)


def read_layer_submission(
    task: HarborEnvironments, layer: Path, new_folder: Callable[[], Path]
) -> Submission:
    def read(file: Path) -> Submission:
        contents = read_contents(file, new_folder())
        return Submission(contents.changes, contents)

    with _as_its_fault():
        before_last = len(task.steps) - 1
        earlier = earlier_steps(layer, new_folder())[:before_last] if before_last else []
        return replace(read(layer), earlier=list(map(read, earlier)))


@contextmanager
def _as_its_fault() -> Iterator[None]:
    try:
        yield
    except InvalidInput as refusal:
        raise BuildFailed(f"The submitted files cannot be used. {refusal}") from None
