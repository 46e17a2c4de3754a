"""Find where a run's task folders, patches and layers are, below whatever it was wrapped in."""

from collections import Counter, defaultdict
from collections.abc import Callable

from fullpass_formats.benchmarks.task_ids import TaskIds, folded
from fullpass_formats.files.file_names import parents
from fullpass_formats.files.layers import layer_stem
from fullpass_formats.files.trees import Listing, Tree
from fullpass_formats.problems import ProblemList
from fullpass_formats.runs.submitted_apps import APP_FILES, PROJECT, patch_stem

LOGS = "logs"
TEXT_LOG_ENDINGS = (".txt", ".log")
# Where a task has several logs, the first of these counts.
LOG_ENDINGS = (".jsonl", ".json", *TEXT_LOG_ENDINGS)
MANIFEST = "run.json"
# It holds a run folder for each turn after the first, named by its number.
TURNS = "turns"


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


class RunLayout:
    """Folders are relative POSIX paths, and the top one is the empty string."""

    def __init__(self, listing: Listing, ids: TaskIds, problems: ProblemList) -> None:
        self.listing, self.files, self._ids = listing, listing.files, ids
        self._subfolders: dict[str, list[str]] = defaultdict(list)
        for folder in sorted(listing.folders):
            above, _, name = folder.rpartition("/")
            if not name.startswith(".") or ids.find(name):
                self._subfolders[above].append(name)
        self.root = self._find_root(problems)

    def subfolders(self, folder: str) -> list[str]:
        return [name for name in self._subfolders.get(folder, []) if folded(name) != LOGS]

    def outward(self) -> list[str]:
        """The root and its wrappers, nearest first. run.json and logs/ may be in any of them."""
        return [self.root, *parents(self.root), ""] if self.root else [""]

    def files_by_subfolder(self) -> dict[str, Tree]:
        trees: dict[str, Tree] = {name: {} for name in self.subfolders(self.root)}
        prefix = join(self.root, "")
        for path, file in self.files.items():
            name, _, rest = path.removeprefix(prefix).partition("/")
            if path.startswith(prefix) and name in trees:
                trees[name][rest] = file
        return trees

    def root_files(self, stem_of: Callable[[str], str | None]) -> Tree:
        """The patches or the layers in the root, by their names."""
        places = ((path.rpartition("/"), file) for path, file in self.files.items())
        return {
            name: file
            for (folder, _, name), file in places
            if folder == self.root and stem_of(name)
        }

    def _holds_app(self, folder: str) -> bool:
        return any(join(folder, name) in self.files for name in APP_FILES)

    def _is_finished_task(self, folder: str) -> bool:
        if self._holds_app(folder) or self._holds_app(join(folder, PROJECT)):
            return True
        # Unpacking a task's own zip often leaves its folder inside another of the same name.
        name = folder.rpartition("/")[2]
        return self.subfolders(folder) == [name] and self._is_finished_task(join(folder, name))

    def _count_patches(self) -> Counter[str]:
        """By folder, layers too. One in its own task's folder does not make that folder a root."""
        counts: Counter[str] = Counter()
        for path in self.files:
            folder, _, name = path.rpartition("/")
            task_id = self._ids.find(patch_stem(name) or layer_stem(name) or "")
            if task_id and task_id != self._ids.find(folder.rpartition("/")[2]):
                counts[folder] += 1
        return counts

    def _count_tasks(self, *, below_logs: bool) -> dict[str, tuple[int, int]]:
        """For each folder with tasks in it: how many hold an app, and how many there are."""
        counts: dict[str, tuple[int, int]] = {}
        level = [""]
        while level:
            below = []
            for folder in level:
                names = self._subfolders.get(folder, []) if below_logs else self.subfolders(folder)
                for name in names:
                    path, is_task = join(folder, name), self._ids.find(name) is not None
                    finished = self._is_finished_task(path)
                    if is_task:
                        apps, tasks = counts.get(folder, (0, 0))
                        counts[folder] = (apps + finished, tasks + 1)
                    # A wrapper may be named after a task, but not if it is an app or has a
                    # run.json beside it.
                    if not (is_task and (finished or join(folder, MANIFEST) in self.files)):
                        below.append(path)
            level = below
        return counts

    def _find_root(self, problems: ProblemList) -> str:
        # A wrapper may be named logs too. But logs/<id>/ may hold just that task's logs.
        counts = self._count_tasks(below_logs=False) or {
            folder: (apps, tasks)
            for folder, (apps, tasks) in self._count_tasks(below_logs=True).items()
            if apps or join(folder, MANIFEST) in self.files
        }
        # Patches that are kept beside finished apps are a record, not a second run.
        if not any(apps or join(f, MANIFEST) in self.files for f, (apps, _) in counts.items()):
            counts |= {folder: (count, count) for folder, count in self._count_patches().items()}
        if not counts:
            return self._below_wrappers()
        root = max(counts, key=counts.__getitem__)
        for other, (apps, _) in counts.items():
            if other != root and (apps or join(other, MANIFEST) in self.files):
                message = (
                    f'Tasks are both here and in "{root or "."}". Send one run at a time, '
                    'with all its tasks in one folder. Later turns need "follow_ups" in run.json.'
                )
                problems.add("several_runs", message, other or ".")
        return root

    def _below_wrappers(self) -> str:
        """With no known task to go by, the root is where the wrapping ends."""
        folder = ""
        while len(names := self.subfolders(folder)) == 1:
            inner = join(folder, names[0])
            if join(folder, MANIFEST) in self.files or self._is_finished_task(inner):
                break
            folder = inner
        return folder
