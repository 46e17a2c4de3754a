"""A row as a small SVG, for a README."""

import unicodedata
from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.html import format_html
from django.utils.text import Truncator

from fullpass_formats.control_characters import one_line
from leaderboard.exports import wording
from leaderboard.exports.cards import BAD, COMPLETION, COVERAGE, INK
from leaderboard.exports.links import absolute, board_path_of
from leaderboard.exports.tables import markdown_text
from leaderboard.formatting import percent
from leaderboard.models import Entry, TaskSet

SOURCES = {"graded": "graded by Fullpass", "self_reported": "self-reported", "published": "quoted"}
PADDING = 10
NAME_LENGTH = 40
# In ems, for the Arial-like typefaces that the badge asks for.
NARROW, AVERAGE, CAPITAL, WIDE = 0.3, 0.55, 0.69, 0.95


@dataclass(frozen=True)
class Line:
    text: str
    size: int
    bold: bool = False

    @property
    def width(self) -> int:
        """An estimate: the viewer chooses the typeface, and `textLength` makes it fit."""
        return round(sum(map(_ems, self.text)) * self.size * (1.05 if self.bold else 1))


def _ems(character: str) -> float:
    if character in "mwMW%@" or unicodedata.east_asian_width(character) in "WF":
        return WIDE
    if character in " fijlrtI.,:;!|'()[]-·":
        return NARROW
    return CAPITAL if character.isupper() else AVERAGE


def snippets(request: HttpRequest, entry: Entry) -> dict[str, Any]:
    """For sharing/badge_snippets.html."""
    image = absolute(request, reverse("badge", args=[entry.row_id]))
    link = absolute(request, board_path_of(entry))
    # No figures here: the badge follows the row, and this text would not.
    alt = f"Completion and coverage of {wording.agent(entry)}"
    return {
        "row_id": entry.row_id,
        "alt": alt,
        "markdown": f"[![{markdown_text(alt)}]({image})]({link})",
        "html": format_html('<a href="{}"><img src="{}" alt="{}"></a>', link, image, alt),
    }


def badge(entry: Entry) -> str:
    """A retired entry shows no figures."""
    task_set = entry.counted
    context = [
        _short(task_set.version.benchmark),
        _short(task_set.version.name),
        *([] if task_set.key == TaskSet.ALL else [_short(task_set.name)]),
        *filter(None, [wording.part_of(task_set.version, task_set)]),
        SOURCES[entry.provenance],
    ]
    name = f"{_short(entry.model)} in {_short(entry.harness_version)}"
    cells = [(INK, name, " · ".join(context))]
    if entry.retired_at:
        title = f"{wording.agent(entry)}: withdrawn"
        cells.append((BAD, "withdrawn", "no longer listed"))
    else:
        title = wording.headline(entry)
        cells.append((COMPLETION, percent(entry.full_pass), "full-task completion"))
        cells.append((COVERAGE, percent(entry.strict), "criterion coverage"))

    segments, x = [], 0
    for colour, first, second in cells:
        lines = {17: Line(first, 13, bold=True), 32: Line(second, 11)}
        width = max(line.width for line in lines.values()) + 2 * PADDING
        segments.append(
            {"x": x, "text_x": x + PADDING, "width": width, "colour": colour, "lines": lines}
        )
        x += width
    return render_to_string("sharing/badge.svg", {"title": title, "segments": segments, "width": x})


def _short(name: object) -> str:
    return Truncator(one_line(name)).chars(NAME_LENGTH)
