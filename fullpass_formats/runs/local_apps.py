"""Join a run to the tasks of a benchmark folder on this machine."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from fullpass_formats.benchmarks.git_snapshots import list_commit
from fullpass_formats.benchmarks.task_files import starting_files
from fullpass_formats.benchmarks.tasks import Kind, Task
from fullpass_formats.files.trees import read_tree, write_tree
from fullpass_formats.runs.submitted_apps import AppShape, SubmittedApp


def shapes_of(tasks: Iterable[Task]) -> Callable[[str], AppShape]:
    by_id = {task.id: task for task in tasks}

    @cache
    def shape(task_id: str) -> AppShape:
        task = by_id[task_id]
        if task.repository:
            return AppShape.of(task, list_commit(task.repository_folder, task.repository.commit))
        return AppShape.of(task, () if task.harbor else read_tree(task.starting_app))

    return shape


@contextmanager
def laid_out(task: Task, app: SubmittedApp) -> Iterator[Path]:
    """The app as `grade_task` takes it: a folder, a patch file or a layer."""
    if app.layer:
        yield app.layer
        return
    with TemporaryDirectory(prefix="fullpass-") as scratch:
        if app.patch:
            yield app.patch.write(Path(scratch, "app.patch"))
            return
        if app.delta:
            with starting_files(task, links=task.kind is Kind.SUITE) as starting:
                write_tree(app.over(starting, app.files), Path(scratch))
        else:
            write_tree(app.files, Path(scratch), exact=app.exact)
        yield Path(scratch)
