"""Read a table's tokens as four parts that do not overlap, or else as unknown."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress

from fullpass_formats.importers.importer import Reading, some_of
from fullpass_formats.importers.tables.cells import Numbers
from fullpass_formats.importers.tables.columns import bare
from fullpass_formats.importers.tables.finding import Row, Table
from fullpass_formats.problems import InvalidInput

_WHOLES = ("input_tokens", "output_tokens")
_CACHE = ("cache_read_tokens", "cache_write_tokens")
TOKEN_COLUMNS = (*_WHOLES, *_CACHE, "reasoning_tokens", "total_tokens")
_NAMES_OF_PARTS = ("cached", "ncache", "reasoning")
_COUNTS_TOKENS = re.compile(
    r"(?!.*(max|limit|budget|tokensper|price|cost))(.*tokens|.*cache.*(read|writ|creat))"
)

Counts = Mapping[str, float]
# Whether input leaves out the cached tokens, and whether output leaves out reasoning.
_Way = tuple[bool, bool]


class Tokens:
    """Providers differ in what input and output include, so each agent's rows must show it."""

    def __init__(self, table: Table, numbers: Numbers, reading: Reading) -> None:
        self._table, self._numbers = table, numbers
        self._columns = [column for column in TOKEN_COLUMNS if column in table.columns]
        self._ways: dict[tuple[str, str], _Way | None] = {}
        # The cache columns that some row of an agent fills. A row that lacks one lacks a part.
        self._filled: dict[tuple[str, str], set[str]] = {}
        read = table.layout.positions.values()
        unread = [
            header
            for position, header in enumerate(table.layout.headers)
            if position not in read and _COUNTS_TOKENS.match(bare(header))
        ]
        self._may_lack_a_part = bool(unread) and "total_tokens" not in self._columns
        if not set(self._columns) >= set(_WHOLES) or not (unread or self._columns[2:]):
            return
        by_agent = defaultdict(list)
        for row in table.rows:
            # A bad cell is refused later, with the row's other problems.
            with suppress(InvalidInput):
                by_agent[row["model"], row["harness"]].append(self._counts(row))
        self._ways = {agent: self._way(rows) for agent, rows in by_agent.items()}
        for agent, rows in by_agent.items():
            self._filled[agent] = {name for name in _CACHE if any(name in row for row in rows)}
        if None in self._ways.values():
            cause = (
                f"{some_of(unread)} may hold more of them. Say which (--column "
                'cache_read_tokens=HEADER), or add a "total_tokens" column.'
                if self._may_lack_a_part
                else 'the columns do not show what input and output include. Add a "total_tokens" '
                "column that the others add up to."
            )
            reading.warnings.add("tokens_unknown", f"Tokens are unknown, as {cause}", table.name)

    def parts(self, row: Row, counts: Counts) -> Counts:
        """The counts of the row's agent, under the names of Spending's fields."""
        agent = row["model"], row["harness"]
        way = self._ways.get(agent, (True, False))
        is_whole = counts.keys() >= self._filled.get(agent, set())
        return _parts(counts, way) if way and counts and is_whole else {}

    def _counts(self, row: Row) -> Counts:
        read = ((column, self._numbers.read(row, column, whole=True)) for column in self._columns)
        return {column: count for column, count in read if count is not None}

    def _way(self, rows: Iterable[Counts]) -> _Way | None:
        whole = [row for row in rows if row.keys() >= set(_WHOLES)]
        fitting = [
            way
            for way in ((False, False), (True, False), (False, True), (True, True))
            if all(_fits(row, way) for row in whole)
        ]
        if self._may_lack_a_part or not fitting:
            return None
        # OpenAI's names are for parts of input and output. Under others, the figures must tell.
        for side, columns in enumerate((_CACHE, ("reasoning_tokens",))):
            is_named = bare(self._table.layout.header_of(columns[0])).startswith(_NAMES_OF_PARTS)
            is_used = any(row.get(column) for row in whole for column in columns)
            if is_used and not is_named and len({way[side] for way in fitting}) > 1:
                return None
        return fitting[0]


def _parts(counts: Counts, way: _Way) -> Counts:
    cache_is_apart, reasoning_is_apart = way
    parts = {
        column.removesuffix("_tokens"): counts[column] for column in _CACHE if column in counts
    }
    if "input_tokens" in counts:
        parts["fresh_input"] = counts["input_tokens"] - (
            0 if cache_is_apart else sum(parts.values())
        )
    if "output_tokens" in counts:
        reasoning = counts.get("reasoning_tokens", 0) if reasoning_is_apart else 0
        parts["output"] = counts["output_tokens"] + reasoning
    return parts


def _fits(counts: Counts, way: _Way) -> bool:
    parts = _parts(counts, way)
    total = sum(parts.values())
    return (
        parts["fresh_input"] >= 0
        and parts["output"] >= counts.get("reasoning_tokens", 0)
        and total == counts.get("total_tokens", total)
    )
