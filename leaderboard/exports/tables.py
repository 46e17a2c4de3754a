"""A whole board as JSON, CSV, Markdown, or a table for another site's <iframe>."""

import csv
import io
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from fullpass_formats.control_characters import one_line
from fullpass_formats.runs.run_settings import settings_text
from fullpass_formats.runs.turns import Curve
from leaderboard.api.serializers import row_data
from leaderboard.boards.ranking import Board
from leaderboard.boards.rows import RankedRow
from leaderboard.exports import wording
from leaderboard.exports.links import absolute, url_maker
from leaderboard.formatting import NOT_REPORTED, count, interval, one_decimal, percent
from leaderboard.models import Entry
from leaderboard.results import spending
from leaderboard.results.turns import curves_of

FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n]")
# Also what would make a link of a bare address, or a mention of a name.
MARKUP = re.compile(r"[\\`*_\[\]|~$#!@]|:(?=//)|(?<=www)\.", re.IGNORECASE)
HTML = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# The first release's columns keep their names and places. Those after them name themselves.
CSV_COLUMNS = [
    *("rank", "rank_low", "rank_high", "model", "harness", "harness_version", "settings"),
    *("full_pass", "full_pass_low", "full_pass_high", "strict", "strict_low", "strict_high"),
    *("graded", "tasks_passed", "tasks", "runs", "unpublished_runs", "submitter"),
    *("missing_results", "errored_results"),
    *("benchmark", "version", "track", "provenance", "grader", "citation", "id", "cite_url"),
    "full_task_completion_percent",
    "full_task_completion_95_interval",
    "criterion_coverage_percent",
    "criterion_coverage_95_interval",
    "coverage_with_partial_credit_percent",
    *("cost_per_task_usd", "cost_per_finished_task_usd", "seconds_per_task", "tokens_per_task"),
    *("caveats", "run_by", "served_models"),
    *("follow_ups_allowed", "feedback", "runs_with_follow_ups", "completion_by_turn_percent"),
    *("coverage_by_turn_percent", "follow_up_cost_per_task_usd", "follow_ups_given"),
    "follow_ups_that_broke_a_pass",
]

_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


@dataclass(frozen=True)
class Export:
    board: Board
    # Both absolute, and the first with no closing slash.
    site_url: str
    board_url: str

    @property
    def identity(self) -> dict[str, Any]:
        board = self.board
        return {
            "benchmark": board.benchmark.slug,
            "version": board.version.label,
            "track": board.task_set.key,
            "provenance": board.provenance.value,
            "grader": board.grader.slug if board.grader else None,
        }

    def rows(self) -> list[dict[str, Any]]:
        return [row_data(row) | {"cite_url": self.cite_url(row.entry)} for row in self.board.rows]

    def cite_url(self, entry: Entry) -> str:
        return self.site_url + self._cite_path(entry.id)

    @cached_property
    def _cite_path(self) -> Callable[[object], str]:
        return url_maker("cite")


def as_json(export: Export) -> str:
    board = export.board
    head = export.identity | {
        "subset_of": board.version.subset_of,
        "floor": board.floor,
        "sort": board.sort,
        "url": export.board_url,
        "caveats": board.version.caveats,
        "count": len(board.rows),
    }
    opening = json.dumps(head, ensure_ascii=False, indent=2).removesuffix("\n}")
    return f'{opening},\n  "results": {json_list(export.rows())}\n}}\n'


def json_list(records: list[dict[str, Any]]) -> str:
    """With a record on each line. Indenting within them would take five times as long."""
    return "[\n" + ",\n".join(map(_encode, records)) + "\n]"


def as_csv(export: Export) -> str:
    content = io.StringIO()
    # Quoted, or a spreadsheet that splits at semicolons would find a formula inside a name.
    writer = csv.writer(content, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(CSV_COLUMNS)
    identity = [_text(value or "") for value in export.identity.values()]
    part = wording.part_of(export.board.version, export.board.task_set)
    for row in export.board.rows:
        cells = _csv_cells(export, row, identity, [f"only {part}"] if part else [])
        writer.writerow([NOT_REPORTED if cell is None else cell for cell in cells])
    # Without a byte-order mark, Excel reads UTF-8 as a local code page.
    return "\N{BYTE ORDER MARK}" + content.getvalue()


def _csv_cells(
    export: Export, row: RankedRow, identity: list[str], subset: list[str]
) -> list[object]:
    """In the order of CSV_COLUMNS."""
    entry, version, unknown = row.entry, row.entry.harness_version, (None, None)
    names = entry.model.name, version.harness.name, version.label, settings_text(entry.settings)
    coverage_bounds = entry.strict_interval
    return [
        *(row.rank, *(row.rank_range or unknown), *map(_text, names)),
        *(entry.full_pass, *entry.full_pass_interval, entry.strict, *(coverage_bounds or unknown)),
        *(entry.graded, entry.tasks_passed, export.board.task_set.size, entry.runs),
        *(entry.unpublished_runs, _text(entry.owner.username) if entry.owner else ""),
        *(entry.missing_results, entry.errored_results, *identity),
        *(_text(entry.citation), str(entry.row_id), export.cite_url(entry)),
        *(_rounded(entry.full_pass), _range(entry.full_pass_interval)),
        *(_rounded(entry.strict), _range(coverage_bounds), _rounded(entry.graded)),
        *(spending.amount_of(entry, key) for key in spending.MEASURES),
        "; ".join(wording.exported_caveats(entry) + subset),
        "site" if entry.run_by_site else "submitter",
        _text("; ".join(entry.conditions["served_models"])) if entry.conditions else "",
        *_follow_up_cells(curves_of(entry)),
    ]


def _follow_up_cells(curves: list[Curve]) -> list[str]:
    """A row with several kinds of follow-up has each in every cell, in the same order."""
    cells = [
        [
            *(curve.follow_ups, curve.feedback, curve.runs),
            " > ".join(one_decimal(turn.full_pass) for turn in curve.turns),
            " > ".join(one_decimal(turn.strict) for turn in curve.turns),
            NOT_REPORTED if (cost := curve.turns[-1].added_cost) is None else round(cost, 6),
            *(curve.given, curve.broke),
        ]
        for curve in curves
    ]
    return ["; ".join(map(str, column)) for column in zip(*cells or [[""] * 8], strict=True)]


def _rounded(figure: float | None) -> float | None:
    return None if figure is None else round(figure, 2)


def _range(bounds: list[float] | None) -> str | None:
    return f"{one_decimal(bounds[0])} to {one_decimal(bounds[1])}" if bounds else None


def _text(text: str) -> str:
    return f"'{text}" if FORMULA.match(text) else text


def markdown_text(text: str) -> str:
    return MARKUP.sub(r"\\\g<0>", one_line(text)).translate(HTML)


def as_markdown(export: Export) -> str:
    board, entries = export.board, [row.entry for row in export.board.rows]
    keys = board.contents.measures
    spent = "".join(f" {spending.MEASURES[key]} |" for key in keys)
    lines = [
        f"## Results on {markdown_text(wording.population(board.version, board.task_set))}",
        "",
        f"{markdown_text(wording.board_origin(board))} [See the board]({export.board_url}).",
        "",
        f"| Rank | Model | Harness | Full-task completion | Criterion coverage | Source |{spent}",
        "|--:|---|---|--:|--:|---|" + "--:|" * len(keys),
        *(f"| {' | '.join(_markdown_cells(export, row, keys))} |" for row in board.rows),
        "",
        "Completion counts the tasks with every criterion met. Coverage is the share of criteria "
        "met in an average task. The ranges are 95% intervals. A harness is the program that "
        f"gives a model its tools and prompts. {wording.ordering(board.sort)}; "
        f"{len(board.rows)} of {len(board.ranking)} rows.",
        *filter(None, [spending.estimate_note(entries)]),
    ]
    gains = [
        f"{entry.model} in {entry.harness_version}{_settings(entry)} "
        f"{wording.follow_up_sentence(curve, entry.runs)}"
        for entry in entries
        for curve in curves_of(entry)
    ]
    lines += ["", *(f"- {markdown_text(note)}" for note in (*gains, *board.version.caveats))]
    return "\n".join(lines).rstrip() + "\n"


def _settings(entry: Entry) -> str:
    return f" ({settings_text(entry.settings)})" if entry.settings else ""


def _markdown_cells(export: Export, row: RankedRow, measures: list[str]) -> list[str]:
    entry = row.entry
    passed = f"{count(entry.tasks_passed)} of {export.board.task_set.size}"
    bounds = f" ({interval(entry.strict_interval)})" if entry.strict_interval else ""
    caveats = "".join(f"; {caveat}" for caveat in wording.exported_caveats(entry))
    return [
        str(row.rank or "\N{EN DASH}"),
        markdown_text(entry.model.name + _settings(entry)),
        markdown_text(str(entry.harness_version)),
        f"{percent(entry.full_pass)} ({passed}; {interval(entry.full_pass_interval)})",
        percent(entry.strict) + bounds,
        f"[{markdown_text(wording.source(entry))}]({export.cite_url(entry)}){caveats}",
        *(markdown_text(str(spending.spent(entry, key) or NOT_REPORTED)) for key in measures),
    ]


EMBEDDED_ROWS = 25
# From static/css/embed.css. The frame has no script with which to measure itself, so its text
# gets the room that it needs on a phone.
ROW_PIXELS, FIXED_PIXELS, LINE_PIXELS, LINE_LETTERS = 48, 140, 18, 40


def path(board: Board) -> str:
    return f"{reverse('embed', args=[board.benchmark.slug])}?{board.query()}"


def snippet(request: HttpRequest, board: Board) -> str:
    lines = sum(1 + len(text) // LINE_LETTERS for text in _texts(board).values())
    rows = min(len(board.rows), EMBEDDED_ROWS)
    return format_html(
        '<iframe src="{}" title="{}" width="100%" height="{}" style="border: 0"></iframe>',
        absolute(request, path(board)),
        wording.population(board.version, board.task_set),
        FIXED_PIXELS + ROW_PIXELS * rows + LINE_PIXELS * lines,
    )


def page_context(board: Board) -> dict[str, Any]:
    rows, measure = board.rows[:EMBEDDED_ROWS], spending.MEASURES.get(board.sort)
    lines = [(row, measure and spending.spent(row.entry, board.sort)) for row in rows]
    return _texts(board) | {"lines": lines, "measure": measure, "total": len(board.rows)}


def _texts(board: Board) -> dict[str, str]:
    return {
        "population": wording.population(board.version, board.task_set),
        "ordering": f"{wording.ordering(board.sort)}.",
        "origin": wording.with_first_caveat(wording.board_origin(board), board.version),
    }
