"""A whole board as JSON, CSV or Markdown, from the rows that the API gives."""

import csv
import io
import json
import re
from dataclasses import dataclass
from typing import Any

from django.template.defaultfilters import floatformat
from django.urls import reverse

from fullpass_formats.control_characters import one_line
from leaderboard.api.serializers import RowSerializer
from leaderboard.boards.ranking import Board
from leaderboard.exports import wording
from leaderboard.templatetags.figures import interval, settings_text

FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n]")
# Also what would make a link of a bare address, or a mention of a name.
MARKUP = re.compile(r"[\\`*_\[\]|~$#!@]|:(?=//)|(?<=www)\.", re.IGNORECASE)
HTML = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
SORTS = {"full_pass": "completion", "strict": "coverage", "graded": "graded coverage"}
CSV_COLUMNS = [
    *("rank", "rank_low", "rank_high", "model", "harness", "harness_version", "settings"),
    *("full_pass", "full_pass_low", "full_pass_high", "strict", "strict_low", "strict_high"),
    *("graded", "tasks_passed", "tasks", "runs", "unpublished_runs", "submitter"),
    *("missing_results", "errored_results"),
    *("benchmark", "version", "track", "provenance", "grader", "citation", "id", "cite_url"),
]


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
        serializer = RowSerializer()
        return [
            serializer.to_representation(row)
            | {"cite_url": self.site_url + reverse("cite", args=[row.entry.id])}
            for row in self.board.rows
        ]


def as_json(export: Export) -> str:
    board = export.board
    document = export.identity | {
        "floor": board.floor,
        "sort": board.sort,
        "url": export.board_url,
        "caveats": board.version.caveats,
        "count": len(board.rows),
        "results": export.rows(),
    }
    return json.dumps(document, ensure_ascii=False, indent=2) + "\n"


def as_csv(export: Export) -> str:
    content = io.StringIO()
    # Quoted, or a spreadsheet that splits at semicolons would find a formula inside a name.
    writer = csv.writer(content, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(CSV_COLUMNS)
    for row in export.rows():
        flat = row | export.identity
        flat |= {
            "model": row["model"]["name"],
            "harness": row["harness"]["name"],
            "harness_version": row["harness"]["version"],
            "settings": settings_text(row["settings"]),
            "submitter": row["submitter"] or "",
            "grader": flat["grader"] or "",
        }
        for name, pair in [
            ("rank", row["rank_range"]),
            ("full_pass", row["full_pass_interval"]),
            ("strict", row["strict_interval"]),
        ]:
            flat[f"{name}_low"], flat[f"{name}_high"] = pair or (None, None)
        writer.writerow(_cell(flat[column]) for column in CSV_COLUMNS)
    # Without the mark, Excel reads UTF-8 as a local code page.
    return "\N{BYTE ORDER MARK}" + content.getvalue()


def _cell(value: object) -> object:
    if value is None:
        return wording.NOT_REPORTED
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value


def markdown_text(text: object) -> str:
    return MARKUP.sub(r"\\\g<0>", one_line(text)).translate(HTML)


def as_markdown(export: Export) -> str:
    board = export.board
    lines = [
        f"## Results on {markdown_text(wording.population(board.version, board.task_set))}",
        "",
        f"{markdown_text(wording.board_origin(board))} [See the board]({export.board_url}).",
        "",
        "| Rank | Model | Harness | Full-task completion | Criterion coverage | Source |",
        "|--:|---|---|--:|--:|---|",
        *(f"| {' | '.join(_markdown_cells(row))} |" for row in export.rows()),
        "",
        "Completion counts the tasks with every criterion met. Coverage is the share of criteria "
        "met in an average task. CI is the 95% confidence interval. "
        f"Ranked by {SORTS[board.sort]}; {len(board.rows)} of {len(board.ranking)} rows.",
    ]
    lines += ["", *(f"- {markdown_text(caveat)}" for caveat in board.version.caveats)]
    return "\n".join(lines).rstrip() + "\n"


def _markdown_cells(row: dict[str, Any]) -> list[str]:
    settings = f" ({settings_text(row['settings'])})" if row["settings"] else ""
    passed = f"{floatformat(row['tasks_passed'], -1)} of {row['tasks']}"
    bounds = f" (CI {interval(row['strict_interval'])})" if row["strict_interval"] else ""
    submitter = f" by {markdown_text(row['submitter'])}" if row["submitter"] else ""
    runs = f"Mean of {row['runs']} runs" if row["runs"] > 1 else "1 run"
    return [
        str(row["rank"] or "\N{EN DASH}"),
        markdown_text(row["model"]["name"] + settings),
        markdown_text(f"{row['harness']['name']}, version {row['harness']['version']}"),
        f"{wording.percent(row['full_pass'])} ({passed}, CI {interval(row['full_pass_interval'])})",
        wording.percent(row["strict"]) + bounds,
        f"[{'Cited' if row['citation'] else runs}]({row['cite_url']}){submitter}",
    ]
