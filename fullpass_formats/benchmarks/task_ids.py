"""Match the names in a run or a results file to a benchmark's task ids."""

import re
import unicodedata
from collections.abc import Collection, Iterable

from fullpass_formats.problems import ProblemList
from fullpass_formats.spelling import closest

LONGEST_ID = 200
COUNT_AS_ZERO = "or count missing tasks as zero (--missing zero, or missing=zero in the API)."
_MISSING_PER_PROBLEM = 10
# A suggestion compares a name with every id, which is slow among thousands.
_MOST_SUGGESTIONS = 10


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()


def check_ids(ids: Iterable[tuple[str, str]], problems: ProblemList) -> None:
    """Check a benchmark's own ids, each given with the place where it was found."""
    seen = set()
    for task_id, place in ids:
        if not 0 < len(task_id) <= LONGEST_ID or not task_id.isprintable():
            message = f"A task id needs 1 to {LONGEST_ID} printable characters. Rename the task."
            problems.add("bad_task_id", message, place)
        elif folded(task_id) in seen:
            message = f'Task "{task_id}" is there twice, letter case aside. Keep one.'
            problems.add("duplicate_task", message, place)
        seen.add(folded(task_id))


def _numbers(name: str) -> list[str]:
    return [number.lstrip("0") for number in re.findall(r"\d+", name)]


class TaskIds:
    """A benchmark's ids, found whatever their letter case, and with a hyphen for a slash.

    A folder's name has no slash, so "go/bowling" is "go-bowling" once it is a task's folder.
    """

    def __init__(self, ids: Iterable[str], is_subset: bool = False) -> None:
        # Whether the benchmark holds only some tasks of a larger one.
        self.is_subset = is_subset
        self._by_folded = {folded(task_id): task_id for task_id in ids}
        self._by_flat = {key.replace("/", "-"): id for key, id in self._by_folded.items()}

    def find(self, name: str) -> str | None:
        key = folded(name)
        return self._by_folded.get(key) or self._by_flat.get(key.replace("/", "-"))

    def require(self, name: str, place: str, problems: ProblemList) -> str | None:
        """Find an id, or note that it is unknown."""
        task_id = self.find(name)
        if task_id is None:
            hint = self._suggestion(name) if len(problems) < _MOST_SUGGESTIONS else ""
            message = f'The benchmark has no task "{name}".{hint} Rename or remove it.'
            problems.add("unknown_task", message, place)
        return task_id

    def _suggestion(self, name: str) -> str:
        """An id with other numbers in it is another task, and no misspelling."""
        numbers = _numbers(name)
        return closest(name, [id for id in self._by_folded.values() if _numbers(id) == numbers])

    def missing(self, found: Collection[str], as_zero: bool, problems: ProblemList) -> list[str]:
        """The ids not found, which are problems unless they count as zero."""
        absent = [task_id for task_id in self._by_folded.values() if task_id not in found]
        if as_zero:
            return absent
        if len(absent) <= _MISSING_PER_PROBLEM:
            for task_id in absent:
                message = f'Task "{task_id}" is missing. Add it, {COUNT_AS_ZERO}'
                problems.add("missing_task", message, task_id)
            return absent
        for start in range(0, len(absent), _MISSING_PER_PROBLEM):
            names = ", ".join(absent[start : start + _MISSING_PER_PROBLEM])
            problems.add(
                "missing_task", f"These tasks are missing: {names}. Add them, {COUNT_AS_ZERO}"
            )
        return absent
