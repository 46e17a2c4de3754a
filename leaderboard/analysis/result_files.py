"""Compare two sets of result files with no site, and decide whether a gate lets the new one by."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import fmean

from fullpass_formats.benchmarks.task_ids import folded
from fullpass_formats.grades.scoring import Tally, percent
from fullpass_formats.grades.verdicts import Outcome
from fullpass_formats.importers.importer import Choices, some_of
from fullpass_formats.importers.reading import over_tasks, read_as_listed
from fullpass_formats.importers.shapes import Results, StatedTags, TaskReport
from fullpass_formats.problems import InvalidInput, Problem
from leaderboard.statistics.drops import Attempts, Drop, drops
from leaderboard.statistics.paired import TIE, Difference, difference


def _finished(report: TaskReport) -> float:
    return float(report.full_pass)


def covered(report: TaskReport) -> float:
    return Tally.of(report.verdicts, report.partial_reward).strict if report.verdicts else 0.0


_SHARES: dict[str, Callable[[TaskReport], float]] = {"full_pass": _finished, "strict": covered}


@dataclass(frozen=True)
class Side:
    """One agent's runs."""

    format: str
    claim: StatedTags
    # For each task, a report from each run.
    reports: list[tuple[TaskReport, ...]]
    # For each metric that it reports, each task's mean over the runs.
    shares: dict[str, list[float]]

    @property
    def runs(self) -> int:
        return len(self.reports[0])

    @property
    def errored_tasks(self) -> int:
        return sum(len(_answered(reports)) < len(reports) for reports in self.reports)

    def score(self, metric: str) -> float | None:
        return percent(self.shares[metric]) if metric in self.shares else None


@dataclass(frozen=True)
class Gate:
    """Whether NEW got worse on these very tasks."""

    # For each metric that both sides report.
    attempts: dict[str, Attempts]
    max_drop: float | None

    @cached_property
    def drops(self) -> dict[str, Drop]:
        return dict(zip(self.attempts, drops(*self.attempts.values()), strict=True))

    @property
    def fails(self) -> bool:
        return any(drop.is_measurable or self.is_too_far(drop) for drop in self.drops.values())

    def is_too_far(self, drop: Drop) -> bool:
        return self.max_drop is not None and drop.points > self.max_drop + TIE

    @cached_property
    def could_fail(self) -> bool:
        """Whether any NEW could fail against this BASE."""
        return self.fails or self._with_nothing_met(perfect_base=False).fails

    @cached_property
    def is_too_small(self) -> bool:
        """Whether even a perfect BASE could not lose enough, or this one has lost all in vain."""
        if self.could_fail:
            return False
        finished = self.attempts["full_pass"]
        lost_all = self.drops["full_pass"].points > 0 and not any(any(new) for _, new in finished)
        return lost_all or not self._with_nothing_met(perfect_base=True).fails

    def _with_nothing_met(self, perfect_base: bool) -> "Gate":
        attempts: dict[str, Attempts] = {
            metric: [([1] * len(b) if perfect_base else b, [0] * len(n)) for b, n in tasks]
            for metric, tasks in self.attempts.items()
        }
        return Gate(attempts, self.max_drop)


@dataclass(frozen=True)
class FileComparison:
    tasks: list[str]
    base: Side
    new: Side
    # It leaves out attempts that errored, so that an outage neither makes nor hides a regression.
    gate: Gate
    # Whether the gate would fail only if those counted as zero.
    rests_on_errors: bool
    # NEW minus BASE, as it would be on other tasks like these.
    gaps: dict[str, Difference]
    warnings: list[Problem]

    def changed(self, sign: int, metric: str = "full_pass") -> list[int]:
        """The places of the tasks where NEW is higher (1) or lower (-1), the furthest first."""
        shares = zip(self.base.shares[metric], self.new.shares[metric], strict=True)
        moves = [round(sign * (new - base), 9) for base, new in shares]
        return sorted((at for at, move in enumerate(moves) if move > 0), key=lambda at: -moves[at])

    def tasks_that(self, sign: int) -> list[str]:
        return [self.tasks[at] for at in self.changed(sign)]


def compare_files(
    base: Path,
    new: Path,
    tasks: Sequence[str] | None,
    missing_as_zero: bool,
    choices: Choices,
    max_drop: float | None = None,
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
                f"those {len(tasks)}. The p-values are right. For the percentages, give --tasks."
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
    gate = _gate(before, after, _answered, max_drop)
    has_errors = bool(before.errored_tasks or after.errored_tasks)
    rests_on_errors = has_errors and not gate.fails and _gate(before, after, list, max_drop).fails
    gaps = {
        metric: difference(
            after.shares[metric],
            before.shares[metric],
            yes_or_no=metric == "full_pass" and before.runs == after.runs == 1,
        )
        for metric in gate.attempts
    }
    return FileComparison(list(tasks), before, after, gate, rests_on_errors, gaps, warnings)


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
    shares = {
        metric: [fmean(map(share, reports)) for reports in by_task]
        for metric, share in _SHARES.items()
        if has_coverage or metric == "full_pass"
    }
    return Side(results.format, results.runs[0].claim, by_task, shares)


def _answered(reports: Sequence[TaskReport]) -> list[TaskReport]:
    return [report for report in reports if report.outcome != Outcome.ERRORED]


def _gate(
    base: Side,
    new: Side,
    counted: Callable[[Sequence[TaskReport]], list[TaskReport]],
    max_drop: float | None,
) -> Gate:
    pairs = zip(map(counted, base.reports), map(counted, new.reports), strict=True)
    tasks = list(filter(all, pairs))
    attempts: dict[str, Attempts] = {
        metric: [([*map(share, before)], [*map(share, after)]) for before, after in tasks]
        for metric, share in _SHARES.items()
        if metric in base.shares and metric in new.shares
    }
    return Gate(attempts, max_drop)
