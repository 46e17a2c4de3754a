"""Tell the parts of one run from its repeats, and both from a retry of some tasks."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from fullpass_formats.benchmarks.task_ids import folded
from fullpass_formats.grades.verdicts import Outcome
from fullpass_formats.importers.conditions import digest_of
from fullpass_formats.importers.importer import Reading, some_of
from fullpass_formats.importers.shapes import ReportedRun, StatedTags
from fullpass_formats.problems import Problem, ProblemList

# A repeat may lack this share of its agent's tasks. Zeros for more would swamp the row's mean.
_MOST_LACKING = 0.25


def runs_from(parts: Sequence[ReportedRun], reading: Reading) -> list[ReportedRun]:
    """`parts` are the jobs, attempts or labelled rows that the files have, earliest first."""
    by_claim: dict[StatedTags, list[ReportedRun]] = defaultdict(list)
    for part in parts:
        by_claim[part.claim].append(part)
    runs, problems = [], ProblemList()
    for claim, of_one_agent in by_claim.items():
        if len(of_one_agent) > 1:
            if len({part.setup for part in of_one_agent}) > 1:
                message = (
                    "These results were run with different options, and share a row all the "
                    "same. If the options matter, import each set under a name of its own."
                )
                reading.warnings.add("unlike_runs", message, str(claim) or None)
            of_one_agent = _with_outages_retried(_joined(of_one_agent))
            _check_repeats(of_one_agent, reading, problems)
        runs += of_one_agent
    problems.refuse_if_any()
    return runs


def _tasks(run: ReportedRun) -> set[str]:
    return {folded(report.task) for report in run.tasks}


def _joined(parts: Sequence[ReportedRun]) -> list[ReportedRun]:
    """Parts with no task in common are shards. Each joins the first run that lacks its tasks."""
    runs: list[list[ReportedRun]] = []
    next_run: dict[str, int] = defaultdict(int)
    for part in parts:
        tasks = _tasks(part)
        position = max((next_run[task] for task in tasks), default=0)
        if position == len(runs):
            runs.append([])
        runs[position].append(part)
        next_run.update(dict.fromkeys(tasks, position + 1))
    return [shards[0] if len(shards) == 1 else _one_run(shards) for shards in runs]


def _one_run(shards: Sequence[ReportedRun]) -> ReportedRun:
    warnings = [warning for shard in shards for warning in shard.warnings]
    if any(len(shard.tasks) > 1 for shard in shards):
        names = some_of([shard.label for shard in shards])
        message = f"These have no task in common, so they were joined into one run: {names}."
        warnings.append(Problem("parts_joined", message))
    origins = sorted(shard.origin for shard in shards if shard.origin)
    return replace(
        shards[0],
        tasks=[report for shard in shards for report in shard.tasks],
        origin=digest_of(origins) if origins else "",
        unfinished=next((shard.unfinished for shard in shards if shard.unfinished), ""),
        warnings=tuple(dict.fromkeys(warnings)),
    )


def _with_outages_retried(runs: Sequence[ReportedRun]) -> list[ReportedRun]:
    """A run of nothing but tasks that errored before is their retry, and takes their place."""
    kept: list[ReportedRun] = []
    errored: dict[str, list[tuple[int, int]]] = defaultdict(list)
    retried: dict[int, set[str]] = defaultdict(set)
    for run in runs:
        tasks = _tasks(run)
        if len(tasks) < len(run.tasks) or not all(errored[task] for task in tasks):
            for position, report in enumerate(run.tasks):
                if report.outcome == Outcome.ERRORED:
                    errored[folded(report.task)].append((len(kept), position))
            kept.append(replace(run, tasks=list(run.tasks)))
            continue
        for report in run.tasks:
            if report.outcome != Outcome.ERRORED:
                number, position = errored[folded(report.task)].pop(0)
                kept[number].tasks[position] = report
                retried[number].add(report.task)
    for number, tasks in retried.items():
        message = f"These tasks errored, and their retries were used: {some_of(sorted(tasks))}."
        warnings = (*kept[number].warnings, Problem("errors_retried", message))
        kept[number] = replace(kept[number], warnings=warnings)
    return kept


def _check_repeats(runs: Sequence[ReportedRun], reading: Reading, problems: ProblemList) -> None:
    """A retry would be averaged in as a run of mostly zeros, or would give a best of two."""
    # Unknown tasks are refused later, under their own cause.
    held = [
        {task for task in _tasks(run) if reading.cases is None or reading.ids.find(task)}
        for run in runs
    ]
    total = len(set().union(*held))
    failed_before: set[str] = set()
    for run, tasks in zip(runs, held, strict=True):
        lacking = total - len(tasks)
        repeats_failures = lacking > 0 and tasks == failed_before
        if tasks and (repeats_failures or lacking > math.ceil(_MOST_LACKING * total)):
            message = (
                f"This has only {len(tasks)} of the {total} tasks ({some_of(sorted(tasks))}), so "
                "it is a retry or an unfinished repeat, and not a run. Keep one attempt at each "
                "task, or finish the repeat."
            )
            problems.add("partial_repeat", message, run.label)
        failed_before = {folded(report.task) for report in run.tasks if not report.full_pass}
