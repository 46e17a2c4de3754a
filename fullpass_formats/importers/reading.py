"""Read results in any format, and lay each run over the benchmark's whole task list."""

import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from fullpass_formats.benchmarks.task_ids import TaskIds, check_ids, folded
from fullpass_formats.grades.verdict_files import Cases
from fullpass_formats.grades.verdicts import Outcome
from fullpass_formats.importers.importer import Choices, Reading, is_other_benchmark, some_of
from fullpass_formats.importers.limits import LOCAL, Allowance, ImportLimits, TooLarge
from fullpass_formats.importers.recognition import Found, recognise
from fullpass_formats.importers.shapes import Aggregate, ReportedRun, Results, TaskReport
from fullpass_formats.importers.sources import PACKED_FILE, Source, packed_entry, sources_in
from fullpass_formats.problems import MOST_LISTED, InvalidInput, Problem, ProblemList

NO_CHOICES = Choices()
LEFT_OUT = "The imported results leave this task out."


class OtherBenchmark(InvalidInput):
    """The results are mostly for `tasks` that the benchmark does not have."""

    def __init__(self, problems: Sequence[Problem], tasks: Sequence[str]) -> None:
        super().__init__(problems)
        self.tasks = tasks


@contextmanager
def opened_results(
    path: Path, cases: Cases | None, choices: Choices, limits: ImportLimits
) -> Iterator[tuple[Found, Reading]]:
    try:
        with sources_in(path, limits) as files:
            reading = Reading(files, cases, choices, Allowance(limits))
            yield recognise(reading), reading
    except TooLarge as excess:
        raise excess.refusal from None


def read_results(
    path: Path,
    cases: Cases,
    missing_as_zero: bool = False,
    limits: ImportLimits = LOCAL,
    choices: Choices = NO_CHOICES,
) -> Results:
    """`cases` has every task, with no criteria where only its id is known."""
    results = read_as_listed(path, cases, limits, choices)
    if len(results.runs) > (most := limits.most_runs(len(cases))):
        message = f"There are {len(results.runs):,} runs, and one import takes {most}. Split them."
        raise InvalidInput.because("too_many_runs", message)
    return over_tasks(results, cases, missing_as_zero)


def read_as_listed(
    path: Path, cases: Cases | None, limits: ImportLimits = LOCAL, choices: Choices = NO_CHOICES
) -> Results:
    """Each run has the tasks that its files list. `cases` is None where there is no benchmark."""
    with opened_results(path, cases, choices, limits) as (found, reading):
        read = found.importer.read(found.contents, reading)
    if not read:
        message = "The table has a header and no rows. Add the results below it."
        raise InvalidInput.because("no_results", message, found.contents[0][0].name)
    runs = [run for run in read if isinstance(run, ReportedRun)]
    aggregates = [cited for cited in read if isinstance(cited, Aggregate)]
    warnings = reading.warnings.listed()
    return Results(
        found.importer.name, runs, aggregates, warnings, reading.headers, reading.columns
    )


def stated_tasks(path: Path, choices: Choices = NO_CHOICES) -> list[str]:
    """The benchmark's task list, from results that state that they have it whole."""
    with opened_results(path, None, choices, LOCAL) as (found, reading):
        listed = found.importer.task_list(found.contents, reading)
    if not listed:
        message = (
            f"These results ({found.importer.name}) do not state the benchmark's whole task list, "
            "and a task that they leave out would be missed. Load the benchmark's own data file "
            "or task folder with `fullpass benchmark add PATH --slug NAME`, then import them."
        )
        raise InvalidInput.because("no_task_list", message)
    tasks, problems = sorted({folded(task): task for task in listed}.values()), ProblemList()
    check_ids(((task, task) for task in tasks), problems)
    problems.refuse_if_any()
    return tasks


def over_tasks(results: Results, cases: Cases, missing_as_zero: bool) -> Results:
    """Give each run exactly the benchmark's tasks, in its order, or refuse them all."""
    if not results.runs:
        return results
    if not cases:
        message = (
            "This site does not have the benchmark's task list, so it cannot score results. "
            "A maintainer can load one with `fullpass benchmark add`."
        )
        raise InvalidInput.because("no_task_list", message, "benchmark")
    ids, problems, runs = TaskIds(cases), ProblemList(), []
    _check_benchmark(results.runs, cases, ids)
    for run in results.runs:
        if len(problems) < MOST_LISTED:
            named = run if len(results.runs) > 1 else replace(run, label="")
            runs.append(_whole(named, cases, ids, missing_as_zero, problems))
    problems.refuse_if_any()
    if not missing_as_zero:
        _check_any_result(runs)
    noted = ProblemList()
    noted.extend(results.warnings)
    noted.extend(dict.fromkeys(warning for run in results.runs for warning in run.warnings))
    counts = [_zeros(listed, whole) for listed, whole in zip(results.runs, runs, strict=True)]
    runs = [
        replace(run, warnings=(*run.warnings, *zero_warnings(*count)))
        for run, count in zip(runs, counts, strict=True)
    ]
    noted.extend(zero_warnings(*map(sum, zip(*counts, strict=True))))
    return replace(results, runs=runs, warnings=noted.listed())


def _zeros(listed: ReportedRun, whole: ReportedRun) -> tuple[int, int]:
    outcomes = Counter(report.outcome for report in listed.tasks)
    left_out = 0 if listed.unlisted == Outcome.GRADED else len(whole.tasks) - len(listed.tasks)
    return left_out, outcomes[Outcome.MISSING] + outcomes[Outcome.ERRORED]


def zero_warnings(left_out: int, without_result: int) -> list[Problem]:
    counted = (
        ("missing_task", "were missing", left_out),
        ("no_result", "are empty or errored", without_result),
    )
    return [
        Problem(code, f"Task results that {state}, and so count as zero: {count:,}.")
        for code, state, count in counted
        if count
    ]


def _check_benchmark(runs: Sequence[ReportedRun], cases: Cases, ids: TaskIds) -> None:
    names = list(dict.fromkeys(report.task for run in runs for report in run.tasks))
    unknown = [name for name in names if not ids.find(name)]
    if is_other_benchmark(len(unknown), len(names)):
        message = (
            f"The benchmark does not have {len(unknown):,} of the {len(names):,} tasks in these "
            f"results: {some_of(unknown, 3)}. Its own are {some_of(list(cases), 3)}. Is this the "
            "right benchmark, and the right version of it?"
        )
        raise OtherBenchmark([Problem("unknown_task", message, "benchmark")], unknown)


def _check_any_result(runs: Sequence[ReportedRun]) -> None:
    reports = [report for run in runs for report in run.tasks]
    errored = [report for report in reports if report.outcome == Outcome.ERRORED]
    if errored and not any(report.outcome == Outcome.GRADED for report in reports):
        message = (
            f"No task has a result: the evaluation failed for {len(errored):,} of them. "
            f'The first is "{errored[0].task}": {errored[0].message} Fix the cause, run it '
            "again, and import those results."
        )
        problems = ProblemList()
        problems.add("all_errored", message, errored[0].place)
        problems.refuse_if_any()


def _whole(
    run: ReportedRun, cases: Cases, ids: TaskIds, missing_as_zero: bool, problems: ProblemList
) -> ReportedRun:
    reports: dict[str, TaskReport] = {}
    for report in run.tasks:
        task = report.task
        if task not in cases and (task := ids.require(task, report.place, problems) or "") == "":
            continue
        if task in reports:
            message = (
                f'Task "{task}" is in this run twice (also at {reports[task].place}). Keep one. '
                'If they are repeats in a table, tell them apart in a "run" column.'
            )
            problems.add("duplicate_task", message, report.place)
        elif cases[task] and len(report.verdicts) not in (0, len(cases[task])):
            counts = f"{len(report.verdicts)} verdicts for {len(cases[task])} criteria"
            message = f'Task "{task}" has {counts}. Give one for each.'
            problems.add("criteria_changed", message, report.place)
        reports[task] = report if report.task == task else replace(report, task=task)
    absent = ProblemList()
    left_out = ids.missing(reports, missing_as_zero or run.unlisted is not None, absent)
    if absent and run.unfinished:
        message = f"{run.unfinished} It has no result for {some_of(left_out)}. Finish it first."
        problems.add("missing_task", message, run.label or None)
    else:
        problems.extend(replace(p, path=run.label or p.path) for p in absent.listed())
    outcome = run.unlisted or Outcome.MISSING
    for task in left_out:
        message = LEFT_OUT if outcome == Outcome.MISSING else ""
        reports[task] = TaskReport(task, "", outcome=outcome, message=message)
    return replace(run, tasks=[reports[task] for task in cases], unlisted=None)


def pack_results(path: Path, destination: Path, choices: Choices = NO_CHOICES) -> list[Problem]:
    """Write a zip of few entries, however many files. Returns warnings about skipped files."""
    workbooks: dict[str, Path] = {}
    written: set[str] = set()
    with (
        opened_results(path, None, choices, LOCAL) as (found, reading),
        zipfile.ZipFile(destination, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        with archive.open(PACKED_FILE, "w") as packed:
            for source, content in found.contents:
                for name, file in found.importer.packed(source, content, reading):
                    if isinstance(file, Source) and file.zip_entries():
                        workbooks[name] = file.path
                    elif name not in written:
                        written.add(name)
                        text = file.text() if isinstance(file, Source) else file
                        packed.write(packed_entry(name, text.encode()))
        for name, workbook in workbooks.items():
            archive.writestr(name, workbook.read_bytes())
    return reading.warnings.listed()
