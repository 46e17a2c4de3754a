"""Our columns, the headers that they go by, and which header of a table is which."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from fullpass_formats.importers.conditions import CONDITIONS, USAGE_COLUMNS
from fullpass_formats.importers.importer import Choices
from fullpass_formats.problems import InvalidInput


class _Names(NamedTuple):
    # Two of these in one table are ambiguous.
    same: str = ""
    # Read only where the table has none of the above. The earliest here wins.
    loose: str = ""


PUBLISHED_EFFORT = (
    "median_turns",
    "output_tokens_per_turn",
    "tokens_per_task",
    "execution_share",
    "inspection_share",
    "modification_share",
)
CONDITION_COLUMNS = tuple(sorted(CONDITIONS.keys() - USAGE_COLUMNS))
# Headers of the result that hold a number in place of a yes or no.
REWARD_HEADERS = ("reward", "score")
_PASSED = "tests_passed passed_tests n_passed num_passed passed_count pass_count n_pass"
# A header goes to the first column here that wants it.
COLUMNS: dict[str, _Names] = {
    "model": _Names("model_name", "model_id model_name_or_path llm"),
    "harness": _Names("agent scaffold harness_name", "agent_name"),
    "harness_version": _Names("agent_version"),
    "effort": _Names("reasoning_effort", "thinking_level"),
    "mode": _Names(),
    "run": _Names("repeat", "seed trial epoch rep repetition run_index run_number run_id"),
    "attempt": _Names("", "retry try"),
    "task": _Names(
        "",
        "instance_id task_id task_name uuid case_id case problem_id problem instance sample_id "
        "test_case exercise id key",
    ),
    "language": _Names("lang"),
    "verdict": _Names(),
    "full_pass": _Names("completion"),
    "resolved": _Names(
        "passed solved success",
        f"is_resolved is_solved pass is_correct correct {_PASSED} reward outcome result status "
        "score",
    ),
    # Beside a result, the count of tests that passed.
    "passed": _Names("", _PASSED),
    "failed": _Names(
        "",
        "fail failures n_failed num_failed tests_failed "
        "failed_tests failed_count fail_count n_fail n_failures num_failures",
    ),
    "total": _Names(
        "",
        "tests n_tests num_tests total_tests tests_total "
        "n_total num_total out_of test_count total_count tests_run total_cases n_cases",
    ),
    "skipped": _Names("", "n_skipped tests_skipped"),
    "errors": _Names("", "n_errors"),
    "status": _Names("", "outcome result state"),
    "error": _Names("", "exception error_type exception_type failure_mode"),
    "errored": _Names("", "invalid_run infra_error infra_failure is_error"),
    "criterion": _Names("criterion_number req requirement test"),
    "cost_usd": _Names("cost"),
    "input_tokens": _Names("", "prompt_tokens n_input_tokens total_input_tokens"),
    "output_tokens": _Names("", "completion_tokens n_output_tokens total_output_tokens"),
    "cache_read_tokens": _Names(
        "", "cache_read_input_tokens cache_read cached_tokens cached_input_tokens n_cache_tokens"
    ),
    "cache_write_tokens": _Names(
        "", "cache_creation_tokens cache_creation_input_tokens cache_write_input_tokens cache_write"
    ),
    "reasoning_tokens": _Names("", "reasoning_output_tokens thinking_tokens thoughts_tokens"),
    "total_tokens": _Names("", "tokens"),
    "turns": _Names("", "num_turns n_turns api_calls"),
    "seconds": _Names("duration_seconds duration_s"),
    "track": _Names(),
    "tasks": _Names(),
    "strict": _Names(),
    "graded": _Names(),
    **dict.fromkeys((*PUBLISHED_EFFORT, *CONDITION_COLUMNS), _Names()),
}
# The columns that a person may point at any header, with what each holds.
CHOOSABLE = {
    "task": "the task's id",
    "resolved": "passed or not, or a reward",
    "model": "the model",
    "harness": "the harness",
    "harness_version": "the harness's version",
    "effort": "reasoning effort",
    "run": "which repeat it is",
    "criterion": "the criterion, if a row is one",
    "cost_usd": "cost in US dollars",
    "seconds": "seconds",
    "turns": "turns",
    "input_tokens": "input tokens",
    "output_tokens": "output tokens",
    "cache_read_tokens": "tokens read from a cache",
    "cache_write_tokens": "tokens written to a cache",
    "total_tokens": "all tokens",
}
OUTCOME_COLUMNS = ("resolved", "full_pass", "verdict")
_USUAL_TASK_HEADERS = ("task", "taskid", "instanceid", "taskname", "uuid")


@lru_cache(maxsize=4096)
def bare(header: str) -> str:
    return re.sub(r"[\W_]", "", header).casefold()


_SPELLINGS = {
    column: (bare(column), *([bare(name) for name in group.split()] for group in names))
    for column, names in COLUMNS.items()
}
_LOOSE_RESULT_HEADERS = set(map(bare, COLUMNS["resolved"].loose.split()))
_KNOWN = {s for own, same, loose in _SPELLINGS.values() for s in (own, *same, *loose)}


@dataclass(frozen=True)
class Layout:
    headers: tuple[str, ...]
    # The position of each of our columns that the table has.
    positions: dict[str, int]
    # Our columns that two headers could be.
    doubled: tuple[str, ...] = ()
    # Our columns whose header a person chose.
    chosen: tuple[str, ...] = ()

    def header_of(self, column: str) -> str:
        return self.headers[self.positions[column]] if column in self.positions else column

    @property
    def is_guess(self) -> bool:
        """Whether the task or the result has a header that other tables use too, such as "id"."""
        task, result = bare(self.header_of("task")), bare(self.header_of("resolved"))
        return task not in _USUAL_TASK_HEADERS or result in _LOOSE_RESULT_HEADERS


def layout_of(header: Sequence[str], chosen: Mapping[str, str]) -> Layout:
    """Beside a column under its own name, one under another of its names is some other column."""
    headers = tuple(" ".join(cell.split())[:200] for cell in header)
    free: dict[str, list[int]] = {}
    for position, spelling in enumerate(map(bare, headers)):
        if spelling in _KNOWN or chosen:
            free.setdefault(spelling, []).append(position)
    wanted = {column: bare(name) for column, name in chosen.items()}
    positions = {column: free[name][0] for column, name in wanted.items() if name and name in free}
    free = {name: held for name, held in free.items() if name not in wanted.values()}
    doubled = []
    for column, (own, same, loose) in _SPELLINGS.items() if free else ():
        # Beside a result, "completion" is the model's text, so that header does not count here.
        has_outcome = column == "resolved" and any(
            bare(headers[positions[name]]) == bare(name)
            for name in positions.keys() & OUTCOME_COLUMNS
        )
        if column in wanted:
            continue
        names = [own] if own in free else [name for name in same if name in free]
        if not names and not has_outcome:
            names = [name for name in loose if name in free][:1]
        if held := [position for name in names for position in free.pop(name)]:
            positions[column] = held[0]
            if len(held) > 1 and (column in CHOOSABLE or column in OUTCOME_COLUMNS):
                doubled.append(column)
    return Layout(headers, positions, tuple(doubled), tuple(chosen))


def holds_tasks(layout: Layout) -> bool:
    columns = layout.positions.keys()
    # A table of published figures may number its rows in an "id" column.
    is_numbered = bare(layout.header_of("task")) == "id" and "resolved" not in columns
    is_figures = is_numbered and "task" not in layout.chosen and holds_figures(layout)
    return "task" in columns and not columns.isdisjoint(OUTCOME_COLUMNS) and not is_figures


def holds_figures(layout: Layout) -> bool:
    columns = layout.positions.keys()
    return "full_pass" in columns and not columns.isdisjoint(("model", "track", "strict"))


def choices_in(options: Mapping[str, Any]) -> Choices:
    """From a command's flags or a form's fields, with columns as text such as "task=case"."""
    chosen = {}
    for pair in options.get("column") or ():
        column, sign, header = pair.partition("=")
        if not sign or column.strip() not in CHOOSABLE:
            message = f"Write COLUMN=HEADER, where COLUMN is one of: {', '.join(CHOOSABLE)}."
            raise InvalidInput.because("invalid", message, "column")
        chosen[column.strip()] = header.strip()
    return Choices(chosen, options.get("full_reward"))
