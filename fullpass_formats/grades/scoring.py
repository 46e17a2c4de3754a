"""The three metrics. Every score in Fullpass comes from here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING, Any

from fullpass_formats.grades.verdicts import Verdict

if TYPE_CHECKING:
    from fullpass_formats.grades.results import TaskGrade


@dataclass(frozen=True)
class Tally:
    """One task's verdicts, counted. Its metrics are shares from 0 to 1."""

    n_pass: int
    n_partial: int
    n_fail: int
    # A reward between 0 and 1 that came with no tests. It is the coverage.
    reward: float | None = None

    @classmethod
    def of(cls, verdicts: Sequence[Verdict], partial_reward: float | None = None) -> "Tally":
        """Such a reward stands beside one failed verdict, and lapses if a reviewer changes that."""
        if partial_reward is not None and list(verdicts) == [Verdict.FAIL]:
            return cls(0, 0, 1, partial_reward)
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
        return self.reward or self.n_pass / self.criterion_count

    @property
    def graded(self) -> float:
        return self.reward or (self.n_pass + self.n_partial / 2) / self.criterion_count


def percent(shares: Sequence[float]) -> float:
    """The score of a task set: the mean over its tasks, each weighing the same."""
    return 100 * fmean(shares)


def _tally(found: "Sequence[Verdict] | Tally | TaskGrade") -> Tally:
    if isinstance(found, Tally):
        return found
    return Tally.of(found) if isinstance(found, Sequence) else found.tally


def _cause(found: "Sequence[Verdict] | Tally | TaskGrade") -> dict[str, Any]:
    return {} if isinstance(found, Tally | Sequence) else {"cause": found.cause}


def report(
    verdicts_by_task: Mapping[str, "Sequence[Verdict] | Tally | TaskGrade"],
) -> dict[str, Any]:
    """The report that `fullpass score` and `fullpass grade --json` print.

    A task's whole grade may be given in place of its verdicts, which keeps a partial reward and
    adds the `cause` of a failure.
    """
    tallies = {task_id: _tally(found) for task_id, found in verdicts_by_task.items()}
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
            | _cause(verdicts_by_task[task_id])
            for task_id, tally in tallies.items()
        ],
    }
