"""What differs between two versions of a benchmark, and what loading one would change."""

from collections.abc import Collection
from dataclasses import dataclass, field

from django.db import transaction

from leaderboard.benchmarks.case_files import graded_entries
from leaderboard.benchmarks.loading import UnloadedBenchmark
from leaderboard.models import Benchmark, BenchmarkVersion, Entry, Task

_TASKS_NAMED = 5
_CONTENTS = {
    "apps": "tasks that this site grades",
    "task_ids": "task ids only, so results can be imported but not graded",
    "sizes": "only the number of tasks",
}


@dataclass(frozen=True)
class LoadPreview:
    """Whole sentences. The warnings are the changes that someone may well not have meant."""

    changes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def _is_same_task(one: str, other: str) -> bool:
    """Takes the trees of two task folders. A reference solution changes no score."""
    return one == other or bool(one and other and graded_entries(one) == graded_entries(other))


def preview_load(candidate: UnloadedBenchmark) -> LoadPreview:
    """Loads it and rolls that back, so that the preview cannot differ from the real thing."""
    preview, benchmark = LoadPreview(), Benchmark.objects.filter(slug=candidate.slug).first()
    old = benchmark.current_version if benchmark else None
    known = set(benchmark.versions.values_list("id", flat=True)) if benchmark else set()
    with transaction.atomic():
        new = candidate.load()
        tasks = list(new.tasks.all())
        transaction.set_rollback(True)
    if benchmark is None or old is None:
        preview.changes.append(
            f"This makes the benchmark “{new.benchmark}”, at {new.benchmark.get_absolute_url()}. "
            f"It has {_CONTENTS[new.contents]}: {_listed([task.key for task in tasks])}."
        )
        if new.contents == BenchmarkVersion.Contents.APPS:
            preview.changes.append(f"Its criteria are {_visibility(new)}.")
        return preview
    if new.id == old.id:
        preview.changes.append(f"These are the tasks of version {old.label}, which stays current.")
        _compare_rules(preview, old, new)
    else:
        what = "The earlier" if new.id in known else "A new"
        preview.changes.append(
            f"{what} version {new.label} replaces {old.label} as the current one."
        )
        _compare_tasks(preview, list(old.tasks.all()), tasks)
        _compare_rules(preview, old, new)
        preview.warnings.extend(board_changes(old, new if new.id in known else None))
    for what, before, after in (
        ("name", benchmark.name, new.benchmark.name),
        ("description", benchmark.description, new.benchmark.description),
        ("caveats", " ".join(old.caveats), " ".join(new.caveats)),
    ):
        if before != after:
            preview.changes.append(f"The {what} will be “{after}”, instead of “{before}”.")
    return preview


def board_changes(old: BenchmarkVersion, new: BenchmarkVersion | None) -> list[str]:
    """How the board of `new`, or of a version without runs, compares with that of `old`."""
    before, after = _row_count(old), _row_count(new) if new else 0
    if not before:
        return []
    return [
        f"Its board has {after} {'row' if after == 1 else 'rows'}, against {before} on version "
        f"{old.label}. Runs stay on their version, which keeps its own board."
    ]


def _row_count(version: BenchmarkVersion) -> int:
    shown = Entry.objects.filter(task_set__version=version, task_set__key="all", retired_at=None)
    return shown.count()


def _compare_tasks(preview: LoadPreview, old: list[Task], new: list[Task]) -> None:
    before, after = ({task.key: task.tree for task in tasks} for tasks in (old, new))
    shared = before.keys() & after.keys()
    if added := after.keys() - shared:
        preview.changes.append(f"Tasks added: {_listed(added)}.")
    if changed := [key for key in shared if not _is_same_task(before[key], after[key])]:
        preview.changes.append(f"Tasks changed: {_listed(changed)}.")
    if removed := before.keys() - shared:
        preview.warnings.append(f"Tasks removed: {_listed(removed)}.")
    if before and not shared:
        preview.warnings.append("It has no task in common with the current version.")


def _compare_rules(preview: LoadPreview, old: BenchmarkVersion, new: BenchmarkVersion) -> None:
    if old.contents != new.contents:
        preview.warnings.append(
            f"It has {_CONTENTS[new.contents]}. The current one has {_CONTENTS[old.contents]}."
        )
    if old.criteria_public != new.criteria_public:
        said = preview.warnings if new.criteria_public else preview.changes
        said.append(f"Its criteria are {_visibility(new)}, and were {_visibility(old)}.")
        if new.criteria_public and new.id == old.id:
            said.append("So are its public runs' evidence and diffs, and reviewers' reasons.")
    for what, before, after in (
        ("seconds", old.cap_seconds, new.cap_seconds),
        ("turns", old.cap_turns, new.cap_turns),
    ):
        if before != after:
            limits = f"{after or 'none'}, instead of {before or 'none'}"
            preview.changes.append(f"The limit on {what} for a task will be {limits}.")
    if old.require_logs != new.require_logs:
        preview.changes.append(f"Logs will be {'required' if new.require_logs else 'optional'}.")


def _visibility(version: BenchmarkVersion) -> str:
    return "public" if version.criteria_public else "hidden"


def _listed(keys: Collection[str]) -> str:
    named = ", ".join(sorted(keys)[:_TASKS_NAMED])
    return f"{len(keys):,} ({named}{', …' if len(keys) > _TASKS_NAMED else ''})"
