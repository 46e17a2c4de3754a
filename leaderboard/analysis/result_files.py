"""Compare two sets of result files with the site's paired test, and with no site."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

from fullpass_formats.benchmarks.task_ids import folded
from fullpass_formats.grades.scoring import Tally, percent
from fullpass_formats.grades.verdicts import Outcome
from fullpass_formats.importers.importer import Choices, some_of
from fullpass_formats.importers.reading import over_tasks, read_as_listed
from fullpass_formats.importers.shapes import Results, StatedTags, TaskReport
from fullpass_formats.problems import InvalidInput, Problem
from leaderboard.statistics.paired import SIGNIFICANCE, TIE, Difference, difference


@dataclass(frozen=True)
class Side:
    """One agent's runs. Each list has a share for each task: the mean over the runs."""

    format: str
    claim: StatedTags
    runs: int
    full_pass: list[float]
    # None where it is not reported.
    strict: list[float] | None
    errored: list[bool]

    @property
    def completion(self) -> float:
        return percent(self.full_pass)

    @property
    def coverage(self) -> float | None:
        return percent(self.strict) if self.strict else None


@dataclass(frozen=True)
class FileComparison:
    """Differences are NEW minus BASE."""

    tasks: list[str]
    base: Side
    new: Side
    full_pass: Difference
    strict: Difference | None
    # The metrics on which NEW is measurably worse.
    regressions: list[str]
    # Whether NEW looks worse only while its errored tasks count as zero.
    rests_on_errors: bool
    warnings: list[Problem]

    def tasks_that(self, sign: int) -> list[str]:
        """Those on which NEW's completion is higher (1) or lower (-1)."""
        shares = zip(self.tasks, self.base.full_pass, self.new.full_pass, strict=True)
        return [task for task, base, new in shares if sign * (new - base) > TIE]


def compare_files(
    base: Path, new: Path, tasks: Sequence[str] | None, missing_as_zero: bool, choices: Choices
) -> FileComparison:
    """With no list of `tasks`, they are all those that either side names."""
    known = None if tasks is None else dict.fromkeys(tasks, ())
    listed = {"BASE": _read("BASE", base, known, choices), "NEW": _read("NEW", new, known, choices)}
    warnings = []
    if tasks is None:
        tasks = _named_tasks(*listed.values())
        if all(run.unlisted == Outcome.GRADED for each in listed.values() for run in each.runs):
            message = (
                "Both files list only the tasks that were resolved, so the percentages are of "
                f"those {len(tasks)}. The p-value is right. For the percentages, give --tasks."
            )
            warnings.append(Problem("no_task_list", message))
    sides = []
    for name, results in listed.items():
        try:
            whole = over_tasks(results, dict.fromkeys(tasks, ()), missing_as_zero)
        except InvalidInput as refusal:
            raise InvalidInput(_located(name, refusal.problems)) from None
        warnings += _located(name, whole.warnings)
        sides.append(_side(whole))
    before, after = sides
    gaps = _gaps(before, after, range(len(tasks)))
    worse = _regressions(gaps)
    answered = [n for n in range(len(tasks)) if not (before.errored[n] or after.errored[n])]
    doubtful = bool(worse) and not (answered and _regressions(_gaps(before, after, answered)))
    regressions = [] if doubtful else worse
    return FileComparison(list(tasks), before, after, *gaps, regressions, doubtful, warnings)


def _read(name: str, path: Path, cases: dict[str, tuple[()]] | None, choices: Choices) -> Results:
    try:
        results = read_as_listed(path, cases, choices=choices)
    except InvalidInput as refusal:
        raise InvalidInput(_located(name, refusal.problems)) from None
    if results.aggregates:
        message = "A paired test needs a result for each task, and published figures have none."
        raise InvalidInput.because("no_task_results", message, name)
    if len(agents := list(dict.fromkeys(str(run.claim) for run in results.runs))) > 1:
        message = f"These are the results of several agents: {some_of(agents)}. Give one's."
        raise InvalidInput.because("several_runs", message, name)
    return results


def _located(side: str, problems: Sequence[Problem]) -> list[Problem]:
    return [replace(p, path=f"{side}, {p.path}" if p.path else side) for p in problems]


def _named_tasks(base: Results, new: Results) -> list[str]:
    named = [{folded(r.task): r.task for run in s.runs for r in run.tasks} for s in (base, new)]
    lists_all = all(run.unlisted is None for side in (base, new) for run in side.runs)
    if not any(named) or (lists_all and named[0].keys().isdisjoint(named[1])):
        message = "BASE and NEW have no task in common. Are they results for the same benchmark?"
        raise InvalidInput.because("different_task_sets", message)
    return sorted((named[1] | named[0]).values())


def _side(results: Results) -> Side:
    by_task = list(zip(*(run.tasks for run in results.runs), strict=True))
    # As on a board, coverage needs verdicts for every graded task of every run.
    has_coverage = all(
        any(report.verdicts for report in run.tasks)
        and all(report.verdicts or report.outcome != Outcome.GRADED for report in run.tasks)
        for run in results.runs
    )
    return Side(
        format=results.format,
        claim=results.runs[0].claim,
        runs=len(results.runs),
        full_pass=[fmean(report.full_pass for report in reports) for reports in by_task],
        strict=[fmean(map(_covered, reports)) for reports in by_task] if has_coverage else None,
        errored=[any(r.outcome == Outcome.ERRORED for r in reports) for reports in by_task],
    )


def _covered(report: TaskReport) -> float:
    return Tally.of(report.verdicts, report.partial_reward).strict if report.verdicts else 0.0


def _gaps(base: Side, new: Side, tasks: Sequence[int]) -> tuple[Difference, Difference | None]:
    def gap(before: list[float], after: list[float], yes_or_no: bool) -> Difference:
        return difference(
            [after[n] for n in tasks], [before[n] for n in tasks], yes_or_no=yes_or_no
        )

    strict = gap(base.strict, new.strict, False) if base.strict and new.strict else None
    return gap(base.full_pass, new.full_pass, base.runs == new.runs == 1), strict


def _regressions(gaps: tuple[Difference, Difference | None]) -> list[str]:
    named = zip(("full_pass", "strict"), gaps, strict=True)
    return [
        name for name, gap in named if gap and gap.difference < 0 and gap.p_value < SIGNIFICANCE
    ]
