"""Turn a numeric reward, and any tests beside it, into completion and criteria."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from fullpass_formats.grades.verdicts import Verdict
from fullpass_formats.importers.importer import Reading
from fullpass_formats.importers.shapes import TaskReport
from fullpass_formats.problems import InvalidInput


class Rewards:
    """All the rewards of one import, which together show what their scale is."""

    def __init__(self, rewards: Iterable[float | None], reading: Reading) -> None:
        self._reading = reading
        self._full = reading.choices.full_reward or 1
        given = {reward for reward in rewards if reward is not None}
        if reading.choices.full_reward is None and max(given, default=0) > 1 + 1e-9:
            message = (
                f"The rewards run from {min(given):g} to {max(given):g}, so they are points, and "
                "1 does not mean complete. Give the reward of a complete task (--full-reward)."
            )
            raise InvalidInput.because("ambiguous_reward", message, "full_reward")
        self._are_partial = any(0 < reward < self._full for reward in given)
        self._warned = False

    def report(
        self, task: str, place: str, reward: float, tests: Sequence[Verdict] | None = None
    ) -> TaskReport:
        """`tests` is None where the run has tests for no task."""
        share = min(1, max(0, reward / self._full))
        # A benchmark's own criteria cannot be told from a number.
        if self._are_partial and not tests and not self._reading.criteria_of(task):
            self._warn()
            verdicts = counted(1, 0) if share == 1 else counted(0, 1)
            partial = share if 0 < share < 1 else None
            return TaskReport(task, place, share == 1, verdicts, partial_reward=partial)
        if self._are_partial and tests is None:
            self._warn(as_coverage=False)
        return with_tests(task, place, share == 1, tests)

    def _warn(self, as_coverage: bool = True) -> None:
        if not self._warned:
            self._warned = True
            use = "The others count as coverage: 0.9 of a full reward is 90%."
            message = (
                f"Some rewards lie between 0 and {self._full:g}. Only a full reward completes a "
                f"task. {use if as_coverage else 'The others get no credit.'}"
            )
            self._reading.warnings.add("partial_rewards", message)


def with_tests(
    task: str, place: str, full_pass: bool, tests: Sequence[Verdict] | None
) -> TaskReport:
    """The outcome decides, and the tests never contradict it."""
    if tests is None:
        return TaskReport(task, place, full_pass)
    if full_pass:
        return TaskReport(task, place, True, counted(max(1, len(tests)), 0))
    # Where no test explains the failure, it counts as a criterion of its own.
    unexplained = () if Verdict.FAIL in tests else (Verdict.FAIL,)
    return TaskReport(task, place, False, (*tests, *unexplained))


@lru_cache(maxsize=4096)
def counted(passed: int, failed: int) -> tuple[Verdict, ...]:
    return (Verdict.PASS,) * passed + (Verdict.FAIL,) * failed
