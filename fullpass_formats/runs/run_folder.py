"""Read a run from its folder: an app for each task, and what the run says of itself."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from posixpath import splitext
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from fullpass_formats.benchmarks.task_files import list_commit, starting_files
from fullpass_formats.benchmarks.task_ids import TaskIds, folded
from fullpass_formats.benchmarks.tasks import Kind, Task
from fullpass_formats.files.file_names import safe_parts, split
from fullpass_formats.files.layers import check_layer
from fullpass_formats.files.trees import Listing, list_folder, read_tree, write_tree
from fullpass_formats.limits import DEFAULT_LIMITS, Limits, size_in_words
from fullpass_formats.problems import InvalidInput, Problem, ProblemList
from fullpass_formats.runs.app_reader import AppReader
from fullpass_formats.runs.effort import Amount, Count, Effort, ToolKind
from fullpass_formats.runs.run_layout import LOG_ENDINGS, LOGS, MANIFEST, TURNS, RunLayout, join
from fullpass_formats.runs.run_settings import respelled
from fullpass_formats.runs.submitted_apps import AppShape, SubmittedApp
from fullpass_formats.runs.turns import MOST_FOLLOW_UPS, Feedback
from fullpass_formats.schemas import Document, Name, validated
from fullpass_formats.spelling import closest
from fullpass_formats.text_files import read_json


def _known_format(number: int) -> int:
    if number != 1:
        raise ValueError(f"is {number}, and this version of Fullpass reads only format 1")
    return number


def _empty_if_unreadable(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """Release 0.1.0 did not know this key, so runs from then may hold anything under it."""
    try:
        return validate(value)
    except ValidationError:
        return ""


def _unstated_if_unreadable(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    return _empty_if_unreadable(value, validate) or Feedback.UNSTATED


class _DeclaredEffort(Document):
    model_config = ConfigDict(extra="forbid")
    turns: Count | None = None
    fresh_input: Count | None = None
    cache_read: Count | None = None
    cache_write: Count | None = None
    output: Count | None = None
    cost_usd: Amount | None = None
    seconds: Amount | None = None
    tool_calls: dict[ToolKind, Count] | None = None


class Manifest(Document):
    """run.json. Text that it does not give is empty."""

    model_config = ConfigDict(extra="allow")
    format: Annotated[int, AfterValidator(_known_format)] = 1
    model: Name = ""
    harness: Name = ""
    harness_version: Name = ""
    # The version of the benchmark whose tasks the agent was given.
    benchmark_version: Annotated[Name, WrapValidator(_empty_if_unreadable)] = ""
    settings: Annotated[dict[str, Any], AfterValidator(respelled)] = {}
    delta: bool = False
    tasks: list[Name] | None = None
    deleted: dict[str, list[str]] = {}
    effort: dict[str, _DeclaredEffort] = {}
    # Tasks whose harness was stopped at a cap, so that the log ends before the time does.
    stopped: list[Name] = []
    # Tells apart repeats whose files are the same.
    id: Name = ""
    # How many more turns an unfinished task could have, and what their messages said.
    follow_ups: Annotated[int, Field(ge=0, le=MOST_FOLLOW_UPS)] = 0
    feedback: Annotated[Feedback, WrapValidator(_unstated_if_unreadable)] = Feedback.UNSTATED


@dataclass(frozen=True)
class RunFolder:
    manifest: Manifest
    apps: dict[str, SubmittedApp]
    missing: list[str]
    logs: dict[str, Path]
    warnings: list[Problem]
    declared_effort: dict[str, Effort] = field(default_factory=dict)
    # False for apps that no harness made, such as a benchmark's starting apps.
    by_harness: bool = False
    # Each turn after the first, with the tasks that had it.
    later: Sequence["RunFolder"] = ()
    # Where a later turn is in its run, for messages.
    place: str = ""

    @property
    def turns(self) -> list["RunFolder"]:
        return [self, *self.later]


def read_run(
    folder: Path,
    task_ids: Sequence[str],
    missing_as_zero: bool = False,
    limits: Limits = DEFAULT_LIMITS,
    bad_entries: Sequence[Problem] = (),
    shape_of: Callable[[str], AppShape] = lambda _: AppShape(),
    is_subset: bool = False,
    upload_limits: Limits | None = None,
    optional: Collection[str] = (),
) -> RunFolder:
    """`bad_entries` were left out of the run's archive. They are refused with its own problems.

    `limits` hold for each layer, and a site's `upload_limits` for all of them together. The
    `optional` tasks count in no score, so they are never missing.
    """
    ids, problems, warnings = TaskIds(task_ids, is_subset), ProblemList(), ProblemList()
    problems.extend(bad_entries)
    listing = list_folder(folder, limits)
    turns = _turns_folder(listing, ids, limits)

    def read(listing: Listing, problems: ProblemList) -> RunFolder:
        return _read_turn(listing, task_ids, ids, shape_of, limits, problems)

    run = read(listing.without(turns) if turns else listing, problems)
    later = _read_later(run, listing, turns, lambda at, found: read(list_folder(at, limits), found))
    with problems.collecting():
        run = replace(run, later=list(later))
    # A task whose files were left out is not missing as well.
    named = (ids.find(part) for entry in bad_entries for part in split(entry.path or ""))
    sent = {*run.apps, *filter(None, named)}
    if not sent:
        message = (
            "No task of this benchmark was found. A run has a folder, patch or layer for each, "
            f'named after its id, such as "{next(iter(task_ids), "")}". Check the benchmark too.'
        )
        problems.add("no_tasks", message)
    missing = ids.missing({*sent, *optional}, missing_as_zero, problems)
    problems.refuse_if_any()
    _check_layers(run, upload_limits or limits, together=bool(upload_limits))
    warnings.extend(warning for turn in run.turns for warning in turn.warnings)
    return replace(run, missing=missing, warnings=warnings.listed())


def _read_turn(
    listing: Listing,
    task_ids: Sequence[str],
    ids: TaskIds,
    shape_of: Callable[[str], AppShape],
    limits: Limits,
    problems: ProblemList,
) -> RunFolder:
    layout, warnings, manifest = RunLayout(listing, ids, problems), ProblemList(), Manifest()
    with problems.collecting():
        manifest = _read_manifest(layout, limits, warnings)
    reader = AppReader(layout, ids, shape_of, limits, problems, warnings)
    found = reader.read(_deltas(manifest, list(reader.folders), ids, problems))
    warnings.extend(listing.warnings_keeping(reader.kept_links))
    apps = {task_id: found[task_id] for task_id in task_ids if task_id in found}
    declared = _declared_effort(manifest, ids, problems)
    logs = reader.logs | _logs(layout, ids, warnings)
    return RunFolder(manifest, apps, [], logs, warnings.listed(), declared, by_harness=True)


def _turns_folder(listing: Listing, ids: TaskIds, limits: Limits) -> str:
    """The one beside the outermost run.json, if any. A task or a wrapper may have its name too."""
    manifests = (path for path in listing.files if path.rpartition("/")[2] == MANIFEST)
    name = min(manifests, key=lambda path: path.count("/"), default="")
    turns = join(name.rpartition("/")[0], TURNS)
    if name and turns in listing.folders and not ids.find(TURNS):
        # If it is the run's own, and no app's, its problems are listed when it is read again.
        with suppress(InvalidInput):
            if validated(Manifest, read_json(listing.files[name], name, limits), name).follow_ups:
                return turns
    return ""


def _read_later(
    first: RunFolder, listing: Listing, turns: str, read: Callable[[Path, ProblemList], RunFolder]
) -> Iterator[RunFolder]:
    """Always as many as the run could have. A turn that no task needed has no folder."""
    places = [join(turns, str(number + 2)) for number in range(first.manifest.follow_ups)]
    problems, before = ProblemList(), first
    for place in sorted(listing.folders - set(places)) if turns else ():
        if place.rpartition("/")[0] == turns and not place.rpartition("/")[2].startswith("."):
            message = (
                f'run.json has "follow_ups": {len(places)}, so this is none of its turns. Turn 2 '
                "is the first follow-up."
            )
            problems.add("unknown_turn", message, place)
    for place in places:
        turn, found = RunFolder(Manifest(), {}, [], {}, [], by_harness=True), ProblemList()
        if turns and place in listing.places and place not in listing.links.targets:
            turn = read(listing.places[place], found)
        for task_id in sorted(turn.apps.keys() - before.apps.keys()):
            message = f'Task "{task_id}" is not in the turn before this. Add it there.'
            found.add("missing_turn", message)
        problems.extend(within(place, found.listed()))
        yield (before := replace(turn, place=place, warnings=within(place, turn.warnings)))
    problems.refuse_if_any()


def within(folder: str, problems: Iterable[Problem]) -> list[Problem]:
    """The same problems, with their paths from above the folder that they were found in."""
    return [
        replace(each, path=join(folder, each.path) if each.path else folder or None)
        for each in problems
    ]


def require_an_app(run: RunFolder, shape_of: Callable[[str], AppShape]) -> None:
    """Refuse a run in which no task has anything to grade: it is mispacked, not a score of 0."""
    for task_id, app in run.apps.items():
        if app.patch or app.delta or app.layer or app.exact:
            return
        shape = shape_of(task_id)
        if shape.fits(app.files) if shape.entry_files else app.files:
            return
    message = "No task has an app to grade. Put each app at the top of its task's folder."
    causes = [warning for warning in run.warnings if warning.code == "no_app"]
    raise InvalidInput([Problem("no_app", message), *causes[:3]])


def _check_layers(run: RunFolder, limits: Limits, *, together: bool) -> None:
    """The first bad one ends the reading, which bounds the time that a run can cost."""
    size = 0
    for turn, layer in ((t, app.layer) for t in run.turns for app in t.apps.values() if app.layer):
        size += check_layer(layer, join(turn.place, layer.name), limits)
        if together and size > limits.unpacked_bytes:
            message = (
                f"The layers together unpack to more than {size_in_words(limits.unpacked_bytes)}, "
                "the limit on unpacked size. Leave out caches."
            )
            raise InvalidInput.because("unpacked_too_large", message)


def _read_manifest(layout: RunLayout, limits: Limits, warnings: ProblemList) -> Manifest:
    for folder in layout.outward():
        if (name := join(folder, MANIFEST)) in layout.files:
            manifest = validated(Manifest, read_json(layout.files[name], name, limits), name)
            for key in manifest.model_extra or ():
                hint = closest(key, Manifest.model_fields)
                warnings.add("unknown_key", f'The key "{key}" was ignored.{hint}', name)
            return manifest
    return Manifest()


def _deltas(
    manifest: Manifest, present: list[str], ids: TaskIds, problems: ProblemList
) -> dict[str, set[str]]:
    """The tasks that are given as changes, each with the paths that it deletes."""
    deltas: dict[str, set[str]] = {}
    if manifest.delta:
        for name in present if manifest.tasks is None else manifest.tasks:
            if task_id := ids.require(name, MANIFEST, problems):
                deltas[task_id] = set()
    for name, paths in manifest.deleted.items():
        if not paths or (task_id := ids.require(name, MANIFEST, problems)) is None:
            continue
        if task_id not in deltas:
            message = f'"deleted" names "{name}". Set "delta": true and list it in "tasks" too.'
            problems.add("invalid_field", message, MANIFEST)
            continue
        for path in paths:
            try:
                deltas[task_id].add("/".join(safe_parts(path)))
            except InvalidInput as refusal:
                [problem] = refusal.problems
                problems.add(problem.code, f'"deleted" has "{path}". {problem.message}', MANIFEST)
    return deltas


def _declared_effort(manifest: Manifest, ids: TaskIds, problems: ProblemList) -> dict[str, Effort]:
    efforts = {}
    for name, figures in manifest.effort.items():
        if (task_id := ids.require(name, MANIFEST, problems)) is None:
            continue
        if task_id in efforts:
            message = f'"effort" has task "{task_id}" twice, letter case aside. Keep one.'
            problems.add("duplicate_task", message, MANIFEST)
        efforts[task_id] = Effort(source="declared", **figures.model_dump())
    return efforts


def _logs(layout: RunLayout, ids: TaskIds, warnings: ProblemList) -> dict[str, Path]:
    logs: dict[str, Path] = {}
    log_folders = {folded(join(folder, LOGS)) for folder in layout.outward()}
    # A wrapper that is named logs holds the run itself, which is not ignored.
    wrappers = set(map(folded, layout.outward()))
    only_for_logs = tuple(f"{folder}/" for folder in log_folders - wrappers)
    ranks = {ending: rank for rank, ending in enumerate(LOG_ENDINGS)}
    by_rank = sorted(layout.files, key=lambda path: ranks.get(splitext(path)[1].lower(), 0))
    for path in by_rank:
        folder, _, name = path.rpartition("/")
        stem, ending = splitext(name)
        may_be_log = folded(folder) in log_folders and ending.lower() in ranks
        task_id = ids.find(stem) if may_be_log else None
        if task_id and task_id not in logs:
            logs[task_id] = layout.files[path]
        elif task_id or folded(path).startswith(only_for_logs):
            message = "This was ignored. A task has one log: logs/<id>.jsonl, .json, .txt or .log."
            warnings.add("log_ignored", message, path)
    return logs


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
