"""A row as a picture: a small SVG for a README, or the card of a link preview."""

import io
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from django.http import HttpRequest
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.html import format_html
from django.utils.text import Truncator
from PIL import Image, ImageDraw, ImageFont

from fullpass_formats.control_characters import one_line
from fullpass_formats.runs.run_settings import settings_text
from leaderboard.exports import wording
from leaderboard.exports.links import absolute, board_path_of
from leaderboard.exports.tables import markdown_text
from leaderboard.formatting import NOT_REPORTED, percent
from leaderboard.models import Entry, TaskSet

WIDTH, HEIGHT, MARGIN = 1200, 630, 60
INNER_WIDTH = WIDTH - 2 * MARGIN
COMPLETION_AT, COVERAGE_AT, METRIC_WIDTH = 620, 900, 240
ROWS_AT, ROW_HEIGHT = 250, 100
# The light colours of static/css/tokens.css.
PAPER, INK, MUTED, RULE = "#fbfaf7", "#1b1f1e", "#5c6360", "#e3e0d8"
COMPLETION, COVERAGE, BAD = "#0d6b5e", "#975a12", "#a8271d"


@cache
def _font(size: int, bold: bool) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Pillow's own font has little beyond ASCII, so the system's are tried first."""
    weight = "Bold" if bold else "Regular"
    for name in (f"LiberationSans-{weight}.ttf", f"DejaVuSans{'-Bold' if bold else ''}.ttf"):
        try:
            return ImageFont.truetype(name, size)
        except OSError:
            continue
    return ImageFont.load_default(size)


class _Card:
    def __init__(self, title: str, subtitle: str, origin: str, warning: str = "") -> None:
        self.image = Image.new("RGB", (WIDTH, HEIGHT), PAPER)
        self.draw = ImageDraw.Draw(self.image)
        self.draw.rectangle((0, 0, WIDTH, 12), BAD if warning else COMPLETION)
        self.write(title, MARGIN, 52, 56, bold=True)
        self.write(subtitle, MARGIN, 126, 32, MUTED)
        self.write(origin, MARGIN, 572, 20, MUTED, width=INNER_WIDTH - 140)
        self.write("Fullpass", WIDTH - MARGIN - 110, 566, 26, COMPLETION, bold=True)
        if warning:
            self.write(warning, MARGIN, 186, 36, BAD, bold=True)

    def write(
        self,
        text: str,
        x: int,
        y: int,
        size: int,
        colour: str = INK,
        *,
        bold: bool = False,
        width: int = INNER_WIDTH,
    ) -> None:
        font = _font(size, bold)
        # No letter is narrower than an eighth of its size.
        shown = kept = one_line(text)[: 8 * width // size]
        while font.getlength(shown) > width:
            kept = kept[:-1]
            shown = f"{kept}..."
        self.draw.text((x, y), shown, colour, font)

    def metric(
        self, figure: float | None, x: int, y: int, size: int, width: int, colour: str
    ) -> None:
        if figure is None:
            self.write(NOT_REPORTED, x, y + size // 3, 2 * size // 3, MUTED)
            return
        self.write(percent(figure), x, y, size, colour, bold=True)
        top = y + size + size // 4
        self.draw.rectangle((x, top, x + width, top + 8), RULE)
        if figure:
            self.draw.rectangle((x, top, x + width * figure / 100, top + 8), colour)

    def png(self) -> bytes:
        content = io.BytesIO()
        self.image.save(content, "PNG")
        return content.getvalue()


def board_card(title: str, subtitle: str, origin: str, entries: Sequence[Entry]) -> bytes:
    card = _Card(title, subtitle, origin)
    card.write("Model and harness", MARGIN, 208, 24, MUTED)
    card.write("Full-task completion", COMPLETION_AT, 208, 24, COMPLETION, bold=True)
    card.write("Criterion coverage", COVERAGE_AT, 208, 24, COVERAGE, bold=True)
    names_width = COMPLETION_AT - MARGIN - 30
    for place, entry in enumerate(entries):
        y = ROWS_AT + place * ROW_HEIGHT
        card.draw.line((MARGIN, y, WIDTH - MARGIN, y), RULE, 2)
        card.write(entry.model.name, MARGIN, y + 14, 34, bold=True, width=names_width)
        card.write(_harness(entry), MARGIN, y + 56, 26, MUTED, width=names_width)
        card.metric(entry.full_pass, COMPLETION_AT, y + 16, 42, METRIC_WIDTH, COMPLETION)
        card.metric(entry.strict, COVERAGE_AT, y + 16, 42, METRIC_WIDTH, COVERAGE)
    if not entries:
        card.write("No results yet", MARGIN, ROWS_AT + 20, 34, MUTED)
    return card.png()


def entry_card(entry: Entry, warning: str) -> bytes:
    origin = wording.origin(entry)
    card = _Card(entry.model.name, _harness(entry), origin[0].upper() + origin[1:], warning)
    metrics = [
        ("Full-task completion", entry.full_pass, MARGIN, COMPLETION),
        ("Criterion coverage", entry.strict, WIDTH // 2 + 30, COVERAGE),
    ]
    for name, figure, x, colour in metrics:
        card.write(name, x, 256, 32, colour, bold=True)
        card.metric(figure, x, 300, 120, INNER_WIDTH // 2 - 30, colour)
    card.write(wording.population(entry.task_set.version, entry.counted), MARGIN, 500, 30)
    return card.png()


def _harness(entry: Entry) -> str:
    settings = f", {settings_text(entry.settings)}" if entry.settings else ""
    mark = ", run by this site" if entry.run_by_site else ""
    return f"in {entry.harness_version}{settings}{mark}"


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
        "run and graded by Fullpass" if entry.run_by_site else SOURCES[entry.provenance],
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
