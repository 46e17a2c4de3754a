"""Read results in any format, and lay each run over the benchmark's whole task list."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from fullpass_formats.benchmarks.task_ids import TaskIds
from fullpass_formats.grades.verdict_files import Cases
from fullpass_formats.grades.verdicts import Outcome
from fullpass_formats.importers import harbor, metadata, swe_bench, task_tables, verdicts
from fullpass_formats.importers.aggregates import read_aggregates
from fullpass_formats.importers.recognition import Format, Found, recognise
from fullpass_formats.importers.shapes import Claim, ReportedRun, Results, TaskReport
from fullpass_formats.importers.sources import sources_in
from fullpass_formats.limits import DEFAULT_LIMITS, Limits
from fullpass_formats.problem_list import MOST_LISTED, ProblemList
from fullpass_formats.problems import InvalidInput, Problem

# A few lines can ask for many runs, and each has a result for every task.
MOST_RUNS = 200
MOST_RESULTS = 100_000


def read_results(
    path: Path,
    cases: Cases,
    missing_as_zero: bool = False,
    limits: Limits = DEFAULT_LIMITS,
    *,
    any_number: bool = False,
) -> Results:
    """`cases` has every task, with no criteria where only its id is known."""
    with sources_in(path, limits) as sources:
        found = recognise(sources)
        runs, aggregates = [], []
        if found.format is Format.PUBLISHED:
            aggregates = read_aggregates([table for _, table in found.documents])
        else:
            runs = _runs_in(found, cases)
    if not runs and not aggregates:
        message = "The table has a header and no rows. Add the results below it."
        raise InvalidInput.because("no_results", message, found.documents[0][0].name)
    most = min(MOST_RUNS, max(1, MOST_RESULTS // max(1, len(cases))))
    if len(runs) > most and not any_number:
        message = f"There are {len(runs):,} runs, and one import takes {most}. Split the files."
        raise InvalidInput.because("too_many_runs", message)
    ids, problems, whole = TaskIds(cases), ProblemList(), []
    for run in runs:
        if len(problems) < MOST_LISTED:
            named = run if len(runs) > 1 else replace(run, label="")
            whole.append(_whole(named, cases, ids, missing_as_zero, problems))
    problems.refuse_if_any()
    pairs = zip(runs, whole, strict=True)
    if left_out := sum(len(w.tasks) - len(run.tasks) for run, w in pairs if run.unlisted is None):
        message = f"Task results that were missing, and so count as zero: {left_out:,}."
        found.warnings.append(Problem("missing_task", message))
    outcomes = Counter(report.outcome for run in runs for report in run.tasks)
    if lacking := outcomes[Outcome.MISSING] + outcomes[Outcome.ERRORED]:
        message = f"Task results that are empty or errored, and so count as zero: {lacking:,}."
        found.warnings.append(Problem("no_result", message))
    return Results(found.format, whole, aggregates, found.warnings)


def _runs_in(found: Found, cases: Cases) -> list[ReportedRun]:
    if not cases:
        message = (
            "This site does not have the benchmark's task list, so it cannot score results. "
            "A maintainer can load one with `fullpass benchmark add`."
        )
        raise InvalidInput.because("no_task_list", message, "benchmark")
    contents = [content for _, content in found.documents]
    if found.format is Format.HARBOR:
        return harbor.read_runs(contents, TaskIds(cases))
    if found.format is Format.SWE_BENCH:
        claim = metadata.read_claim(found.metadata) if found.metadata else Claim()
        return [swe_bench.read_run(found.documents, claim)]
    if found.format is Format.VERDICTS:
        return [verdicts.read_run(found.documents, cases)]
    return task_tables.read_runs(contents, cases)


def _whole(
    run: ReportedRun, cases: Cases, ids: TaskIds, missing_as_zero: bool, problems: ProblemList
) -> ReportedRun:
    reports: dict[str, TaskReport] = {}
    for report in run.tasks:
        if (task := ids.require(report.task, report.place, problems)) is None:
            continue
        if task in reports:
            message = f'Task "{task}" is in this run twice (also at {reports[task].place}).'
            problems.add("duplicate_task", f"{message} Keep one.", report.place)
        elif cases[task] and len(report.verdicts) not in (0, len(cases[task])):
            counts = f"{len(report.verdicts)} verdicts for {len(cases[task])} criteria"
            message = f'Task "{task}" has {counts}. Give one for each.'
            problems.add("criteria_changed", message, report.place)
        reports[task] = replace(report, task=task)
    absent = ProblemList()
    for task in ids.missing(reports, missing_as_zero or run.unlisted is not None, absent):
        outcome = run.unlisted or Outcome.MISSING
        message = "The imported results leave this task out." if outcome == Outcome.MISSING else ""
        reports[task] = TaskReport(task, "", outcome=outcome, message=message)
    problems.extend(replace(p, path=run.label or p.path) for p in absent.listed())
    return replace(run, tasks=[reports[task] for task in cases], unlisted=None)
