"""Reviewers' corrections follow a run to a new version, for each task that did not change."""

from collections import defaultdict
from dataclasses import dataclass

from fullpass_formats.grades.results import Finding
from fullpass_formats.grades.verdicts import decode
from leaderboard import events
from leaderboard.benchmarks.changes import is_same_task
from leaderboard.models import Run, TaskResult
from leaderboard.results.evidence import criteria_of, grade_of
from leaderboard.reviews import corrections
from submissions.regrading.lineage import lineage_of


@dataclass(frozen=True)
class EarlierCorrections:
    """The corrections that were made to a run on other versions."""

    # By this run's result, and then by criterion number.
    applicable: dict[TaskResult, dict[int, Finding]]
    # Tasks that have changed since, or that have no verdicts to correct now.
    lost_in: list[str]

    @property
    def count(self) -> int:
        return sum(map(len, self.applicable.values()))


def earlier_corrections(run: Run) -> EarlierCorrections:
    others = lineage_of(run).exclude(id=run.id)
    corrected = (
        TaskResult.objects.filter(assessment__in=others.values("assessment"))
        .exclude(uncorrected_verdicts="")
        .select_related("task")
        .order_by("assessment__run__created_at")
    )
    applicable, lost_in = defaultdict[TaskResult, dict[int, Finding]](dict), set()
    for old in corrected:
        new = TaskResult.objects.filter(assessment=run.assessment, task__key=old.task.key).first()
        if new and _has_same_criteria(old, new) and corrections.is_correctable(new):
            applicable[new].update(corrections.corrections_in(old))
        else:
            lost_in.add(old.task.key)
    return EarlierCorrections(dict(applicable), sorted(lost_in))


def _has_same_criteria(old: TaskResult, new: TaskResult) -> bool:
    """A verifier script names its own tests, which may differ even for the same task."""
    before, after = ([c.text for c in criteria_of(r, grade_of(r))] for r in (old, new))
    return before == after and is_same_task(old.task.tree, new.task.tree)


def carry_corrections(run: Run) -> None:
    """For a locked, graded run. Safe to repeat: it leaves a corrected verdict alone."""
    wanted = {}
    for result, earlier in earlier_corrections(run).applicable.items():
        own, verdicts = corrections.corrections_in(result), decode(result.verdicts)
        if changes := {
            number: finding
            for number, finding in earlier.items()
            if number not in own and finding.verdict != verdicts[number - 1]
        }:
            wanted[result.task_id] = changes
            reason = f"Task {result.task.key}, as corrected on another version"
            events.record(events.Tag.VERDICT_CORRECTED, run, None, reason)
    if wanted and run.assessment:
        run.assessment.run = run
        corrections.apply_corrections(run.assessment, wanted)
