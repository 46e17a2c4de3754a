"""How large one import may be. Every such limit is here."""

from dataclasses import dataclass

from fullpass_formats.limits import MIB, Limits
from fullpass_formats.problems import InvalidInput


@dataclass(frozen=True)
class ImportLimits:
    files: Limits
    runs: int
    # Runs times the benchmark's tasks, since a few lines can ask for a run with many results.
    results: int
    # Rows of tables, and verdicts on criteria, in all the files.
    details: int
    # Values in one JSON file. Parsed, a few bytes such as `{},` take a hundred.
    json_values: int

    def most_runs(self, tasks: int) -> int:
        return min(self.runs, max(1, self.results // max(1, tasks)))


# What a site reads from a form or its API.
UPLOADED = ImportLimits(
    Limits(archive_bytes=32 * MIB, unpacked_bytes=256 * MIB, entries=50_000),
    runs=200,
    results=100_000,
    details=500_000,
    json_values=2_000_000,
)
# What a command reads from its own machine, where it holds up nobody else.
LOCAL = ImportLimits(
    Limits(json_bytes=512 * MIB), runs=10**6, results=10**9, details=10**9, json_values=10**9
)
# A workbook is slow to read, and may declare any number of empty rows in a few bytes.
WORKBOOK_ROWS, WORKBOOK_COLUMNS = 200_000, 64
# A verdict takes a small part of the memory that a row does.
_VERDICTS_PER_DETAIL = 10


class Allowance:
    """Counts what an import has read, to refuse it before it fills the memory."""

    def __init__(self, limits: ImportLimits) -> None:
        self._limits = limits
        self._results = 0
        self._details = 0.0

    def count_results(self, count: int = 1) -> None:
        self.check_room_for(count)
        self._results += count

    def check_room_for(self, results: int) -> None:
        # Twice the limit, because a summary may list the same results as the files beside it.
        if self._results + results > 2 * self._limits.results:
            raise _too_many(f"{self._limits.results:,} task results")

    def count_rows(self, count: int = 1) -> None:
        self._details += count
        if self._details > self._limits.details:
            raise _too_many(f"{self._limits.details:,} rows")

    def count_verdicts(self, count: int) -> None:
        self._details += count / _VERDICTS_PER_DETAIL
        if self._details > self._limits.details:
            raise _too_many(f"{_VERDICTS_PER_DETAIL * self._limits.details:,} tests or criteria")


class TooLarge(Exception):
    """Not an InvalidInput, which readers note for one file before they go on to the next."""

    def __init__(self, refusal: InvalidInput) -> None:
        super().__init__(str(refusal))
        self.refusal = refusal


def _too_many(limit: str) -> TooLarge:
    message = f"The files hold more than {limit}, the limit on one import. Split them."
    return TooLarge(InvalidInput.because("too_many_rows", message))
