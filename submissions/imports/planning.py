"""Read an import's files, and settle each run's tags and results, without storing anything."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from django.core.exceptions import PermissionDenied
from django.db.models import Count

from fullpass_formats.benchmarks.tasks import Caps
from fullpass_formats.grades.verdicts import Outcome, encode
from fullpass_formats.importers.limits import LOCAL, UPLOADED
from fullpass_formats.importers.reading import OtherBenchmark, read_results
from fullpass_formats.importers.shapes import ReportedRun, Results, StatedTags, TaskReport
from fullpass_formats.problems import InvalidInput, Problem, ProblemList
from fullpass_formats.runs.effort import Effort, over_cap
from fullpass_formats.runs.run_settings import RunSettings
from leaderboard.benchmarks.upkeep import check_open
from leaderboard.models import Benchmark, BenchmarkVersion, Criterion
from leaderboard.models.agents import UNKNOWN_VERSION
from leaderboard.names.aliases import Tags, check_tags, name_key, possible_keys, similar_names
from submissions.imports.external_figures import Agent, check_citation
from submissions.imports.request import Import


def tags_for(
    claims: Sequence[StatedTags], given: Tags, warnings: ProblemList
) -> dict[StatedTags, Tags]:
    """Fields of `given` are empty where the importer leaves them to the files."""
    problems = ProblemList()
    distinct = list(dict.fromkeys(claims))
    stated: dict[str, list[tuple[str, ...]]] = {
        "model": [claim.models for claim in distinct],
        "harness": [(claim.harness,) if claim.harness else () for claim in distinct],
        "harness_version": [_versions(claim) for claim in distinct],
    }
    for field, names in stated.items():
        if name := getattr(given, field):
            _check_given(field, name, names, problems, warnings)
        elif field != "harness_version":
            _check_stated(field, names, problems)
    problems.refuse_if_any()
    tags = {claim: _tags(claim, given) for claim in distinct}
    for settled in tags.values():
        check_tags(settled)
    return tags


def settings_for(claim: StatedTags, given: RunSettings) -> RunSettings:
    """What the importer gives may only add to the files, or it could merge unlike runs."""
    stated = claim.settings.stated()
    for field, value in given.stated().items():
        if stated.setdefault(field, value) != value:
            message = f'The files give the {field} as "{stated[field]}". Leave out "{value}".'
            raise InvalidInput.because("settings_contradicted", message, field)
    return RunSettings(**stated)


def _versions(claim: StatedTags) -> tuple[str, ...]:
    return (
        () if name_key(claim.harness_version) in ("", UNKNOWN_VERSION) else (claim.harness_version,)
    )


def _check_given(
    field: str,
    given: str,
    names: Sequence[tuple[str, ...]],
    problems: ProblemList,
    warnings: ProblemList,
) -> None:
    what, named = field.replace("_", " "), [group for group in names if group]
    listed = ", ".join(list(dict.fromkeys(name for group in named for name in group))[:5])
    keys = {frozenset(map(name_key, group)) for group in named}
    if len(keys) > 1:
        message = (
            f'The files have runs of more than one {what} ({listed}), so "{given}" cannot stand '
            "for them all. Leave it out, or import them one at a time."
        )
        problems.add("several_names", message, field)
    elif not all(name_key(given) in possible_keys(name) for group in named for name in group):
        message = f'The files give the {what} as {listed}, but it was imported as "{given}".'
        warnings.add("tags_contradicted", message, field)


def _check_stated(field: str, names: Sequence[tuple[str, ...]], problems: ProblemList) -> None:
    remedy = f"(--{field}, or `{field}` in the form and the API)"
    if not all(names):
        problems.add("required", f"The files do not name the {field}. Give it {remedy}.", field)
    elif several := next((group for group in names if len(group) > 1), None):
        message = (
            f"The metadata names {len(several)} models ({', '.join(several[:5])}), which is "
            f"ambiguous. Give the name that the row should have {remedy}."
        )
        problems.add("ambiguous_model", message, field)


def _tags(claim: StatedTags, given: Tags) -> Tags:
    harness = given.harness or claim.harness
    # The files' version is that of the files' harness.
    same_harness = not claim.harness or name_key(harness) == name_key(claim.harness)
    version = given.harness_version or (claim.harness_version if same_harness else "")
    return Tags(
        given.model or claim.models[0], harness, version if name_key(version) else UNKNOWN_VERSION
    )


# Above this many task results, an import is stored in many short transactions, and by a worker.
LARGE_RESULTS = 5000
_TASKS_LOOKED_UP = 200
_HOW_READ = ("partial_rewards", "several_tries", "counts_not_criteria")

_encoded = lru_cache(maxsize=4096)(encode)


class StoredResult(NamedTuple):
    outcome: str
    full_pass: bool
    verdicts: str
    partial_reward: float | None
    message: str
    effort: Effort | None


@dataclass(frozen=True)
class PlannedRun:
    tags: Tags
    settings: dict[str, Any]
    # The digest of the run's results alone.
    digest: str
    origin: str
    warnings: list[Problem]
    # In the benchmark's order. Emptied once they are stored, to free their memory.
    reports: list[TaskReport]

    def results(self, caps: Caps) -> Iterator[StoredResult]:
        for report in self.reports:
            effort = report.effort
            if excess := over_cap(effort, caps):
                failed = "F" * len(report.verdicts)
                yield StoredResult(Outcome.OVER_CAP, False, failed, None, excess, effort)
            else:
                grade = report.full_pass, _encoded(report.verdicts), report.partial_reward
                yield StoredResult(report.outcome, *grade, report.message, effort)


@dataclass(frozen=True)
class Plan:
    request: Import
    # Its runs are in `runs`. It keeps the format, any published figures, and the warnings.
    results: Results
    runs: list[PlannedRun]
    agents: dict[StatedTags, Agent]
    task_ids: list[int]

    @property
    def is_large(self) -> bool:
        return len(self.runs) * len(self.task_ids) > LARGE_RESULTS


def plan_import(request: Import, path: Path) -> Plan:
    check_open(request.version.benchmark)
    tasks = dict(request.version.tasks.values_list("key", "id"))
    criteria = defaultdict(list)
    held = Criterion.objects.filter(task__version=request.version, task__is_harbor=False)
    for task_id, text in held.values_list("task_id", "text"):
        criteria[task_id].append(text)
    cases = {key: criteria.get(task_id, ()) for key, task_id in tasks.items()}
    limits = LOCAL if request.owner is None else UPLOADED
    try:
        results = read_results(path, cases, request.missing_as_zero, limits, request.choices)
    except OtherBenchmark as refusal:
        raise _with_likely_benchmark(refusal, request.version) from None
    _check_provenance(request, results)
    noted = ProblemList()
    agents = agents_of(results, request, noted)
    contradictions = noted.listed()
    noted.extend([*results.warnings, *similar_names([tags for tags, _ in agents.values()])])
    # A run's page is public, so it shows only the warnings that are about that run.
    about_all = [*contradictions, *results.warnings] if len(results.runs) == 1 else []
    runs = [
        _planned(run, agents[run.claim], about_all or _own_warnings(run, results, contradictions))
        for run in results.runs
    ]
    rest = replace(results, runs=[], warnings=noted.listed())
    return Plan(request, rest, runs, agents, list(tasks.values()))


def agents_of(results: Results, request: Import, warnings: ProblemList) -> dict[StatedTags, Agent]:
    claims = [run.claim for run in results.runs] + [cited.claim for cited in results.aggregates]
    tags = tags_for(claims, request.tags, warnings)
    return {claim: (tags[claim], settings_for(claim, request.settings)) for claim in tags}


def _own_warnings(
    run: ReportedRun, results: Results, contradictions: Sequence[Problem]
) -> list[Problem]:
    named = {"model": run.claim.models, **vars(run.claim)}
    how_read = [warning for warning in results.warnings if warning.code in _HOW_READ]
    return [*(w for w in contradictions if named.get(w.path or "")), *how_read, *run.warnings]


def _planned(run: ReportedRun, agent: Agent, warnings: Sequence[Problem]) -> PlannedRun:
    tags, settings = agent
    stated = settings.stated() | dict(run.claim.conditions)
    printable = ProblemList()
    printable.extend(warnings)
    identity = digest([_identity(report) for report in run.tasks])
    return PlannedRun(tags, stated, identity, run.origin, printable.listed(), run.tasks)


def _identity(report: TaskReport) -> object:
    """Stored fingerprints are made of this, so it never changes."""
    return [
        report.outcome,
        report.full_pass,
        _as_letters(report.partial_reward) if report.partial_reward else _encoded(report.verdicts),
        report.spent.figures or None,
    ]


def _as_letters(reward: float) -> str:
    """As 0.2.0 kept a partial reward, so that a file imported then is still known as a copy."""
    share = Fraction(min(reward, 0.99)).limit_denominator(100)
    return "P" * share.numerator + "F" * (share.denominator - share.numerator)


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _check_provenance(request: Import, results: Results) -> None:
    if not results.aggregates:
        if request.citation.text or request.citation.url:
            message = "Results for each task are self-reported, and take no citation. Leave it out."
            raise InvalidInput.because("citation_not_needed", message, "citation")
        return
    if not request.is_trusted:
        raise PermissionDenied("Only a maintainer can add published figures. Give a row per task.")
    check_citation(request.citation)
    if not request.publish:
        message = "Published figures go on the board at once. Ask for them to be published."
        raise InvalidInput.because("required", message, "publish")


def _with_likely_benchmark(refusal: OtherBenchmark, version: BenchmarkVersion) -> InvalidInput:
    sample = [task for task in refusal.tasks[:_TASKS_LOOKED_UP] if task.isprintable()]
    others = Benchmark.objects.exclude(id=version.benchmark_id)
    holding = others.filter(current_version__tasks__key__in=sample).annotate(held=Count("id"))
    likely = holding.filter(held__gt=len(sample) // 2).order_by("-held").first()
    hint = f' They are tasks of "{likely.slug}".' if likely else ""
    problems = ProblemList()
    problems.extend(replace(p, message=p.message + hint) for p in refusal.problems)
    return InvalidInput(problems.listed())
