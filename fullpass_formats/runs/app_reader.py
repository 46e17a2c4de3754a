"""Read what a run hands in for each task, from task folders, patch files or predictions."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from fullpass_formats.benchmarks.task_ids import TaskIds, folded
from fullpass_formats.files.trees import Tree
from fullpass_formats.limits import Limits
from fullpass_formats.problem_list import ProblemList
from fullpass_formats.runs.patches import Patch, patch_stem
from fullpass_formats.runs.predictions import (
    PREDICTIONS_SUFFIXES,
    PredictionsFile,
    as_predictions,
    read_predictions,
)
from fullpass_formats.runs.run_layout import LOGS, MANIFEST, RunLayout, join
from fullpass_formats.runs.submitted_apps import AppShape, SubmittedApp, delta_app, whole_app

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
        # Trajectories that came in task folders beside the predictions, by task.
        self.logs: dict[str, Path] = {}

    def read(self, deltas: Mapping[str, Collection[str]]) -> dict[str, SubmittedApp]:
        """`deltas` has the tasks whose folders hold only changes, with the paths they delete."""
        apps = {task: delta_app(self.folders.get(task, {}), deltas[task]) for task in deltas}
        for task_id, files in self.folders.items():
            if task_id not in apps and (app := whole_app(files, self._shape_of(task_id))):
                apps[task_id] = app
        patches = self._patch_files(beside_apps=bool(apps))
        if self._predictions and not (apps or patches):
            return self._read_predictions()
        for file in self._predictions:
            message = "These predictions were ignored, as the run has task folders or patch files."
            self._warnings.add("predictions_ignored", message, file.name)
        self._check_folder_names()
        for task_id, patch in patches.items():
            if task_id in apps:
                message = "This patch was ignored, as the task has a folder. That is graded."
                self._warnings.add("patch_ignored", message, patch.place)
            else:
                apps[task_id] = SubmittedApp({}, patch=patch)
        for task_id, files in self.folders.items():
            if task_id not in apps:
                apps[task_id] = self._unrecognised(task_id, files)
        return apps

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

    def _patch_files(self, *, beside_apps: bool) -> dict[str, Patch]:
        patches: dict[str, Patch] = {}
        files = self._layout.patch_files()
        known = {name: f for name, f in files.items() if self._ids.find(patch_stem(name) or "")}
        # Only in a run made of patches is another name a misspelt id, and not a stray file.
        for name, file in (files if known and not beside_apps else known).items():
            place = join(self._layout.root, name)
            if task_id := self._ids.require(patch_stem(name) or "", place, self._problems):
                if task_id in patches:
                    message = f'Task "{task_id}" has two patches. Keep one.'
                    self._problems.add("duplicate_task", message, place)
                patches[task_id] = self._patch(file, place)
        return patches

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
