"""Read what a run hands in for each task, from folders, patches, layers or predictions."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from pathlib import Path

from fullpass_formats.benchmarks.task_ids import TaskIds, folded
from fullpass_formats.files.layers import layer_stem
from fullpass_formats.files.trees import Tree, below, lay_over, read_exact
from fullpass_formats.limits import Limits
from fullpass_formats.problems import ProblemList
from fullpass_formats.runs.predictions import (
    PREDICTIONS_SUFFIXES,
    PredictionsFile,
    as_predictions,
    read_predictions,
)
from fullpass_formats.runs.run_layout import LOGS, MANIFEST, RunLayout, join
from fullpass_formats.runs.submitted_apps import (
    AppShape,
    Patch,
    SubmittedApp,
    delta_app,
    patch_stem,
    whole_app,
)

# Trajectories are JSON too, and may be thousands. Predictions lie nearer the top than they do.
_MOST_FILES_TRIED = 64


class AppReader:
    def __init__(
        self,
        layout: RunLayout,
        ids: TaskIds,
        shape_of: Callable[[str], AppShape],
        limits: Limits,
        problems: ProblemList,
        warnings: ProblemList,
    ) -> None:
        self._layout, self._ids, self._shape_of, self._limits = layout, ids, shape_of, limits
        self._problems, self._warnings = problems, warnings
        self._predictions = self._find_predictions()
        self._folders_by_name = layout.files_by_subfolder()
        self.folders = {
            task_id: files
            for name, files in self._folders_by_name.items()
            if (task_id := ids.find(name))
        }
        self._places = {ids.find(name): join(layout.root, name) for name in self._folders_by_name}
        # By their paths in the run.
        self.kept_links: set[str] = set()
        # Trajectories that came in task folders beside the predictions, by task.
        self.logs: dict[str, Path] = {}

    def read(self, deltas: Mapping[str, Collection[str]]) -> dict[str, SubmittedApp]:
        """`deltas` has the tasks whose folders hold only changes, with the paths they delete."""
        apps = self._recognised_apps(deltas)
        patches = {
            task_id: self._patch(file, place)
            for task_id, (file, place) in self._named_files(patch_stem, "patches", apps).items()
        }
        layers = self._layers(apps)
        if self._predictions and not (apps or patches or layers):
            return self._read_predictions()
        for file in self._predictions:
            message = "These predictions were ignored, as the run has task folders or patch files."
            self._warnings.add("predictions_ignored", message, file.name)
        self._check_folder_names()
        for task_id, patch in patches.items():
            is_changed = self.folders.get(task_id) and self._shape_of(task_id).changes_only
            if is_changed and task_id not in apps:
                apps[task_id] = self._unrecognised(task_id, self.folders[task_id])
            if task_id in apps and task_id not in layers:
                message = "This patch was ignored, as the task has a folder. That is graded."
                self._warnings.add("patch_ignored", message, patch.place)
            else:
                apps[task_id] = SubmittedApp({}, patch=patch)
        for task_id, (layer, place) in layers.items():
            if task_id in apps or set(self.folders.get(task_id, {}).values()) - {layer}:
                message = "This layer is graded, and the task's folder or patch was ignored."
                self._warnings.add("layer_preferred", message, place)
            apps[task_id] = SubmittedApp({}, layer=layer)
        for task_id, files in self.folders.items():
            if task_id not in apps:
                apps[task_id] = self._unrecognised(task_id, files)
        return {task_id: self._with_links(task_id, app) for task_id, app in apps.items()}

    def _recognised_apps(self, deltas: Mapping[str, Collection[str]]) -> dict[str, SubmittedApp]:
        apps = {}
        for task_id, deleted in deltas.items():
            files = self.folders.get(task_id, {})
            if not self._shape_of(task_id).changes_only:
                apps[task_id] = delta_app(files, deleted)
                continue
            apps[task_id] = SubmittedApp(files, exact=True)
            if deleted:
                message = f'"{task_id}" starts from an image. Delete with a patch or a layer.'
                self._problems.add("invalid_field", message, MANIFEST)
        for task_id, files in self.folders.items():
            if task_id not in apps and (app := whole_app(files, self._shape_of(task_id))):
                apps[task_id] = app
        return apps

    def _with_links(self, task_id: str, app: SubmittedApp) -> SubmittedApp:
        """The app with the links that its task keeps, in place of their copies."""
        listing, place = self._layout.listing, self._places.get(task_id, "")
        # A folder that a link or a backslash in a name made is not on disk, and holds only copies.
        if app.patch or app.layer or place not in listing.places or place in listing.links.targets:
            return app
        if app.exact:
            self.kept_links.update(join(place, p) for p in below(listing.links.targets, place))
            with self._problems.collecting():
                return replace(app, files=read_exact(listing.places[place], self._limits))
        elif self._shape_of(task_id).keeps_links:
            top = join(place, app.inner).removesuffix("/")
            links = listing.links_within(top)
            self.kept_links.update(join(top, path) for path in links)
            return replace(app, files=lay_over(app.files, links))
        return app

    def _find_predictions(self) -> list[PredictionsFile]:
        """Those nearest the top. A task's folder and the logs hold other JSON."""
        candidates = []
        for path in self._layout.files:
            *folders, name = path.split("/")
            in_run = not any(folded(f) == LOGS or self._ids.find(f) for f in folders)
            if in_run and name != MANIFEST and name.lower().endswith(PREDICTIONS_SUFFIXES):
                candidates.append((len(folders), path))
        found: list[PredictionsFile] = []
        others: list[PredictionsFile] = []
        for depth, path in sorted(candidates)[:_MOST_FILES_TRIED]:
            if found and depth > found[0].name.count("/"):
                break
            if file := as_predictions(self._layout.files[path], path, self._limits):
                (found if file.is_standard else others).append(file)
        return found or [f for f in others if f.name.count("/") == others[0].name.count("/")]

    def _read_predictions(self) -> dict[str, SubmittedApp]:
        patches = read_predictions(self._predictions, self._ids, self._problems, self._warnings)
        # mini-swe-agent writes <id>/<id>.traj.json beside its predictions.
        self.logs = {
            task_id: files[name]
            for task_id, files in self.folders.items()
            if (name := f"{task_id}.traj.json") in files
        }
        return {task_id: SubmittedApp({}, patch=patch) for task_id, patch in patches.items()}

    def _check_folder_names(self) -> None:
        seen = set()
        for name in self._folders_by_name:
            place = join(self._layout.root, name)
            if (task_id := self._ids.require(name, place, self._problems)) is None:
                continue
            if task_id in seen:
                message = f'Task "{task_id}" has two folders, letter case aside. Keep one.'
                self._problems.add("duplicate_task", message, place)
            seen.add(task_id)

    def _named_files(
        self, stem_of: Callable[[str], str | None], plural: str, apps: Collection[str]
    ) -> dict[str, tuple[Path, str]]:
        """Each task's patch or layer in the run's root, and its path in the run."""
        found: dict[str, tuple[Path, str]] = {}
        files = self._layout.root_files(stem_of)
        known = {name: f for name, f in files.items() if self._ids.find(stem_of(name) or "")}
        # Only in a run made of such files is another name a misspelt id, and not a stray file.
        for name, file in (files if known and not apps else known).items():
            place = join(self._layout.root, name)
            if task_id := self._ids.require(stem_of(name) or "", place, self._problems):
                if task_id in found:
                    message = f'Task "{task_id}" has two {plural}. Keep one.'
                    self._problems.add("duplicate_task", message, place)
                found[task_id] = file, place
        return found

    def _layers(self, apps: Collection[str]) -> dict[str, tuple[Path, str]]:
        """With those that lie in their task's folder, under the task's name."""
        layers = {
            task_id: (file, join(self._places[task_id], name))
            for task_id, files in self.folders.items()
            for name, file in files.items()
            if (stem := layer_stem(name)) and self._ids.find(stem) == task_id
        } | self._named_files(layer_stem, "layers", apps)
        for task_id, (_, place) in layers.items():
            if not self._shape_of(task_id).takes_layer:
                message = (
                    f'Task "{task_id}" runs in no container, so it cannot take a layer. '
                    "Send its folder or a patch."
                )
                self._problems.add("layer_not_taken", message, place)
        return layers

    def _patch(self, file: Path, place: str) -> Patch:
        patch = Patch(file, place, self._limits)
        # Read once now, so that a file that is no text is refused with the run's other problems.
        with self._problems.collecting():
            patch.read()
        return patch

    def _unrecognised(self, task_id: str, files: Tree) -> SubmittedApp:
        """A task's folder with no sign of an app. Harnesses often leave the patch in one."""
        shape = self._shape_of(task_id)
        patches = [path for path in files if patch_stem(path)]
        if shape.changes_only:
            # Any file may be what the task asks for, so only a patch with its name is taken as one.
            if len(files) == len(patches) == 1 and self._ids.find(patch_stem(patches[0]) or ""):
                patch = self._patch(files[patches[0]], join(task_id, patches[0]))
                return SubmittedApp({}, patch=patch)
            return SubmittedApp(files, exact=True)
        can_tell = shape.entry_files or shape.starting_files
        if patches and (can_tell or not any("/" in path for path in files)):
            if len(patches) > 1:
                message = f"This holds {len(patches)} patches and no app. Keep one patch."
                self._problems.add("duplicate_task", message, task_id)
            place = join(task_id, patches[0])
            return SubmittedApp({}, patch=self._patch(files[patches[0]], place))
        if shape.entry_files:
            names = " or ".join(shape.entry_files)
            message = f"There is no {names} at the top, so this task will score zero."
            self._warnings.add("no_app", message, task_id)
        elif shape.starting_files or not files:
            message = (
                "This has none of the starting project's files, and is graded as the whole "
                'project. For changes alone, send a patch or set "delta": true in run.json.'
            )
            self._warnings.add("no_app", message, task_id)
        return SubmittedApp(files)
