"""Check an upload; then reject its run, or store its apps and queue their grading."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from fullpass_formats.logs.run_effort import RunEffort, read_turns
from fullpass_formats.logs.summary import LogSummary
from fullpass_formats.problems import InvalidInput, Problem, ProblemList
from fullpass_formats.runs.run_files import unpack_run
from fullpass_formats.runs.run_folder import Manifest, RunFolder, read_run, require_an_app
from fullpass_formats.runs.run_layout import LOGS, MANIFEST
from fullpass_formats.runs.turns import Turn
from grading.evidence import printable
from grading.sandbox.scratch import private_folder
from leaderboard import events, masking
from leaderboard.benchmarks.task_settings import app_shape
from leaderboard.models import Harness, LanguageModel, LaterSolution, Run, RunStatus, Solution
from leaderboard.models.agents import NAME_LENGTH, UNKNOWN_VERSION
from leaderboard.names.aliases import name_key, possible_keys, version_label
from submissions import quotas
from submissions.jobs.leases import Lease
from submissions.jobs.task_grading import queue_grading, solution_from
from submissions.models import Job
from submissions.states import move
from submissions.uploads import parts

# What a cloud host, or a vendor's family name, puts before a model's name.
_HOST = re.compile(r"^((us|eu|apac|global)-)?(anthropic-)?(claude-)?")
# A date, a host's revision, or the size of the context window.
_SNAPSHOT = re.compile(r"(-(20\d\d-?\d\d-?\d\d|\d\d-20\d\d|[01]\d-?[0-3]\d|latest|v\d-0|1m))+$")
_TASKS_NAMED = 3


def contradictions(run: Run, logs: Mapping[str, LogSummary]) -> list[Problem]:
    """One warning for each other name, with the tasks whose logs give it."""
    models = {task: log.model for task, log in logs.items()}
    harnesses = {task: log.session.harness for task, log in logs.items()}
    problems = ProblemList()
    for what, tag, names, stem in (
        ("model", run.model, models, _model_stem),
        ("harness", run.harness_version.harness, harnesses, _harness_stem),
    ):
        for name, tasks in _other_names(tag, names, stem).items():
            more = f" and {len(tasks) - _TASKS_NAMED} more" if len(tasks) > _TASKS_NAMED else ""
            message = (
                f'The run is tagged with the {what} "{tag}", but "{name}" is named in the log of '
                f"{', '.join(tasks[:_TASKS_NAMED])}{more}. If the tag is wrong, submit it again."
            )
            problems.add(f"{what}_mismatch", message, LOGS)
    return problems.listed()


def manifest_contradictions(run: Run, manifest: Manifest) -> list[Problem]:
    """The tags win, but an archive that says otherwise may well be the wrong archive."""
    harness, found = run.harness_version.harness, []
    if _other_names(run.model, {MANIFEST: manifest.model}, _model_stem):
        found.append(("model", run.model.name, manifest.model))
    if _other_names(harness, {MANIFEST: manifest.harness}, _harness_stem):
        found.append(("harness", harness.name, manifest.harness))
    stated = version_label(manifest.harness_version)
    if stated not in ("", UNKNOWN_VERSION, run.harness_version.label):
        found.append(("harness version", run.harness_version.label, stated))
    for name, tagged in run.settings.items():
        if manifest.settings.get(name, tagged) != tagged:
            found.append((name, tagged, printable(str(manifest.settings[name]), NAME_LENGTH)))
    if manifest.benchmark_version not in ("", run.version.label):
        found.append(("benchmark version", run.version.label, manifest.benchmark_version))
    return [
        Problem(
            "tag_mismatch",
            f'The run was submitted with the {what} "{tagged}", but this file says "{other}". If '
            "that is right, cancel or withdraw the run and submit it again.",
            MANIFEST,
        )
        for what, tagged, other in found
    ]


def _other_names(
    tag: LanguageModel | Harness, names: Mapping[str, str], stem: Callable[[str], str]
) -> dict[str, list[str]]:
    accepted = {stem(key) for key in (tag.slug, *tag.aliases.values_list("key", flat=True))}
    tasks_by_name = defaultdict(list)
    for task, name in names.items():
        if name_key(name) and accepted.isdisjoint(map(stem, possible_keys(name))):
            tasks_by_name[name].append(task)
    return tasks_by_name


def _model_stem(key: str) -> str:
    # Some APIs write version 4.5 as 4-5.
    return _SNAPSHOT.sub("", _HOST.sub("", key.replace(".", "-")))


def _harness_stem(key: str) -> str:
    return key.removeprefix("openai-").removesuffix("-cli").removesuffix("-agent").replace("-", "")


SETTINGS_CHARACTERS = 1000


def validate_upload(lease: Lease) -> None:
    run = lease.run
    tasks = {task.key: task for task in run.version.tasks.all()}
    shape_of = cache(lambda key: app_shape(tasks[key]))
    with private_folder() as scratch:
        archive, folder = Path(scratch, parts.name_for(run.upload)), Path(scratch, "run")
        try:
            parts.assemble(run.upload, archive)
            limits, bad_entries = parts.limits(), list[Problem]()
            exact = any(task.is_harbor for task in tasks.values())
            unpacked = unpack_run(archive, folder, limits, bad_entries.append, exact=exact)
            as_zero = run.upload.missing_as_zero
            is_subset = (run.version.subset_of or 0) > len(tasks)
            optional = [key for key, task in tasks.items() if task.needs_running_process]
            contents = read_run(
                folder,
                list(tasks),
                as_zero,
                limits,
                bad_entries,
                shape_of,
                is_subset,
                limits,
                optional,
            )
            require_an_app(contents, shape_of)
            _check_settings(contents)
            spent = read_turns(contents, run.version.require_logs, limits)
            quotas.count_follow_ups(run, contents.manifest.follow_ups)
        except InvalidInput as refusal:
            with lease.ending(Job.State.DONE):
                move(run, RunStatus.REJECTED, refusal.problems)
                parts.forget(run)
            return
        # Nothing is stored until all is known to be sound, so a rejection leaves nothing behind.
        digests = {folder / path: digest for path, digest in unpacked.digests.items()}
        solutions = [
            solution_from(run, tasks[key], turn, digests) for key, turn in _turns(contents, spent)
        ]

    logs = {
        key if number == 1 else f"{key} (turn {number})": log
        for number, turn in enumerate(spent, 1)
        for key, log in turn.logs.items()
    }
    flags = contradictions(run, logs) + manifest_contradictions(run, contents.manifest)
    warnings = flags + unpacked.warnings + contents.warnings
    warnings += [warning for turn in spent for warning in turn.warnings]
    with lease.ending(Job.State.DONE):
        Solution.objects.bulk_create(s for s in solutions if isinstance(s, Solution))
        LaterSolution.objects.bulk_create(s for s in solutions if isinstance(s, LaterSolution))
        if follow_ups := contents.manifest.follow_ups:
            run.follow_ups, run.feedback = follow_ups, contents.manifest.feedback
        run.settings = masking.masked_settings(contents.manifest.settings) | run.settings
        run.warnings = [warning.as_json() for warning in warnings]
        if flags:
            events.record(events.Tag.RUN_FLAGGED, run, reason=" ".join(f.message for f in flags))
        [run.assessment] = queue_grading(run)
        run.save(update_fields=["settings", "warnings", "assessment", "follow_ups", "feedback"])
        move(run, RunStatus.GRADING)
        parts.discard_parts(run)


def _turns(contents: RunFolder, spent: Sequence[RunEffort]) -> Iterator[tuple[str, Turn]]:
    for number, (turn, its) in enumerate(zip(contents.turns, spent, strict=True), 1):
        for key, app in turn.apps.items():
            yield key, Turn(number, app, turn.logs.get(key), its.efforts.get(key))


def _check_settings(contents: RunFolder) -> None:
    if len(json.dumps(contents.manifest.settings)) > SETTINGS_CHARACTERS:
        message = f'"settings" is shown on the board. Keep it to {SETTINGS_CHARACTERS} characters.'
        raise InvalidInput([Problem("settings_too_long", message, "run.json")])
