"""Find where a run's own files contradict the tags that it was sent with."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping

from fullpass_formats.logs.summary import LogSummary
from fullpass_formats.problem_list import ProblemList
from fullpass_formats.problems import Problem
from fullpass_formats.runs.run_folder import Manifest
from fullpass_formats.runs.run_layout import LOGS, MANIFEST
from grading.evidence import printable
from leaderboard.models import Harness, LanguageModel, Run
from leaderboard.models.agents import NAME_LENGTH, UNKNOWN_VERSION
from leaderboard.names.aliases import name_key, possible_keys, version_label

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
