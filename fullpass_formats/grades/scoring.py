"""The three metrics. Every score in Fullpass comes from here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from fullpass_formats.grades.verdicts import Verdict


@dataclass(frozen=True)
class Tally:
    """One task's verdicts, counted. Its metrics are shares from 0 to 1."""

    n_pass: int
    n_partial: int
    n_fail: int

    @classmethod
    def of(cls, verdicts: Sequence[Verdict]) -> "Tally":
        return cls(
            verdicts.count(Verdict.PASS),
            verdicts.count(Verdict.PARTIAL),
            verdicts.count(Verdict.FAIL),
        )

    @property
    def criterion_count(self) -> int:
        return self.n_pass + self.n_partial + self.n_fail

    @property
    def full_pass(self) -> bool:
        return self.n_pass == self.criterion_count

    @property
    def strict(self) -> float:
        return self.n_pass / self.criterion_count

    @property
    def graded(self) -> float:
        return (self.n_pass + self.n_partial / 2) / self.criterion_count


def percent(shares: Sequence[float]) -> float:
    """The score of a task set: the mean over its tasks, each weighing the same."""
    return 100 * fmean(shares)


def report(verdicts_by_task: Mapping[str, Sequence[Verdict]]) -> dict[str, Any]:
    """The report that `fullpass score` and `fullpass grade --json` print."""
    tallies = {task_id: Tally.of(verdicts) for task_id, verdicts in verdicts_by_task.items()}
    return {
        "summary": {
            "task_count": len(tallies),
            "criterion_count": sum(tally.criterion_count for tally in tallies.values()),
            "strict": percent([tally.strict for tally in tallies.values()]),
            "graded": percent([tally.graded for tally in tallies.values()]),
            "full_pass": percent([tally.full_pass for tally in tallies.values()]),
        },
        "per_task": [
            {
                "uuid": task_id,
                "criterion_count": tally.criterion_count,
                "n_pass": tally.n_pass,
                "n_partial": tally.n_partial,
                "n_fail": tally.n_fail,
                "strict": 100 * tally.strict,
                "graded": 100 * tally.graded,
                "full_pass": tally.full_pass,
            }
            for task_id, tally in tallies.items()
        ],
    }
