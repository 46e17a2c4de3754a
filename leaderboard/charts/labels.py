"""How a chart names a row: never the model without its harness, and within a phone's width."""

import html
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from fullpass_formats.runs.run_settings import settings_text
from leaderboard.formatting import percent
from leaderboard.models import Entry

# Plotly neither wraps nor shortens text. Widths are in average lower-case letters.
LINE_WIDTH = 42
NAME_WIDTH = 30
FEW_ROWS = 10
BOLD = 1.15


@dataclass(frozen=True)
class Subject:
    """Whose figures a point or a table line shows. None is "not reported"."""

    model: str
    harness: str
    settings: str = ""
    owner: str = ""
    full_pass: float | None = None
    strict: float | None = None

    @classmethod
    def of(cls, entry: Entry) -> "Subject":
        names = str(entry.model), str(entry.harness_version), settings_text(entry.settings)
        owner = entry.owner.username if entry.owner else ""
        if entry.run_by_site:
            owner = f"this site for {owner}"
        return cls(*names, owner, entry.full_pass, entry.strict)

    @property
    def details(self) -> str:
        """What tells apart two rows of one model and harness."""
        return ", ".join(filter(None, [self.settings, self.owner and f"by {self.owner}"]))

    @property
    def percents(self) -> tuple[str, str]:
        return percent(self.full_pass), percent(self.strict)

    def label(self) -> str:
        """On one line if it fits, and otherwise on a line for each part."""
        model = f"<b>{plain(shorten(self.model, LINE_WIDTH / BOLD))}</b>"
        rest = [f"in {self.harness}", *([f"({self.settings})"] if self.settings else [])]
        if BOLD * width(self.model) + width(" ".join(["", *rest])) <= LINE_WIDTH:
            return f"{model} {plain(' '.join(rest))}"
        if width(" ".join(rest)) <= LINE_WIDTH:
            rest = [" ".join(rest)]
        return "<br>".join([model, *(plain(shorten(part, LINE_WIDTH)) for part in rest)])

    def short_label(self, room: float) -> str:
        """On one line if it fits, and otherwise with the harness on a second."""
        harness = f"in {self.harness} ({self.settings})" if self.settings else f"in {self.harness}"
        if width(f"{self.model} {harness}") <= room:
            return plain(f"{self.model} {harness}")
        return "<br>".join(plain(shorten(line, room)) for line in (self.model, harness))

    def hover(self, *more: str) -> str:
        lines = [
            f"in {self.harness}",
            self.details,
            f"Full-task completion: {percent(self.full_pass)}",
            f"Criterion coverage: {percent(self.strict)}",
            *more,
        ]
        model = f"<b>{plain(shorten(self.model, LINE_WIDTH / BOLD))}</b>"
        return "<br>".join([model, *(plain(shorten(text, LINE_WIDTH)) for text in lines if text)])


def plain(text: str) -> str:
    """Plotly reads tags, links among them, in any label. It does not decode &quot;."""
    return html.escape(text, quote=False)


def point_names(subjects: Sequence[Subject]) -> list[str]:
    """The harness is on a second line, but for one that most share: the chart names that once."""
    usual = _usual_harness(subjects)
    alike = Counter((subject.model, subject.harness) for subject in subjects)
    names = []
    for subject in subjects:
        parts = [subject.model, "" if subject.harness == usual else subject.harness]
        parts.append(subject.details if alike[subject.model, subject.harness] > 1 else "")
        names.append("\n".join(shorten(part, NAME_WIDTH) for part in parts if part))
    return names


def shared_harness_note(subjects: Sequence[Subject]) -> str:
    if not (usual := _usual_harness(subjects)):
        return ""
    if all(subject.harness == usual for subject in subjects):
        return f"Every row drawn ran in {usual}."
    return f"A row ran in {usual} unless another harness is under its name."


def _usual_harness(subjects: Sequence[Subject]) -> str:
    """A few rows have room for a harness each."""
    [(harness, rows)] = Counter(subject.harness for subject in subjects).most_common(1)
    return harness if rows == len(subjects) or rows > max(FEW_ROWS, len(subjects) / 2) else ""


def width(text: str) -> float:
    return sum(map(_width_of, text))


def _width_of(character: str) -> float:
    if character in "MWmw@%…" or unicodedata.east_asian_width(character) in "WF":
        return 1.75
    if character in " .,:()-fijlrtI":
        return 0.65
    return 1.3 if character.isupper() else 1.1


def shorten(text: str, room: float) -> str:
    if width(text) <= room + 1e-6:
        return text
    while text and width(f"{text}…") > room:
        text = text[:-1]
    return f"{text.rstrip()}…"
