"""Grade the same apps with a benchmark's checks and with a model judge, to compare the two."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

from pydantic import BaseModel

from fullpass_formats.benchmarks.tasks import Task
from fullpass_formats.files.trees import read_tree
from fullpass_formats.grades.agreement import cohen_kappa
from fullpass_formats.grades.results import TaskGrade, Usage
from fullpass_formats.grades.verdicts import Outcome, Verdict
from fullpass_formats.runs.run_folder import RunFolder
from grading.faults import JudgeNotConfigured, UnreadableReply
from grading.local.batch import Batch
from grading.options import GradingOptions


@dataclass(frozen=True)
class CalibratedApp:
    """One app, as the checks graded it and as the judge did each time."""

    by_checks: TaskGrade
    # None where the judge's replies stayed unreadable.
    by_judge: Sequence[TaskGrade | None]


@dataclass(frozen=True)
class Calibration:
    judge: str
    comparisons: Sequence[CalibratedApp]
    # Counted call by call, so it includes gradings that ended with no verdict.
    tokens_by_stage: dict[str, Usage]


def calibrate(
    tasks: Sequence[Task],
    runs: Mapping[str, RunFolder],
    options: GradingOptions,
    *,
    repeats: int,
    jobs: int,
    say: Callable[[str], None],
) -> Calibration:
    """The judge's budget covers the whole calibration. Our own faults are raised."""
    if options.judging is None:
        raise JudgeNotConfigured("There is no judge to calibrate. Set FULLPASS_JUDGE_MODEL.")
    batch = Batch(options, jobs, say, budget_advice="Raise that budget, or choose fewer tasks.")
    checks_alone = replace(options, judging=None, use_checks=True)
    judge_alone = replace(options, use_checks=False)

    def compare(item: tuple[str, Task]) -> CalibratedApp:
        name, task = item
        app = runs[name].apps[task.id]
        files = app.over(read_tree(task.starting_app), app.files)
        by_checks = batch.grade(task, files, options=checks_alone)
        by_judge: list[TaskGrade | None] = []
        for _ in range(repeats):
            try:
                # Unreadable replies are being measured, so a retry would flatter the judge.
                grade = batch.grade(task, files, options=judge_alone, no_retry=(UnreadableReply,))
                by_judge.append(grade)
                say(f"{name}/{task.id}: judged")
            except UnreadableReply as fault:
                by_judge.append(None)
                say(f"{name}/{task.id}: {fault} {fault.detail}".strip())
        return CalibratedApp(by_checks, by_judge)

    comparisons = batch.map(compare, [(name, task) for name in runs for task in tasks])
    return Calibration(str(options.judging.judge), comparisons, batch.tokens_by_stage)


Pair = tuple[Verdict, Verdict]


class JudgeAgreement(BaseModel):
    compared: int
    agreed: int
    agreement: float | None
    kappa: float | None

    @classmethod
    def of(cls, pairs: Sequence[Pair]) -> Self:
        agreed = sum(one == other for one, other in pairs)
        share = agreed / len(pairs) if pairs else None
        return cls(compared=len(pairs), agreed=agreed, agreement=share, kappa=cohen_kappa(pairs))

    def __str__(self) -> str:
        if not self.compared:
            return "not measured"
        kappa = "undefined" if self.kappa is None else f"{self.kappa:.2f}"
        return f"{_share(self.agreed, self.compared)}, kappa {kappa}"


class CalibrationReport(BaseModel):
    grader: str
    # A grading is one app, judged once.
    gradings: int
    unreadable_gradings: int
    # The app did not build or load, so there is nothing to compare.
    unscored_gradings: int
    before_refutation: JudgeAgreement
    after_refutation: JudgeAgreement
    between_repeats: JudgeAgreement
    # By the checks' verdict, then the judge's after refutation.
    confusion: dict[Verdict, dict[Verdict, int]]
    false_passes: int
    not_passed_by_checks: int
    # First verdicts of PASS or PARTIAL, and how many of them the refuter lowered.
    credited: int
    overturned: int
    # These two cover only the gradings that reached verdicts.
    replies: int
    unreadable_replies: int
    tokens_by_stage: dict[str, Usage]

    def __str__(self) -> str:
        rows = {
            "Grader": self.grader,
            "Agreement before refutation": self.before_refutation,
            "Agreement after refutation": self.after_refutation,
            "Agreement between repeats": self.between_repeats,
            "False passes": _share(self.false_passes, self.not_passed_by_checks),
            "Credit overturned": _share(self.overturned, self.credited),
            "Gradings left unreadable": _share(self.unreadable_gradings, self.gradings),
            "Gradings of broken apps": _share(self.unscored_gradings, self.gradings),
            "Unreadable replies in the rest": _share(self.unreadable_replies, self.replies),
        }
        rows |= {f"Tokens, {stage}": _tokens(used) for stage, used in self.tokens_by_stage.items()}
        lines = [f"{label:<32}{value}" for label, value in rows.items()]
        lines += ["", f"{'':<16}" + "".join(f"{f'Judge {verdict}':>15}" for verdict in Verdict)]
        for verdict, counts in self.confusion.items():
            cells = "".join(f"{count:>15}" for count in counts.values())
            lines.append(f"{f'Checks {verdict}':<16}{cells}")
        return "\n".join(lines)


def report_on(calibration: Calibration) -> CalibrationReport:
    """The reference is always the checks' final verdict, after their own refutation."""
    before: list[Pair] = []
    after: list[Pair] = []
    repeats: list[Pair] = []
    gradings = [grade for each in calibration.comparisons for grade in each.by_judge]
    readable = [grade for grade in gradings if grade]
    scored = 0
    for comparison in calibration.comparisons:
        reference = comparison.by_checks
        grades = [
            grade
            for grade in comparison.by_judge
            if grade and grade.outcome == reference.outcome == Outcome.GRADED
        ]
        scored += len(grades)
        for grade in grades:
            before += zip(reference.verdicts, grade.first_verdicts, strict=True)
            after += zip(reference.verdicts, grade.verdicts, strict=True)
        for one, other in combinations(grades, 2):
            repeats += zip(one.verdicts, other.verdicts, strict=True)
    not_passed = [judged for checked, judged in after if checked != Verdict.PASS]
    return CalibrationReport(
        grader=next((grade.grader for grade in readable if grade.grader), calibration.judge),
        gradings=len(gradings),
        unreadable_gradings=len(gradings) - len(readable),
        unscored_gradings=len(readable) - scored,
        before_refutation=JudgeAgreement.of(before),
        after_refutation=JudgeAgreement.of(after),
        between_repeats=JudgeAgreement.of(repeats),
        confusion={row: {cell: after.count((row, cell)) for cell in Verdict} for row in Verdict},
        false_passes=not_passed.count(Verdict.PASS),
        not_passed_by_checks=len(not_passed),
        credited=sum(judged != Verdict.FAIL for _, judged in before),
        overturned=sum(first != final for first, final in zip(before, after, strict=True)),
        replies=sum(grade.replies for grade in readable),
        unreadable_replies=sum(grade.unreadable_replies for grade in readable),
        tokens_by_stage=calibration.tokens_by_stage,
    )


def _share(count: int, total: int) -> str:
    return f"{count} of {total} ({count / total:.1%})" if total else "0 of 0"


def _tokens(usage: Usage) -> str:
    known = [(name, count) for name, count in vars(usage).items() if count is not None]
    return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in known) or "unknown"
